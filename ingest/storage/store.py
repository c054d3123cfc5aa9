"""The one way that attempts are written and read back.

Each function is one transaction: when it returns, its work is on disk and every reader sees it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from django.db.models import F

from ingest.models import Import, Project, ReplacedAttempt
from ingest.record import Attempt
from ingest.record.merging import IMPORT, KEY, LOCKED, VERSION_COLUMNS, Version, merge, to_versions
from ingest.record.receipts import Stored
from ingest.record.rows import POSITION, from_row
from ingest.storage import table
from ingest.storage.sharing import record_shared
from ingest.storage.tag_names import admit_tag_names

_READ_ROWS = 2_000


class UnknownAttemptsError(LookupError):
    def __init__(self, positions: list[int]) -> None:
        super().__init__(f"{len(positions)} of the ids are not stored.")
        self.positions = positions


def store(
    project: Project,
    attempts: Iterable[Attempt],
    source: Import | None = None,
    revision: int | None = None,
) -> Stored:
    """Stores validated attempts in order. One with a known id replaces the stored one.

    A caller inside `table.locked` passes its `revision`. That saves a savepoint, for which SQLite
    would copy every page that is changed.
    """
    attempts = list(attempts)
    versions = to_versions(attempts, project.zone, source.pk if source else None)
    if not versions:
        return Stored()
    with table.locked(project) if revision is None else nullcontext(revision) as revision:
        admit_tag_names(project, {name for each in attempts for name in each.tags or ()})
        stored = table.versions_by_key(project, {version[KEY] for version in versions})
        current = dict(stored)
        counts = merge(versions, current)
        changed = [key for key, old in stored.items() if current[key] is not old]
        table.insert(project, revision, [new for key, new in current.items() if key not in stored])
        table.update(project, revision, [current[key] for key in changed])
        if source:
            _record_import(source, counts, [stored[key] for key in changed])
            others = {key for key in stored if current[key][IMPORT] not in (None, source.pk)}
            record_shared(source, (each for each in attempts if each.id in others))
    return counts


def set_verdicts(
    project: Project, verdicts: Sequence[tuple[str, Mapping[str, Any]]], *, partial: bool = False
) -> tuple[Stored, list[int]]:
    """Sets `passed` or `error` by id, and shields the verdict from later records.

    Gives the positions of unknown ids. Unless `partial`, one of those raises and nothing changes.
    """
    counts = Stored()
    with table.locked(project) as revision:
        stored = table.versions_by_key(project, {key for key, _ in verdicts})
        unknown = [position for position, (key, _) in enumerate(verdicts) if key not in stored]
        if unknown and not partial:
            raise UnknownAttemptsError(unknown)
        for key, verdict in verdicts:
            if version := stored.get(key):
                if all(version[POSITION[name]] == value for name, value in verdict.items()):
                    counts.unchanged += 1
                else:
                    counts.updated += 1
                for name, value in verdict.items():
                    version[POSITION[name]] = value
                version[LOCKED] = True
        table.update(project, revision, stored.values())
    return counts, unknown


def find_attempt(project: Project, key: str) -> Attempt | None:
    version = None if "\0" in key else table.versions_by_key(project, [key]).get(key)
    return from_row(version) if version else None


def read_attempts(project: Project, pks: Sequence[int] | Any) -> Iterator[Attempt]:
    """The attempts with these row ids (a list or an array), in that order and in flat memory."""
    for start in range(0, len(pks), _READ_ROWS):
        chunk = [int(pk) for pk in pks[start : start + _READ_ROWS]]
        yield from map(from_row, table.rows_by_pk(project, chunk))


def _record_import(source: Import, counts: Stored, replaced: list[Version]) -> None:
    Import.objects.filter(pk=source.pk).update(
        created=F("created") + counts.created,
        updated=F("updated") + counts.updated,
        unchanged=F("unchanged") + counts.unchanged,
        undone_at=None,
    )
    ReplacedAttempt.objects.bulk_create(
        [
            ReplacedAttempt(
                replaced_by=source,
                key=old[KEY],
                import_id=old[IMPORT],
                row=dict(zip(VERSION_COLUMNS[:IMPORT], old[:IMPORT], strict=True)),
            )
            for old in replaced
            if old[IMPORT] != source.pk
        ],
        batch_size=500,
        update_conflicts=True,
        unique_fields=["replaced_by", "key"],
        update_fields=["import_id", "row"],
    )
