"""Checks on what people give for a rule or a channel, in the browser or through the API."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from rotwatch.alerts.models import NAME_LENGTH

Shape = TypeVar("Shape", bound=msgspec.Struct)
_NAMED_FIELD = re.compile(r"field `(\w+)`|at `\$\.(\w+)")


class InputError(ValueError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(f"{field}: {message}")
        self.field = field
        self.message = message


def converted(values: Mapping[str, Any], shape: type[Shape], prefix: str) -> Shape:
    try:
        return msgspec.convert(values, shape)
    except msgspec.ValidationError as error:
        named = _NAMED_FIELD.search(str(error))
        field = f"{prefix}.{named[1] or named[2]}" if named else prefix
        raise InputError(field, f"{str(error).partition(' - at `')[0]}.") from None


def clean_name(name: str, default: str) -> str:
    name = name.strip()
    if len(name) > NAME_LENGTH or not name.isprintable():
        raise InputError("name", f"Expected one line of at most {NAME_LENGTH} characters.")
    return name or default
