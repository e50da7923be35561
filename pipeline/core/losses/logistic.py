"""ℓ = log(1 + exp(−y p)), with y = ±1"""

import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import numpy as np

from pipeline.core.arrays import Array, exp
from pipeline.core.losses import TO_THE_END, Estimator, Loss

_ALPHA_REPLACES_C = (1, 10)  # the release of scikit-learn that deprecates C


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
        if _installed_scikit_learn() >= _ALPHA_REPLACES_C:
            strength = f"alpha={n * alpha:.6g}"
        else:
            strength = f"C={1 / (n * alpha):.6g}" if alpha else 'C=float("inf")'
        solver = (
            [f"l1_ratio={ratio:.6g}", 'solver="saga"']
            if ratio and alpha
            else ['solver="newton-cg"']
        )
        return "LogisticRegression", [strength, *solver, *TO_THE_END]


@cache
def _installed_scikit_learn() -> tuple[int, ...]:
    """From its metadata, since importing it takes a second."""
    return tuple(map(int, re.findall(r"\d+", version("scikit-learn"))[:2]))
