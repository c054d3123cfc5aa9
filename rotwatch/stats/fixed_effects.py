"""A linear probability model with absorbed effects and clustered errors.

Effects are absorbed by subtracting group means (Frisch-Waugh-Lovell), so time and memory grow
with rows times regressors, whatever the number of groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rotwatch.stats.arrays import Codes, Floats, sums
from rotwatch.stats.clustered import Influence, Interval

_ROUNDING = 1e-10


def invert(gram: Floats) -> tuple[Floats, Floats]:
    """The pseudo-inverse of a Gram matrix, and the directions that it leaves undetermined."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > _ROUNDING * max(float(values.max(initial=0)), 1)
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T, vectors[:, ~kept]


@dataclass(frozen=True)
class Fit:
    """A fitted model. Ask it for coefficients, or for weighted sums of them."""

    _centred: Floats
    _residuals: Floats
    _weights: Floats | None
    _clusters: Codes
    _absorbed: bool
    _scales: Floats
    _coefficients: Floats
    _inverse: Floats
    _undetermined: Floats
    # The regressors' sums of products, once the groups' means are taken out.
    gram: Floats

    def estimate(self, index: int = 0) -> Interval | None:
        """One regressor's coefficient, or None where the data cannot give it an interval."""
        return self.contrast(np.eye(len(self._scales))[index])

    def contrast(self, weights: Sequence[float] | Floats) -> Interval | None:
        influence = self._influence(weights)
        return None if influence is None else influence.interval()

    def rough(self, weights: Floats) -> tuple[float, float] | None:
        """A contrast and the error that coin tosses would give it, without reading the rows."""
        if (wanted := self._wanted(weights)) is None:
            return None
        variance = max(float(wanted @ self._inverse @ wanted), 0) / 4
        return float(wanted @ self._coefficients), variance**0.5

    def _wanted(self, weights: Sequence[float] | Floats) -> Floats | None:
        wanted = np.asarray(weights, np.float64) / self._scales
        if np.abs(wanted @ self._undetermined).max(initial=0) > 1e-6 * np.abs(wanted).max():
            return None
        return wanted

    def _influence(self, weights: Sequence[float] | Floats) -> Influence | None:
        if (wanted := self._wanted(weights)) is None:
            return None
        z = (self._inverse @ wanted / self._scales) @ self._centred
        weighted = z if self._weights is None else z * self._weights
        squares = weighted * z
        masses = sums(self._clusters, squares)
        bearing = squares > _ROUNDING * squares.mean()
        attempts = np.count_nonzero(bearing) if self._weights is None else self._weights @ bearing
        pooled = None
        if not self._absorbed:
            rows = len(z) if self._weights is None else self._weights.sum()
            pooled = sums(self._clusters, weighted) ** 2 / (rows * np.maximum(masses, 1e-300))
        scores = sums(self._clusters, weighted * self._residuals)
        value = float(wanted @ self._coefficients)
        return Influence(value, scores, masses, float(attempts), pooled)


def fit_linear(
    outcome: NDArray[Any],
    regressors: Sequence[NDArray[Any]],
    clusters: NDArray[Any],
    groups: NDArray[Any] | None = None,
    weights: NDArray[Any] | None = None,
) -> Fit:
    """Regress `outcome` on `regressors`, with an intercept for each of `groups`, or one for all.

    `clusters` and `groups` are codes from zero up, and no group may span two clusters: pass the
    task for both, or `cross(task, model)[0]` for `groups`. Rows that share a group and all
    their regressors may be merged, with their mean outcome and their count in `weights`; the
    results are the same. Regressors may be collinear or constant: those get no estimate.
    """
    counts = None if weights is None else np.asarray(weights, np.float64)
    table = np.empty((len(regressors) + 1, len(outcome)))
    for row, column in zip(table, [outcome, *regressors], strict=True):
        row[:] = column
    # Scaling by the size before centring tells a constant's rounding error from variation.
    scales = np.maximum(table.max(axis=1, initial=0), -table.min(axis=1, initial=0))[1:]
    scales[scales == 0] = 1
    if len(outcome):
        _centre(table, groups, counts)
    products = (table if counts is None else table * counts) @ table.T
    inverse, undetermined = invert(products[1:, 1:] / np.outer(scales, scales))
    coefficients = inverse @ (products[1:, 0] / scales)
    return Fit(
        table[1:],
        table[0] - (coefficients / scales) @ table[1:],
        counts,
        clusters.astype(np.intp, copy=False),
        groups is not None,
        scales,
        coefficients,
        inverse,
        undetermined,
        products[1:, 1:],
    )


def _centre(table: Floats, groups: NDArray[Any] | None, counts: Floats | None) -> None:
    if groups is None:
        table -= np.average(table, axis=1, weights=counts)[:, None]
        return
    codes = groups.astype(np.intp, copy=False)
    sizes = np.maximum(sums(codes, counts), 1e-300)
    for row in table:
        row -= (sums(codes, row if counts is None else row * counts) / sizes)[codes]
