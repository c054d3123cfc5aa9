"""Finds the tables of anonymous rows that a project's imports have brought."""

import re
import uuid
from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from django.core import signing
from django.db.models import Min, QuerySet
from django.utils import timezone

from ingest.chunks import chunked
from ingest.models import Import, Project, SharedAttempts, StoredAttempt
from ingest.record import Attempt
from ingest.record.ids import fingerprint, result_hash, values_hash
from ingest.record.merging import IMPORT, KEY, LOCKED, VERSION_COLUMNS
from ingest.record.overlap import (
    AnonymousRow,
    AnonymousRows,
    EarlierImport,
    EarlierTables,
    NewTable,
)
from ingest.record.rows import POSITION, from_row
from ingest.record.times import to_microseconds
from ingest.storage.sharing import row_ids
from ingest.storage.table import one_moment

_DERIVED_ID = re.compile(r"([0-9a-f]{24})(?:-[0-9]+)?")
_CLOCK_SKEW = timedelta(minutes=5)
_PAGE_ROWS = 5_000
_FILE = POSITION["source_file"]
_TABLE_NAME = re.compile(r"\.(csv|tsv|txt|jsonl?|ndjson|xlsx)(\.gz)?$", re.IGNORECASE)

# The primary keys of an import's rows, by the name of their table.
_Tables = dict[str, "array[int]"]


class _Cursor(NamedTuple):
    """What is left to read of an import: a range of its own rows, then those that it shares.

    It is signed, so that a key that may only send can list no import whose rows it does not know.
    """

    import_id: int
    first_pk: int
    last_pk: int
    shared_after: int = 0


def earlier_tables(project: Project, token: uuid.UUID) -> EarlierTables:
    """Reads a project's anonymous rows for the import with this token.

    That import's own rows count only if it has begun already, and so is being resumed.
    """
    resumed = project.imports.filter(token=token).first()
    others = project.imports.all() if resumed else project.imports.exclude(token=token)
    return EarlierTables(
        partial(find_imports, project, others, resumed=resumed), partial(read_rows, project)
    )


def find_imports(
    project: Project, among: QuerySet[Import], table: NewTable, resumed: Import | None = None
) -> list[EarlierImport]:
    """Finds the imports that brought a row with values from a table."""
    sources = dict(among.values_list("pk", "source"))
    numbers = sources.keys() - set(table.known)
    if not numbers:
        return []
    wanted, owners = set(table.values), set[int]()
    own = defaultdict[int, _Tables](_no_tables)
    attempts = project.attempts.filter(import_id__range=(min(numbers), max(numbers)))
    with one_moment():
        for row in _may_be_anonymous(attempts, project).iterator():
            if (number := row[IMPORT]) not in numbers or not _DERIVED_ID.fullmatch(row[KEY]):
                continue
            own[number][row[_FILE] or sources[number]].append(row[-1])
            if number not in owners:
                attempt = from_row(row)
                if values_hash(attempt) in wanted and _is_anonymous(attempt, project):
                    owners.add(number)
        found = list(_with_sharers(project, numbers, owners, own)) if owners else []
    return [
        EarlierImport(
            number,
            resumed is not None and number == resumed.pk,
            None if is_superseded else _first_cursor(project, number, own[number]),
        )
        for number, is_superseded in reversed(found)
    ]


