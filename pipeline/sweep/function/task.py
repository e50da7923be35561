"""Joins a sweep's grids to the user's function, and to its rows if it has any."""

import hashlib
import time
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.core.function.calling import Function, FunctionLoss
from pipeline.core.function.check import checked
from pipeline.core.function.problem import FunctionProblem, Sizes
from pipeline.core.outcome import CONVERGED
from pipeline.data.dataset import load
from pipeline.errors import UserError
from pipeline.results.candidates import Candidate
from pipeline.results.schema import Kind, Origin
from pipeline.results.tables import Tables
from pipeline.sweep.concluding.evidence import Addition, Evidence
from pipeline.sweep.function import stages
from pipeline.sweep.function.findings import findings
from pipeline.sweep.function.fitting import Fitting, fit
from pipeline.sweep.function.minima import best_of
from pipeline.sweep.function.rows import Rows
from pipeline.sweep.function.setting import Setting, first_weights
from pipeline.sweep.function.window import FunctionWindow
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.searching.history import History
from pipeline.sweep.spec import Grid
from pipeline.sweep.stepping.columns import relative_gap
from pipeline.sweep.table.divided import origin_of
from pipeline.sweep.table.workload import Workload
from pipeline.sweep.task import Job, Task, Window

_KEPT_GRADIENTS = 100_000_000  # numbers that SAGA or SVRG may hold for one trial
_USUAL_CALLS, _PATIENCE = 100_000, 120  # of a search that `epochs=auto` allows, and seconds


class FunctionTask(Task):
    columns = ("objective", "penalty", "solver", "schedule")
    stages = stages.STAGES

    def __init__(self) -> None:
        self._windows: list[FunctionWindow] = []
        self._rows: dict[Hashable, Rows] = {}
        self._functions: dict[Hashable, Function] = {}
        self._datasets: dict[Hashable, int] = {}

    def _rows_of(self, setting: Setting) -> Rows | None:
        spec, validation = setting.data, setting.validation
        if spec is None or validation is None:
            return None
        if (spec, validation) not in self._rows:
            self._rows[spec, validation] = Rows.of(spec, load(spec), validation.value)
        return self._rows[spec, validation]

    def settled(self, grid: Grid) -> Grid:
        rows = self._rows_of(grid.setting)
        count = len(rows.data.train.y) if rows else 1
        spans = {key: span.fitted(count, lambda: 1.0) for key, span in grid.spans.items()}
        return replace(grid, spans=spans)

    def settings(self, grid: Grid, may_guide: bool) -> dict[Kind, Hashable]:
        """The curvature, and so the best η, depends on where a trial starts."""
        return {Kind.STEPS: (grid.setting, grid.init)}

    def window(self, blank: Window, key: Hashable) -> FunctionWindow:
        (grid,) = blank.grids.values()
        setting: Setting = grid.setting
        rows = self._rows_of(setting)
        start = first_weights(grid, rows.features if rows else 0)
        training = rows.training if rows else ()
        if (same := (setting.args, rows)) not in self._functions:
            self._functions[same] = checked(setting.bound(), start, training, setting.function.name)
        loss = FunctionLoss(self._functions[same], training)
        with np.errstate(all="ignore"):
            problem = FunctionProblem(loss, start, Sizes.at(loss, start))
        if setting.solver.value.state_size(problem) > max(_KEPT_GRADIENTS, 10 * problem.size):
            raise UserError(
                f"solver={setting.solver.name} keeps a gradient for each row, which is over "
                f"{_KEPT_GRADIENTS:,} numbers here. Use solver=sgd or solver=adam."
            )
        if not self._windows and setting.epochs is None and problem.rows == 1:
            _warn_if_slow(problem)
        # Only validation can tell whether the function is better under other arguments.
        table = setting.data and replace(setting.data, drop=(), scale="none", intercept=True)
        rivals = table, setting.validation, None if setting.validated else setting.args
        blank.dataset = self._datasets.setdefault(rivals, len(self._datasets))
        self._windows.append(
            FunctionWindow(
                **vars(blank), setting=setting, rows=rows, problem=problem, loss_key=same
            )
        )
        return self._windows[-1]

    def origins(self) -> list[Origin]:
        windows = self._windows
        return [_origin([w for w in windows if w.dataset == i]) for i in self._datasets.values()]

    @property
    def resident(self) -> list[Workload]:
        return [rows.workload for rows in self._rows.values()]

    def job(self, batch: Batch, history: History) -> Job:
        window = self._windows[batch.rows[0]["window"]]
        grids = list(map(history.plan.grid_of, batch.column("trial")))
        fitting = Fitting(
            function=window.problem.loss.function,
            sizes=window.problem.sizes,
            method=window.method(batch.rows[0]["budget"], grids[0].seed),
            scale=window.scale,
            grids=grids,
            workload=self.resident.index(window.rows.workload) if window.rows else None,
        )
        return partial(fit, batch=batch, fitting=fitting)

    def completed(self, tables: Tables) -> Tables:
        """With gaps to the least value that was reached, since no lower one is known.

        A start from which some trial converged is measured against its own least value, or a
        higher minimum would look like a failure to converge.
        """
        trials, curves = tables.trials, tables.curves
        own = trials.loc[curves["trial"]].reset_index(drop=True)
        values, scale = curves["objective_value"].to_numpy(), own["scale"].to_numpy()
        first = curves.groupby("trial")["objective_value"].transform("first").to_numpy()
        own["held"] = np.where(own["diverged"], np.nan, values / scale)
        own["arrived"] = own["outcome"] == CONVERGED
        start = own.groupby(["problem", "seed", *own.filter(regex="^init")], dropna=False)
        overall = own.groupby("problem")["held"].transform("min")
        least = np.where(start["arrived"].transform("any"), start["held"].transform("min"), overall)
        gaps = relative_gap(values, first, least * scale)
        # The least value itself has no gap, which a logarithmic axis cannot show.
        gaps = np.maximum(gaps, gaps[values > least * scale].min(initial=1.0))
        return replace(tables, curves=curves.assign(relative_gap=gaps))

    def winner(self, windows: Sequence[Window], history: History) -> Candidate | None:
        return best_of([self._windows[window.id] for window in windows], history)

    def conclude(self, evidence: Evidence) -> Addition:
        with np.errstate(all="ignore"):
            return findings(evidence, {id: self._windows[id] for id in evidence.windows})


def _warn_if_slow(problem: FunctionProblem) -> None:
    """No budget follows from a clock, or a sweep would not repeat. So the user has to set one."""
    began = time.thread_time()
    problem.loss.gradient(problem.start[None])
    if (seconds := time.thread_time() - began) * _USUAL_CALLS > _PATIENCE:
        warnings.warn(
            f"One call of the function takes {seconds:.2g} s, and a search may make "
            f"{_USUAL_CALLS:,} calls. For a shorter one, give epochs=100, say.",
            stacklevel=2,
        )


def _origin(windows: Sequence[FunctionWindow]) -> Origin:
    first, tables = windows[0], [window.rows for window in windows if window.rows]
    origin: Origin = {
        "dataset": first.dataset,
        "name": first.setting.name,
        "source": first.setting.function.name,
        "fingerprint": hashlib.sha256(first.setting.args.config.encode()).hexdigest(),
        "digests": {},
        "n_rows": 0,
    }
    origin = origin_of(first.dataset, tables) if tables else origin
    # The function may read a file or a variable, which no digest of its code would cover.
    origin["digests"]["value at the start"] = f"{first.problem.sizes.value:.5g}"
    return origin
