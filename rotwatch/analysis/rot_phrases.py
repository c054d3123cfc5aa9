"""Estimates as they read in a verdict: whole points, unless that would hide something."""

from rotwatch.analysis.estimate import Estimate


def _number(value: float) -> str:
    """Never rounds to zero a bound that is not zero, as the verdict turns on its sign."""
    if abs(value) >= 3:
        return f"{value:.0f}"
    return f"{value:.1g}" if 0.001 <= abs(value) < 0.1 else f"{round(value, 1) + 0.0:g}"


def points(change: Estimate, unit: str = "") -> str:
    """The size of a change whose direction the sentence gives: `9 points (7 to 11)`."""
    sign = -1 if change.points < 0 else 1
    low, high = sorted((sign * change.low, sign * change.high))
    size = _number(abs(change.points))
    bounds = f"{_number(low)} to {_number(high)}".replace("-", "−")
    return f"{size} point{'' if size == '1' else 's'}{unit} ({bounds})"


def span(change: Estimate) -> str:
    """An interval with its signs: `−2.1 to +4`."""
    bounds = (f"{'+' if each > 0 else ''}{_number(each)}" for each in (change.low, change.high))
    return " to ".join(bounds).replace("-", "−")
