"""The trials that zoom together, and the constants of their problem."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pipeline.core.arrays import Matrix
from pipeline.core.linear.lambdas import lambda_max, strong_lambda
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses import Loss
from pipeline.core.objective import scale_of, smoothness
from pipeline.core.probe import kink_of
from pipeline.core.trials import Method
from pipeline.data.dataset import Dataset
from pipeline.data.splitting.wild import WildCell, tame
from pipeline.sweep.running.workload import Workload
from pipeline.sweep.spec import Grid, Option, Setting


class Trial(NamedTuple):
    """A grid of the sweep at a point. Without an η, it is the exact optimum there."""

    grid: int
    eta: float | None
    lam: float
    budget: int


@dataclass(frozen=True, eq=False)
class Window:
    id: int
    setting: Setting
    grids: dict[int, Grid]
    """By their position in the sweep."""
    loss: Option[Loss]
    data: Dataset
    workload: Workload
    dataset: int
    """Windows with the same one score on the same rows, and share a winner."""
    guide: int | None
    """The window of exact trials that searches for λ on its behalf."""

    @property
    def takes_steps(self) -> bool:
        return self.setting.solver.value.takes_steps

    @cached_property
    def solvable(self) -> bool:
        """Whether the exact solver can find its optimum, and so whether its gaps are to J*."""
        return self.setting.penalty.value.convex and not kink_of(self.loss.value)

    @cached_property
    def problem(self) -> LinearProblem:
        return self.workload.fits(self.loss)[0].train

    @cached_property
    def tamed_test(self) -> tuple[Matrix, list[WildCell]]:
        """The test rows as a refit takes them, and the cells that were moved for that."""
        return tame(self.data.test.X, *self.workload.full.span)

    @property
    def fits(self) -> int:
        return 1 + len(self.workload.partition.folds)

    @cached_property
    def scale(self) -> float:
        return scale_of(self.setting.objective, self.problem.design.mass)

    def L(self, lam: float) -> float:
        return smoothness(self.problem, self.setting.penalty.value, lam, self.scale)

    def unit(self, lam: float) -> float:
        """What `eta=auto` counts in."""
        return self.setting.solver.value.own_unit(self.problem) or 1 / self.L(lam)

    @cached_property
    def lambda_max(self) -> float:
        return lambda_max(self.problem, self.setting.penalty.value, self.scale)

    @cached_property
    def strong_lambda(self) -> float:
        return self.scale * strong_lambda(self.problem, self.setting.penalty.value)

    @cached_property
    def top_lambda(self) -> float:
        """From here up, every λ gives the null model or next to it."""
        limit = 1000 * self.strong_lambda
        return limit if math.isnan(self.lambda_max) else min(self.lambda_max, limit)

    @cached_property
    def epoch_work(self) -> float:
        """Of one fit. 0 where any number of epochs costs about as much as a few."""
        method = self.method(1, 0)
        leaps = method.solver.leaps(self.problem, method.penalty, method.schedule)
        return 0.0 if leaps else method.solver.epoch_work(self.problem, method.schedule)

    def method(self, epochs: int, seed: int) -> Method:
        setting = self.setting
        parts = setting.penalty.value, setting.solver.value, setting.schedule.value
        return Method(*parts, epochs, setting.tol, seed, setting.spacing)
