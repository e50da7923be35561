"""A window whose trials run our solvers on a `Problem`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.core.objective import scale_of, smoothness
from pipeline.core.problem import Problem
from pipeline.core.trials import Method, checkpoints
from pipeline.results.schema import Cell
from pipeline.sweep.axis import rounded
from pipeline.sweep.spec import Grid
from pipeline.sweep.stepping.setting import Stepping
from pipeline.sweep.task import Window


@dataclass(eq=False, kw_only=True)
class SteppingWindow(Window):
    setting: Stepping
    problem: Problem
    """On all training rows."""
    loss_key: Hashable
    """Equal for windows with the same loss on the same rows."""

    @property
    def mass(self) -> float:
        """The rows that `total` sums over."""
        return self.problem.rows

    @cached_property
    def function(self) -> Hashable:
        return self.loss_key, self.setting.penalty, self.setting.objective

    def problem_at(self, lam: float) -> Hashable:
        penalty = (self.setting.penalty.config, rounded(lam / self.scale, 10)) if lam else None
        return self.loss_key, penalty

    def method(self, epochs: int = 1, seed: int = 0) -> Method:
        setting = self.setting
        parts = setting.penalty.value, setting.solver.value, setting.schedule.value
        return Method(*parts, epochs, setting.tol, seed, setting.spacing)

    @cached_property
    def scale(self) -> float:
        return scale_of(self.setting.objective, self.mass)

    def one_over_l(self, lam: float) -> float:
        return 1 / smoothness(self.problem, self.setting.penalty.value, lam, self.scale)

    def solver_unit(self, lam: float) -> float:
        """What the solver's own first step sizes count in."""
        return self.setting.solver.value.own_unit(self.problem) or self.one_over_l(lam)

    def first_etas(self, lam: float) -> Sequence[float]:
        unit = self.solver_unit(lam)
        return [eta * unit for eta in self.setting.solver.value.first_etas(self.problem)]

    def eta_unit(self, lam: float) -> float:
        given = [grid.eta for grid in self.grids.values()]
        if not any(values.items for values in given):
            return self.solver_unit(lam)
        return self.one_over_l(lam) if all(all(values.relative) for values in given) else 1.0

    @property
    def has_noise_floor(self) -> bool:
        solver = self.setting.solver.value
        return solver.stochastic and not solver.settles and self.setting.schedule.value.constant

    def batch_kind(self, grid: Grid) -> Hashable:
        """Trials that differ only in η, λ, start and objective advance together."""
        return self._but_for_objective, grid.seed if self.setting.solver.value.stochastic else 0

    @cached_property
    def _but_for_objective(self) -> Stepping:
        return replace(self.setting, objective="")

    def recorded_numbers(self, epochs: int) -> int:
        return self.problem.size + len(checkpoints(epochs, self.setting.spacing))

    def uses_seed(self, grid: Grid) -> bool:
        return grid.init.value.random or self.setting.solver.value.stochastic

    def columns(self, grid: Grid) -> Mapping[str, Cell]:
        parts = {
            name: getattr(self.setting, name).name for name in ("penalty", "solver", "schedule")
        }
        return {"objective": self.setting.objective, **parts}
