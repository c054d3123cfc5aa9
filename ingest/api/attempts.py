"""The routes that write attempts."""

import io
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request
from rest_framework.response import Response

from ingest.api.base import KeyedView
from ingest.api.batches import (
    IMPORT_PARAMETERS,
    PARTIAL,
    at_most,
    count_records,
    joined_import,
    receipt,
    refused,
)
from ingest.api.errors import ApiError, as_api_error
from ingest.api.read_options import READ_PARAMETERS, parameter_hint, read_options
from ingest.api.schema import documented
from ingest.formats.tables import read_table
from ingest.formats.tables.clean_json import clean_attempts
from ingest.importing.checking import Refusal, check_document, identified
from ingest.limits import Limits, current_limits
from ingest.metrics import count_attempts
from ingest.models import Scope
from ingest.record import Attempt, Problem
from ingest.record.receipts import FieldError, Receipt, Stored, field_errors
from ingest.record.validation import text_fault
from ingest.storage.removal import delete_attempts
from ingest.storage.store import UnknownAttemptsError, find_attempt, set_verdicts, store

_NO_SUCH_ATTEMPT = "No attempt has this id."
_POST_PARAMETERS = (PARTIAL, *READ_PARAMETERS, *IMPORT_PARAMETERS)


class Verdict(msgspec.Struct):
    """A late or corrected outcome. A field that is left out stays as it is."""

    passed: bool | UnsetType | None = UNSET
    error: str | UnsetType | None = UNSET


class NamedVerdict(Verdict, kw_only=True):
    id: Annotated[str, Meta(description="The attempt that the outcome is for.")]


class AttemptWrites(KeyedView):
    scopes = {"GET": [Scope.READ], "POST": [Scope.INGEST], "PATCH": [Scope.INGEST]}

    @documented(
        "send_attempts",
        "Store attempts",
        request=Attempt | list[Attempt],
        response=Receipt,
        parameters=_POST_PARAMETERS,
        other_media=["application/x-ndjson", "text/csv"],
    )
    def post(self, request: Request) -> Response:
        """An object, an array, JSON Lines or CSV, gzipped or not. Answers after the commit."""
        self.refuse_other_parameters(*(parameter.name for parameter in _POST_PARAMETERS))
        partial, limits = self.flag("partial"), current_limits()
        if request.content_type.startswith("multipart/"):
            raise ApiError(415, "Send the file as the body, as `curl --data-binary @FILE` does.")
        results, warnings = self._read(limits)
        attempts: list[Attempt] = []
        rejected: list[FieldError] = []
        for result in results:
            if isinstance(result, Refusal):
                rejected += field_errors(result.position, result.problems)
            else:
                attempts.append(result)
        if rejected and not partial:
            count_attempts(Stored(), rejected=count_records(rejected))
            raise refused(rejected, warnings)
        stored = store(self.project, attempts, joined_import(self, limits) if attempts else None)
        count_attempts(stored, rejected=count_records(rejected))
        return receipt(stored, rejected, warnings)

    @documented(
        "set_verdicts",
        "Set the outcomes of several attempts",
        request=list[NamedVerdict],
        response=Receipt,
        parameters=[PARTIAL],
    )
    def patch(self, request: Request) -> Response:
        """An outcome set here changes only by another `PATCH`."""
        self.refuse_other_parameters("partial")
        partial, limits = self.flag("partial"), current_limits()
        body: Any = self.json_body()
        verdicts: dict[int, tuple[str, dict[str, Any]]] = {}
        rejected: list[FieldError] = []
        for index, entry in enumerate(at_most(body if isinstance(body, list) else [body], limits)):
            if problems := list(_verdict_problems(entry, limits, named=True)):
                rejected += field_errors(index, problems)
            else:
                verdicts[index] = str(entry["id"]), _changes(entry)
        if rejected and not partial:
            raise refused(rejected)
        try:
            stored, unknown = set_verdicts(self.project, list(verdicts.values()), partial=partial)
        except UnknownAttemptsError as error:
            raise refused(
                [FieldError(i, "id", _NO_SUCH_ATTEMPT) for i in error.positions]
            ) from None
        indexes = list(verdicts)
        rejected += (FieldError(indexes[position], "id", _NO_SUCH_ATTEMPT) for position in unknown)
        return receipt(stored, sorted(rejected, key=lambda error: error.index or 0), [])

    def handle_exception(self, exc: Exception) -> Any:
        error = as_api_error(exc)
        if error and self.request.method == "POST":
            error.message += parameter_hint(error.message)
        return super().handle_exception(error or exc)

    def _read(self, limits: Limits) -> tuple[Iterator[Attempt | Refusal], list[str]]:
        """A result for each record, and the warnings, which grow as the results are taken."""
        parameters, zone = self.request.query_params, self.project.zone
        body = self.body()
        plain = not any(parameter.name in parameters for parameter in READ_PARAMETERS)
        if plain and (attempts := clean_attempts(body, limits, zone)):
            warnings: list[str] = []
            return identified(attempts, warnings), warnings
        document = read_table(io.BytesIO(body), "request", read_options(parameters, limits))
        document.digest = None
        document.rows = at_most(document.rows, limits)
        return check_document(document, limits, zone), document.warnings


