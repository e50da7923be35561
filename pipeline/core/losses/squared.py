"""ℓ = (p − y)²"""

from dataclasses import dataclass

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss


@dataclass(frozen=True)
class Squared(Loss):
    curvature = 2.0
    quadratic = True
    baseline = "the mean"
    formula = "(pᵢ − yᵢ)²"

    def value(self, p: Array, y: Array) -> Array:
        return (p - y) ** 2

    def derivative(self, p: Array, y: Array) -> Array:
        return 2.0 * (p - y)
