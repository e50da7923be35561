"""Some rows of a sparse Gram matrix, several times sooner than SciPy forms the whole."""

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.compiled.jit import njit


def gram_rows(Z: Matrix, weights: Array, wanted: Array) -> tuple[Array, Array]:
    """The `wanted` rows of Zᵀ diag(weights) Z, and its diagonal."""
    p = Z.shape[1]
    rows, diagonal, place = np.zeros((len(wanted), p)), np.zeros(p), np.full(p, -1)
    place[wanted] = np.arange(len(wanted))
    _add(Z.indptr, Z.indices, Z.data, weights, place, rows, diagonal)
    return rows, diagonal


@njit
def _add(
    ends: Array, at: Array, cells: Array, weights: Array, place: Array, rows: Array, diagonal: Array
) -> None:
    for i, weight in enumerate(weights):
        for a in range(ends[i], ends[i + 1]):
            factor, row = weight * cells[a], place[at[a]]
            diagonal[at[a]] += factor * cells[a]
            if row >= 0:
                for b in range(np.uint64(ends[i]), np.uint64(ends[i + 1])):
                    rows[row, np.uint64(at[b])] += factor * cells[b]
