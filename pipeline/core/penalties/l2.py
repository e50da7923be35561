"""R = ‖w‖₂², the ridge penalty"""

from dataclasses import dataclass

from pipeline.core.arrays import Array
from pipeline.core.penalties import Penalty


@dataclass(frozen=True)
class L2(Penalty):
    curvature = 2.0
    quadratic = True
    formula = "‖w‖₂²"

    def value(self, w: Array) -> Array:
        return w * w

    def derivative(self, w: Array) -> Array:
        return 2.0 * w
