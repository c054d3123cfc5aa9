"""The Remedies page: restart trials, budgets, and the other remedies as observed."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, ValidationError
from django.http import Http404, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.urls import path

from rotwatch.analysis.compare.remedies import observe_remedies
from rotwatch.analysis.query.buckets import tokens_label
from rotwatch.analysis.trials.result import DEFAULT_RUNS
from rotwatch.charts.remedies import looks_chart
from rotwatch.remedies import services
from rotwatch.remedies.agents import agent_remedies, unknown_agents
from rotwatch.remedies.forms import BudgetForm, TrialForm
from rotwatch.remedies.models import TrialPlan
from rotwatch.remedies.warnings import trial_warnings
from rotwatch.stats.sequential import detectable_gain
from rotwatch.web.page import Page, filtered_view

_MODELS_LISTED = 8
_PLAN_SIZES = (DEFAULT_RUNS // 2, DEFAULT_RUNS, 2 * DEFAULT_RUNS, 4 * DEFAULT_RUNS)


@filtered_view("restart_at", needs_attempts=False)
def remedies(page: Page) -> HttpResponseBase:
    refused: dict[str, forms.Form] = {}
    if page.request.method == "POST":
        refused = _act(page)
        if not refused:
            return HttpResponseRedirect(page.url({"restart_at": None}))
    context = _context(page) | refused
    return page.render("dashboard/remedies.html", context, status=400 if refused else 200)


def _context(page: Page) -> dict[str, Any]:
    reports = services.project_trials(page.project, page.columns)
    charts = [looks_chart(report, f"looks-{at}") for at, report in enumerate(reports, 1)]
    chosen = services.set_budgets(page.project)
    planned = [report.model for report in reports if report.model and report.runs_needed]
    known = page.counted.model.commonest(100)
    models = page.query.filters.get("model", ())
    in_view = models[0] and page.project.counted_as(models[0]) if len(models) == 1 else None
    shown = ["", *known[:_MODELS_LISTED], *chosen, *planned, in_view or ""]
    budgets = [
        (model, services.budget_for(page.project, model or None), chosen.get(model))
        for model in dict.fromkeys(shown)
    ]
    listed = {model: budget.restart_at for model, budget, _ in budgets}
    restart_at = listed[in_view or ""]
    initial = {"restart_at": page.request.GET.get("restart_at") or restart_at, "model": in_view}
    return {
        "trials": [
            (report, chart, trial_warnings(page.project, report))
            for report, chart in zip(reports, charts, strict=True)
        ],
        "budgets": budgets,
        "agents": agent_remedies(page.project, page.columns),
        "unknown_agents": unknown_agents(page.project),
        "models_left_out": len(set(page.counted.model.commonest()) - listed.keys()),
        "known_models": known,
        "observed": observe_remedies(page.columns, page.query),
        "trial_form": TrialForm(initial=initial, prefix="trial"),
        "budget_form": BudgetForm(initial={"model": in_view}, prefix="budget"),
        "gains": [(runs, 100 * detectable_gain(runs, 0.5)) for runs in _PLAN_SIZES],
    }


def _act(page: Page) -> dict[str, forms.Form]:
    """Makes the change that was posted, or returns the form that explains why not."""
    posted = page.request.POST
    action = posted.get("action")
    if action == "start":
        return _submit(page, TrialForm(posted, prefix="trial"))
    if action == "set":
        return _submit(page, BudgetForm(posted, prefix="budget"))
    target = posted.get("target", "")
    if action not in ("clear", "stop", "resume", "delete") or "\0" in target:
        raise BadRequest("Unknown action.")
    if action == "clear":
        services.clear_budget(page.project, target)
        messages.success(page.request, f"Cleared the budget set for {target or 'all models'}.")
        return {}
    plan = TrialPlan.objects.filter(project=page.project, name=target, deleted=False).first()
    if plan is None:
        raise Http404
    try:
        if action == "delete":
            services.delete_trial(plan)
        else:
            services.change_trial(plan, stopped=action == "stop")
    except ValidationError as error:
        messages.error(page.request, error.messages[0])
    else:
        done = {"stop": "Stopped", "resume": "Resumed", "delete": "Deleted"}[action]
        messages.success(page.request, f"{done} the trial {target}.")
    return {}


def _submit(page: Page, form: BudgetForm) -> dict[str, forms.Form]:
    if form.is_valid():
        given = form.cleaned_data
        try:
            if isinstance(form, TrialForm):
                done = f"Started the trial {services.start_trial(page.project, **given).name}."
            else:
                services.set_budget(page.project, **given)
                models = given["model"] or "all models"
                done = f"Set the budget for {models} to {tokens_label(given['restart_at'])}."
        except ValidationError as error:
            form.add_error(None, error)
        else:
            messages.success(page.request, done)
            return {}
    return {f"{form.prefix}_form": form}


urlpatterns = [path("remedies/", remedies, name="remedies")]
