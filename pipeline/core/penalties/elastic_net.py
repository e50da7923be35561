"""R = r ‖w‖₁ + (1 − r) ‖w‖₂²"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.penalties import Penalty, soft_threshold
from pipeline.core.scale import Scale
from pipeline.errors import UserError


@dataclass(frozen=True)
class ElasticNet(Penalty):
    l1_ratio: Annotated[float, Scale("linear", (0.0, 1.0), (0.1, 1.0))] = 0.5

    def __post_init__(self) -> None:
        r = self.l1_ratio
        if not 0 <= r <= 1:
            raise UserError(f"penalty.l1_ratio={r} must lie between 0 and 1.")
        formula = f"({r:g} ‖w‖₁ + {1 - r:g} ‖w‖₂²)"
        vars(self).update(kink=r, curvature=2.0 * (1 - r), formula=formula)

    def value(self, w: Array) -> Array:
        return self.l1_ratio * np.abs(w) + (1.0 - self.l1_ratio) * w * w

    def derivative(self, w: Array) -> Array:
        return 2.0 * (1.0 - self.l1_ratio) * w

    def subgradient(self, w: Array) -> Array:
        return self.l1_ratio * np.sign(w)

    def prox(self, v: Array, step: Array) -> Array:
        return soft_threshold(v, self.l1_ratio * step)