class OneAttempt(KeyedView):
    scopes = {"GET": [Scope.READ], "PATCH": [Scope.INGEST]}

    @documented("get_attempt", "Read one attempt", response=Attempt)
    def get(self, request: Request, id: str) -> Response:
        return Response(self._find(id))

    @documented("set_verdict", "Set one attempt's outcome", request=Verdict, response=Attempt)
    def patch(self, request: Request, id: str) -> Response:
        """An outcome set here changes only by another `PATCH`."""
        key = str(self._find(id).id)
        entry: Any = self.json_body()
        if problems := list(_verdict_problems(entry, current_limits(), named=False)):
            raise refused(field_errors(0, problems))
        if str(entry.get("id", key)) != key:
            raise ApiError.bad_field("id", "Differs from the id in the path.")
        set_verdicts(self.project, [(key, _changes(entry))], partial=True)
        return Response(self._find(key))

    @documented("delete_attempt", "Delete one attempt", status=204)
    def delete(self, request: Request, id: str) -> Response:
        """Deletes at once. `budget/preview` says beforehand whether a budget would change."""
        found = self.project.attempts.filter(key=str(self._find(id).id))
        delete_attempts(self.project, list(found.values_list("pk", flat=True)))
        return Response(status=204)

    def _find(self, key: str) -> Attempt:
        # A trailing slash is optional on every route, but may also be part of an id.
        attempt = find_attempt(self.project, key) or find_attempt(
            self.project, key.removesuffix("/")
        )
        if attempt is None:
            raise ApiError(404, _NO_SUCH_ATTEMPT)
        return attempt


def _verdict_problems(entry: object, limits: Limits, *, named: bool) -> Iterator[Problem]:
    if not isinstance(entry, dict):
        yield Problem(None, "Expected an object with `passed` or `error`.")
        return
    for name in sorted(entry.keys() - {"id", "passed", "error"})[:10]:
        yield Problem(name[:100], "PATCH sets only `passed` and `error`. POST the whole record.")
    if not entry.keys() & {"passed", "error"}:
        yield Problem("passed", "Send `passed`, `error` or both.")
    if not isinstance(entry.get("passed"), bool | None):
        yield Problem("passed", "Expected true, false or null.")
    if named and type(entry.get("id")) not in (str, int):
        yield Problem("id", "Required: the id of the attempt, as text.")
    if not isinstance(entry.get("error"), str | None):
        yield Problem("error", "Expected text or null.")
    for name in ("id", "error"):
        if isinstance(entry.get(name), str) and (fault := text_fault(entry[name], limits)):
            yield Problem(name, fault)


def _changes(entry: dict[str, Any]) -> dict[str, Any]:
    given = {name: entry[name] for name in ("passed", "error") if name in entry}
    return {name: None if value == "" else value for name, value in given.items()}
