"""A sweep joined to its data: windows, and the trials and batches that they ask for."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pipeline.core.loop import checkpoints
from pipeline.core.losses import Loss
from pipeline.core.losses.logistic import Logistic
from pipeline.core.losses.squared import Squared
from pipeline.core.objective import lambda_max, scale_of, smoothness, strong_lambda
from pipeline.core.problem import Problem
from pipeline.data.dataset import Dataset, load
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.folds import Validation
from pipeline.errors import UserError
from pipeline.sweep.axis import tidy
from pipeline.sweep.budget import budgets, is_costly
from pipeline.sweep.spec import Grid, Option, Setting, Sweep, check_size
from pipeline.sweep.workload import Workload
from pipeline.sweep.zoom import Freedom, Point

_AUTO_ETA = (0.1, 1.0, 10.0)  # × 1/L: slow, safe, and past the edge
_AUTO_ETA_BOUNDED = (1.0, 10.0, 100.0)  # where L is only an upper bound, the edge lies further out
_AUTO_ETA_SGD = (0.001, 0.01, *_AUTO_ETA)
_AUTO_DECADES = 7
_AUTO_DECADES_SPARSE = 5


@dataclass(frozen=True)
class Trial:
    """One fully resolved setting: a grid of the sweep, at a point."""

    grid: int
    eta: float
    lam: float
    budget: int


@dataclass(frozen=True, eq=False)
class Window:
    """Trials that zoom together."""

    id: int
    setting: Setting
    loss: Option[Loss]
    dataset: Dataset
    workload: int
    contest: int
    """Windows of one contest score on the same rows, and share a winner."""
    problem: Problem
    grids: tuple[int, ...]

    @property
    def scale(self) -> float:
        return scale_of(self.setting.objective, self.problem.design.n)

    def L(self, lam: float) -> float:
        return smoothness(self.problem, self.setting.penalty.value, lam, self.scale)

    @property
    def lambda_max(self) -> float:
        return lambda_max(self.problem, self.setting.penalty.value, self.scale)


class Study:
    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.windows: list[Window] = []
        self.workloads: list[Workload] = []
        self._datasets: dict[DataSpec, Dataset] = {}
        self._workloads: dict[tuple[DataSpec, Validation], int] = {}
        self._contests: dict[Hashable, int] = {}
        members = defaultdict(list)
        for index, grid in enumerate(sweep.grids):
            members[grid.setting].append(index)
        for setting, grids in members.items():
            self.windows.append(self._window(setting, tuple(grids)))
        self.window_of = {grid: window for window in self.windows for grid in window.grids}

    def _window(self, setting: Setting, grids: tuple[int, ...]) -> Window:
        spec, validation = setting.data, setting.validation
        table = replace(spec, scale="none", intercept=True)
        if table not in self._datasets:
            self._datasets[table] = load(spec)
        dataset = self._datasets[table]
        two_valued = dataset.encoder.classes is not None
        loss = setting.loss or _auto_loss(two_valued)
        if loss.value.classifies and not two_valued:
            raise UserError(
                f"loss={loss.name} needs a target with two values, and "
                f"{dataset.encoder.target!r} has more. Use loss=squared."
            )
        if (spec, validation) not in self._workloads:
            X, y, features = dataset.train.X, dataset.train.y, dataset.encoder.features
            groups = validation.partition(y, two_valued, spec.seed)
            self._workloads[spec, validation] = len(self.workloads)
            workload = Workload(X, y, features, groups, validation, spec.scale, spec.intercept)
            self.workloads.append(workload)
        index = self._workloads[spec, validation]
        rows = replace(table, drop=()), validation
        contest = self._contests.setdefault(rows, len(self._contests))
        problem = self.workloads[index].fits(loss)[0].train
        if not problem.top_curvature(0.0) > 0:
            raise UserError("Every feature is zero and there is no intercept: nothing to fit.")
        return Window(len(self.windows), setting, loss, dataset, index, contest, problem, grids)

    def contests(self) -> list[list[Window]]:
        return [[w for w in self.windows if w.contest == i] for i in self._contests.values()]

    def first_round(self) -> list[Trial]:
        trials, rows = [], 0
        for index, grid in enumerate(self.sweep.grids):
            window = self.window_of[index]
            budget = budgets(window.problem, window.setting)[0]
            auto = _auto_etas(window)
            each = window.problem.design.p + len(checkpoints(budget, window.setting.spacing))
            for lam in _first_lambdas(window, grid):
                unit = 1 / window.L(lam)
                etas = grid.eta.values(unit, [c * unit for c in auto])
                if not all(0 < value < math.inf for value in (unit, *etas)):
                    raise UserError(f"At lambda={lam:g}, L or eta leaves the range of a float.")
                trials += [Trial(index, eta, lam, budget) for eta in etas]
                rows += each * len(etas)
                check_size(len(trials), rows)
        return self.distinct(trials)

    def freedom(self, window: Window) -> Freedom:
        grids = [self.sweep.grids[index] for index in window.grids]
        return Freedom(
            eta=any(grid.eta.movable for grid in grids),
            eta_in_L=all(all(grid.eta.relative) for grid in grids),
            full_batch=not window.setting.solver.value.stochastic,
            thrifty=all(g.eta.auto for g in grids) and is_costly(window.problem, window.setting),
            lam=any(grid.lam.movable for grid in grids),
            lam_unit=window.scale if all(grid.lam.auto for grid in grids) else 1.0,
            strong_lam=window.scale * strong_lambda(window.problem, window.setting.penalty.value),
            negligible=window.problem.null_loss * (0.1 if window.loss.value.classifies else 1e-6),
            most_epochs=budgets(window.problem, window.setting)[1],
        )

    def trials_at(self, window: Window, points: Sequence[Point]) -> Iterator[Trial]:
        """Every start and seed of the window, at each point."""
        in_L = self.freedom(window).eta_in_L
        for point in points:
            eta = point.eta * (1 / window.L(point.lam)) if in_L else point.eta
            yield from (Trial(grid, eta, point.lam, point.budget) for grid in window.grids)

    def distinct(self, trials: Iterable[Trial]) -> list[Trial]:
        """Without repeats, such as seeds where nothing is random."""
        unique: dict[Any, Trial] = {}
        for trial in trials:
            grid = self.sweep.grids[trial.grid]
            random = grid.init.value.random or grid.setting.solver.value.stochastic
            start = grid.init.config, grid.seed if random else None
            key = self.window_of[trial.grid].id, start, trial.eta, trial.lam, trial.budget
            unique.setdefault(key, trial)
        return list(unique.values())


def _auto_loss(two_valued: bool) -> Option[Loss]:
    name, loss = ("logistic", Logistic()) if two_valued else ("squared", Squared())
    return Option(name, name, loss)


def _auto_etas(window: Window) -> tuple[float, ...]:
    if window.setting.solver.value.stochastic:
        return _AUTO_ETA_SGD
    if is_costly(window.problem, window.setting):
        # One quick, safe step. A fold's L exceeds the whole's by at most the ratio of their rows.
        return (tidy(1.9 * window.setting.validation.training_share, 3),)
    return _AUTO_ETA if window.loss.value.quadratic else _AUTO_ETA_BOUNDED


def _first_lambdas(window: Window, grid: Grid) -> list[float]:
    strong = strong_lambda(window.problem, window.setting.penalty.value)
    if math.isnan(window.lambda_max):
        top = round(math.log10(strong)) + 1
        auto = [tidy(10.0 ** (top - i)) for i in range(_AUTO_DECADES)]
    else:
        auto = [strong / 10**i for i in range(_AUTO_DECADES_SPARSE)]
    return grid.lam.values(window.lambda_max, [window.scale * lam for lam in reversed(auto)])
