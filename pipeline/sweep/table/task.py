"""Joins a sweep's grids to their table."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.core.exact.exempt import runs_off
from pipeline.core.probe import kink_of
from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver
from pipeline.core.solvers.exact import Exact
from pipeline.data.dataset import Dataset, load
from pipeline.data.spec import AUTO, DataSpec, spelt
from pipeline.data.wording import listing
from pipeline.errors import UserError
from pipeline.results.candidates import Candidate
from pipeline.results.schema import OPTIONS, Attempt, Kind, Origin
from pipeline.results.tables import Tables
from pipeline.results.weights import weights_of
from pipeline.sweep.concluding.evidence import Addition, Evidence
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.searching.history import History
from pipeline.sweep.spans import Span
from pipeline.sweep.spec import NONE, Grid, Option
from pipeline.sweep.table import expanding, metrics
from pipeline.sweep.table.divided import DividedTable, origin_of
from pipeline.sweep.table.findings.winner import findings
from pipeline.sweep.table.fitting import Fitting, fit
from pipeline.sweep.table.losses import is_solvable, loss_for
from pipeline.sweep.table.setting import Setting
from pipeline.sweep.table.window import TableWindow
from pipeline.sweep.table.workload import Workload
from pipeline.sweep.task import Job, Task, Window

_GUIDE_TOL = 1e-12, 1e-6  # above rounding, and tight enough for J* whatever `tol` the others have


class TableTask(Task):
    columns = OPTIONS

    def __init__(self, loaded: dict[DataSpec, Dataset] | None = None) -> None:
        self._windows: list[TableWindow] = []
        self._loaded = loaded or {}
        self._tables: dict[Hashable, DividedTable] = {}
        self._datasets: dict[Hashable, int] = {}
        self._losses: dict[int, set[str]] = defaultdict(set)  # by data set
        self._sharers: dict[str, list[int]] = defaultdict(list)  # by solver
        self._checked: set[Hashable] = set()
        self._settled: dict[Setting, Setting] = {}
        self._attempts: dict[int, list[Attempt]] = {}  # of `data.expand=auto`, by config
        self._attempted: dict[Hashable, list[Attempt]] = {}  # by all that decides them

    def recall(self, origins: Sequence[Origin]) -> None:
        for origin in origins:
            self._attempts |= {int(i): tried for i, tried in origin.get("expansions", {}).items()}

    def settled(self, grid: Grid) -> Grid:
        if grid.setting not in self._settled:
            self._settled[grid.setting] = self._with_a_loss(grid.setting)
        setting = self._settled[grid.setting]
        spans = _spans_for(grid, self._data(setting.data))
        grid = replace(grid, setting=setting, spans=spans)
        if setting.data.expand == AUTO:
            grid = replace(grid, setting=expanding.expanded(setting, self._expansion_for(grid)))
        if "data.expand" in grid.labels:
            label = {"data.expand": spelt(grid.setting.data.expand)}
            grid = replace(grid, labels={**grid.labels, **label})
        return grid

    def _expansion_for(self, grid: Grid) -> tuple[str, ...]:
        """By exact trials, where there can be any."""
        setting = grid.setting
        if is_solvable(setting.loss.value, setting.penalty.value):
            setting = _guide(setting)
        key, data = (setting, grid.lam), self._data(setting.data)
        self._attempted[key] = self._attempts[grid.config] = (
            self._attempts.get(grid.config)
            or self._attempted.get(key)
            or expanding.attempts(
                replace(grid, setting=setting), data, partial(TableTask, self._loaded)
            )
        )
        return tuple(expanding.chosen(self._attempts[grid.config])["expand"])

    def _with_a_loss(self, setting: Setting) -> Setting:
        spec = setting.data
        plain = self._loaded.get(_table(replace(spec, labels=False)))
        if plain and len(plain.encoder.classes or ()) > 2:  # `loss=auto` has read it the same way
            spec = replace(spec, labels=False)
        loss = loss_for(self._data(spec), setting.loss)
        return replace(setting, data=spec, loss=loss, auto_loss=setting.loss is None)

    def _data(self, spec: DataSpec) -> Dataset:
        if (table := _table(spec)) not in self._loaded:
            self._loaded[table] = load(spec)
        return self._loaded[table]

    def settings(self, grid: Grid, may_guide: bool) -> dict[Kind, Hashable]:
        """Which λ is best depends on the optimum alone, unless the user has fixed the way there."""
        setting: Setting = grid.setting
        if isinstance(setting.solver.value, Exact):
            return {Kind.EXACT: _exact(setting)}
        is_free = may_guide and setting.epochs is None and (grid.eta.movable or grid.lam.movable)
        if is_free and setting.validation.value.scores and setting.penalty.value.convex:
            return {Kind.STEPS: setting, Kind.EXACT: _guide(setting)}
        return {Kind.STEPS: setting}

    def window(self, blank: Window, setting: Setting) -> TableWindow:
        spec, validation, loss = setting.data, setting.validation, setting.loss
        assert loss is not None
        if (spec, validation) not in self._tables:
            self._tables[spec, validation] = DividedTable.of(
                spec, self._data(spec), validation.value
            )
        table = self._tables[spec, validation]
        rows = replace(_table(spec), drop=(), exempt=()), validation
        blank.dataset = self._datasets.setdefault(rows, len(self._datasets))
        window = TableWindow(
            **vars(blank),
            setting=setting,
            loss=loss,
            table=table,
            problem=table.workload.fits(loss)[0].train,
            loss_key=(table.workload, loss.config),
            sharers=self._sharers[setting.solver.name],
        )
        if spec.exempt and kink_of(loss.value):
            raise UserError(f"data.exempt needs a smooth loss, and loss={loss.name} has a kink.")
        if window.kind == Kind.EXACT:
            _check_smooth(window)
        if (window.workload, loss) not in self._checked:
            _check_scorable(window)
            self._checked.add((window.workload, loss))
        if not window.has_ranges:
            window.sharers.append(window.id)
        self._losses[window.dataset].add(loss.config)
        self._windows.append(window)
        return window

    def origins(self) -> list[Origin]:
        found = []
        for dataset in self._datasets.values():
            windows = [window for window in self._windows if window.dataset == dataset]
            found.append(origin_of(dataset, [window.table for window in windows]))
            if tried := self._attempts_in(windows):
                found[-1]["expansions"] = {str(config): tried[config] for config in sorted(tried)}
        return found

    def _attempts_in(self, windows: Sequence[Window]) -> dict[int, list[Attempt]]:
        configs = (grid.config for window in windows for grid in window.grids.values())
        return {config: self._attempts[config] for config in configs if config in self._attempts}

    def metric(self, window: TableWindow) -> str | None:
        """What ranks the trials of its data set, unless their one loss does."""
        several = len(self._losses[window.dataset]) > 1
        return window.setting.metric or (metrics.SQUARED_ERROR if several else None)

    def scores_alike(self, batch: Batch, stored: Tables) -> bool:
        """A second loss changes what ranks the trials."""
        if self.metric(self._windows[batch.rows[0]["window"]]) != metrics.SQUARED_ERROR:
            return True
        losses = stored.trials.filter(regex=r"^loss(\.|$)").astype(str).drop_duplicates()
        return len(losses) > 1

    @property
    def resident(self) -> list[Workload]:
        return [table.workload for table in self._tables.values()]

    def job(self, batch: Batch, history: History) -> Job:
        top = max(batch.rows, key=lambda row: row["lambda"])
        window, problems = self._windows[top["window"]], batch.column("problem")
        optima, near = dict[int, Candidate](), list[Candidate]()
        if window.guide is not None:
            optima = {p: history.optima[p] for p in problems if p in history.optima}
        elif batch.kind == Kind.EXACT and not top["budget"]:
            # A fit that is to be certified starts from its rough one, or else from the nearest λ.
            solved = [c for c in history.field(window) if np.isfinite(c.objective)]
            optima = {c.problem: c for c in solved if c.rough}
            if optima.keys() >= set(problems):
                near = [optima[problem] for problem in problems]
            elif solved:
                near = [min(solved, key=lambda c: abs(c.lam - top["lambda"]))]
        names = window.workload.features, window.workload.outputs
        grids = list(map(history.plan.grid_of, batch.column("trial")))
        fitting = Fitting(
            workload=self.resident.index(window.workload),
            loss=window.loss,
            penalty=window.setting.penalty,
            method=window.method(top["budget"], grids[0].seed),
            metric=self.metric(window),
            inits=[grid.init.value for grid in grids],
            optima=optima,
            starts=[weights_of(history.tables[c.trial], c.trial, *names) for c in near],
        )
        return partial(fit, batch=batch, fitting=fitting)

    def conclude(self, evidence: Evidence) -> Addition:
        windows = {id: self._windows[id] for id in evidence.windows}
        winning = [windows[evidence.winner.window]] if evidence.winner else []
        tried = next(iter(self._attempts_in(winning).values()), [])
        with np.errstate(all="ignore"):  # a prediction for a far-off row may overflow
            return findings(evidence, windows, self.metric(next(iter(windows.values()))), tried)


def _spans_for(grid: Grid, data: Dataset) -> dict[str, Span]:
    y = data.train.y

    def spread() -> float:
        """Robust, since a loss that has a scale is there for wild targets."""
        return float(np.ptp(np.quantile(y, [0.25, 0.75])) or y.std())

    return {key: span.fitted(len(y), spread) for key, span in grid.spans.items()}


def _check_smooth(window: TableWindow) -> None:
    if kink := kink_of(window.loss.value):
        raise UserError(
            f"loss={window.loss.name} is not smooth: for y = {kink[1]:g} its derivative jumps at "
            f"p = {kink[0]:.3g}, so its exact optimum cannot be found. Round the kink off, as a "
            "squared hinge or Huber's loss does, or only take steps: solver=gd epochs=1000."
        )


def _check_scorable(window: TableWindow) -> None:
    setting, fits = window.setting, window.workload.fits(window.loss)
    if not setting.data.intercept and not window.problem.top_curvature(0.0) > 0:
        raise UserError("Every feature is zero and there is no intercept: nothing to fit.")
    if setting.metric:
        metrics.check(setting.metric, window.workload, fits[1:])
    if window.loss.value.link_name == "log" and not all(fit.train.y.any() for fit in fits):
        target = window.data.encoder.target
        raise UserError(f"In a fold, every {target!r} to train on is 0. Add rows above 0.")
    if any(runs_off(fit.train) for fit in fits):
        rows = "the training rows" if runs_off(window.problem) else "a fold's training rows"
        raise UserError(
            f"data.exempt leaves no best fit: in {rows}, {listing(window.data.exempt)} can predict "
            f"some of {window.data.encoder.target!r} perfectly, as when a level has only one class "
            "or only zeros. Without a penalty, such a weight grows for ever. Merge rare levels, or "
            "exempt fewer columns."
        )


def _table(spec: DataSpec) -> DataSpec:
    return replace(spec, scale="none", intercept=True, expand=())


def _guide(setting: Setting) -> Setting:
    return replace(_exact(setting), tol=float(np.clip(setting.tol, *_GUIDE_TOL)))


def _exact(setting: Setting) -> Setting:
    """Without what only steps depend on, so that solvers and schedules share their exact trials."""
    solver, schedule = Option[Solver].of("exact", Exact()), Option[Schedule].of(NONE, Constant())
    return replace(setting, solver=solver, schedule=schedule, epochs=None, spacing=1.0)
