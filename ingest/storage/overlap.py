"""Finds the anonymous rows that a project's imports have stored."""

import re
import uuid
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from django.core import signing
from django.db.models import Min, QuerySet
from django.utils import timezone

from ingest.models import Import, Project, StoredAttempt
from ingest.record import Attempt
from ingest.record.ids import fingerprint, values_hash
from ingest.record.merging import IMPORT, KEY, LOCKED, VERSION_COLUMNS
from ingest.record.overlap import (
    AnonymousRow,
    AnonymousRows,
    EarlierImport,
    EarlierTables,
    NewTable,
)
from ingest.record.rows import from_row
from ingest.record.times import to_microseconds
from ingest.storage.sharing import count_shared
from ingest.storage.table import one_moment

_DERIVED_ID = re.compile(r"([0-9a-f]{24})(?:-[0-9]+)?")
_CLOCK_SKEW = timedelta(minutes=5)
_PAGE_ROWS = 5_000


class _Cursor(NamedTuple):
    """A range of one import's rows.

    It is signed, so that a key that may only send can list no import whose rows it does not know.
    """

    import_id: int
    first_pk: int
    last_pk: int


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
    """Finds the imports that share a row with a table, or grew from the import that it names."""
    candidates = set(among.values_list("pk", flat=True))
    wanted = set(table.values)
    sharing = _grown_from(project, table.grown_from) if table.grown_from else set()
    numbers = (candidates if wanted else candidates & sharing).difference(table.known)
    if not numbers:
        return []
    first_pks: dict[int, int] = {}
    last_pks: dict[int, int] = {}
    attempts = project.attempts.filter(import_id__range=(min(numbers), max(numbers)))
    with one_moment():
        for row in _may_be_anonymous(attempts, project).iterator():
            number, pk = row[IMPORT], row[-1]
            if number not in numbers or not _DERIVED_ID.fullmatch(row[KEY]):
                continue
            first_pks[number] = min(pk, first_pks.get(number, pk))
            last_pks[number] = max(pk, last_pks.get(number, pk))
            if number not in sharing:
                attempt = from_row(row)
                if values_hash(attempt) in wanted and _is_anonymous(attempt, project):
                    sharing.add(number)
    grown = set(among.filter(shared__isnull=False).values_list("pk", flat=True))
    return [
        EarlierImport(
            number,
            number in grown,
            resumed is not None and number == resumed.pk,
            _signer(project).sign_object(_Cursor(number, first_pks[number], last_pks[number])),
        )
        for number in sorted(sharing & first_pks.keys())
    ]


def read_rows(project: Project, cursor: str) -> AnonymousRows:
    """Reads a page of an import's anonymous rows. Raises BadSignature for a cursor not ours."""
    place = _Cursor(*_signer(project).unsign_object(cursor))
    if (made_by := project.imports.filter(pk=place.import_id).first()) is None:
        return AnonymousRows([], None)
    # Naming the project too would make SQLite read its every row for each page.
    in_range = StoredAttempt.objects.filter(
        import_id=made_by.pk, pk__range=(place.first_pk, place.last_pk)
    )
    rows = list(_may_be_anonymous(in_range, project).order_by("pk")[:_PAGE_ROWS])
    found = [
        AnonymousRow(
            attempt.source_file or made_by.source,
            row[KEY],
            values_hash(attempt),
            # An outcome set by PATCH is not the one that the table had.
            None if row[LOCKED] else attempt.passed,
        )
        for row in rows
        if _is_anonymous(attempt := from_row(row), project)
    ]
    if len(rows) < _PAGE_ROWS:
        return AnonymousRows(found, None)
    rest = place._replace(first_pk=rows[-1][-1] + 1)
    return AnonymousRows(found, _signer(project).sign_object(rest))


def _grown_from(project: Project, cursor: str) -> set[int]:
    """Returns the numbers of the imports that brought every attempt of the cursor's import."""
    place = _Cursor(*_signer(project).unsign_object(cursor))
    if (original := project.imports.filter(pk=place.import_id).first()) is None:
        return set()
    size = project.attempts.filter(import_id=original.pk).count()
    return {number for number, shared in count_shared(original).items() if shared >= size > 0}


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
