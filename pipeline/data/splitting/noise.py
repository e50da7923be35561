"""Columns that differ from row to row only by rounding. Scaling would blow that up to a feature."""

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import to_dense

_SINGLE = 3 * float(np.finfo(np.float32).eps)  # a few last digits of a value kept in 32 bits
_FEW_VALUES = 6  # those digits allow no more, where a large offset leaves a real column many
_RESIDUE = 1e-9  # what is left of a − b for equal a and b up to a million
_CHANCE = 4.0  # standard errors of a correlation, which noise reaches in one column of 16,000


def rounding_noise(X: Matrix, y: Array, low: Array, high: Array) -> Array:
    """Which columns are constant but for rounding, given their least and greatest values.

    A real measurement can be as small as a residue, so a column that follows y always counts.
    """
    around_zero = (low <= 0) & (high >= 0) & (high - low < _RESIDUE)
    noise = (high > low) & (around_zero | (high - low < _SINGLE * np.abs(high)))
    for j in np.flatnonzero(noise):
        column = to_dense(X[:, [j]]).ravel()
        known = ~np.isnan(column)
        values = np.unique(column[known])
        coarse = len(values) <= _FEW_VALUES and (values % 1).any()
        a, b = (side[known] - side[known].mean() for side in (column / (high - low)[j], y))
        follows = abs(a @ b) * np.sqrt(len(a)) > _CHANCE * np.linalg.norm(a) * np.linalg.norm(b)
        noise[j] = (around_zero[j] or coarse) and not follows
    return noise
