"""ℓ = log Σ exp(p) − p[y], with a p for each class"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.links import softmax
from pipeline.core.losses import Estimator, Loss
from pipeline.core.losses.logistic import Logistic


@dataclass(frozen=True)
class Softmax(Loss):
    """p has the shape (k, classes, n), and y (n, classes) marks each row's class."""

    curvature = 0.5
    classifies = True
    joint = True
    link = "softmax"
    baseline = "the class shares"
    formula = "(log Σ exp(pᵢ) − pᵢ[yᵢ])"

    def value(self, p: Array, y: Array) -> Array:
        return self.evaluate(p, y)[0]

    def evaluate(self, p: Array, y: Array) -> tuple[Array, Array]:
        p = p - p.max(axis=-2, keepdims=True)
        own, odds = np.einsum("...cn,nc->...n", p, 1.0 * y), np.exp(p, out=p)
        total = odds.sum(axis=-2)
        odds /= total[..., None, :]
        odds -= y.T
        return np.log(total) - own, odds

    def derivative(self, p: Array, y: Array) -> Array:
        shares = softmax(p)
        shares -= y.T
        return shares

    def second_derivative(self, p: Array, y: Array) -> Array:
        """The diagonal of each row's Hessian."""
        shares = softmax(p)
        return shares * (1 - shares)

    def refusal(self, y: Array) -> str | None:
        return "a target of three or more classes" if len(np.unique(y)) < 3 else None

    def coded(self, y: Array, values: Array) -> Array:
        return (values[:, None] == y).T

    def best_constant(
        self, y: Array, weights: Array | None = None, offset: Array | None = None
    ) -> Array:
        logs = np.log(np.average(y, axis=0, weights=weights))
        return logs - logs.mean()

    def estimator(self, alpha: float, ratio: float, n: int) -> Estimator:
        return Logistic().estimator(alpha, ratio, n)
