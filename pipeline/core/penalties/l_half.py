"""R = Σ √|wⱼ|, which is not convex"""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.penalties import Penalty


@dataclass(frozen=True)
class LHalf(Penalty):
    kink = np.inf
    convex = False
    formula = "Σ √|wⱼ|"

    def value(self, w: Array) -> Array:
        return np.sqrt(np.abs(w))

    def subgradient(self, w: Array) -> Array:
        return np.sign(w) / (2.0 * np.sqrt(np.maximum(np.abs(w), 1e-300)))

    def prox(self, v: Array, step: Array) -> Array:
        """Half thresholding: zero below the threshold, else the largest root of a cubic."""
        threshold = 1.5 * step ** (2.0 / 3.0)
        size = np.maximum(np.maximum(np.abs(v), threshold), 1e-150)
        angle = np.arccos(step / 4.0 * (size / 3.0) ** -1.5)
        root = 2.0 / 3.0 * v * (1.0 + np.cos(2.0 / 3.0 * (np.pi - angle)))
        return root * (np.abs(v) > threshold)
