"""Grids joined to their data."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from pipeline.core.loop import checkpoints
from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver
from pipeline.core.solvers.exact import Exact
from pipeline.data.dataset import Dataset, load
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import divide
from pipeline.errors import UserError
from pipeline.results.schema import SETTINGS
from pipeline.sweep.planning.grids import first_trials
from pipeline.sweep.planning.losses import loss_for
from pipeline.sweep.planning.window import Trial, Window
from pipeline.sweep.running import metrics
from pipeline.sweep.running.workload import Workload
from pipeline.sweep.spec import NONE, Grid, Option, Setting, Zoom, check_size

_GUIDE_TOL = 1e-12, 1e-6  # above rounding, and tight enough for J* whatever `tol` the others have


class Study:
    def __init__(self, grids: Sequence[Grid], zoom: Zoom, batch_trials: int | None = None) -> None:
        self.grids, self.zoom, self.batch_trials = grids, zoom, batch_trials
        self.parameters = [*SETTINGS, *grids[0].labels, "budget"]
        self._loaded: dict[DataSpec, Dataset] = {}
        self._workloads: dict[Hashable, Workload] = {}
        self._datasets: dict[Hashable, int] = {}

        members: dict[Setting, dict[int, Grid]] = defaultdict(dict)
        for index, grid in enumerate(grids):
            steps = grid.setting.solver.value.takes_steps
            members[grid.setting if steps else _exact(grid.setting, grid.setting.tol)][index] = grid
        guides = {}
        for setting, own in list(members.items()):
            if self._wants_guide(setting, list(own.values())):
                guides[setting] = _exact(setting, float(np.clip(setting.tol, *_GUIDE_TOL)))
                members[guides[setting]] |= own
        ids = {setting: id for id, setting in enumerate(members)}
        self.windows = [
            self._window(
                id, setting, members[setting], ids[guides[setting]] if setting in guides else None
            )
            for setting, id in ids.items()
        ]
        self.workloads = list(self._workloads.values())
        self._window_of = {(i, w.takes_steps): w for w in self.windows for i in w.grids}

    def _wants_guide(self, setting: Setting, grids: Sequence[Grid]) -> bool:
        """Which λ is best depends on the optimum alone, unless the user has fixed the way there."""
        free = self.zoom.rounds > 0 and setting.epochs is None and setting.validation.value.scores
        moves = any(grid.eta.movable or grid.lam.movable for grid in grids)
        return free and moves and setting.penalty.value.convex and setting.solver.value.takes_steps

    def _window(
        self, id: int, setting: Setting, grids: dict[int, Grid], guide: int | None
    ) -> Window:
        spec, validation = setting.data, setting.validation
        table = replace(spec, scale="none", intercept=True)
        if table not in self._loaded:
            self._loaded[table] = load(spec)
        data = self._loaded[table]
        loss, classes = loss_for(data, setting.loss), data.encoder.classes or ()
        if (spec, validation) not in self._workloads:
            partition = divide(validation.value, data.train, bool(classes), spec.seed)
            self._workloads[spec, validation] = Workload(
                data.train, data.encoder.features, classes, partition, spec.scale, spec.intercept
            )
        rows = replace(table, drop=()), validation
        dataset = self._datasets.setdefault(rows, len(self._datasets))
        workload = self._workloads[spec, validation]
        window = Window(id, setting, grids, loss, data, workload, dataset, guide)
        if not spec.intercept and not window.problem.top_curvature(0.0) > 0:
            raise UserError("Every feature is zero and there is no intercept: nothing to fit.")
        if setting.metric and guide is None:
            metrics.check(setting.metric, workload, workload.fits(loss)[1:])
        if loss.value.link_name == "log" and not all(
            fit.train.y.any() for fit in workload.fits(loss)
        ):
            raise UserError(
                f"In a fold, every {data.encoder.target!r} to train on is 0. Add rows above 0."
            )
        return window

    def window_of(self, trial: Trial) -> Window:
        return self._window_of[trial.grid, trial.eta is not None]

    def datasets(self) -> list[list[Window]]:
        return [[w for w in self.windows if w.dataset == i] for i in self._datasets.values()]

    def metric(self, window: Window) -> str | None:
        """What ranks the trials of its data set, unless their one loss does."""
        several = len({w.loss.config for w in self.windows if w.dataset == window.dataset}) > 1
        return window.setting.metric or (metrics.SQUARED_ERROR if several else None)

    def identity(self, trial: Trial) -> Hashable:
        """Equal for trials that would do the same, such as two seeds where nothing is random."""
        grid = self.grids[trial.grid]
        random = grid.init.value.random or grid.setting.solver.value.stochastic
        start = None if trial.eta is None else (grid.init.config, grid.seed if random else None)
        return self.window_of(trial).id, start, trial.eta, trial.lam, trial.budget

    def first_round(self) -> list[Trial]:
        trials, rows = [], 0
        for window in self.windows:
            for trial in first_trials(window):
                trials.append(trial)
                rows += window.problem.size
                rows += len(checkpoints(trial.budget, window.setting.spacing))
                check_size(len(trials), rows)
        return sorted(trials, key=lambda trial: trial.grid)


def _exact(setting: Setting, tol: float) -> Setting:
    """Without what only steps depend on, so that solvers and schedules share their exact trials."""
    solver, schedule = Option[Solver].of("exact", Exact()), Option[Schedule].of(NONE, Constant())
    return replace(setting, solver=solver, schedule=schedule, epochs=None, tol=tol, spacing=1.0)
