"""ℓ = ½ r² within δ of zero and δ (|r| − δ/2) beyond, with r = p − y"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss
from pipeline.core.scale import Scale
from pipeline.errors import UserError


@dataclass(frozen=True)
class Huber(Loss):
    delta: Annotated[float, Scale("log", (1e-3, 1e3), (0.01, 10.0), unit="target")] = 1.0
    curvature = 1.0
    formula = "huber(pᵢ − yᵢ)"

    def __post_init__(self) -> None:
        if not self.delta > 0:
            raise UserError(f"loss.delta={self.delta} must be above 0.")

    def value(self, p: Array, y: Array) -> Array:
        slope = self.derivative(p, y)
        return slope * (p - y - 0.5 * slope)

    def derivative(self, p: Array, y: Array) -> Array:
        return np.minimum(np.maximum(p - y, -self.delta), self.delta)

    def second_derivative(self, p: Array, y: Array) -> Array:
        return 1.0 * (np.abs(p - y) <= self.delta)
