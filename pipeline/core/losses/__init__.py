"""A loss ℓ(p, y) compares a prediction with its target."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.links import LINKS, Link
from pipeline.core.part import Part

Estimator = tuple[str, list[str]]  # a class of scikit-learn, and its arguments as code
TO_THE_END = "tol=1e-9", "max_iter=10**6"  # scikit-learn's solvers stop early by default
_WIDEST_LOG = 129.0  # no table has a mean, or odds, beyond its exponential


class Loss(Part):
    """Convex and smooth in p. The methods of p and y work element by element, and broadcast.

    SGD compiles `derivative` for single numbers where it can: that takes arithmetic, NumPy's
    ufuncs and the instance's numeric fields.
    """

    claims: ClassVar = {
        "value": (
            *("quadratic", "link", "formula", "baseline"),
            *("second_derivative", "estimator", "best_constant", "evaluate"),
        ),
        "derivative": ("evaluate",),
    }

    curvature: float = math.inf
    """An upper bound on ∂²ℓ/∂p². Without one, L is taken at the null model."""
    quadratic: bool = False
    """Whether ℓ is exactly `curvature / 2 · (p − y)²`, which lets solvers work on XᵀX."""
    classifies: bool = False
    """Whether y is ±1."""
    joint: bool = False
    """Whether it takes a p for each of several classes at once, as softmax alone does."""
    link: str | None = None
    """A key of `LINKS`. Left out, it is the one under which the loss is least."""
    formula: str = "ℓ(pᵢ, yᵢ)"
    baseline: str = "a constant"
    """What the best constant prediction is called."""

    def value(self, p: Array, y: Array) -> Array:
        raise NotImplementedError

    def derivative(self, p: Array, y: Array) -> Array:
        """∂ℓ/∂p."""
        raise NotImplementedError

    def evaluate(self, p: Array, y: Array) -> tuple[Array, Array]:
        """The value and the derivative, for a loss that finds them sooner together."""
        return self.value(p, y), self.derivative(p, y)

    def second_derivative(self, p: Array, y: Array) -> Array:
        """∂²ℓ/∂p². It only shapes steps, so differences of `derivative` will do."""
        h = 1e-5 * (1.0 + abs(p))
        return (self.derivative(p + h, y) - self.derivative(p - h, y)) / (2 * h)

    def refusal(self, y: Array) -> str | None:
        """What it needs of a target, if `y` is not such a one."""
        if self.classifies and len(np.unique(y)) != 2:
            return "a target with two values"
        return None

    def coded(self, y: Array, values: Array) -> Array:
        """Targets as `value` takes them. `values` rise, and are those of the classes if any."""
        return np.where(y == values[-1], 1.0, -1.0) if self.classifies else y

    def best_constant(
        self, y: Array, weights: Array | None = None, offset: Array | None = None
    ) -> Array | float:
        """The p with the least mean loss, by bisection on its slope."""
        if self.quadratic:
            return float(np.average(y, weights=weights))
        values, counts, shift = y, np.ones(len(y)) if weights is None else weights, 0.0 * y
        if offset is not None:
            shift = offset
        elif weights is None:
            values, counts = np.unique(y, return_counts=True)
            shift = 0.0 * values
        reach = 64.0 * np.ptp(values)
        low, high = values.min() - reach, values.max() + reach
        if self.link_name != "identity":
            low, high = -_WIDEST_LOG, _WIDEST_LOG
        for _ in range(64):
            middle = (low + high) / 2
            with np.errstate(over="ignore"):
                rising = self.derivative(middle + shift, values) @ counts > 0
            low, high = (low, middle) if rising else (middle, high)
        return float(middle)

    def estimator(self, alpha: float, ratio: float, n: int) -> Estimator | None:
        """What minimises the mean loss of n rows + alpha (ratio ‖w‖₁ + (1 − ratio) ‖w‖₂² / 2)."""
        if not self.quadratic:
            return None
        if not alpha:
            return "LinearRegression", []
        if not ratio:
            return "Ridge", [f"alpha={n * alpha / self.curvature:.6g}"]
        strength = f"alpha={alpha / self.curvature:.6g}"
        if ratio == 1:
            return "Lasso", [strength, *TO_THE_END]
        return "ElasticNet", [strength, f"l1_ratio={ratio:.6g}", *TO_THE_END]

    @cached_property
    def link_name(self) -> str:
        """The stated link, else the one that fits, else the plainest of its kind."""
        found = (name for name, link in LINKS.items() if self.is_least_under(link))
        return self.link or next(found, "sign" if self.classifies else "identity")

    def is_least_under(self, link: Link) -> bool:
        """Whether p has the least expected loss among rows whose mean is `link.mean(p)`."""
        if link.classifies != self.classifies or not link.calibrated or link is LINKS["softmax"]:
            return False
        p = np.linspace(0.25, 2.0, 8)

        def slope(at: Array) -> Array:
            mean, ones = link.mean(p), np.ones_like(p)
            if not self.classifies:
                return self.derivative(at, mean)
            return mean * self.derivative(at, ones) + (1 - mean) * self.derivative(at, -ones)

        return bool(np.all(np.abs(slope(p)) <= 1e-6 * np.abs(slope(p + 1))))
