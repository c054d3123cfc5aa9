"""Removes attempts that an earlier reading of a log stored wrongly."""

from collections.abc import Sequence

from ingest import changes
from ingest.models import Import, Project, ReplacedAttempt, StoredAttempt
from ingest.record.merging import IMPORT, VERSION_COLUMNS, Withdrawal
from ingest.storage import table

# Marks the kept version of an attempt that an import removed, rather than replaced.
WITHDRAWN = "withdrawn"
_CHUNK_ROWS = 900
# The row id that it had, by which other imports say that they brought it too.
FORMER_PK = "former_pk"


def withdraw(
    project: Project, withdrawals: Sequence[Withdrawal], source: Import | None = None
) -> int:
    """Deletes the attempts that the withdrawals apply to. Undoing `source` puts them back."""
    removed = 0
    for start in range(0, len(withdrawals), _CHUNK_ROWS):
        chunk = {each.id: each for each in withdrawals[start : start + _CHUNK_ROWS]}
        # Most ids were never stored, and a deletion makes every process fetch the project's ids.
        if due_withdrawals(project, chunk):
            with table.locked(project, deleting=True):
                due = due_withdrawals(project, chunk)
                pks = table.pks_by_key(project, due)
                removed += StoredAttempt.objects.filter(pk__in=pks.values()).delete()[0]
                changes.report_deleted(project, "attempt", due)
                if source:
                    _keep_for_undo(source, due, pks)
    return removed


def due_withdrawals(project: Project, chunk: dict[str, Withdrawal]) -> dict[str, list[object]]:
    stored = table.versions_by_key(project, chunk)
    return {key: version for key, version in stored.items() if chunk[key].applies_to(version)}


def _keep_for_undo(source: Import, due: dict[str, list[object]], pks: dict[str, int]) -> None:
    for key, version in due.items():
        row = dict(zip(VERSION_COLUMNS[:IMPORT], version, strict=False))
        row |= {WITHDRAWN: True, FORMER_PK: pks[key]}
        kept = {"import_id": version[IMPORT], "row": row}
        ReplacedAttempt.objects.update_or_create(replaced_by=source, key=key, defaults=kept)
