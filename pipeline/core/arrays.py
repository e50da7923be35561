"""Names for the array types, and two functions on them."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]
type Matrix = Any  # an Array or a scipy.sparse.csr_array


def row_dots(a: Array, b: Array) -> Array:
    """The dot product of each row of `a` with the same row of `b`."""
    return np.einsum("ij,ij->i", a, b)


def exp(x: Array) -> Array:
    """`np.exp`. In a compiled kernel it becomes a version that the vector units can run."""
    return np.exp(x)
