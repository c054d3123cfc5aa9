"""OTLP's JSON encoding, and the liberties that saved exports take with it.

protobuf's own JSON parser is no help: it reads OTLP's hex ids as base64.
"""

import base64
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ingest.formats.base import FormatError
from ingest.formats.otlp.signals import (
    SPAN_ID_BYTES,
    TRACE_ID_BYTES,
    Attributes,
    Event,
    Signal,
    hex_id,
    log_signal,
)
from ingest.formats.tables.errors import shown

# As deep as protobuf's parser lets values nest.
_DEEPEST_VALUE = 48
_HEX = re.compile(r"[0-9a-fA-F]+")
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_STATUS_ERROR = (2, "STATUS_CODE_ERROR")
_Object = dict[str, Any]


def json_signals(request: Any) -> Iterator[Signal]:
    """The spans and log records of one export request, or of an array of them."""
    for each in request if type(request) is list else [request]:
        if type(each) is not dict:
            raise FormatError("An OTLP request in JSON is an object.")
        if type(each.get("trace")) is dict:  # Tempo's second API
            each = each["trace"]
        for group in _objects(each, "resourceSpans") or _objects(each, "batches"):
            resource = _attributes(_object(group, "resource"))
            scopes = _objects(group, "scopeSpans") or _objects(group, "instrumentationLibrarySpans")
            for scope in scopes:
                for span in _objects(scope, "spans"):
                    yield _span(span, resource)
        for group in _objects(each, "resourceLogs"):
            resource = _attributes(_object(group, "resource"))
            scopes = _objects(group, "scopeLogs") or _objects(group, "instrumentationLibraryLogs")
            for scope in scopes:
                for record in _objects(scope, "logRecords"):
                    yield _log(record, resource)


def _span(span: _Object, resource: Attributes) -> Signal:
    return Signal(
        True,
        *_ids(span),
        _id(span, "parentSpanId", SPAN_ID_BYTES),
        _text(span, "name"),
        _time(span, "startTimeUnixNano"),
        _time(span, "endTimeUnixNano"),
        _attributes(span),
        resource,
        [
            Event(_text(event, "name"), _time(event, "timeUnixNano"), _attributes(event))
            for event in _objects(span, "events")
        ],
        [_ids(link) for link in _objects(span, "links")],
        _object(span, "status").get("code") in _STATUS_ERROR,
    )


def _log(record: _Object, resource: Attributes) -> Signal:
    return log_signal(
        *_ids(record),
        _text(record, "eventName"),
        _time(record, "timeUnixNano") or _time(record, "observedTimeUnixNano"),
        _value(record.get("body"), 0),
        _attributes(record),
        resource,
    )


@cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _get(holder: _Object, name: str) -> Any:
    return holder[name] if name in holder else holder.get(_snake_case(name))


def _wrong(name: str, expected: str, value: Any) -> FormatError:
    return FormatError(f"In OTLP, {name} is {expected}, not {shown(value)}.")


def _object(holder: _Object, name: str) -> _Object:
    value = _get(holder, name)
    if value is None:
        return {}
    if type(value) is not dict:
        raise _wrong(name, "an object", value)
    return value


def _array(holder: _Object, name: str) -> list[Any]:
    value = _get(holder, name)
    if value is None:
        return []
    if type(value) is not list:
        raise _wrong(name, "an array", value)
    return value


def _objects(holder: _Object, name: str) -> list[_Object]:
    values = _array(holder, name)
    for value in values:
        if type(value) is not dict:
            raise _wrong(f"each of {name}", "an object", value)
    return values


def _text(holder: _Object, name: str) -> str:
    value = _get(holder, name)
    if value is not None and type(value) is not str:
        raise _wrong(name, "text", value)
    return value or ""


def _integer(name: str, value: Any) -> int:
    digits = type(value) is str and _INTEGER.fullmatch(value)
    if digits or (type(value) is float and value.is_integer()):
        value = int(value)
    if type(value) is not int or not -(2**63) <= value < 2**64:
        raise _wrong(name, "a 64-bit whole number", value)
    return value


def _time(holder: _Object, name: str) -> int:
    return max(0, _integer(name, _get(holder, name) or 0))


def _ids(holder: _Object) -> tuple[str, str]:
    return _id(holder, "traceId", TRACE_ID_BYTES), _id(holder, "spanId", SPAN_ID_BYTES)


def _id(holder: _Object, name: str, size: int) -> str:
    text = _text(holder, name)
    if len(text) == 2 * size and _HEX.fullmatch(text):
        return hex_id(bytes.fromhex(text), size)
    try:
        return hex_id(base64.b64decode(text, b"-_", validate=True), size)
    except ValueError:
        return ""


def _attributes(holder: _Object, name: str = "attributes", depth: int = 0) -> Attributes:
    return {_text(pair, "key"): _value(pair.get("value"), depth) for pair in _objects(holder, name)}


def _value(value: Any, depth: int) -> Any:
    if value is None:
        return None
    if type(value) is not dict:
        raise _wrong("a value", 'an object such as {"stringValue": "a"}', value)
    if depth > _DEEPEST_VALUE:
        raise FormatError(f"An attribute is nested deeper than {_DEEPEST_VALUE} levels.")
    for name, held in value.items():
        if held is None:
            continue
        if name in ("stringValue", "string_value"):
            return _text(value, name)
        if name in ("intValue", "int_value"):
            return _integer(name, held)
        if name in ("boolValue", "bool_value"):
            if type(held) is not bool:
                raise _wrong(name, "true or false", held)
            return held
        if name in ("doubleValue", "double_value"):
            try:
                return float(held)
            except (TypeError, ValueError, OverflowError):
                raise _wrong(name, "a number", held) from None
        if name in ("arrayValue", "array_value"):
            return [_value(each, depth + 1) for each in _array(_object(value, name), "values")]
        if name in ("kvlistValue", "kvlist_value"):
            return _attributes(_object(value, name), "values", depth + 1)
    return None
