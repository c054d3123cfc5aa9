"""What every API view shares: a key, JSON in and out, and one shape of error."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from rest_framework.exceptions import MethodNotAllowed
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from ingest.api.body import read_body
from ingest.api.errors import ApiError, as_api_error
from ingest.api.keys import authorize
from ingest.limits import current_limits
from ingest.models import ApiKey, Project, Scope

Shape = TypeVar("Shape")

_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, "": False}


def _plain(value: object) -> object:
    # NumPy's scalars, and subclasses of str such as DRF's messages.
    if isinstance(value, str):
        return "".join(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise NotImplementedError(f"{type(value)} has no JSON form.")


class StructRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None
    ) -> bytes:
        return b"" if data is None else msgspec.json.encode(data, enc_hook=_plain)


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Any, format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return renderers[0], StructRenderer.media_type


class KeyedView(APIView):
    """`self.project` is the key's project. A reply may be any msgspec struct."""

    authentication_classes: Sequence[Any] = ()
    permission_classes: Sequence[Any] = ()
    renderer_classes = (StructRenderer,)
    content_negotiation_class = AlwaysJson
    metadata_class = None
    # Method -> the scopes that may use it, besides `full`.
    scopes: Mapping[str, Collection[str]] = {"GET": [Scope.READ]}

    key: ApiKey
    project: Project

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        method = "GET" if request.method == "HEAD" else str(request.method)
        if method not in self.allowed_methods:
            raise MethodNotAllowed(method)
        self.key = authorize(request._request, self.scopes.get(method, ()), current_limits())
        self.project = self.key.project

    def handle_exception(self, exc: Exception) -> Any:
        if error := as_api_error(exc):
            return error.response()
        raise exc

    def body(self) -> bytes:
        return read_body(self.request._request, current_limits())

    def json_body(self, shape: type[Shape] | Any = Any) -> Shape:
        """The body as JSON, whatever its content type; as `shape` if one is given."""
        try:
            decoded: Shape = msgspec.json.decode(
                self.body().removeprefix(b"\xef\xbb\xbf"), type=shape
            )
        except msgspec.ValidationError as error:
            message, _, path = str(error).partition(" - at `$")
            raise ApiError.bad_field(path.strip(".`") or "body", f"{message}.") from None
        except RecursionError:
            depth = current_limits().cite("max_depth")
            raise ApiError(400, f"The body is nested more than {depth} levels deep.") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ApiError(400, f"The body is not valid JSON: {error}") from None
        return decoded

    def flag(self, name: str) -> bool:
        text = self.request.query_params.get(name, "").lower()
        if text not in _FLAGS:
            raise ApiError.bad_field(name, "Expected true or false.")
        return _FLAGS[text]

    def number(self, name: str, default: int, least: int, most: int) -> int:
        text = self.request.query_params.get(name) or str(default)
        if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
            raise ApiError.bad_field(name, f"Expected a whole number from {least:,} to {most:,}.")
        return int(text)

    def refuse_other_parameters(self, *known: str) -> None:
        for name in self.request.query_params:
            if name not in known:
                takes = ", ".join(known) or "none"
                raise ApiError.bad_field(name, f"Unknown parameter. This route takes {takes}.")
