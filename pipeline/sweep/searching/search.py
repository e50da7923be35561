"""Runs rounds until no stage asks for more. Starting and resuming are one thing."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from pipeline.results.schema import Kind, Variant
from pipeline.results.tables import Tables
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.running.executors import inline
from pipeline.sweep.searching.etas import eta_by_cost, eta_limits
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.lambdas import certify, lambda_by_score
from pipeline.sweep.searching.numbers import other_numbers
from pipeline.sweep.searching.proposal import Stop
from pipeline.sweep.spec import Trial
from pipeline.sweep.task import Runner, Stage

STAGES: dict[str, Stage] = {
    "lambda": lambda_by_score,
    "certify": certify,
    "eta": eta_by_cost,
    "numbers": other_numbers,
    "limits": eta_limits,
}
"""Each round goes to the first of these that asks for something new, in any window."""
_CUT_SHORT = Stop.ROUNDS, Stop.WORK, Stop.NO_DESCENT


class Listener:
    """Hears what a search does, to store, log or show it."""

    def planned(self, plan: Plan) -> None:
        """A round was added, and none of it has run."""

    def kept(self, tables: Tables) -> None:
        """A batch had run before this search began."""

    def running(self, tables: Tables) -> None:
        """A trial has run further epochs, which its curves hold."""

    def status(self, text: str | None, done: int, total: int) -> None:
        """A task's own words for its progress, until it says None."""

    def finished(self, batch: Batch, tables: Tables) -> None:
        """A batch has run."""

    def progress(self, round: int, done: int, total: int) -> None:
        """Counts of trials."""


@dataclass(frozen=True, eq=False)
class Searched:
    history: History
    stops: dict[int, Stop]
    """By window."""

    @cached_property
    def tables(self) -> Tables:
        plan = self.history.plan
        parts = [self.history.tables[batch.rows[0]["trial"]] for batch in plan.batches]
        return plan.study.task.completed(Tables.concat(parts))


def search(
    plan: Plan,
    finished: Mapping[int, Tables] | None = None,
    runner: Runner | None = None,
    listener: Listener | None = None,
    replay: bool = False,
) -> Searched:
    """Run the batches that are not `finished`, and add rounds to the plan unless in a `replay`."""
    done = {id: plan.batches[id].relabelled(tables) for id, tables in (finished or {}).items()}
    runner, listener = runner or inline(plan.study.task.resident), listener or Listener()
    history = History(plan)
    for tables in done.values():
        listener.kept(tables)
    while True:
        _catch_up(history, done, runner, listener)
        stops = _plan_a_round(history, replay)
        if stops is not None:
            return Searched(history, stops)
        listener.planned(plan)


def _catch_up(
    history: History, done: dict[int, Tables], runner: Runner, listener: Listener
) -> None:
    """Bring every planned batch into the history, running those that are not `done`.

    A round's exact trials run before its others. Each of these groups enters the history as a
    whole and in the plan's order, so it makes no difference which job happens to finish first.
    """
    plan = history.plan
    count = sum(len(plan.batches[id].rows) for id in done)
    listener.progress(plan.rounds - 1, count, len(plan.trials))
    new = [batch for batch in plan.batches if batch.rows[0]["trial"] not in history.tables]
    for (round, _), group in groupby(new, lambda batch: (batch.round, batch.kind == Kind.EXACT)):
        batches = list(group)
        jobs = {b.id: plan.study.task.job(b, history) for b in batches if b.id not in done}
        for id, tables in runner(jobs):
            listener.finished(plan.batches[id], tables)
            done[id], count = tables, count + len(plan.batches[id].rows)
            listener.progress(round, count, len(plan.trials))
        for batch in batches:
            history.add(done[batch.id])


def _plan_a_round(history: History, replay: bool) -> dict[int, Stop] | None:
    """Adds a round and returns None; or, if no stage asks for one, why each window has stopped."""
    plan, study = history.plan, history.study
    if not study.zoom.rounds:
        return {window.id: Stop.OFF for window in study.windows}
    stops: dict[int, Stop] = {}
    for name, stage in (study.task.stages or STAGES).items():
        trials, variants = list[Trial](), list[Variant]()
        for window in study.windows:
            proposal = stage(window, history)
            new = plan.unplanned(proposal.trials)
            if new and plan.rounds_of(window.id, name) >= study.zoom.rounds:
                new, stops[window.id] = [], Stop.ROUNDS
            if proposal.stop:
                stops.setdefault(window.id, proposal.stop)
            trials += new
            variants += proposal.variants
        if replay:
            continue
        if trials:
            plan.add_round(trials, name)
            return None
        # Values of a range are judged against each other, so none may have been cut short.
        if variants and Stop.ROUNDS not in stops.values():
            first_new = len(study.grids)
            study.vary(variants)
            plan.begin(first_new)
            return None
    return _as_reported(history, stops)


def _as_reported(history: History, stops: dict[int, Stop]) -> dict[int, Stop]:
    """A guided window reports why its guide stopped, unless its own search was cut short.

    A guide with no reason of its own reports that of its window.
    """
    windows = history.study.windows
    if history.study.ranged and Stop.ROUNDS in stops.values():
        return {window.id: Stop.ROUNDS for window in windows}
    for window in windows:
        if guide := history.working_guide(window):
            if guide.id in stops and stops.get(window.id) not in _CUT_SHORT:
                stops[window.id] = stops[guide.id]
            elif window.id in stops:
                stops.setdefault(guide.id, stops[window.id])
    return {window.id: stops.get(window.id, Stop.FIXED) for window in windows}
