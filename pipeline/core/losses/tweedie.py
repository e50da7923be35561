"""The deviance of a mean μ = exp(p), for a variance that grows as μ to a power from 1 to 2"""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from pipeline.core.arrays import Array, exp
from pipeline.core.losses import TO_THE_END, Estimator, Loss
from pipeline.core.scale import Scale
from pipeline.errors import UserError


@dataclass(frozen=True)
class Tweedie(Loss):
    power: Annotated[float, Scale("linear", (1.0, 1.95), (1.0, 1.9))] = 1.5
    link = "log"
    baseline = "the mean"
    formula = "deviance(yᵢ, exp(pᵢ))"

    def __post_init__(self) -> None:
        if not 1 <= self.power <= 2:
            raise UserError(f"loss.power={self.power} must lie between 1 and 2.")

    def value(self, p: Array, y: Array) -> Array:
        # The integral of `derivative` from p = log y, in a form that has limits at both powers.
        log = np.log(np.where(y > 0, y, 1.0))
        if self.power == 1:  # the same, in a third of the time
            return 2.0 * (np.exp(p) - y - y * (p - log))
        a, b = 2.0 - self.power, 1.0 - self.power
        rise = (np.expm1(a * (p - log)) / a if a else p - log) - (
            np.expm1(b * (p - log)) / b if b else p - log
        )
        at_zero = np.exp(a * p) / a if a and not np.all(y) else 0.0
        return 2.0 * np.where(y > 0, np.exp(a * log) * rise, at_zero)

    def derivative(self, p: Array, y: Array) -> Array:
        return 2.0 * (exp((2.0 - self.power) * p) - y * exp((1.0 - self.power) * p))

    def second_derivative(self, p: Array, y: Array) -> Array:
        a, b = 2.0 - self.power, 1.0 - self.power
        return 2.0 * (a * np.exp(a * p) - b * y * np.exp(b * p))

    def refusal(self, y: Array) -> str | None:
        if self.power == 2:
            return "a target above 0" if y.min() <= 0 else None
        return "a target from 0, with some value above it" if y.min() < 0 or not y.any() else None

    def best_constant(
        self, y: Array, weights: Array | None = None, offset: Array | None = None
    ) -> float:
        exposure = np.ones(len(y)) if offset is None else np.exp(offset)
        shares = exposure ** (2.0 - self.power) * (1.0 if weights is None else weights)
        return float(np.log(np.average(y / exposure, weights=shares)))

    def estimator(self, alpha: float, ratio: float, n: int) -> Estimator | None:
        if ratio and alpha:
            return None
        keys = [f"power={self.power:g}", 'link="log"', f"alpha={alpha / 2:.6g}"]
        return "TweedieRegressor", [*keys, *['solver="newton-cholesky"'] * bool(alpha), *TO_THE_END]


@dataclass(frozen=True)
class Poisson(Tweedie):
    """With one exponential fewer."""

    power: float = field(default=1.0, init=False)

    def derivative(self, p: Array, y: Array) -> Array:
        return 2.0 * (exp(p) - y)


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = field(default=2.0, init=False)

    def derivative(self, p: Array, y: Array) -> Array:
        return 2.0 * (1.0 - y * exp(-p))
