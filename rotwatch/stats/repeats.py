"""What repeated tries at each task show: pass@k, pass^k, and each task's own slope."""

from typing import NamedTuple

import numpy as np

from rotwatch.stats.arrays import Counts, Flags, Floats, Integers, ratio, sums
from rotwatch.stats.rates import PRIOR_TASKS, wilson


def all_of_k(hits: Counts, attempts: Counts, k: int) -> Floats:
    """The chance that k tries drawn without replacement are all hits: C(hits, k) / C(attempts, k).

    It is unbiased for pass^k (Yao et al. 2024), and on failures for 1 - pass@k (Chen et al. 2021).
    """
    chance = np.ones(len(hits))
    for drawn in range(k):
        chance *= np.maximum(hits - drawn, 0) / (attempts - drawn)
    return chance


def mean_of_tasks(chances: Floats) -> tuple[float, float, float]:
    """The mean of one chance a task, with a Wilson interval on the effective number of tasks."""
    mean, tasks = float(chances.mean()), len(chances)
    prior = PRIOR_TASKS * (mean**2 + (1 - mean) ** 2)
    seen = float(chances.var(ddof=1)) * tasks + prior if tasks > 1 else np.inf
    size = tasks * max((tasks * mean * (1 - mean) + prior) / seen, 1)
    low, high = wilson(np.array([mean]), np.array([size]))
    return mean, float(low[0]), float(high[0])


class Slopes(NamedTuple):
    """One entry a task. `own` and `shrunk` mean nothing where `known` is false.

    `differ` says whether the slopes differ between tasks by more than noise.
    """

    known: Flags
    own: Floats
    shrunk: Floats
    differ: bool


def task_slopes(
    task: Integers, cell: Integers, size: Floats, passed: Flags, tasks: int, least_mass: float
) -> Slopes:
    """Each task's least-squares slope of passing on size, within its cells.

    `shrunk` pulls it towards the common slope by as much as it is noisy, with the spread between
    tasks estimated as by DerSimonian and Laird (1986). A task needs `least_mass`, its sum of
    squared deviations in size, to have a slope.
    """
    counts = sums(cell, None)
    x = size - ratio(sums(cell, size), counts)[cell]
    y = passed - ratio(sums(cell, passed), counts)[cell]
    mass, cross_sum = sums(task, x * x, tasks), sums(task, x * y, tasks)
    known = mass >= least_mass
    own = ratio(cross_sum, mass * known)
    if not known.any():
        return Slopes(known, own, own, False)
    weights = mass[known]
    common = float(cross_sum[known].sum() / weights.sum())
    freedom = max(len(task) - int(np.count_nonzero(counts)) - 1, 1)
    noise = float(((y - common * x) ** 2).sum()) / freedom
    excess = float(weights @ (own[known] - common) ** 2) - noise * (len(weights) - 1)
    scale = float(weights.sum() - weights @ weights / weights.sum())
    # A trace of spread keeps the order meaningful where tasks seem not to differ at all.
    between = max(excess / scale if scale > 1e-9 else 0, 1e-6)
    shrunk = common + (own - common) * ratio(between * mass, between * mass + noise)
    # Cochran's Q, three standard deviations above its mean.
    differ = len(weights) > 1 and excess > 3 * noise * np.sqrt(2 * len(weights)) + 1e-9
    return Slopes(known, own, shrunk, bool(differ))
