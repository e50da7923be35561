"""Names for the array types."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Matrix: TypeAlias = Any  # an Array or a scipy.sparse.csr_array


def row_dots(a: Array, b: Array) -> Array:
    """The dot product of each row of `a` with the same row of `b`."""
    return np.einsum("ij,ij->i", a, b)
