"""A function's window: one way to start, with the sizes that were measured there."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.core.function.problem import FunctionProblem
from pipeline.sweep.axis import rounded
from pipeline.sweep.function.rows import Rows
from pipeline.sweep.function.setting import Setting
from pipeline.sweep.spec import Grid
from pipeline.sweep.stepping.budget import VALUES_OF_A_RANGE, Work
from pipeline.sweep.stepping.window import SteppingWindow

RECORDED_WEIGHTS = 1000  # of each trial. The winner's are all kept, in a file of their own
_STEPS = 3000  # that `epochs=auto` aims at, where the race cannot add more
_FIT_WORK = 1e10  # multiplications, from which on such a fit gets fewer
_BUDGETS = (1000, 300, 100, 30, 10)
_STARTS = 8  # up to so many seeds each bring the race an allowance of their own
_DROWNED = 1000  # times the function's curvature or slope, a penalty leaves next to no weight


@dataclass(eq=False, kw_only=True)
class FunctionWindow(SteppingWindow):
    setting: Setting
    rows: Rows | None
    problem: FunctionProblem
    """From its first start."""

    @property
    def validated(self) -> bool:
        return self.setting.validated

    @property
    def level(self) -> float:
        """Values this close count as equally low: a trial may converge so far above its minimum."""
        sizes = self.problem.sizes
        return self.setting.tol * sizes.slope * sizes.weight + 100 * sizes.digit * sizes.value

    def first_etas(self, lam: float) -> Sequence[float]:
        """A decade lower than usual too, since L holds only at the start and is no bound."""
        etas, solver = super().first_etas(lam), self.setting.solver.value
        lower = [] if solver.stochastic else [etas[0] / 10]
        return [rounded(eta * self.scale, 2) / self.scale for eta in (*lower, *etas)]

    def first_lambdas(self) -> Sequence[float]:
        """The weakest alone. The others follow at its best η, since each trial takes real time."""
        return self.decades[:1]

    @property
    def decades(self) -> list[float]:
        return [self.scale * lam for lam in super().first_lambdas()]

    @property
    def top_lambda(self) -> float:
        return _DROWNED * self.scale * max(self.problem.sizes.curvature, self.problem.sizes.slope)

    @cached_property
    def _work(self) -> Work:
        return Work(self.problem, self.method(), self.setting.epochs, guided=True)

    @property
    def _updates(self) -> int:
        return self.setting.solver.value.updates(self.problem.rows)

    @property
    def _races(self) -> bool:
        """Scores compare only among trials of one length, so validation rules that out."""
        return not self.validated and self._work.most_epochs > self._work.first_epochs

    @cached_property
    def epochs(self) -> int:
        if self.setting.epochs or self._races:
            return self._work.first_epochs
        most = min(_STEPS / self._updates, _FIT_WORK / self.problem.gradient_work)
        return next((epochs for epochs in _BUDGETS if epochs <= most), _BUDGETS[-1])

    @property
    def most_epochs(self) -> int:
        return self._work.most_epochs if self._races else self.epochs

    @property
    def allowance(self) -> float:
        if not self._races:
            return math.inf
        starts = {grid.seed for grid in self.grids.values() if self.uses_seed(grid)}
        each = self._work.allowance(VALUES_OF_A_RANGE if self.has_ranges else 1)
        return each * min(len(starts) or 1, _STARTS)

    def batch_kind(self, grid: Grid) -> Hashable:
        return self.id, grid.seed if self.setting.solver.value.stochastic else 0

    def batch_limit(self, epochs: int) -> int:
        if self.setting.batched:  # it holds some numbers for each trial and row
            return self._work.batch_limit(epochs, self.problem.rows)
        # Trials that are called one by one gain little from a batch, so each is stored soon.
        fits = 1 + (len(self.rows.workload.partition.folds) if self.rows else 0)
        return self._work.batch_limit(epochs * fits * self._updates, 0, least=1)

    def recorded_numbers(self, epochs: int) -> int:
        unrecorded = max(self.problem.size - RECORDED_WEIGHTS, 0)
        return super().recorded_numbers(epochs) - unrecorded

    def uses_seed(self, grid: Grid) -> bool:
        return super().uses_seed(grid) or callable(self.setting.start.value)
