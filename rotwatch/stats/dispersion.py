"""How much noisier attempts are than independent ones would be: 1 means not at all.

Each function takes one residual an attempt.
"""

import numpy as np

from rotwatch.stats.arrays import Codes, Floats

_MEDIAN_OF_CHI_SQUARE = 0.4549
_MIN_DAYS = 14


def between_clusters(scores: Floats, cluster: Codes) -> float:
    """The cluster-robust variance of a sum of scores over its independent variance."""
    independent = float((scores**2).sum())
    return float((np.bincount(cluster, scores) ** 2).sum()) / independent if independent else 1.0


def between_batches(residual: Floats, stratum: Codes, batch: Codes) -> float:
    """How far a stratum's batches differ from each other, against its own spread."""
    if not len(residual):
        return 1.0
    sizes = np.bincount(stratum)[stratum]
    centred = residual - np.bincount(stratum, residual)[stratum] / sizes
    variance = np.bincount(stratum, centred**2)[stratum] / np.maximum(sizes - 1, 1)
    batch = batch - batch.min()
    cluster = np.unique(stratum * (batch.max() + 1) + batch, return_inverse=True)[1]
    expected = float((variance * (1 - np.bincount(cluster)[cluster] / sizes)).sum())
    return float((np.bincount(cluster, centred) ** 2).sum()) / expected if expected > 1 else 1.0


def between_days(residual: Floats, day: Codes) -> float:
    """A lower confidence bound on how far whole days differ.

    It is the median of successive differences, so a step or one broken day does not raise it.
    """
    if not len(residual) or not (variance := float(residual.var())):
        return 1.0
    counts = np.bincount(day - day.min())
    means = np.bincount(day - day.min(), residual)[counts > 0] / counts[counts > 0]
    if len(means) < _MIN_DAYS:
        return 1.0
    noise = variance / counts[counts > 0]
    ratio = np.median(np.diff(means) ** 2 / (noise[1:] + noise[:-1])) / _MEDIAN_OF_CHI_SQUARE
    # The logarithm of that median has a standard error of about 2.5 over the root of the days.
    return float(ratio * np.exp(-1.645 * 2.5 / np.sqrt(len(means))))
