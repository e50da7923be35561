"""H for a sparse table with one text column of thousands of levels.

No row has two of those levels, so their block of H is diagonal and can be eliminated. Centring
would fill that block, but it only moves the intercept, so it is undone first.
"""

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Array, Matrix
from pipeline.core.exact.models import MAX_NUMBERS, Model, cholesky, jitter, solve
from pipeline.core.linear.design import Block, Design

_GLANCE = 200  # rows
_CELLS = 80  # in a row, on average: with more, dense products form H sooner


class Uncentred:
    """X = Z + 1 `shift`ᵀ, where Z is sparse and the columns `levels` of it are orthogonal."""

    def __init__(self, design: Design) -> None:
        assert design.transform is not None
        self.shift = design.transform[[-1]].toarray()[0] * design.mask
        T = sparse.vstack([design.transform[:-1], sparse.csr_array([1 - design.mask])], "csr")
        self.Z: Matrix = sparse.vstack([block.rows for block in design.blocks], "csr") @ T
        self.Z.sort_indices()
        # For each column, the nearest one on its left with which it shares a row.
        before, nearest = np.r_[-1, self.Z.indices[:-1]], np.full(design.p, -1)
        before[self.Z.indptr[:-1]] = -1
        np.maximum.at(nearest, self.Z.indices, before)
        starts = np.maximum.accumulate(nearest[:-1] + 1)
        end = int(np.argmax(np.arange(design.p - 1) - starts))
        self.levels = np.arange(starts[end], end + 1)
        self.rest = np.delete(np.arange(design.p), self.levels)

    @classmethod
    def of(cls, design: Design) -> Uncentred | None:
        """None unless that leaves a small matrix."""
        if not (design.is_sparse and design.intercept) or design.transform is None:
            return None
        # Whichever the other columns are, those in the middle must be levels. A few rows tell.
        most, rows = int(MAX_NUMBERS / 2 / design.p), design.blocks[0].rows[:_GLANCE]
        middle = rows[:, most : max(most, design.p - most)]
        if middle.nnz > rows.shape[0]:
            return None
        found = cls(design)
        return found if len(found.rest) <= most else None


class Arrow(Model):
    price = 8.0

    def __init__(self, table: Uncentred, bends: Array) -> None:
        from pipeline.core.compiled.gram import gram_rows

        self._table, self.columns = table, np.arange(table.Z.shape[1])
        if table.Z.nnz <= _CELLS * len(bends):
            rows, self._diagonal = gram_rows(table.Z, bends, table.rest)
            self._corner, self._edge = rows[:, table.rest], rows[:, table.levels]
        else:
            rest, levels = table.Z[:, table.rest], table.Z[:, table.levels]
            self._corner, self._diagonal = Block(rest, bends).gram, bends @ table.Z**2
            self._edge = ((levels * bends[:, None]).T @ rest).toarray().T

    def regularise(self, ridge: Array) -> None:
        table, ridge = self._table, ridge + jitter(self._diagonal)
        self._pivots = (self._diagonal + ridge)[table.levels]
        scaled = self._edge / np.sqrt(self._pivots)
        self._factor = cholesky(self._corner - scaled @ scaled.T, ridge[table.rest])

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array:
        table, step = self._table, np.empty(len(w))
        g = g - table.shift * g[-1]
        own = g[table.levels] / self._pivots
        step[table.rest] = rest = solve(self._factor, g[table.rest] - self._edge @ own)
        step[table.levels] = own - rest @ self._edge / self._pivots
        step[-1] -= table.shift @ step
        return w - step
