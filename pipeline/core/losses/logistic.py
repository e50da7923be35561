"""ℓ = log(1 + exp(−y p)), with y = ±1"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array, exp
from pipeline.core.losses import TO_THE_END, Estimator, Loss


@dataclass(frozen=True)
class Logistic(Loss):
    curvature = 0.25
    classifies = True
    link = "logit"
    baseline = "the class shares"
    formula = "log(1 + exp(−yᵢ pᵢ))"

    def value(self, p: Array, y: Array) -> Array:
        margin = y * p
        return np.log(1.0 + exp(-np.abs(margin))) - np.minimum(margin, 0.0)

    def derivative(self, p: Array, y: Array) -> Array:
        return y / (-1.0 - exp(y * p))

    def second_derivative(self, p: Array, y: Array) -> Array:
        odds = exp(-np.abs(p))
        return odds / (1.0 + odds) ** 2

    def best_constant(
        self, y: Array, weights: Array | None = None, offset: Array | None = None
    ) -> Array | float:
        share = np.average(y > 0, weights=weights)
        if offset is not None or not 0 < share < 1:
            return super().best_constant(y, weights, offset)
        return float(np.log(share / (1 - share)))

    def estimator(self, alpha: float, ratio: float, n: int) -> Estimator:
        solver = (
            [f"l1_ratio={ratio:.6g}", 'solver="saga"']
            if ratio and alpha
            else ['solver="newton-cg"']
        )
        return "LogisticRegression", [f"alpha={n * alpha:.6g}", *solver, *TO_THE_END]
