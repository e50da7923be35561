"""Runs rounds until no window asks for more. Starting and resuming are one thing."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from pipeline.core.threads import serial_blas
from pipeline.results.record import Tables
from pipeline.results.schema import Variant
from pipeline.sweep.planning.grids import first_trials
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.window import Trial
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.running.executors import Runner, inline
from pipeline.sweep.searching.known import Known
from pipeline.sweep.searching.numbers import further_values
from pipeline.sweep.searching.racing import further_steps
from pipeline.sweep.searching.selection import Candidate, candidates, choose
from pipeline.sweep.searching.zoom import Proposal, Tried, propose, propose_at

LIMIT = "it reached its limit"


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
    field: list[Candidate]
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
    done = {id: plan.batches[id].relabelled(tables) for id, tables in (finished or {}).items()}
    listener, seeds = listener or Listener(), len({grid.seed for grid in plan.study.grids})
    runner = runner or inline(plan.study.workloads)
    known, seen, field = Known(plan.study), 0, list[Candidate]()
    with serial_blas():
        while True:
            count = sum(len(batch.rows) for batch in plan.batches if batch.id in done)
            listener.progress(plan.rounds - 1, count, plan.size)
            # A batch is told of the stages before its own, and of no other, whatever ran first.
            for (round, _), group in groupby(plan.batches[seen:], _stage):
                stage = list(group)
                for batch, tables in runner([known.inform(b) for b in stage if b.id not in done]):
                    listener.finished(batch, tables)
                    done[batch.id], count = tables, count + len(batch.rows)
                    listener.progress(round, count, plan.size)
                for batch in stage:
                    known.add(batch, done[batch.id])

            if seeds > 1:  # a later round may bring a setting another seed
                seen, field = 0, []
            newest = [done[batch.id].trials for batch in plan.batches[seen:]]
            field += candidates(pd.concat(newest).sort_values("trial") if newest[1:] else newest[0])
            seen, (further, reasons) = len(plan.batches), _next_round(plan, field)
            while not (further or replay) and _vary(plan, field, reasons):
                further, reasons = _next_round(plan, field)
                further = plan.unknown([*further, *plan.newcomers()])
            if not (further or replay):
                further = further_steps(plan, field, [done[b.id] for b in plan.batches])
            if replay or not further:
                return Searched(Tables.concat([done[b.id] for b in plan.batches]), field, reasons)
            plan.add_round(further)
            listener.planned(plan)


def _vary(plan: Plan, field: list[Candidate], reasons: list[str]) -> bool:
    """Give the study further values of its ranges, if it needs any."""
    study = plan.study
    if not study.zoom.rounds or reasons[0].startswith(LIMIT):
        return False
    variants: list[Variant] = [
        {"config": config, "values": values}
        for config in study.families
        for values in further_values(plan, field, config)
    ]
    if variants:
        study.vary(variants)
    return bool(variants)


def _stage(batch: Batch) -> tuple[int, bool]:
    return batch.rows[0]["round"], batch.method.solver.takes_steps


def _next_round(plan: Plan, field: list[Candidate]) -> tuple[list[Trial], list[str]]:
    windows, zoom = plan.study.windows, plan.study.zoom
    if not zoom.rounds:
        return [], ["it was switched off, and only the first grid ran"] * len(windows)
    fields: dict[int, list[Candidate]] = defaultdict(list)
    for candidate in field:
        fields[candidate.window].append(candidate)

    found: dict[int, Proposal] = {}
    for window in sorted(windows, key=lambda window: window.guide is not None):
        tried, guide = Tried(plan.trials[window.id], fields[window.id]), window.guide
        if guide is None and not tried.trials:  # it was opened after the first round
            trials, reason = list(first_trials(window)), ""
        elif guide is None or (optimum := choose(fields[guide])) is None:
            trials, reason = propose(window, tried, zoom.tol)
        elif found[guide].trials:
            trials, reason = [], ""  # η waits for the best λ
        else:
            trials, reason = propose_at(window, tried, optimum.lam)
        searched = any(grid.lam.movable for grid in window.grids.values())
        if guide is not None and fields[guide] and searched:
            reason = found[guide].stop_reason
        elif guide is not None and not searched:  # η was all that could move
            found[guide] = found[guide]._replace(stop_reason=reason)
        trials = plan.unknown(trials)
        if trials and plan.age(window.id) > zoom.rounds:
            trials, reason = [], f"{LIMIT}, zoom.rounds={zoom.rounds}"
        found[window.id] = Proposal(trials, reason)
    proposals = [found[window.id] for window in windows]
    reasons = [proposal.stop_reason for proposal in proposals]
    if plan.study.spans and (cut := [reason for reason in reasons if reason.startswith(LIMIT)]):
        reasons = cut[:1] * len(windows)  # values of a range are judged against each other
    return [trial for proposal in proposals for trial in proposal.trials], reasons
