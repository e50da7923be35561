"""Cells far outside all that a fit was trained on, such as a typing error.

A linear model extrapolates without limit, so one such row would outweigh all the others that score
it, and decide λ alone. For scoring, the cell counts as the nearest value that training saw.
"""

from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import to_dense
from pipeline.data.ranges import far_cells

_FEW = 0.01  # of the rows. More than that are a drift, which a score must show


class WildCell(NamedTuple):
    row: int
    feature: int
    value: float


def tame(X: Matrix, low: Array, high: Array) -> tuple[Matrix, list[WildCell]]:
    """The rows with their wild cells moved to `low` or `high`, and those cells."""
    rows, features = far_cells(X, low, high)
    few = np.bincount(features, minlength=len(low))[features] <= max(2, _FEW * X.shape[0])
    rows, features = rows[few], features[few]
    if not len(rows):
        return X, []
    X, values = X.copy(), to_dense(X[rows, features])
    X[rows, features] = np.clip(values, low[features], high[features])
    return X, [*map(WildCell, rows, features, values, strict=True)]
