"""Slopes of passing on one regressor, from sums over cells.

A cell is one task under one model. These are `fit_linear`'s results for a single regressor, but
the attempts are read once, and any model's slopes then come from its share of the sums.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rotwatch.stats.clustered import Floats, Influence, Interval
from rotwatch.stats.fixed_effects import Codes, compact, sums

# In doublings, about 1%. Sizes closer than this are one size: a changed date or path, say.
MIN_SPREAD = 0.015


@dataclass(frozen=True)
class Keyed:
    """Arrays with one entry a cell or part of one, sorted by `model * stride + task`."""

    stride: int
    keys: Codes

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, which: slice | Codes) -> Self:
        arrays: list[Any] = [getattr(self, each.name)[which] for each in fields(self)[1:]]
        return type(self)(self.stride, *arrays)

    def of_model(self, model: int) -> Self:
        start, end = np.searchsorted(self.keys, [model * self.stride, (model + 1) * self.stride])
        return self.take(slice(start, end))

    @property
    def one_model(self) -> bool:
        return not len(self) or bool(self.keys[0] // self.stride == self.keys[-1] // self.stride)

    @cached_property
    def tasks(self) -> Codes:
        return self.keys - self.keys // self.stride * self.stride

    def by_task(self, values: Floats) -> Floats:
        """Cells' values added up by task."""
        return values if self.one_model else sums(self.tasks, values)


@dataclass(frozen=True)
class Moments(Keyed):
    """Counts, and sums of the size `x`, the outcome `y` and their products."""

    n: Floats
    x: Floats
    y: Floats
    xx: Floats
    xy: Floats

    @cached_property
    def attempts(self) -> int:
        return int(self.n.sum())

    @cached_property
    def task_count(self) -> int:
        return int(np.count_nonzero(self.by_task(self.n)))

    @cached_property
    def is_varied(self) -> NDArray[np.bool_]:
        """Which cells were seen at more than one size."""
        return self.xx * self.n - self.x * self.x > (MIN_SPREAD * self.n) ** 2

    @cached_property
    def varied(self) -> "Moments":
        return self if self.is_varied.all() else self.take(np.flatnonzero(self.is_varied))

    @cached_property
    def squares(self) -> Floats:
        """Each cell's sum of squared distances from its mean size."""
        return self.xx - self.x * self.x / self.n

    @property
    def spread(self) -> float:
        """The standard deviation of size within a cell."""
        freedom = self.attempts - len(self)
        return (max(float(self.squares.sum()), 0) / freedom) ** 0.5 if freedom else 0.0


def add_up(
    codes: Codes, size: int, x: Floats, passed: NDArray[np.bool_]
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The five sums of `Moments` for each code."""
    # With the outcome in the lowest bit, one pass gives a sum over all and one over passes.
    split = codes * 2
    split += passed
    counts, sizes = np.bincount(split, minlength=2 * size), sums(split, x, 2 * size)
    return (
        np.add(counts[::2], counts[1::2], dtype=np.float64),
        sizes[::2] + sizes[1::2],
        counts[1::2].astype(np.float64),
        sums(codes, x * x, size),
        sizes[1::2],
    )


def cell_moments(
    keys: Codes, stride: int, x: Floats, passed: NDArray[np.bool_]
) -> tuple[Moments, Codes]:
    """The sums of each cell, and each attempt's cell."""
    cells, used = compact(keys, int(keys.max(initial=0)) + 1)
    return Moments(stride, used, *add_up(cells, len(used), x, passed)), cells


def raw_slope(cells: Moments) -> Interval | None:
    """The slope over all attempts pooled."""
    total = cells.attempts
    if not total:
        return None
    mean_x, mean_y = cells.x.sum() / total, cells.y.sum() / total
    offsets = cells.x - mean_x * cells.n
    squares = cells.by_task(cells.xx - mean_x * (cells.x + offsets))
    mass = float(squares.sum())
    if mass <= MIN_SPREAD**2 * total:
        return None
    products = cells.by_task(cells.xy - mean_x * cells.y - mean_y * offsets)
    slope = float(products.sum()) / mass
    pooled = cells.by_task(offsets) ** 2 / (total * np.maximum(squares, 1e-9))
    scores = (products - slope * squares) / mass
    return Influence(slope, scores, squares / mass**2, total, pooled).interval()


def same_task_slope(cells: Moments) -> Interval | None:
    """The slope within cells."""
    return _within(cells.varied).interval() if len(cells.varied) else None


def _within(varied: Moments, scale: float = 1) -> Influence:
    squares = varied.by_task(varied.squares)
    products = varied.by_task(varied.xy - varied.x * varied.y / varied.n)
    mass = float(squares.sum())
    slope = float(products.sum()) / mass
    unit = scale / mass
    scores = (products - slope * squares) * unit
    return Influence(slope * scale, scores, squares * unit**2, varied.attempts)


@dataclass(frozen=True)
class Contrast:
    """A same-task slope against a control's, on the cells that vary in both."""

    control: Interval
    difference: Interval
    # The difference once the control's slope is scaled up for its wider spread of sizes.
    at_equal_spread: Interval


def against_control(cells: Moments, control: Moments) -> Contrast | None:
    """Compare slopes.

    Failures that run longer by `d` doublings fake a slope of about `-p(1-p)d / variance`, so a
    control whose sizes vary more shows less of the same artefact. Scaling its slope by the ratio
    of the variances undoes that.
    """
    ours, theirs = cells.varied, control.varied
    if not len(ours) or not len(theirs):
        return None
    places = np.minimum(np.searchsorted(ours.keys, theirs.keys), len(ours) - 1)
    shared = np.flatnonzero(ours.keys[places] == theirs.keys)
    if not len(shared):
        return None
    ours, theirs = ours.take(places[shared]), theirs.take(shared)
    slope, baseline = _within(ours), _within(theirs)
    scaled = _within(theirs, max((theirs.spread / ours.spread) ** 2, 1))
    alone, plain, equal = (
        each.interval() for each in (baseline, slope.minus(baseline), slope.minus(scaled))
    )
    return Contrast(alone, plain, equal) if alone and plain and equal else None
