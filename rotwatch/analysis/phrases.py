"""Keys, counts and changes as they read in a sentence."""

from collections.abc import Sequence

from rotwatch.analysis.buckets import tokens_label
from rotwatch.analysis.dimensions import SIZE_DIMENSIONS, Axis
from rotwatch.analysis.estimate import Estimate

_LONGEST_KEY = 60


def key_text(name: str, key: str | int | None, axis: Axis = "tokens") -> str:
    if name in SIZE_DIMENSIONS:
        if key is None:
            return "no bucket"
        return f"{key}%" if axis == "share" else tokens_label(int(key))
    if key is None:
        return f"no {name}"
    if name == "patch_number":
        return f"patch {key}"
    return shortened(str(key), _LONGEST_KEY)


def shortened(text: str, most: int = 48) -> str:
    """Cut in the middle, since names that share a start usually differ at the end."""
    if len(text) <= most:
        return text
    tail = (most - 1) // 2
    return f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def signed(points: float) -> str:
    return f"{points:+.1f}".replace("-", "−") if round(points, 1) else "0.0"


def change_text(change: Estimate) -> str:
    return f"{signed(change.points)} points ({signed(change.low)} to {signed(change.high)})"
