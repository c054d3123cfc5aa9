"""The difference between two sides' pass rates, pooled and within groups that hold both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rotwatch.stats.arrays import Counts, Flags, Floats, Integers, ratio
from rotwatch.stats.clustered import Interval
from rotwatch.stats.fixed_effects import fit_linear


@dataclass(frozen=True)
class Pairs:
    """One row a group. `attempts` and `passes` have a column for each side."""

    task: Counts
    attempts: Counts
    passes: Counts

    def shared(self) -> "Pairs":
        both = self.attempts.all(axis=1)
        return Pairs(self.task[both], self.attempts[both], self.passes[both])

    @cached_property
    def shared_tasks(self) -> int:
        return int(np.count_nonzero(np.bincount(self.shared().task)))

    @property
    def difference(self) -> Floats:
        rates = ratio(self.passes, self.attempts)
        return rates[:, 1] - rates[:, 0]

    @property
    def weight(self) -> Floats:
        """What least squares weighs each group's difference by."""
        return ratio(self.attempts.prod(axis=1), self.attempts.sum(axis=1))

    def raw(self) -> Interval | None:
        return self._fit(within=False)

    def within(self) -> Interval | None:
        return self.shared()._fit(within=True)

    def _fit(self, within: bool) -> Interval | None:
        if not self.attempts.sum(axis=0).all():
            return None
        group, side = np.nonzero(self.attempts)
        attempts = self.attempts[group, side]
        rate = self.passes[group, side] / attempts
        fit = fit_linear(rate, [side], self.task[group], group if within else None, attempts)
        interval = fit.estimate()
        if interval is None:
            return None
        # With very few tasks the t interval reaches past what a difference of rates can be.
        return replace(interval, low=max(interval.low, -1), high=min(interval.high, 1))


def pair_up(group: Integers, task: Integers, side: Integers, passed: Flags) -> Pairs:
    """Count each side's attempts in each group. No group may span two tasks."""
    groups = int(group.max(initial=-1)) + 1
    counts = np.bincount(4 * group + 2 * side + passed, minlength=4 * groups).reshape(-1, 2, 2)
    tasks = np.zeros(groups, np.int64)
    tasks[group] = task
    return Pairs(tasks, counts[..., 0] + counts[..., 1], counts[..., 1])
