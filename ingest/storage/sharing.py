"""Attempts that several imports brought. Each stays until the last of those is undone."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ingest.chunks import chunked
from ingest.models import Import, Project, ReplacedAttempt, SharedAttempts, StoredAttempt
from ingest.record import Attempt
from ingest.record.ids import is_anonymous
from ingest.storage import table
from ingest.storage.withdrawing import FORMER_PK


def record_shared(source: Import, attempts: Iterable[Attempt]) -> None:
    """Notes that `source` brought these attempts, which another import had stored unchanged."""
    keys_by_table = defaultdict[str, set[str]](set)
    for attempt in attempts:
        name = attempt.source_file if is_anonymous(attempt) else None
        keys_by_table[name or ""].add(str(attempt.id))
    for name, keys in keys_by_table.items():
        pks = table.pks_by_key(source.project, keys).values()
        source.shared.create(table=name, row_ids=_packed(pks))


def row_ids(record: SharedAttempts) -> list[int]:
    return msgspec.json.decode(zlib.decompress(record.row_ids), type=list[int])


def renumber(project: Project, former_pks: dict[str, int]) -> None:
    """Points the notes at the new rows of attempts that were withdrawn, and are stored again."""
    moved = {former_pks[key]: pk for key, pk in table.pks_by_key(project, former_pks).items()}
    records = SharedAttempts.objects.filter(source__project=project)
    for pk in list(records.values_list("pk", flat=True)) if moved else ():
        pks = row_ids(records.get(pk=pk))
        if not moved.keys().isdisjoint(pks):
            records.filter(pk=pk).update(row_ids=_packed(moved.get(each, each) for each in pks))


def staying_after_undo(source: Import) -> set[int]:
    """Returns the row ids of the attempts that a later import brought too."""
    return {pk for _, pks in _shared_since(source) for pk in pks}


def hand_over(source: Import) -> None:
    """Gives each version that `source` wrote to the first later import that brought it too."""
    gone = ReplacedAttempt.objects.filter(import_id=source.pk, row__has_key=FORMER_PK)
    withdrawn = {row[FORMER_PK]: key for key, row in gone.values_list("key", "row").iterator()}
    for heir, pks in _shared_since(source):
        with table.locked(source.project):
            rows = StoredAttempt.objects.filter(pk__in=pks)
            owners = defaultdict(list)
            for key, owner in rows.values_list("key", "import_id"):
                owners[owner == source.pk].append(key)
            owners[False] += (withdrawn[pk] for pk in pks if pk in withdrawn)
            rows.filter(import_id=source.pk).update(import_id=heir)
            # Those that an import after the heir changed or withdrew are in that one's history.
            changed = ReplacedAttempt.objects.filter(
                import_id=source.pk, replaced_by__gt=heir, key__in=owners[False]
            )
            keys = [*owners[True], *changed.values_list("key", flat=True)]
            changed.update(import_id=heir)
            heirs_own = ReplacedAttempt.objects.filter(replaced_by=heir, key__in=keys)
            earlier = source.replaced.filter(key__in=keys).exclude(key__in=heirs_own.values("key"))
            earlier.update(replaced_by=heir)


def _packed(pks: Iterable[int]) -> bytes:
    return zlib.compress(msgspec.json.encode(sorted(pks)))


def _shared_since(source: Import) -> Iterator[tuple[int, list[int]]]:
    later = SharedAttempts.objects.filter(source__project=source.project, source__gt=source)
    for pk in list(later.order_by("source_id", "pk").values_list("pk", flat=True)):
        for record in later.filter(pk=pk):
            for pks in chunked(row_ids(record)):
                yield record.source_id, pks
