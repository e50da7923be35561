"""R = 0"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.penalties import Penalty


@dataclass(frozen=True)
class NoPenalty(Penalty):
    quadratic = True
    formula = "0"

    def value(self, w: Array) -> Array:
        return np.zeros_like(w)
