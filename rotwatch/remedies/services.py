"""A stored project's verdict, trials and budgets. Pages and the API both go through here.

Changes raise Django's ValidationError, keyed by field.
"""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
from django.core.exceptions import ValidationError
from django.db import IntegrityError, OperationalError, transaction
from numpy.typing import ArrayLike

from ingest.models import Project
from rotwatch.analysis.query.buckets import tokens_label
from rotwatch.analysis.query.filters import Query
from rotwatch.analysis.rot.budget import DEFAULT_BUDGET
from rotwatch.analysis.rot.verdict import MAX_MODELS, Rot, assess_rot, find_rot
from rotwatch.analysis.trials.report import TrialReport
from rotwatch.analysis.trials.result import (
    DEFAULT_RUNS,
    Plan,
    Trial,
    assess_trials,
    decide,
    with_costs,
)
from rotwatch.columns.arrays import Columns
from rotwatch.columns.loader import load_columns
from rotwatch.remedies.models import SetBudget, TrialPlan

_DELETED: dict[str, Any] = {"deleted": True, "stopped": True, "decision": ""}
# A project's generation, revision and budget share. It changes with every write.
_State = tuple[str, int, float]


class RestartBudget(msgspec.Struct, frozen=True):
    """The size at which a harness should restart, and where it comes from.

    While `trial` runs, `trial_share` of the runs that cross `restart_at` are to restart.
    """

    restart_at: int
    source: Literal["set", "measured", "default"]
    trial_share: float = 0
    trial: str | None = None


class BudgetChange(msgspec.Struct, frozen=True):
    """What `GET budget` answers before and after. A null `model` is the whole project."""

    model: str | None
    before: RestartBudget
    after: RestartBudget


class TrialPreview(msgspec.Struct, frozen=True):
    """The budgets that each change to a trial would alter."""

    stop: list[BudgetChange]
    resume: list[BudgetChange]
    delete: list[BudgetChange]


def _plan(project: Project, row: TrialPlan) -> Plan:
    fixed = row.name, row.restart_at, row.planned_runs, row.share
    model = project.counted_as(row.model) or None
    return Plan(*fixed, model, row.stopped, row.deleted, row.decision)


def _plans(project: Project) -> tuple[Plan, ...]:
    return tuple(_plan(project, row) for row in TrialPlan.objects.filter(project=project))


def _trials(project: Project, columns: Columns) -> list[Trial]:
    """Assesses the trials, and stores each result that is new."""
    plans = _plans(project)
    trials = assess_trials(columns, plans)
    for plan, trial in zip(plans, trials, strict=False):
        if trial.report.is_decided and not (trial.decision or plan.deleted):
            decision = msgspec.json.encode(decide(trial, columns)).decode()
            unchanged = TrialPlan.objects.filter(
                project=project,
                name=plan.name,
                restart_at=plan.restart_at,
                planned_runs=plan.planned_runs,
                deleted=False,
                decision=plan.decision,
            )
            # A busy database must not fail a read. A later one stores the result.
            with suppress(OperationalError), transaction.atomic():
                unchanged.update(decision=decision)
    return [trial for trial in trials if trial.report.registered or trial.report.has_begun]


def project_rot(project: Project, query: Query, columns: Columns | None = None) -> Rot:
    """Returns the project's verdict under a query. Pass its `columns` if they are at hand."""
    columns = load_columns(project) if columns is None else columns
    return assess_rot(columns, query, project.budget_share, _trials(project, columns))


def project_trials(project: Project, columns: Columns | None = None) -> list[TrialReport]:
    """Lists the planned trials, newest first, then those found only in the records."""
    columns = load_columns(project) if columns is None else columns
    return [with_costs(trial, columns) for trial in _trials(project, columns)]


def budget_for(project: Project, model: str | None = None) -> RestartBudget:
    """Returns the budget that harnesses get.

    It is a running trial's threshold; else one that a person set; else the measured one; else the
    default.
    """
    state, plans = _state(project), _plans(project)
    if _trial_states(project, state, plans).has_unstored_result:
        _trials(project, load_columns(project))
    return _served(project, state, plans, model and project.counted_as(model))


