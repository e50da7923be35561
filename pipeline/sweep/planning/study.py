"""Grids joined to their data: windows, and the trials that they begin with."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.loop import Method, checkpoints
from pipeline.core.losses import Loss
from pipeline.core.losses.logistic import Logistic
from pipeline.core.losses.squared import Squared
from pipeline.core.objective import lambda_max, scale_of, smoothness, strong_lambda
from pipeline.core.problem import Problem
from pipeline.data.dataset import Dataset, load
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import Splitter
from pipeline.errors import UserError
from pipeline.results.schema import SETTINGS
from pipeline.sweep.axis import rounded
from pipeline.sweep.planning.budget import budgets, is_costly
from pipeline.sweep.running.workload import Workload
from pipeline.sweep.searching.zoom import Freedom, Point
from pipeline.sweep.spec import Grid, Option, Setting, Zoom, check_size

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
    data: Dataset
    workload: int
    dataset: int
    """Windows with the same one score on the same rows, and share a winner."""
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

    def method(self, epochs: int, seed: int) -> Method:
        setting = self.setting
        parts = setting.penalty.value, setting.solver.value, setting.schedule.value
        return Method(*parts, epochs, setting.tol, seed, setting.spacing)


class Study:
    def __init__(self, grids: Sequence[Grid], zoom: Zoom, batch_trials: int | None = None) -> None:
        self.grids, self.zoom, self.batch_trials = grids, zoom, batch_trials
        self.parameters = [*SETTINGS, *grids[0].labels, "budget"]
        self.windows: list[Window] = []
        self.workloads: list[Workload] = []
        self._loaded: dict[DataSpec, Dataset] = {}
        self._workloads: dict[tuple[DataSpec, Option[Splitter]], int] = {}
        self._datasets: dict[Hashable, int] = {}
        members = defaultdict(list)
        for index, grid in enumerate(grids):
            members[grid.setting].append(index)
        for setting, indices in members.items():
            self.windows.append(self._window(setting, tuple(indices)))
        self._window_of = {grid: window for window in self.windows for grid in window.grids}

    def _window(self, setting: Setting, grids: tuple[int, ...]) -> Window:
        spec, validation = setting.data, setting.validation
        table = replace(spec, scale="none", intercept=True)
        if table not in self._loaded:
            self._loaded[table] = load(spec)
        data = self._loaded[table]
        train, two_valued = data.train, data.encoder.classes is not None
        loss = setting.loss or (
            Option.of("logistic", Logistic()) if two_valued else Option.of("squared", Squared())
        )
        if need := loss.value.refusal(np.r_[train.y, data.test.y]):
            raise UserError(
                f"loss={loss.name} needs {need}, and {data.encoder.target!r} is not one. "
                "Use loss=auto, or another target."
            )
        if (spec, validation) not in self._workloads:
            partition = validation.value.partition(train, two_valued, spec.seed)
            self._workloads[spec, validation] = len(self.workloads)
            features = data.encoder.features
            self.workloads.append(
                Workload(train.X, train.y, features, partition, spec.scale, spec.intercept)
            )
        index = self._workloads[spec, validation]
        rows = replace(table, drop=()), validation
        dataset = self._datasets.setdefault(rows, len(self._datasets))
        problem = self.workloads[index].fits(loss)[0].train
        if not problem.top_curvature(0.0) > 0:
            raise UserError("Every feature is zero and there is no intercept: nothing to fit.")
        return Window(len(self.windows), setting, loss, data, index, dataset, problem, grids)

    def window_of(self, trial: Trial) -> Window:
        return self._window_of[trial.grid]

    def datasets(self) -> list[list[Window]]:
        return [[w for w in self.windows if w.dataset == i] for i in self._datasets.values()]

    def has_several_losses(self, dataset: int) -> bool:
        return len({w.loss.config for w in self.windows if w.dataset == dataset}) > 1

    def identity(self, trial: Trial) -> Hashable:
        """Equal for trials that would do the same, such as two seeds where nothing is random."""
        grid = self.grids[trial.grid]
        random = grid.init.value.random or grid.setting.solver.value.stochastic
        start = grid.init.config, grid.seed if random else None
        return self.window_of(trial).id, start, trial.eta, trial.lam, trial.budget

    def first_round(self) -> list[Trial]:
        trials, rows = [], 0
        for index, grid in enumerate(self.grids):
            window = self._window_of[index]
            budget = budgets(window.problem, window.setting)[0]
            auto = _auto_etas(window, self.workloads[window.workload])
            each = window.problem.design.p + len(checkpoints(budget, window.setting.spacing))
            for lam in _first_lambdas(window, grid):
                unit = 1 / window.L(lam)
                etas = grid.eta.values(unit, [c * unit for c in auto])
                if not all(0 < value < math.inf for value in (unit, *etas)):
                    raise UserError(f"At lambda={lam:g}, L or eta leaves the range of a float.")
                trials += [Trial(index, eta, lam, budget) for eta in etas]
                rows += each * len(etas)
                check_size(len(trials), rows)
        return trials

    def freedom(self, window: Window) -> Freedom:
        grids = [self.grids[index] for index in window.grids]
        solver = window.setting.solver.value
        return Freedom(
            eta=any(grid.eta.movable for grid in grids),
            eta_in_L=all(all(grid.eta.relative) for grid in grids),
            full_batch=bool(solver.stable_below) and not solver.stochastic,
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


def _auto_etas(window: Window, workload: Workload) -> tuple[float, ...]:
    solver = window.setting.solver.value
    if solver.stable_below and not solver.stochastic and is_costly(window.problem, window.setting):
        # One quick, safe step. A fold's L exceeds the whole's by at most the ratio of their rows.
        return (rounded(0.95 * solver.stable_below * workload.partition.training_share, 3),)
    return solver.first_etas(window.problem)


def _first_lambdas(window: Window, grid: Grid) -> list[float]:
    strong = strong_lambda(window.problem, window.setting.penalty.value)
    if math.isnan(window.lambda_max):
        top = round(math.log10(strong)) + 1
        auto = [rounded(10.0 ** (top - i)) for i in range(_AUTO_DECADES)]
    else:
        auto = [strong / 10**i for i in range(_AUTO_DECADES_SPARSE)]
    return grid.lam.values(window.lambda_max, [window.scale * lam for lam in reversed(auto)])
