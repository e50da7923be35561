"""J(w) = scale · mean loss + λ R(w), for a batch of trials."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.penalties import Penalty
from pipeline.core.problem import MeanLoss, Problem, Shortcuts

OBJECTIVES = ("average", "total")


def scale_of(objective: str, rows: float) -> float:
    """The factor on the mean loss: all that tells `total` from `average`.

    A fold keeps the factor of the full training set, which is the same as converting η and λ to
    its own row count.
    """
    return float(rows) if objective == "total" else 1.0


@dataclass(frozen=True, eq=False)
class Objective:
    mean_loss: MeanLoss
    penalty: Penalty
    lam: Array  # (k, 1)
    scale: Array  # (k, 1)
    mask: Array  # (p,), 0 for an intercept or an exempt column
    shortcuts: Shortcuts = field(default_factory=Shortcuts)

    @cached_property
    def strength(self) -> Array:
        """λ for each trial and parameter."""
        return self.lam * self.mask

    def select(self, keep: Array) -> Objective:
        return replace(self, lam=self.lam[keep], scale=self.scale[keep])

    def gradient(self, W: Array, sample: MeanLoss | None = None) -> Array:
        """Of the smooth part, or its unbiased estimate from a sample of the rows."""
        return self._complete(W, (sample or self.mean_loss).gradient(W))

    def evaluate(self, W: Array) -> tuple[Array, Array, Array]:
        """J, the mean loss, and the gradient of the smooth part."""
        loss, gradient = self.mean_loss.evaluate(W)
        value = self.scale[:, 0] * loss + row_dots(self.strength, self.penalty.value(W))
        return value, loss, self._complete(W, gradient)

    def value(self, W: Array) -> Array:
        return self.evaluate(W)[0]

    def _complete(self, W: Array, gradient: Array) -> Array:
        gradient = self.scaled(gradient)
        if self._pulls:
            gradient += self.strength * self.penalty.derivative(W)
        return gradient

    def scaled(self, gradient: Array) -> Array:
        return self.scale * gradient if self._is_total else gradient

    @cached_property
    def _is_total(self) -> bool:
        """Known once, like `_pulls`: on a few weights, each operation saved is felt."""
        return bool((self.scale != 1).any())

    @cached_property
    def _pulls(self) -> bool:
        return bool(self.penalty.curvature and self.lam.any())

    def prox(self, V: Array, eta: Array) -> Array:
        return self.penalty.prox(V, eta * self.strength) if self.penalty.kink else V

    def subgradient(self, W: Array) -> Array:
        """Of the part that is not smooth."""
        return self.strength * self.penalty.subgradient(W)

    @cached_property
    def kink(self) -> Array:
        """The slope that the penalty adds to a move away from zero."""
        return np.where(self.strength > 0, self.penalty.kink, 0.0) * self.strength


def smoothness(problem: Problem, penalty: Penalty, lam: float, scale: float = 1.0) -> float:
    """L: the largest eigenvalue of the Hessian of J's smooth part, or its upper bound."""
    return scale * problem.top_curvature(lam / scale * penalty.curvature)
