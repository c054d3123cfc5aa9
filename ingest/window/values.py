"""Tolerant access to values that may be dicts, SDK objects or something else altogether."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

_DECIMAL = re.compile(r"-?[0-9]{1,19}(?:\.[0-9]{1,30})?")


def get(value: object, *path: str) -> object:
    """The key or attribute at `path`, or None."""
    for name in path:
        if type(value) is dict or isinstance(value, Mapping):
            value = value.get(name)
        elif value is None or isinstance(value, str | bytes | list | tuple | int | float):
            return None
        else:
            try:
                value = getattr(value, name, None)
            except Exception:  # an SDK's property can raise anything
                return None
    return value


def first(value: object, *names: str) -> object:
    """The first of `names` that is present and not None."""
    for name in names:
        found = value.get(name) if type(value) is dict else get(value, name)
        if found is not None:
            return found
    return None


def items(value: object) -> Sequence[object]:
    if isinstance(value, list | tuple):
        return value
    if value is None or isinstance(value, str | bytes | dict):
        return ()
    return value if isinstance(value, Sequence) else ()


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def label(value: object) -> str:
    """An id that may be text or a number. Some JSON writers turn 7 into 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, str | int | float) else ""


def count(value: object) -> int | None:
    """A whole number of 0 or more. Digits in a string count: protobuf's JSON writes them so."""
    if isinstance(value, bool):
        return None
    if isinstance(value, int):
        return value if value >= 0 else None
    if isinstance(value, float):
        return int(value) if value >= 0 and value.is_integer() else None
    if isinstance(value, str) and len(value) < 20 and value.isdecimal():
        return int(value)
    return None


def number(value: object) -> float | None:
    """A finite number, or a text that is plainly one."""
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        return float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 1e300 else None


def moment(value: object) -> datetime | None:
    """ISO 8601, or epoch seconds or milliseconds. Naive if the text has no offset."""
    try:
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
        elif (seconds := number(value)) is not None:
            parsed = datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    # Scripted models and unset clocks write zero.
    return parsed if 2000 < parsed.year < 3000 else None
