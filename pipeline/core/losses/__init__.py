"""A loss ℓ(p, y) compares a prediction with its target."""

from typing import Protocol, runtime_checkable

from pipeline.core.arrays import Array


@runtime_checkable
class Loss(Protocol):
    """Convex and smooth in p. Both methods work element by element, and broadcast.

    SGD compiles `derivative` for single numbers where it can: that takes arithmetic, NumPy's
    ufuncs and the instance's numeric fields.
    """

    curvature: float
    """An upper bound on ∂²ℓ/∂p²."""
    quadratic: bool = False
    """Whether ℓ is exactly `curvature / 2 · (p − y)²`, which lets solvers work on XᵀX."""
    classifies: bool = False
    """Whether y is ±1 and p is the log-odds of +1."""
    formula: str = "ℓ(pᵢ, yᵢ)"

    def value(self, p: Array, y: Array) -> Array: ...

    def derivative(self, p: Array, y: Array) -> Array:
        """∂ℓ/∂p."""

    def second_derivative(self, p: Array, y: Array) -> Array:
        """∂²ℓ/∂p². It only shapes Newton's steps, so differences of `derivative` will do."""
        h = 1e-5 * (1.0 + abs(p - y))
        return (self.derivative(p + h, y) - self.derivative(p - h, y)) / (2 * h)
