"""A penalty R(w) = Σ r(wⱼ) is a smooth part plus a part with a kink at zero."""

from typing import Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array


@runtime_checkable
class Penalty(Protocol):
    """Every method works element by element. The defaults stand for a part that is absent.

    SGD compiles `derivative` and `prox` for single numbers where it can, as it does a loss's.
    """

    curvature: float = 0.0
    """An upper bound on the smooth part's second derivative."""
    kink: float = 0.0
    """The slope of r just above zero."""
    convex: bool = True
    quadratic: bool = False
    """Whether r is exactly `curvature / 2 · w²`."""
    formula: str = "R(w)"

    def value(self, w: Array) -> Array: ...

    def derivative(self, w: Array) -> Array:
        """Of the smooth part."""
        return 0.0 * w

    def subgradient(self, w: Array) -> Array:
        """Of the other part: its derivative, and 0 at the kink."""
        return 0.0 * w

    def prox(self, v: Array, step: Array) -> Array:
        """The w that minimises ½ (w − v)² + step × the other part. Step 0 leaves v as it is."""
        return v


def soft_threshold(v: Array, cut: Array) -> Array:
    """The proximal map of cut · |w|."""
    return v - np.minimum(np.maximum(v, -cut), cut)
