"""A linear model with columns that the penalty leaves alone. Its path starts from their own fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact import optima
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.penalties import Penalty
from pipeline.core.penalties.none import NoPenalty
from pipeline.core.problem import Route, Shortcuts

_LOOSE, _TIGHT = 1e-6, 1e-11  # certificates
_RUNNING = (
    1.0  # in log odds or log means. Near an optimum, predictions differ far less at those two
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExemptProblem(LinearProblem):
    """It takes neither the eigenbasis nor the kernels, which spare only an intercept."""

    unpenalised: tuple[int, ...]

    @cached_property
    def penalised(self) -> Array:
        return self.design.mask * ~np.isin(np.arange(self.design.p), self.unpenalised)

    def leaps(self, penalty: Penalty) -> bool:
        return False

    def route(self, start: Array, penalty: Penalty, rotates: bool, evaluations: float) -> Route:
        return Route(self.mean_loss(evaluations), start.copy(), self.mask, Shortcuts())

    @cached_property
    def path_start(self) -> Array:
        return self.fitted_alone(_TIGHT)

    @cached_property
    def path_slopes(self) -> Array:
        slopes = self.by_rows.gradient(self.path_start[None])[0] * self.mask
        return slopes * (abs(slopes) > 10 * _TIGHT * self.gradient_scale)  # the rest is rounding

    def fitted_alone(self, tol: float) -> Array:
        """The best intercept and exempt weights, with all others at 0."""
        design = self.design.narrowed(np.flatnonzero(self.penalised == 0))
        alone, w = LinearProblem(design, self.y, self.loss, self.offset), np.zeros(self.size)
        w[self.mask == 0] = optima([alone], NoPenalty(), np.zeros(1), tol).weights[0, 0]
        if self.outputs > 1:  # raising all classes alike changes nothing, so it is undone
            by_class = w.reshape(self.outputs, -1)
            by_class -= by_class.mean(axis=0)
        return w


def runs_off(problem: LinearProblem) -> bool:
    """Whether exempt weights grow without end, so that no λ has an optimum."""
    can_run = problem.loss.classifies or problem.loss.link_name != "identity"
    if not (can_run and isinstance(problem, ExemptProblem)):
        return False
    moved = problem.predict((problem.path_start - problem.fitted_alone(_LOOSE))[None])
    return not abs(moved).max() < _RUNNING
