"""A table's window: the constants of its problem, which place the axes of η and λ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.core.exact.descent import ROUGH_STEPS
from pipeline.core.linear.lambdas import (
    DROWNED,
    lambda_max,
    rungs,
    rungs_per_decade,
    strong_lambda,
    weak_lambda,
)
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses import Loss
from pipeline.data.dataset import Dataset
from pipeline.results.schema import Cell, Kind
from pipeline.sweep.axis import rounded
from pipeline.sweep.spec import Grid, Option
from pipeline.sweep.stepping import budget
from pipeline.sweep.stepping.window import SteppingWindow
from pipeline.sweep.table.divided import DividedTable
from pipeline.sweep.table.setting import Setting
from pipeline.sweep.table.workload import Workload

_DENSE = 10  # values of λ in a decade, where one decomposition gives them all
_COSTLY_PATH = 3e7  # multiplications for one λ. Above it, a needless λ costs more than a round
_VERY_TALL, _USUAL_STEPS = 200, 10  # with so many rows for each weight, a λ takes about one step
_SAFE = 0.95  # of the limit of stability, for a step that must not diverge


@dataclass(eq=False, kw_only=True)
class TableWindow(SteppingWindow):
    setting: Setting
    loss: Option[Loss]
    table: DividedTable
    problem: LinearProblem
    sharers: list[int]
    """The windows that share one allowance of work."""

    @property
    def data(self) -> Dataset:
        return self.table.data

    @property
    def workload(self) -> Workload:
        return self.table.workload

    @property
    def validated(self) -> bool:
        return bool(self.workload.partition.folds)

    @property
    def mass(self) -> float:
        return self.problem.design.mass

    def first_etas(self, lam: float) -> Sequence[float]:
        solver = self.setting.solver.value
        etas = solver.first_etas(self.problem)
        if solver.stable_below and not solver.stochastic and self._work.too_costly_to_explore:
            # One quick, safe step. A fold's L exceeds the whole's by at most the ratio of rows.
            share = self.workload.partition.training_share
            etas = (rounded(_SAFE * solver.stable_below * share, 3),)
        return [eta * self.solver_unit(lam) for eta in etas]

    def first_lambdas(self) -> Sequence[float]:
        """Ascending. A guided window's are among its guide's, so that their scores are known."""
        penalty, design = self.setting.penalty.value, self.problem.design
        alone = self.kind != Kind.EXACT and not self._guided
        if math.isnan(self.lambda_max):
            decades = 5 if alone or self.problem.quadratic else 4
        else:
            # With more features than rows, the path fits every row within about two decades.
            decades = 4 if alone else 3 if design.n > design.p else 2
            decades += round(math.log10((self.top_lambda or 1) / self.strong_lambda))
        lams = rungs(self.problem, penalty, decades, self._per_decade)
        etas = self.setting.solver.value.first_etas(self.problem) if self._guided else ()
        if etas and not self._work.affords_a_map(len(lams) * len(etas)):
            return []
        return [self.scale * lam for lam in reversed(lams)]

    @cached_property
    def _per_decade(self) -> int:
        """Values of λ."""
        if self.kind != Kind.EXACT:
            return 1
        if self._in_closed_form:
            return _DENSE
        return rungs_per_decade(self.problem, self.setting.penalty.value)

    @property
    def _in_closed_form(self) -> bool:
        return self.problem.leaps(self.setting.penalty.value)

    @property
    def lambda_reach(self) -> tuple[float, ...]:
        if self.kind != Kind.EXACT:
            return super().lambda_reach
        problem, count = self.problem, self._per_decade
        steps = 1 if problem.rows > _VERY_TALL * problem.size else _USUAL_STEPS
        if self._in_closed_form:
            count *= 2
        elif steps * problem.gradient_work > _COSTLY_PATH:
            count = 1
        return tuple(10 ** (i / self._per_decade) for i in range(1, count + 1))

    @cached_property
    def lambda_max(self) -> float:
        return lambda_max(self.problem, self.setting.penalty.value, self.scale)

    @cached_property
    def strong_lambda(self) -> float:
        return self.scale * strong_lambda(self.problem, self.setting.penalty.value)

    @cached_property
    def top_lambda(self) -> float:
        limit = DROWNED * self.strong_lambda
        return limit if math.isnan(self.lambda_max) else min(self.lambda_max, limit)

    @cached_property
    def weak_lambda(self) -> float:
        if self.kind != Kind.EXACT:  # steps would not get to the optimum down there
            return math.inf
        return self.scale * weak_lambda(self.problem, self.setting.penalty.value)

    @property
    def perfect_score(self) -> float:
        return abs(self.problem.null_loss) * (0.1 if self.loss.value.classifies else 1e-6)

    @property
    def _guided(self) -> bool:
        return self.guide is not None

    @property
    def _work(self) -> budget.Work:
        return budget.Work(self.problem, self.method(), self.setting.epochs, self._guided)

    @property
    def epochs(self) -> int:
        if self.kind != Kind.EXACT:
            return self._work.first_epochs
        return ROUGH_STEPS if self.walks and not self._in_closed_form else 0

    @property
    def walks(self) -> bool:
        return self.kind == Kind.EXACT and self.validated and self.lambda_is_auto

    @property
    def most_epochs(self) -> int:
        return self._work.most_epochs

    @property
    def allowance(self) -> float:
        sharers = budget.VALUES_OF_A_RANGE if self.has_ranges else len(self.sharers)
        return self._work.allowance(sharers)

    def batch_limit(self, epochs: int) -> int:
        if self.kind == Kind.EXACT:
            return budget.path_limit(self.problem, fits=1 + len(self.workload.partition.folds))
        held = self.problem.rows * self.problem.outputs if self.problem.design.is_sparse else 0
        return self._work.batch_limit(epochs, held)

    def columns(self, grid: Grid) -> Mapping[str, Cell]:
        return {
            "objective": self.setting.objective,
            "loss": self.loss.name,
            **super().columns(grid),
        }
