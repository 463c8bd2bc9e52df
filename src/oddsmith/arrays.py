"""Array types and constants that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]


def frozen[ArrayType: Array](array: ArrayType) -> ArrayType:
    """A read-only view. Kernels take all input so, or each would be compiled twice."""
    view = array.view()
    view.setflags(write=False)
    return view


def scrambled(numbers: Array) -> Array:
    """Well-mixed unsigned 64-bit numbers, a different one for each integer (SplitMix64)."""
    x = numbers.astype(np.uint64) + 0x9E3779B97F4A7C15
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ (x >> shift)) * factor
    return np.asarray(x ^ (x >> 31))


def distinct(numbers: Array) -> Array:
    """Sorted, each once. `numpy.unique` hashes integers first, which is many times slower."""
    ordered = np.sort(numbers)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
