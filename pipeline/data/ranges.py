"""Which cells lie far outside the range that a model was trained on."""

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Array, Matrix

_WIDTHS = 3.0  # of the training range, beyond its end: further than most long tails reach


def rounded_out(low: Array, high: Array) -> tuple[Array, Array]:
    """To two digits of each range's width, so that a saved model quotes no row's cell in full."""
    width = np.where(high > low, high - low, 1.0)
    step = 10.0 ** (np.floor(np.log10(width)) - 1)
    return np.floor(low / step) * step, np.ceil(high / step) * step


def far_outside(values: Array, low: Array, high: Array) -> Array:
    """A column that was constant has no weight, so nothing is far outside it."""
    reach = _WIDTHS * (high - low)
    return (reach > 0) & ((values > high + reach) | (values < low - reach))


def far_cells(X: Matrix, low: Array, high: Array) -> tuple[Array, Array]:
    """Their rows and features. Of a sparse matrix, only the stored cells are looked at."""
    if sparse.issparse(X):
        far = far_outside(X.data, low[X.indices], high[X.indices])
        return X.tocoo().row[far], X.indices[far]
    rows, features = np.nonzero(far_outside(X, low, high))
    return rows, features


def far_zeros(X: Matrix, low: Array, high: Array) -> tuple[Array, Array]:
    """The far cells that a sparse matrix does not store, such as a year of 0."""
    far = np.flatnonzero(far_outside(0 * low, low, high))
    rows, at = np.nonzero(X[:, far].toarray() == 0)
    return rows, far[at]
