"""Coordinates in which ridge regression has a diagonal Hessian.

A gradient step commutes with a rotation, and so does the L2 penalty. A solver that `rotates`
therefore takes the same steps here as in the original coordinates, without any matrix product.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.mean_loss import QuadraticLoss
from pipeline.core.linear.shortcuts import Kernels
from pipeline.core.problem import Route

if TYPE_CHECKING:
    from pipeline.core.linear.problem import LinearProblem


@dataclass(frozen=True, eq=False)
class Eigenbasis(Route):
    """Coordinates: r along the eigenvectors, one along the rest of the start, and the intercept.

    The data cannot see that rest, so it keeps its direction and only shrinks.
    """

    vectors: Array  # (d, r)
    rest: Array  # (k, d), of length 1 or 0

    def back(self, W: Array) -> Array:
        r = self.vectors.shape[1]
        weights = W[..., :r] @ self.vectors.T + W[..., r : r + 1] * self.rest
        return np.concatenate([weights, W[..., r + 1 :]], axis=-1)


def in_eigenbasis(problem: LinearProblem, start: Array) -> Eigenbasis:
    values, vectors = problem.spectrum
    d, slope = len(vectors), problem.null_gradient
    along = start[:, :d] @ vectors
    rest = start[:, :d] - along @ vectors.T
    length = np.linalg.norm(rest, axis=1, keepdims=True)
    intercept = np.ones(start.shape[1] - d)
    return Eigenbasis(
        mean_loss=QuadraticLoss(
            anchor=np.r_[np.zeros(len(values) + 1), problem.null[d:]],
            value=problem.null_loss,
            slope=np.r_[slope[:d] @ vectors, 0.0, slope[d:]],
            hessian=np.r_[values, 0.0, problem.loss.curvature * intercept],
        ),
        start=np.hstack([along, length, start[:, d:]]),
        mask=np.r_[np.ones(len(values) + 1), 0 * intercept],
        shortcuts=Kernels(),
        vectors=vectors,
        rest=rest / np.where(length > 0, length, 1.0),
    )
