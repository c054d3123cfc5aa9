"""Keeps users' right-to-left text from reordering the words and numbers around it."""

import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from rotwatch.charts.formats import (
    DIRECTION_CONTROLS,
    RIGHT_TO_LEFT,
    RIGHT_TO_LEFT_PHRASE,
    left_to_right,
    spelled_out,
)

_FIELD_VALUES = re.compile(r'(\svalue="[^"]*"|<textarea\b[^<]*)')
_TOOLTIP = re.compile(r'\stitle="[^"]*"')
_ATTRIBUTES = r'(?:[^>"]|"[^"]*")*+>'
# Tags, together with the text of those that cannot hold a `<bdi>` or are one.
_MARKUP = (
    r"<(?P<raw>script|style)\b.*?</(?P=raw)>"
    rf"|<(?:bdi|option|textarea|title)\b{_ATTRIBUTES}[^<]*|<{_ATTRIBUTES}"
)
_MARKUP_OR_PHRASE = re.compile(f"{_MARKUP}|(?P<phrase>{RIGHT_TO_LEFT_PHRASE.pattern})", re.DOTALL)


def with_stable_direction(html: str) -> str:
    """Spells out direction controls, and puts each right-to-left phrase in a `<bdi>`.

    This is done to a whole page, since names stand inside finished sentences. The values that a
    form sends back are left as they are.
    """
    if DIRECTION_CONTROLS.search(html):
        parts = _FIELD_VALUES.split(html)
        parts[::2] = map(spelled_out, parts[::2])
        html = "".join(parts)
    return _MARKUP_OR_PHRASE.sub(_isolated, html) if RIGHT_TO_LEFT.search(html) else html


def _isolated(found: re.Match[str]) -> str:
    if found["phrase"]:
        return f"<bdi>{found[0]}</bdi>"
    return found[0] if found["raw"] else _TOOLTIP.sub(lambda tip: left_to_right(tip[0]), found[0])


class TextDirectionMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        is_page = response.get("Content-Type", "").startswith("text/html")
        if is_page and isinstance(response, HttpResponse):
            response.content = with_stable_direction(response.text)
        return response
