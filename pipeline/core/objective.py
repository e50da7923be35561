"""J(w) = scale · mean loss + λ R(w), for a batch of trials."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.joint import joint_hessian
from pipeline.core.mean_loss import MeanLoss
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.shared import SharedLoss

OBJECTIVES = ("average", "total")
_RANK = 1e-13  # of the top eigenvalue: a smaller one is zero but for rounding
_RELEASED = 0.01  # a penalty this much weaker than a direction's curvature hardly shrinks it
_MOST_DECOMPOSED = 1000  # weights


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
    mask: Array  # (p,), 0 for the intercept

    @cached_property
    def strength(self) -> Array:
        """λ for each trial and parameter."""
        return self.lam * self.mask

    def select(self, keep: Array) -> "Objective":
        loss = self.mean_loss
        loss = loss.select(keep) if isinstance(loss, SharedLoss) else loss
        return replace(self, mean_loss=loss, lam=self.lam[keep], scale=self.scale[keep])

    def gradient(self, W: Array, sample: MeanLoss | None = None) -> Array:
        """Of the smooth part, or its unbiased estimate from a sample of the rows."""
        return self._complete(W, (sample or self.mean_loss).gradient(W))

    def evaluate(self, W: Array) -> tuple[Array, Array, Array]:
        """J, the mean loss, and the gradient of the smooth part."""
        loss, gradient = self.mean_loss.evaluate(W)
        value = self.scale[:, 0] * loss + row_dots(self.strength, self.penalty.value(W))
        return value, loss, self._complete(W, gradient)

    def _complete(self, W: Array, gradient: Array) -> Array:
        gradient *= self.scale
        if self.penalty.curvature:
            gradient += self.strength * self.penalty.derivative(W)
        return gradient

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


def lambda_max(problem: Problem, penalty: Penalty, scale: float = 1.0) -> float:
    """The least λ at which w = 0 is the minimiser; NaN for a penalty that has none."""
    if not 0 < penalty.kink < np.inf:
        return np.nan
    return scale * _null_slope(problem) / penalty.kink


def strong_lambda(problem: Problem, penalty: Penalty) -> float:
    """Under `average`, the λ at which the penalty pulls as hard as the data.

    A kink does so at λ_max, and a smooth part where it curves as much as the loss. Those differ by
    the units of y, and the part that binds first is the one that counts.
    """
    slope = _null_slope(problem) or problem.gradient_scale
    if 0 < penalty.kink < np.inf and not penalty.curvature:
        return slope / penalty.kink
    weight = np.array([slope / (problem.top_curvature(0.0) or 1.0)])
    pull = max(penalty.derivative(weight)[0], penalty.subgradient(weight)[0])
    return slope / float(pull or slope)


def weak_lambda(problem: Problem, penalty: Penalty) -> float:
    """Under `average`, the λ at which the penalty frees the loss's flattest direction, if known."""
    values = problem.spectrum[0] if problem.decomposable else np.zeros(0)
    if not len(values):
        return np.inf
    flatness = values[values > _RANK * values.max()].min() / values.max()
    # A ridge competes with a direction's curvature, and a kink with its slope.
    return (
        _RELEASED * strong_lambda(problem, penalty) * flatness ** (1 if penalty.curvature else 0.5)
    )


def condition_number(problem: Problem, penalty: Penalty, lam: float, w: Array) -> float | None:
    """Under `average`, L over the least curvature at w among the weights in use, if affordable."""
    design, free = problem.design, np.flatnonzero((w != 0) | (penalty.kink == 0))
    if not 0 < len(free) <= _MOST_DECOMPOSED or not penalty.is_elastic_net:
        return None
    if problem.loss.joint:
        hessian = joint_hessian(problem, w, free)
    else:
        targets = problem.targets
        (bends,) = problem.loss.second_derivative(
            targets.shaped(problem.predict(w[None])), problem.y
        )
        hessian = design.inner(targets.weighed(np.maximum(bends, 0)) / design.mass, free)
    values = np.linalg.eigvalsh(hessian + np.diag(lam * penalty.curvature * problem.mask[free]))
    values = values[values > _RANK * values[-1]]
    return smoothness(problem, penalty, lam) / float(values[0]) if len(values) else None


def _null_slope(problem: Problem) -> float:
    return float(np.abs(problem.null_gradient * problem.mask).max())
