"""R = ‖w‖₁, the lasso penalty"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.penalties import Penalty, soft_threshold


@dataclass(frozen=True)
class L1(Penalty):
    kink = 1.0
    formula = "‖w‖₁"

    def value(self, w: Array) -> Array:
        return np.abs(w)

    def subgradient(self, w: Array) -> Array:
        return np.sign(w)

    def prox(self, v: Array, step: Array) -> Array:
        return soft_threshold(v, step)
