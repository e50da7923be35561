"""Runs rounds until no window asks for more. Starting and resuming are one thing."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from pipeline.core.threads import serial_blas
from pipeline.results.record import Tables
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.study import Trial
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.running.executors import Runner, inline
from pipeline.sweep.searching.zoom import propose


class Listener:
    """Hears what a search does, to store, log or show it."""

    def planned(self, plan: Plan) -> None:
        """A round was added, and none of it has run."""

    def finished(self, batch: Batch, tables: Tables) -> None:
        """A batch has run."""

    def progress(self, round: int, done: int, total: int) -> None:
        """Counts of trials."""


@dataclass(frozen=True, eq=False)
class Searched:
    tables: Tables
    stop_reasons: list[str]
    """For each window."""


def search(
    plan: Plan,
    finished: Mapping[int, Tables] | None = None,
    runner: Runner | None = None,
    listener: Listener | None = None,
    replay: bool = False,
) -> Searched:
    """Run the batches that are not `finished`, and add rounds to the plan unless in a `replay`."""
    done, listener = dict(finished or {}), listener or Listener()
    runner = runner or inline(plan.study.workloads)
    with serial_blas():
        while True:
            missing = [batch for batch in plan.batches if batch.id not in done]
            count = plan.size - sum(len(batch.rows) for batch in missing)
            listener.progress(plan.rounds - 1, count, plan.size)
            for batch, tables in runner(missing):
                listener.finished(batch, tables)
                done[batch.id], count = tables, count + len(batch.rows)
                listener.progress(batch.rows[0]["round"], count, plan.size)

            parts = [done[batch.id] for batch in plan.batches]
            trials = pd.concat([part.trials for part in parts]).sort_values("trial")
            further, reasons = _next_round(plan, trials)
            if replay or not further:
                return Searched(Tables.concat(parts), reasons)
            plan.add_round(further)
            listener.planned(plan)


def _next_round(plan: Plan, trials: pd.DataFrame) -> tuple[list[Trial], list[str]]:
    study, zoom = plan.study, plan.study.zoom
    if not zoom.rounds:
        return [], ["it was switched off, and only the first grid ran"] * len(study.windows)
    further: list[Trial] = []
    reasons = []
    for window, (_, rows) in zip(study.windows, trials.groupby("window"), strict=True):
        points, reason = propose(rows, study.freedom(window), zoom.tol)
        new = plan.unknown(study.trials_at(window, points))
        if new and plan.rounds > zoom.rounds:
            new, reason = [], f"it reached its limit, zoom.rounds={zoom.rounds}"
        further += new
        reasons.append(reason)
    return further, reasons
