"""What a change would do to the budgets that harnesses receive, in words. Empty for nothing."""

import msgspec
from numpy.typing import ArrayLike

from ingest.models import Project
from ingest.spelling import counted
from ingest.storage.pruning import retention_cutoff
from rotwatch.analysis.query.buckets import tokens_label
from rotwatch.analysis.reporting.phrases import listing, shortened
from rotwatch.analysis.trials.report import TrialReport
from rotwatch.columns.loader import load_columns
from rotwatch.remedies import services

_MODELS_NAMED = 3
_BUDGET_SETTINGS = ("budget_share", "model_aliases", "retention_days")


def trial_warnings(project: Project, report: TrialReport) -> dict[str, str]:
    """Returns the warnings for `stop`, `resume` and `delete`."""
    if not (report.registered and report.name):
        return {}
    preview = msgspec.structs.asdict(services.preview_trial(project, report.name))
    return {action: _sentence("The", changes) for action, changes in preview.items()}


def deletion_warning(project: Project, pks: ArrayLike) -> str:
    """Returns the warning for deleting the attempts with these primary keys."""
    return _sentence("Without these attempts, the", services.preview_deletion(project, pks))


def settings_warning(project: Project, changed: Project) -> str:
    """Returns the warning for saving `changed`, an unsaved copy of the project."""
    if all(getattr(project, name) == getattr(changed, name) for name in _BUDGET_SETTINGS):
        return ""
    columns = load_columns(project).under_aliases(changed.model_aliases)
    if changed.retention_days:
        columns = columns.take(columns.time >= retention_cutoff(changed.retention_days))
    changes = services.budget_changes(project, columns, changed.budget_share)
    return _sentence("With these settings, the", changes)


def _sentence(opening: str, changes: list[services.BudgetChange]) -> str:
    moves: dict[tuple[int, int], list[str]] = {}
    for change in changes:
        if (move := (change.before.restart_at, change.after.restart_at))[0] != move[1]:
            moves.setdefault(move, []).append(shortened(change.model or "the whole project"))
    said = []
    for (before, after), names in moves.items():
        if len(names) > _MODELS_NAMED + 1:
            names[_MODELS_NAMED:] = [counted(len(names) - _MODELS_NAMED, "more model")]
        said.append(f"from {tokens_label(before)} to {tokens_label(after)} for {listing(names)}")
    if not said:
        return ""
    return f"{opening} budget that harnesses receive will change {'; '.join(said)}."
