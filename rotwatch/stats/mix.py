"""Whether two periods drew their attempts from different mixes of tasks."""

import numpy as np

from rotwatch.stats.arrays import Counts

# In standard deviations: a steady mix is marked about once in several hundred comparisons.
BEYOND_NOISE = 3.0
# Cramér's V squared, beyond chance: about a tenth of the attempts going to other tasks.
LEAST_SHIFT = 0.02


def mix_differs(before: Counts, after: Counts) -> bool:
    """Pearson's test of homogeneity on each task's attempts in the two periods.

    Counts are mostly too small for the chi-squared law, so the statistic is standardised by its
    moments given each task's total, under which its split between the periods is binomial.
    """
    totals = before + after
    attempts = int(totals.sum())
    # A task tried once adds the same to the statistic on average, whatever the mixes are.
    repeated = totals > 1
    if not (repeated.any() and before.any() and after.any()):
        return False
    share = after.sum() / attempts
    spread = totals[repeated] * share * (1 - share)
    excess = float(((after[repeated] - share * totals[repeated]) ** 2 / spread - 1).sum())
    variance = float((2 + (1 - 6 * share * (1 - share)) / spread).sum())
    # The statistic is skewed like a chi-squared one, which matters with few tasks.
    skew = (BEYOND_NOISE**2 - 1) * 2 / 3
    return excess > max(BEYOND_NOISE * np.sqrt(variance) + skew, LEAST_SHIFT * attempts)
