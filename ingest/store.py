"""The one way that attempts are written and read back.

Each function is one transaction: when it returns, its work is on disk and every reader sees it.
"""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.db.models import F
from django.utils import timezone

from ingest import table
from ingest.models import Import, Project, ReplacedAttempt
from ingest.receipts import Stored
from ingest.record import Attempt
from ingest.rows import POSITION, from_row, to_row
from ingest.table import VERSION_COLUMNS, Row
from ingest.times import to_microseconds

_KEY, _TIME, _PASSED, _ERROR, _PATCH = (
    POSITION[name] for name in ("key", "occurred_us", "passed", "error", "patch_id")
)
_LOCKED, _IMPORT = (VERSION_COLUMNS.index(name) for name in ("verdict_locked", "import_id"))
_READ_ROWS = 2_000


class UnknownAttemptsError(LookupError):
    def __init__(self, positions: list[int]) -> None:
        super().__init__(f"{len(positions)} of the ids are not stored.")
        self.positions = positions


def store(project: Project, attempts: Iterable[Attempt], source: Import | None = None) -> Stored:
    """Stores validated attempts in order. One with a known id replaces the stored one."""
    zone, import_id = project.zone, source and source.pk
    versions: list[Row] = [[*to_row(attempt, zone), False, import_id] for attempt in attempts]
    if not versions:
        return Stored()
    for version in versions:
        version[_KEY] = version[_KEY] or uuid.uuid4().hex
    now = to_microseconds(timezone.now())
    counts = Stored()
    with table.locked(project) as revision:
        stored = table.versions_by_key(project, {version[_KEY] for version in versions})
        current = dict(stored)
        for version in versions:
            old = current.get(version[_KEY])
            if version[_TIME] is None:
                version[_TIME] = old[_TIME] if old else now
            if old is None:
                counts.created += 1
            elif _replaces(version, old):
                counts.updated += 1
            else:
                counts.unchanged += 1
                continue
            current[version[_KEY]] = version
        changed = [key for key, old in stored.items() if current[key] is not old]
        table.insert(project, revision, [new for key, new in current.items() if key not in stored])
        table.update(project, revision, [current[key] for key in changed])
        if source:
            _record_import(source, counts, [stored[key] for key in changed])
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
                version[_LOCKED] = True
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


def _replaces(new: Row, old: Row) -> bool:
    """Carries over the verdict where it must outlive `new`. False if nothing would change."""
    another_patch = None not in (new[_PATCH], old[_PATCH]) and new[_PATCH] != old[_PATCH]
    if old[_LOCKED] and another_patch:
        # The verdict has to stay, and it says nothing of the new edit.
        return False
    no_news = new[_PASSED] is None and (old[_PASSED] is not None or new[_ERROR] is None)
    if old[_LOCKED] or (no_news and not another_patch):
        for position in (_PASSED, _ERROR, _LOCKED):
            new[position] = old[position]
    return new[:_IMPORT] != old[:_IMPORT]


def _record_import(source: Import, counts: Stored, replaced: list[Row]) -> None:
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
                key=old[_KEY],
                import_id=old[_IMPORT],
                row=dict(zip(VERSION_COLUMNS[:_IMPORT], old[:_IMPORT], strict=True)),
            )
            for old in replaced
            if old[_IMPORT] != source.pk
        ],
        batch_size=500,
        update_conflicts=True,
        unique_fields=["replaced_by", "key"],
        update_fields=["import_id", "row"],
    )
