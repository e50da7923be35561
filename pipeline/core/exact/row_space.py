"""Under a quadratic penalty the optimum is a combination of the rows, so n coordinates will do."""

from dataclasses import replace

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.models import MAX_NUMBERS, MAX_SIDE
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem


def is_wide(design: Design) -> bool:
    fits = not design.is_sparse or design.n * design.p <= MAX_NUMBERS
    return fits and design.n < min(design.p - 1, MAX_SIDE)


class RowSpace:
    """With XXᵀ = LLᵀ, the rows of L are those of X in an orthonormal basis of their span."""

    def __init__(self, problem: LinearProblem) -> None:
        from scipy.linalg.lapack import dpstrf

        design = self._design = problem.design
        X = design.written_out()[:, : design.p - design.intercept]
        factor, order, rank, _ = dpstrf(X @ X.T, lower=True)
        L = np.tril(factor)[:, : max(rank, 1)] * (rank > 0)
        self._corner, self._spanning = L[:rank, :rank], order[:rank] - 1
        rows = Design.of(L[np.argsort(order)], design.intercept, design.weights)
        self.problem = LinearProblem(
            replace(rows, unit=design.unit), problem.y, problem.loss, problem.offset
        )

    def back(self, Z: Array) -> Array:
        """The original coordinates of Z (k, coordinates)."""
        from scipy.linalg import solve_triangular

        k, Z = len(Z), Z.reshape(-1, self.problem.design.p)
        design, along = self._design, Z[:, : len(self._corner)].T
        shares = np.zeros((len(Z), design.n))
        shares[:, self._spanning] = solve_triangular(self._corner.T, along, check_finite=False).T
        W = design.combine(shares)
        if design.intercept:
            W[:, -1] = Z[:, -1]
        return W.reshape(k, -1)
