"""Deleting attempts and undoing imports, in short transactions that are safe to repeat."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.utils import timezone

from ingest import changes
from ingest.models import Import, Project, ReplacedAttempt, StoredAttempt
from ingest.record import FLAGS
from ingest.record.merging import VERSION_COLUMNS, Version
from ingest.storage import table
from ingest.storage.sharing import hand_over, renumber
from ingest.storage.threads import undo_threads
from ingest.storage.withdrawing import FORMER_PK, WITHDRAWN

_CHUNK_ROWS = 900


class Undone(NamedTuple):
    removed: int
    restored: int


def delete_attempts(project: Project, pks: Sequence[int] | Any, *, logged: bool = True) -> int:
    """Deletes the attempts with these row ids (a list or an array), and their older versions."""
    deleted = 0
    for start in range(0, len(pks), _CHUNK_ROWS):
        with table.locked(project, deleting=True):
            keys = _keys_by_pk(project, [int(pk) for pk in pks[start : start + _CHUNK_ROWS]])
            _older_versions(project, list(keys.values())).delete()
            deleted += StoredAttempt.objects.filter(pk__in=keys).delete()[0]
            if logged:
                changes.report_deleted(project, "attempt", keys.values())
    return deleted


def undo_import(source: Import) -> Undone:
    """Removes what the import created and puts back what it replaced.

    An attempt that a later import brought too, or that was sent again with changes, stays as it
    is now. An outcome set by PATCH stays on an attempt that is put back.
    """
    project = source.project
    hand_over(source)
    written = project.attempts.filter(import_id=source.pk)
    pks = list(written.values_list("pk", flat=True))
    removed = restored = 0
    for start in range(0, len(pks), _CHUNK_ROWS):
        with table.locked(project, deleting=True) as revision:
            keys = _keys_by_pk(project, pks[start : start + _CHUNK_ROWS], import_id=source.pk)
            older = {each.key: each for each in source.replaced.filter(key__in=keys.values())}
            now = table.versions_by_key(project, older)
            table.update(project, revision, [_put_back(older[key], now[key]) for key in older])
            created = [pk for pk, key in keys.items() if key not in older]
            removed += StoredAttempt.objects.filter(pk__in=created).delete()[0]
            changes.report_deleted(project, "attempt", [keys[pk] for pk in created])
            restored += len(older)
    undo_threads(source)
    with table.locked(project) as revision:
        restored += _bring_back_withdrawn(source, revision)
        _forget(source)
    return Undone(removed, restored)


def _bring_back_withdrawn(source: Import, revision: int) -> int:
    """Stores again what the import withdrew, unless it has been sent again since."""
    gone = {each.key: each for each in source.replaced.filter(row__has_key=WITHDRAWN)}
    present = table.versions_by_key(source.project, gone)
    versions = [_as_version(_values(gone[key])) for key in gone if key not in present]
    table.insert(source.project, revision, versions)
    former = {key: each.row[FORMER_PK] for key, each in gone.items() if FORMER_PK in each.row}
    renumber(source.project, former)
    return len(versions)


def _keys_by_pk(project: Project, pks: list[int], **conditions: int) -> dict[int, str]:
    # Filtering by project in SQL would tempt SQLite to scan the project's index.
    rows = StoredAttempt.objects.filter(pk__in=pks, **conditions)
    found = rows.values_list("pk", "key", "project_id")
    return {pk: key for pk, key, project_id in found if project_id == project.pk}


def _older_versions(project: Project, keys: list[str]) -> Any:
    replacing = project.imports.filter(undone_at=None)
    return ReplacedAttempt.objects.filter(replaced_by__in=replacing, key__in=keys)


def _values(older: ReplacedAttempt) -> dict[str, Any]:
    # A version kept by an earlier release lacks the fields added since.
    return {**dict.fromkeys(FLAGS, False), **older.row, "import_id": older.import_id}


def _as_version(values: dict[str, Any]) -> Version:
    return [values.get(name) for name in VERSION_COLUMNS]


def _put_back(older: ReplacedAttempt, current: Version) -> Version:
    values = _values(older)
    now = dict(zip(VERSION_COLUMNS, current, strict=True))
    if now["verdict_locked"]:
        values |= {name: now[name] for name in ("passed", "error", "verdict_locked")}
    return _as_version(values)


def _forget(source: Import) -> None:
    """Takes the import out of each attempt's history: undoing a later one cannot bring it back."""
    later = ReplacedAttempt.objects.filter(import_id=source.pk)
    while chunk := list(later[:_CHUNK_ROWS]):
        keys = [each.key for each in chunk]
        older = {each.key: each for each in source.replaced.filter(key__in=keys)}
        for each in chunk:
            before = older.get(each.key)
            # A long import, such as a watch, can write both before and after another.
            if before is None or before.import_id in (source.pk, each.replaced_by_id):
                each.delete()
            else:
                marks = {name: each.row[name] for name in each.row.keys() & {WITHDRAWN, FORMER_PK}}
                each.row, each.import_id = before.row | marks, before.import_id
                each.save(update_fields=["row", "import_id"])
    source.replaced.all().delete()
    source.shared.all().delete()
    source.undone_at = timezone.now()
    source.save(update_fields=["undone_at"])
