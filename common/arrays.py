"""Type aliases and statistics for NumPy arrays."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

IndexArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
FloatArray = NDArray[np.float64]
Scalar = TypeVar("Scalar", bound=np.generic)


def compute_gini(counts: IndexArray) -> float:
    """Return the Gini coefficient: 0 if all `counts` are equal, near 1 if only one is non-zero."""
    size = len(counts)
    weights = 2 * np.arange(size) - size + 1
    return float(np.sort(counts) @ weights / (size * max(counts.sum(), 1)))


def make_read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a view of `array` that raises an error on writes, for passing to plug-ins."""
    view = array.view()
    view.flags.writeable = False
    return view