def read_rows(project: Project, cursor: str) -> AnonymousRows:
    """Reads a page of an import's anonymous rows. Raises BadSignature for a cursor not ours."""
    place = _Cursor(*_signer(project).unsign_object(cursor))
    if (made_by := project.imports.filter(pk=place.import_id).first()) is None:
        return AnonymousRows([], None)
    # Naming the project too would make SQLite read its every row for each page.
    stored = _may_be_anonymous(StoredAttempt.objects.order_by("pk"), project)
    own = stored.filter(import_id=made_by.pk, pk__range=(place.first_pk, place.last_pk))
    rows = [(row[_FILE], row) for row in own[:_PAGE_ROWS]]
    place = place._replace(first_pk=rows[-1][1][-1] + 1) if rows else place
    records = made_by.shared.exclude(table="").order_by("pk")
    while len(rows) < _PAGE_ROWS and (record := records.filter(pk__gt=place.shared_after).first()):
        for pks in chunked(row_ids(record)):
            rows += ((record.table, row) for row in stored.filter(pk__in=pks))
        place = place._replace(shared_after=record.pk)
    # Rows without a file's name cannot be told from those of the import's other files.
    is_one_file = ", " not in made_by.source and bool(_TABLE_NAME.search(made_by.source))
    found = [
        AnonymousRow(
            name or made_by.source,
            row[KEY],
            values_hash(attempt),
            # An outcome set by PATCH is not the one that the table had.
            None if row[LOCKED] else result_hash(attempt),
            bool(name or is_one_file) and not row[LOCKED],
        )
        for name, row in rows
        if _is_anonymous(attempt := from_row(row), project)
    ]
    is_last = len(rows) < _PAGE_ROWS
    return AnonymousRows(found, None if is_last else _signer(project).sign_object(place))


def _no_tables() -> _Tables:
    return defaultdict(partial(array, "q"))


def _with_sharers(
    project: Project, numbers: set[int], owners: set[int], own: dict[int, _Tables]
) -> Iterator[tuple[int, bool]]:
    """Yields, newest first, the owners and the imports that brought any of their rows too.

    With each comes whether later tables of the same names hold all its rows. That spares reading
    every version of a table that is imported daily.
    """
    records = SharedAttempts.objects.filter(source__project=project).exclude(table="")
    sharers = numbers.intersection(records.values_list("source_id", flat=True))
    if not sharers:
        yield from ((number, False) for number in sorted(owners, reverse=True))
        return
    import numpy as np

    owned = np.concatenate([pks for number in owners for pks in own[number].values()])
    live = np.fromiter(project.attempts.values_list("pk", flat=True).iterator(), np.int64)
    later = defaultdict[str, list[Any]](list)
    for number in sorted(owners | sharers, reverse=True):
        brought = _no_tables()
        for name, pks in own[number].items():
            brought[name].extend(pks)
        for record in records.filter(source_id=number).iterator():
            brought[record.table].extend(row_ids(record))
        if not np.isin(np.concatenate(list(brought.values())), owned).any():
            continue
        is_superseded = True
        for name, pks in brought.items():
            rows = np.sort(np.asarray(pks)[np.isin(pks, live)])
            around = (each for each in later[name] if each[0] <= rows[0] and rows[-1] <= each[-1])
            if len(rows) and not any(np.isin(rows, each).all() for each in around):
                later[name].append(rows)
                is_superseded = False
        yield number, is_superseded


def _first_cursor(project: Project, number: int, own: _Tables) -> str:
    first, last = (pick(map(pick, own.values()), default=0) for pick in (min, max))
    return _signer(project).sign_object(_Cursor(number, first, last))


def _may_be_anonymous(attempts: QuerySet[StoredAttempt], project: Project) -> QuerySet[Any]:
    """Returns versions, each with its primary key last."""
    # An anonymous row keeps the time of the import that first stored it.
    first = project.imports.aggregate(first=Min("created_at"))["first"] or timezone.now()
    since = to_microseconds(first - _CLOCK_SKEW)
    return attempts.filter(run_id=None, occurred_us__gte=since).values_list(*VERSION_COLUMNS, "pk")


def _is_anonymous(stored: Attempt, project: Project) -> bool:
    """Whether the id was derived, and not from the attempt's time, with or without an offset."""
    if not (derived := _DERIVED_ID.fullmatch(str(stored.id))) or stored.occurred_at is None:
        return False
    times = (stored.occurred_at, stored.occurred_at.astimezone(project.zone).replace(tzinfo=None))
    return all(fingerprint(stored, time, None) != derived[1] for time in times)


def _signer(project: Project) -> signing.Signer:
    return signing.Signer(salt=f"{__name__}:{project.pk}")