def _state(project: Project) -> _State:
    return Project.objects.values_list("generation", "revision", "budget_share").get(pk=project.pk)


def _served(
    project: Project, state: _State, plans: tuple[Plan, ...], model: str | None
) -> RestartBudget:
    trials = _trial_states(project, state, plans)
    for name in (model, None):
        if plan := next((plan for plan in trials.running if plan.model == name), None):
            return RestartBudget(plan.restart_at, "set", plan.share, plan.name)
    chosen = set_budgets(project)
    if restart_at := chosen.get(model or "") or chosen.get(""):
        return RestartBudget(restart_at, "set")
    return _measured_or_default(_measured(project, state, trials.evidence, model))


def _measured_or_default(tokens: int | None) -> RestartBudget:
    return RestartBudget(tokens, "measured") if tokens else RestartBudget(DEFAULT_BUDGET, "default")


class _TrialStates(msgspec.Struct, frozen=True):
    running: list[Plan]
    # The plans, less all that cannot alter a measured budget, so that they share its cache.
    evidence: tuple[Plan, ...]
    has_unstored_result: bool


@lru_cache(maxsize=256)
def _trial_states(project: Project, state: _State, plans: tuple[Plan, ...]) -> _TrialStates:
    trials = assess_trials(load_columns(project), plans) if plans else []
    pairs = list(zip(plans, trials, strict=False))
    return _TrialStates(
        [plan for plan, trial in pairs if trial.report.result == "running"],
        tuple(
            replace(
                plan, stopped=False, deleted=False, decision=plan.decision * trial.report.revised
            )
            for plan, trial in pairs
            if trial.report.has_begun
        ),
        any(t.report.is_decided and not (t.decision or plan.deleted) for plan, t in pairs),
    )


@lru_cache(maxsize=1024)
def _measured(
    project: Project, state: _State, plans: tuple[Plan, ...], model: str | None
) -> int | None:
    columns = load_columns(project)
    return _read_budget(columns, assess_trials(columns, plans), state[2], model)


def _read_budget(
    columns: Columns, trials: list[Trial], share: float, model: str | None
) -> int | None:
    query = Query() if model is None else Query().where({"model": model})
    found = find_rot(columns, query, share, trials)
    if found.verdict == "rot" and found.budget_tokens:
        return found.budget_tokens
    # A trial of several models tested restarting them all, though one alone may prove nothing.
    if covering := next((trial for trial in trials if model and trial.covers(model)), None):
        return covering.report.restart_at
    if found.verdict == "rot" and found.budget_range:
        # The default stays a guess, unless the data puts the budget wholly to one side of it.
        low, high = found.budget_range
        if not low <= DEFAULT_BUDGET < high:
            return low if low > DEFAULT_BUDGET else round((low * high) ** 0.5)
    return None


def preview_trial(project: Project, name: str) -> TrialPreview:
    return TrialPreview(
        stop=_budget_changes(project, name, stopped=True),
        resume=_budget_changes(project, name, stopped=False),
        delete=_budget_changes(project, name, **_DELETED),
    )


def _budget_changes(project: Project, name: str, **changes: Any) -> list[BudgetChange]:
    state, before = _state(project), _plans(project)
    after = tuple(replace(plan, **changes) if plan.name == name else plan for plan in before)
    old, new = (_trial_states(project, state, plans) for plans in (before, after))
    if (old.running, old.evidence) == (new.running, new.evidence):
        return []
    known = load_columns(project).model.commonest(MAX_MODELS)
    found = (
        BudgetChange(model, *(_served(project, state, plans, model) for plans in (before, after)))
        for model in dict.fromkeys([None, *(plan.model for plan in before), *known])
    )
    return [change for change in found if change.before != change.after]


def budget_changes(project: Project, remaining: Columns, share: float) -> list[BudgetChange]:
    """Returns how the measured budgets would move with only these attempts, and this share."""
    models = [None, *load_columns(project).model.commonest(MAX_MODELS)]
    budgets = {model: budget_for(project, model) for model in models}
    trials, changes = assess_trials(remaining, _plans(project)), []
    for model, before in budgets.items():
        if before.source != "set":
            after = _measured_or_default(_read_budget(remaining, trials, share, model))
            changes.append(BudgetChange(model, before, after))
    return [change for change in changes if change.before != change.after]


