"""The kinds of array that statistics pass around, and grouping by integer codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.signedinteger[Any]]
Counts = NDArray[np.int64]
Codes = NDArray[np.intp]


def cross(*codes: NDArray[Any]) -> tuple[Codes, int]:
    """Number the combinations of integer codes that occur, in order, and count them."""
    joined, size = np.zeros(len(codes[0]), np.intp), 1
    if not len(joined):
        return joined, 0
    for column in codes:
        low = int(column.min())
        span = int(column.max()) - low + 1
        if size * span >= 2**62:
            joined, used = compact(joined, size)
            size = len(used)
        joined *= span
        joined += column
        joined -= low
        size *= span
    joined, used = compact(joined, size)
    return joined, len(used)


def compact(keys: Codes, size: int) -> tuple[Codes, Codes]:
    """Each key's rank among the keys that occur, and those keys. All are below `size`."""
    if size > 32 * len(keys) + 65_536:
        used, codes = np.unique(keys, return_inverse=True)
        return codes, used
    seen = np.zeros(size, np.bool_)
    seen[keys] = True
    used = np.flatnonzero(seen)
    if len(used) == size:
        return keys, used
    ranks = np.empty(size, np.int32)
    ranks[used] = np.arange(len(used), dtype=np.int32)
    return ranks.take(keys).astype(np.intp), used


def sums(codes: Codes, values: NDArray[Any] | None, size: int = 0) -> Floats:
    """Add up `values` by code, or count the codes where there are no values."""
    return np.bincount(codes, values, size).astype(np.float64, copy=False)


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """`top / bottom`, and zero where `bottom` is zero."""
    result: Floats = np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom != 0)
    return result
