"""The same-task curve: a line that may bend at each knot, with an intercept for every cell.

One effect for each bucket would flatten the curve. Two attempts at a task that fall either side
of a bucket's border are usually far less than a doubling apart, yet would stand for a whole one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rotwatch.stats.clustered import Floats, Interval
from rotwatch.stats.fixed_effects import Codes, compact, invert, sums
from rotwatch.stats.slopes import Keyed, add_up


@dataclass(frozen=True)
class Pieces(Keyed):
    """Sums for each cell between each two knots. `t` runs from 0 at the lower knot to 1."""

    lower: Codes
    n: Floats
    t: Floats
    y: Floats
    tt: Floats
    ty: Floats
    nearer_upper: Floats


def cut_pieces(
    cells: Keyed, codes: Codes, x: Floats, passed: NDArray[np.bool_], knots: Floats
) -> Pieces:
    """`codes` gives each attempt's place in `cells`. The end pieces reach beyond their knots."""
    counted = np.zeros(len(x), np.int8)
    for knot in knots[1:-1]:
        counted += x >= knot
    lower = counted.astype(np.intp)
    t = x - knots.take(lower)
    t /= np.diff(knots).take(lower)
    width = len(knots) - 1
    lower += codes * width
    rows, used = compact(lower, len(cells) * width)
    cell = used // width
    return Pieces(
        cells.stride,
        cells.keys.take(cell),
        used - cell * width,
        *add_up(rows, len(used), t, passed),
        sums(rows, t >= 0.5, len(used)),
    )


@dataclass(frozen=True)
class Curve:
    """The pass rate that the fitted attempts would have, were all of them at one knot."""

    attempts: Floats
    tasks: Floats
    values: Floats
    covariance: Floats
    # False at a knot without attempts, or that no task links to the bulk of the data.
    known: NDArray[np.bool_]

    def level(self, knot: int) -> Interval:
        return self.excess(knot, knot, 0)

    def excess(self, knot: int, base: int, share: float) -> Interval:
        """The value at `knot` less `share` times the value at `base`."""
        weights = np.zeros(len(self.values))
        weights[knot] += 1
        weights[base] -= share
        tasks = max(int(min(self.tasks[knot], self.tasks[base])), 2)
        # As for slopes: a few attempts that agree do not make a narrow interval.
        hidden = 2 / (self.attempts[knot] + 4)
        variance = max(
            weights @ self.covariance @ weights * tasks / (tasks - 1),
            hidden * (1 - hidden) / self.attempts[knot],
        )
        return Interval.around(float(weights @ self.values), float(variance**0.5), tasks - 1, tasks)


def fit_curve(pieces: Pieces, knots: Floats) -> Curve | None:
    """None unless the pieces reach two knots. Only knots that are nearest to an attempt bend."""
    if not len(pieces):
        return None
    first = int(pieces.lower.min())
    lower = pieces.lower - first
    span = slice(first, first + int(lower.max()) + 2)
    width = span.stop - first
    attempts, tasks, values = (np.zeros(len(knots)) for _ in range(3))
    nearer_lower = pieces.n - pieces.nearer_upper
    attempts[span] = _to_knots(lower, nearer_lower, pieces.nearer_upper, width)
    bends = np.flatnonzero(attempts)
    if len(bends) < 2:
        return None
    joins = _joins(knots[span], knots[bends])

    begins = np.diff(pieces.keys, prepend=-1) != 0
    cell = np.cumsum(begins) - 1
    cells = int(cell[-1]) + 1
    n, y = sums(cell, pieces.n), sums(cell, pieces.y)
    weights = _to_knots(cell * width + lower, pieces.n - pieces.t, pieces.t, cells * width)
    weights = weights.reshape(cells, width)
    gram, moment = _uncentred(pieces, lower, width)
    gram -= (weights / n[:, None]).T @ weights
    moment -= (y / n) @ weights
    inverse, undetermined = invert(joins.T @ gram @ joins)
    effects = inverse @ joins.T @ moment
    line = joins @ effects
    intercepts = (y - weights @ line) / n
    level = float(intercepts @ n / n.sum())

    start, rise = intercepts.take(cell) + line.take(lower), np.diff(line).take(lower)
    upper = pieces.ty - start * pieces.t - rise * pieces.tt
    both = pieces.y - start * pieces.n - rise * pieces.t
    owner, owners = np.arange(cells), cells
    if not pieces.one_model:
        owner, used = compact(pieces.keys[begins] % pieces.stride, pieces.stride)
        owners = len(used)
    places = owner.take(cell) * width + lower
    scores = _to_knots(places, both - upper, upper, owners * width).reshape(owners, width)
    # A cell's intercept moves against the line, by the mean weight of each knot.
    solver = joins @ inverse
    solver -= (solver @ (joins.T @ (np.ones(cells) @ weights)) / n.sum())[:, None]
    influence = scores @ solver
    influence += (sums(owner, (intercepts - level) * n) / n.sum())[:, None]

    seen = np.zeros(owners * width + 1, np.bool_)
    seen[(places + 1) * (nearer_lower > 0)] = True
    seen[(places + 2) * (pieces.nearer_upper > 0)] = True
    tasks[span] = [np.count_nonzero(seen[1 + knot :: width]) for knot in range(width)]
    values[bends] = level + effects
    covariance = np.zeros((len(knots), len(knots)))
    covariance[np.ix_(bends, bends)] = influence.T @ influence
    known = np.zeros(len(knots), np.bool_)
    known[bends] = np.abs(undetermined - undetermined[attempts[bends].argmax()]).sum(axis=1) < 1e-6
    return Curve(attempts, tasks, values, covariance, known)


def _to_knots(lower: Codes, below: Floats, above: Floats, size: int) -> Floats:
    """Add `below` at each piece's lower knot and `above` at the next."""
    totals = sums(lower, below, size)
    np.add.at(totals[1:], lower, above)
    return totals


def _uncentred(pieces: Pieces, lower: Codes, width: int) -> tuple[Floats, Floats]:
    n, t, y, tt, ty = (
        sums(lower, each, width - 1)
        for each in (pieces.n, pieces.t, pieces.y, pieces.tt, pieces.ty)
    )
    each = np.arange(width - 1)
    gram = np.diag(_to_knots(each, n - 2 * t + tt, tt, width))
    gram += np.diag(t - tt, 1) + np.diag(t - tt, -1)
    return gram, _to_knots(each, y - ty, ty, width)


def _joins(places: Floats, bends: Floats) -> Floats:
    """The matrix that turns values at `bends` into values at `places` on the line through them."""
    left = np.clip(np.searchsorted(bends, places) - 1, 0, len(bends) - 2)
    t = (places - bends[left]) / (bends[left + 1] - bends[left])
    joins = np.zeros((len(places), len(bends)))
    joins[np.arange(len(places)), left] = 1 - t
    joins[np.arange(len(places)), left + 1] = t
    return joins
