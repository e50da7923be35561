"""Coordinates in which ridge regression has a diagonal Hessian.

A gradient step commutes with a rotation, and so does the L2 penalty. A solver that `rotates`
therefore takes the same steps here as in the original coordinates, without any matrix product.
"""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.mean_loss import QuadraticLoss
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem


def diagonalises(problem: Problem, penalty: Penalty) -> bool:
    quadratic = problem.loss.quadratic and penalty.quadratic
    return quadratic and problem.decomposable and problem.design.centred


class Eigenbasis:
    """Coordinates: r along the eigenvectors, one along the rest of the start, and the intercept.

    The data cannot see that rest, so it keeps its direction and only shrinks.
    """

    def __init__(self, problem: Problem, start: Array) -> None:
        values, self._vectors = problem.spectrum
        d = len(self._vectors)
        along = start[:, :d] @ self._vectors
        rest = start[:, :d] - along @ self._vectors.T
        length = np.linalg.norm(rest, axis=1, keepdims=True)
        self._rest = rest / np.where(length > 0, length, 1.0)
        self.start = np.hstack([along, length, start[:, d:]])

        intercept = np.ones(start.shape[1] - d)
        slope = problem.null_gradient
        self.mask = np.r_[np.ones(len(values) + 1), 0 * intercept]
        self.mean_loss = QuadraticLoss(
            anchor=np.r_[np.zeros(len(values) + 1), problem.null[d:]],
            value=problem.null_loss,
            slope=np.r_[slope[:d] @ self._vectors, 0.0, slope[d:]],
            hessian=np.r_[values, 0.0, problem.loss.curvature * intercept],
        )

    def back(self, Z: Array) -> Array:
        """The original coordinates of Z, which has shape (…, k, coordinates)."""
        r = self._vectors.shape[1]
        weights = Z[..., :r] @ self._vectors.T + Z[..., r : r + 1] * self._rest
        return np.concatenate([weights, Z[..., r + 1 :]], axis=-1)
