"""ℓ = log(1 + exp(p)) − y p: the mean logistic loss of trials of which the share y succeeded"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array, exp
from pipeline.core.losses import Loss
from pipeline.core.losses.logistic import Logistic


@dataclass(frozen=True)
class Proportion(Loss):
    """What `loss=logistic` means for a target between 0 and 1."""

    curvature = Logistic.curvature
    link = "proportion"
    baseline = "the mean"
    formula = "(log(1 + exp(pᵢ)) − yᵢ pᵢ)"

    def value(self, p: Array, y: Array) -> Array:
        return np.logaddexp(0.0, p) - y * p

    def derivative(self, p: Array, y: Array) -> Array:
        return 1.0 / (1.0 + exp(-p)) - y

    def second_derivative(self, p: Array, y: Array) -> Array:
        return Logistic().second_derivative(p, y)

    def refusal(self, y: Array) -> str | None:
        return "a target from 0 to 1" if y.min() < 0 or y.max() > 1 else None
