"""ℓ = ½ (p − y)²"""

from dataclasses import dataclass

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss


@dataclass(frozen=True)
class HalfSquared(Loss):
    curvature = 1.0
    quadratic = True
    baseline = "the mean"
    formula = "½ (pᵢ − yᵢ)²"

    def value(self, p: Array, y: Array) -> Array:
        return 0.5 * (p - y) ** 2

    def derivative(self, p: Array, y: Array) -> Array:
        return p - y
