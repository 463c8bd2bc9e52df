"""Array types and constants that every layer shares."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
ArrayType = TypeVar("ArrayType", bound=Array)


def frozen(array: ArrayType) -> ArrayType:
    """A read-only view. Kernels take all input so, or each would be compiled twice."""
    view = array.view()
    view.setflags(write=False)
    return view
