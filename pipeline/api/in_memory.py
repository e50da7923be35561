"""A sweep that leaves nothing behind, and so has no folder."""

from typing import cast

from pipeline.api import stages
from pipeline.api.journal import recorded
from pipeline.api.manifest import new_manifest
from pipeline.api.results import NOWHERE, Results
from pipeline.config.build import Sweep
from pipeline.core.threads import serial_blas
from pipeline.data.model import Model
from pipeline.sweep.concluding.summary import conclude
from pipeline.sweep.observer import Observer
from pipeline.sweep.searching.search import search
from pipeline.sweep.table.findings.winner import trained_model
from pipeline.sweep.table.window import TableWindow

_HELD_CELLS = 20_000_000  # in a table that may stay in memory until the results are read


class Pending:
    """It has searched a table. The verdict and the rest of the record wait until they are read."""

    def __init__(self, sweep: Sweep) -> None:
        with stages.prepared(sweep, None, Observer()) as (plan, runner):
            self._sweep, self._searched = sweep, search(plan, runner=runner)

    def winner(self) -> tuple[Model, float] | None:
        """Its model and λ, unless it takes the whole record to tell them."""
        history = self._searched.history
        windows, *other_tables = history.study.datasets()
        best = None if other_tables else history.study.task.winner(windows, history)
        if not best:
            return None
        window = cast(TableWindow, history.study.windows[best.window])
        if window.data.shipped or window.data.train.X.size > _HELD_CELLS:
            return None
        return trained_model(window, history.tables[best.trial], best.trial), best.lam

    def results(self) -> Results:
        searched = self._searched
        with serial_blas():
            manifest = new_manifest(self._sweep, searched.history.plan, None)
            record = recorded(NOWHERE, manifest, searched.tables, conclude(searched))
        return Results(**vars(record))