def preview_deletion(project: Project, pks: ArrayLike) -> list[BudgetChange]:
    """Returns how the budgets would move without the attempts that have these primary keys."""
    columns = load_columns(project)
    remaining = columns.take(~np.isin(columns.pk, pks))
    return [] if remaining is columns else budget_changes(project, remaining, project.budget_share)


def set_budgets(project: Project) -> dict[str, int]:
    """The budgets that people have set, by model, with aliases merged. "" is for all models."""
    rows = list(SetBudget.objects.filter(project=project).values_list("model", "restart_at"))
    rows.sort(key=lambda row: row[0] not in project.model_aliases)
    return {project.counted_as(model): restart_at for model, restart_at in rows}


def set_budget(project: Project, restart_at: int, model: str | None = None) -> None:
    model = project.counted_as(model or "")
    SetBudget(project=project, model=model, restart_at=restart_at).clean_fields()
    SetBudget.objects.update_or_create(
        project=project, model=model, defaults={"restart_at": restart_at}
    )


def clear_budget(project: Project, model: str | None = None) -> None:
    model = project.counted_as(model or "")
    aliases = [alias for alias, name in project.model_aliases.items() if name == model]
    SetBudget.objects.filter(project=project, model__in=[model, *aliases]).delete()


def start_trial(
    project: Project,
    *,
    restart_at: int,
    name: str | None = None,
    model: str | None = None,
    share: float = 0.5,
    planned_runs: int = DEFAULT_RUNS,
) -> TrialPlan:
    """Starts a trial. A name that records already carry gives those records their plan."""
    plan = TrialPlan(
        project=project,
        model=model or "",
        restart_at=restart_at,
        share=share,
        planned_runs=planned_runs,
    )
    plan.clean_fields(exclude=["name"])
    reports = project_trials(project)
    plan.name = name or _free_name(restart_at, {report.name for report in reports})
    plan.clean_fields()
    taken = ValidationError({"name": f"A trial is already called {plan.name}."})
    if any(report.name == plan.name and report.registered for report in reports):
        raise taken
    _refuse_a_second(plan, reports)
    try:
        with transaction.atomic():
            TrialPlan.objects.filter(project=project, name=plan.name, deleted=True).delete()
            plan.save()
    except IntegrityError:
        raise taken from None
    return plan


def change_trial(plan: TrialPlan, **changes: float | bool) -> None:
    """Changes a trial's plan.

    Only `stopped` may change once a run has entered, since the error rate rests on the plan.
    """
    changes = {name: value for name, value in changes.items() if getattr(plan, name) != value}
    reports = project_trials(plan.project)
    if _has_begun(plan, reports) and (fixed := sorted(changes.keys() - {"stopped"})):
        text = "Runs have entered this trial, so its plan is fixed. Stop it and start another."
        raise ValidationError({fixed[0]: text})
    if changes.get("stopped") is False:
        _refuse_a_second(plan, reports)
    for name, value in changes.items():
        setattr(plan, name, value)
    plan.clean_fields()
    plan.save(update_fields=list(changes))


def delete_trial(plan: TrialPlan) -> None:
    """Ends a trial and withdraws its stored result. Its runs are still judged by its plan."""
    if _has_begun(plan, project_trials(plan.project)):
        TrialPlan.objects.filter(pk=plan.pk).update(**_DELETED)
    else:
        plan.delete()


def _has_begun(plan: TrialPlan, reports: list[TrialReport]) -> bool:
    return any(report.name == plan.name and report.has_begun for report in reports)


def _refuse_a_second(plan: TrialPlan, reports: list[TrialReport]) -> None:
    model = plan.project.counted_as(plan.model)
    for report in reports:
        if report.registered and report.result == "running" and (report.model or "") == model:
            text = f"The trial {report.name} is still running for {model or 'all models'}."
            raise ValidationError({"model": f"{text} Stop it first."})


def _free_name(restart_at: int, taken: set[str | None]) -> str:
    stem = f"restart-{tokens_label(restart_at).lower()}"
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
