"""Grids joined to their data."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver
from pipeline.core.solvers.exact import Exact
from pipeline.core.trials import checkpoints
from pipeline.data.dataset import Dataset, load
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import divide
from pipeline.errors import UserError
from pipeline.results.schema import SETTINGS, Variant
from pipeline.sweep.axis import rounded
from pipeline.sweep.planning.grids import first_trials
from pipeline.sweep.planning.losses import loss_for
from pipeline.sweep.planning.variants import family, spans_for, varied
from pipeline.sweep.planning.window import Trial, Window
from pipeline.sweep.running import metrics
from pipeline.sweep.running.workload import Workload
from pipeline.sweep.spec import NONE, Grid, Option, Setting, Zoom, check_configs, check_size

_GUIDE_TOL = 1e-12, 1e-6  # above rounding, and tight enough for J* whatever `tol` the others have


class Study:
    """`variants` are the values that an earlier search chose in the grids' ranges."""

    def __init__(
        self,
        grids: Sequence[Grid],
        zoom: Zoom,
        batch_trials: int | None = None,
        gap: float | None = None,
        variants: Sequence[Variant] = (),
    ) -> None:
        self.zoom, self.batch_trials, self.gap = zoom, batch_trials, gap
        self.parameters = [*SETTINGS, *grids[0].labels, "budget"]
        self.grids: list[Grid] = []
        self.windows: list[Window] = []
        self.variants: list[Variant] = []
        self._typed = [replace(grid, config=config) for config, grid in enumerate(grids)]
        self._indices: dict[Hashable, int] = {}
        self._members: dict[Setting, dict[int, Grid]] = defaultdict(dict)
        self._guides: dict[Setting, Setting] = {}
        self._loaded: dict[DataSpec, Dataset] = {}
        self._workloads: dict[Hashable, Workload] = {}
        self._datasets: dict[Hashable, int] = {}
        self.ranged = list({key: None for grid in grids for key in grid.spans})

        ranged = [grid for grid in self._typed if grid.spans]
        self.spans = {g.config: spans_for(g, self._data(g.setting.data)) for g in ranged}
        self.families = list({family(g): g.config for g in reversed(ranged)}.values())[::-1]
        """The first config of each set whose ranges are refined together."""
        for grid in self._typed:
            firsts = {key: span.first() for key, span in self.spans.get(grid.config, {}).items()}
            check_configs(len(self.grids) + math.prod(map(len, firsts.values())))
            for values in product(*firsts.values()):
                self._place(grid, dict(zip(firsts, values, strict=True)))
        self.vary(variants)
        self.workloads = list(self._workloads.values())

    def vary(self, variants: Sequence[Variant]) -> None:
        """Add grids for these, and the windows that they need. No id changes."""
        for variant in variants:
            kin = family(self._typed[variant["config"]])
            for grid in (grid for grid in self._typed if grid.spans and family(grid) == kin):
                self._place(grid, variant["values"])
        self.variants += variants
        ids = {setting: id for id, setting in enumerate(self._members)}
        for setting, id in ids.items():
            guide = ids[self._guides[setting]] if setting in self._guides else None
            if id == len(self.windows) or guide != self.windows[id].guide:
                self.windows[id : id + 1] = [self._window(id, setting, guide)]
        self._window_of = {(i, w.takes_steps): w for w in self.windows for i in w.grids}

    def index(self, config: int, values: Mapping[str, float]) -> int:
        """Of a grid."""
        return self._indices[config, *values.values()]

    def _place(self, typed: Grid, values: Mapping[str, float]) -> None:
        index = len(self.grids)
        if self._indices.setdefault((typed.config, *values.values()), index) < index:
            return
        self.grids.append(grid := varied(typed, values) if values else typed)
        setting = grid.setting
        setting = setting if setting.solver.value.takes_steps else _exact(setting, setting.tol)
        self._members[setting][index] = grid
        if setting in self._guides:
            self._members[self._guides[setting]][index] = grid
        elif self._wants_guide(grid):
            self._guides[setting] = guide = _exact(
                setting, float(np.clip(setting.tol, *_GUIDE_TOL))
            )
            self._members[guide] |= self._members[setting]

    def _wants_guide(self, grid: Grid) -> bool:
        """Which λ is best depends on the optimum alone, unless the user has fixed the way there."""
        setting, moves = grid.setting, grid.eta.movable or grid.lam.movable
        zooms = self.zoom.rounds > 0 or self.zoom.guided
        free = zooms and setting.epochs is None and setting.validation.value.scores
        return free and moves and setting.penalty.value.convex and setting.solver.value.takes_steps

    def _data(self, spec: DataSpec) -> Dataset:
        if (table := _table(spec)) not in self._loaded:
            self._loaded[table] = load(spec)
        return self._loaded[table]

    def _window(self, id: int, setting: Setting, guide: int | None) -> Window:
        spec, validation, grids = setting.data, setting.validation, self._members[setting]
        data = self._data(spec)
        loss, classes = loss_for(data, setting.loss), data.encoder.classes or ()
        if (spec, validation) not in self._workloads:
            partition = divide(validation.value, data.train, bool(classes), spec.seed)
            self._workloads[spec, validation] = Workload(
                data.train, data.encoder.features, classes, partition, spec.scale, spec.intercept
            )
        rows = replace(_table(spec), drop=()), validation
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
        point = rounded(trial.eta or 0.0), rounded(trial.lam)
        return self.window_of(trial).id, start, *point, trial.budget

    def first_round(self) -> list[Trial]:
        trials, rows = [], 0
        for window in self.windows:
            for trial in first_trials(window):
                trials.append(trial)
                rows += window.problem.size
                rows += len(checkpoints(trial.budget, window.setting.spacing))
                check_size(len(trials), rows)
        return sorted(trials, key=lambda trial: trial.grid)


def _table(spec: DataSpec) -> DataSpec:
    return replace(spec, scale="none", intercept=True)


def _exact(setting: Setting, tol: float) -> Setting:
    """Without what only steps depend on, so that solvers and schedules share their exact trials."""
    solver, schedule = Option[Solver].of("exact", Exact()), Option[Schedule].of(NONE, Constant())
    return replace(setting, solver=solver, schedule=schedule, epochs=None, tol=tol, spacing=1.0)
