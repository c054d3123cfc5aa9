"""Restart budgets, restart trials, and the remedies as observed."""

from typing import Annotated, Any

import msgspec
from django.core.exceptions import ValidationError
from django.urls import path
from drf_spectacular.utils import OpenApiParameter
from msgspec import Meta
from rest_framework.request import Request
from rest_framework.response import Response

from ingest.api.base import KeyedView
from ingest.api.errors import ApiError
from ingest.api.schema import documented
from ingest.models import Scope
from ingest.storage.table import pks_by_key
from rotwatch.analysis.compare.remedies import Observed, observe_remedies
from rotwatch.analysis.trials.report import TrialReport
from rotwatch.analysis.trials.result import DEFAULT_RUNS
from rotwatch.api.base import FILTER_PARAMETERS, FilteredView
from rotwatch.remedies import models, services
from rotwatch.remedies.services import BudgetChange, RestartBudget, TrialPreview

Tokens = Annotated[int, Meta(ge=models.MIN_TOKENS, le=models.MAX_TOKENS)]
Share = Annotated[float, Meta(ge=models.MIN_SHARE, le=models.MAX_SHARE)]
Runs = Annotated[int, Meta(ge=models.MIN_RUNS, le=models.MAX_RUNS)]

_MODEL = [OpenApiParameter("model", description="Left out, it means all models.")]


class NewBudget(msgspec.Struct, forbid_unknown_fields=True):
    restart_at: Tokens


class NewTrial(msgspec.Struct, forbid_unknown_fields=True):
    """The plan of a new trial.

    `share` of the runs that cross `restart_at` restart. Without `model`, all models enter.
    """

    restart_at: Tokens
    name: str | None = None
    model: str | None = None
    share: Share = 0.5
    planned_runs: Runs = DEFAULT_RUNS


class TrialChange(msgspec.Struct, forbid_unknown_fields=True):
    """Changes to a trial. Only `stopped` may change once a run has entered."""

    stopped: bool | None = None
    restart_at: Tokens | None = None
    share: Share | None = None
    planned_runs: Runs | None = None


class TrialList(msgspec.Struct):
    results: list[TrialReport]


class BudgetChanges(msgspec.Struct):
    results: list[BudgetChange]


class ObservedList(msgspec.Struct):
    results: list[Observed]


class _ValidatingView(KeyedView):
    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, ValidationError):
            field, messages = next(iter(exc.message_dict.items()))
            exc = ApiError.bad_field(field, messages[0])
        return super().handle_exception(exc)

    def plan(self, name: str) -> models.TrialPlan:
        if not self.report(name).registered:
            raise ApiError(404, "This trial has no plan. POST it to trials to give it one.")
        return models.TrialPlan.objects.get(project=self.project, name=name)

    def report(self, name: str) -> TrialReport:
        # A name with a NUL cannot be looked up on PostgreSQL, so the match is made here.
        for report in services.project_trials(self.project):
            if report.name == name:
                return report
        raise ApiError(404, "There is no such trial in this project.")


class BudgetView(_ValidatingView):
    scopes = {"GET": [Scope.READ, Scope.INGEST]}

    def model(self) -> str | None:
        self.refuse_other_parameters("model")
        given = self.request.query_params.getlist("model")
        if len(set(given)) > 1 or any("\0" in name for name in given):
            raise ApiError.bad_field("model", "Expected one model's name.")
        return given[0] or None if given else None

    @documented(
        "get_budget", "Read the size to restart at", response=RestartBudget, parameters=_MODEL
    )
    def get(self, request: Request) -> Response:
        return Response(services.budget_for(self.project, self.model()))

    @documented(
        "set_budget",
        "Set the size to restart at",
        request=NewBudget,
        response=RestartBudget,
        parameters=_MODEL,
    )
    def put(self, request: Request) -> Response:
        services.set_budget(self.project, self.json_body(NewBudget).restart_at, self.model())
        return self.get(request)

    @documented("clear_budget", "Clear a set budget", response=RestartBudget, parameters=_MODEL)
    def delete(self, request: Request) -> Response:
        services.clear_budget(self.project, self.model())
        return self.get(request)


class BudgetPreviewView(KeyedView):
    @documented(
        "preview_budget",
        "See which budgets deleting some attempts would change",
        response=BudgetChanges,
        parameters=[
            OpenApiParameter("without", required=True, many=True, description="An attempt's id.")
        ],
    )
    def get(self, request: Request) -> Response:
        self.refuse_other_parameters("without")
        ids = set(request.query_params.getlist("without"))
        if not ids:
            raise ApiError.bad_field("without", "Required: the id of an attempt.")
        pks = pks_by_key(self.project, [id for id in ids if "\0" not in id])
        if unknown := ids - pks.keys():
            raise ApiError.bad_field("without", f"No attempt has the id {min(unknown)[:100]!r}.")
        return Response(BudgetChanges(services.preview_deletion(self.project, [*pks.values()])))


class TrialsView(_ValidatingView):
    @documented("list_trials", "List restart trials with their results", response=TrialList)
    def get(self, request: Request) -> Response:
        self.refuse_other_parameters()
        return Response(TrialList(services.project_trials(self.project)))

    @documented(
        "start_trial", "Start a restart trial", request=NewTrial, response=TrialReport, status=201
    )
    def post(self, request: Request) -> Response:
        self.refuse_other_parameters()
        given = msgspec.structs.asdict(self.json_body(NewTrial))
        plan = services.start_trial(self.project, **given)
        return Response(self.report(plan.name), 201)


class TrialView(_ValidatingView):
    @documented("get_trial", "Read a restart trial", response=TrialReport)
    def get(self, request: Request, name: str) -> Response:
        self.refuse_other_parameters()
        return Response(self.report(name))

    @documented(
        "change_trial", "Stop, resume or replan a trial", request=TrialChange, response=TrialReport
    )
    def patch(self, request: Request, name: str) -> Response:
        given = msgspec.structs.asdict(self.json_body(TrialChange))
        changes = {field: value for field, value in given.items() if value is not None}
        services.change_trial(self.plan(name), **changes)
        return Response(self.report(name))

    @documented("delete_trial", "Delete a trial; its attempts stay", status=204)
    def delete(self, request: Request, name: str) -> Response:
        services.delete_trial(self.plan(name))
        return Response(status=204)


class TrialPreviewView(_ValidatingView):
    @documented(
        "preview_trial",
        "See which budgets stopping, resuming or deleting a trial would change",
        response=TrialPreview,
    )
    def get(self, request: Request, name: str) -> Response:
        self.refuse_other_parameters()
        return Response(services.preview_trial(self.project, self.plan(name).name))


class RemediesView(FilteredView):
    @documented(
        "get_remedies",
        "Compare attempts with and without each remedy, as observed",
        response=ObservedList,
        parameters=FILTER_PARAMETERS,
    )
    def get(self, request: Request) -> Response:
        return Response(ObservedList(observe_remedies(self.columns(), self.query())))


urlpatterns = [
    path("budget", BudgetView.as_view()),
    path("budget/preview", BudgetPreviewView.as_view()),
    path("trials", TrialsView.as_view()),
    path("trials/<str:name>", TrialView.as_view()),
    path("trials/<str:name>/preview", TrialPreviewView.as_view()),
    path("remedies", RemediesView.as_view()),
]
