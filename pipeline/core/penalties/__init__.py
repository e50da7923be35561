"""A penalty R(w) = Σ r(wⱼ) is a smooth part plus a part with a kink at zero."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.part import Part


class Penalty(Part):
    """Every method works element by element. The defaults stand for a part that is absent.

    SGD compiles `derivative` and `prox` for single numbers where it can, as it does a loss's.
    """

    claims: ClassVar = {"value": ("quadratic", "formula")}

    curvature: float = 0.0
    """An upper bound on the smooth part's second derivative."""
    kink: float = 0.0
    """The slope of r just above zero."""
    convex: bool = True
    quadratic: bool = False
    """Whether r is exactly `curvature / 2 · w²`."""
    formula: str = "R(w)"

    def value(self, w: Array) -> Array:
        raise NotImplementedError

    def derivative(self, w: Array) -> Array:
        """Of the smooth part."""
        return 0.0 * w

    def subgradient(self, w: Array) -> Array:
        """Of the other part: its derivative, and 0 at the kink."""
        return 0.0 * w

    def prox(self, v: Array, step: Array) -> Array:
        """The w that minimises ½ (w − v)² + step × the other part. Step 0 leaves v as it is."""
        return v

    @property
    def has_prox(self) -> bool:
        return type(self).prox is not Penalty.prox

    @cached_property
    def is_elastic_net(self) -> bool:
        """Whether r is `kink · |w| + curvature / 2 · w²`, as ridge and the lasso are too."""
        w = np.outer([-1, 1], np.geomspace(1e-3, 1e3, 7))
        return np.allclose(self.value(w), self.kink * np.abs(w) + self.curvature / 2 * w * w)


def soft_threshold(v: Array, cut: Array) -> Array:
    """The proximal map of cut · |w|."""
    return v - np.minimum(np.maximum(v, -cut), cut)
