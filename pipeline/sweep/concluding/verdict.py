"""The result of a sweep in about eight plain lines, and the details that it leaves out."""

from collections.abc import Iterator, Sequence

import pandas as pd

from pipeline.core.outcome import UNFINISHED
from pipeline.data.wording import count, number
from pipeline.results.schema import shapes_steps
from pipeline.sweep.concluding.evidence import Addition, Evidence
from pipeline.sweep.concluding.steps import longer_run, settings, step_lines
from pipeline.sweep.searching.proposal import Stop
from pipeline.sweep.spec import Zoom

STOPS = {
    Stop.OFF: "it was switched off, and only the first grid ran",
    Stop.FIXED: "only fixed values were given",
    Stop.ROUNDS: "it reached its limit, zoom.rounds={rounds}",
    Stop.WORK: "the race among step sizes reached its limit of work",
    Stop.NO_DESCENT: "no step lowered the objective",
    Stop.SADDLE: "its best trial rests on a saddle",
    Stop.UNVALIDATED: "it needs validation to compare values of λ",
    Stop.NO_PENALTY: "the validation score is flat as λ → 0: the penalty does not help",
    Stop.NO_SIGNAL: "no λ scores better than one that leaves next to no weight",
    Stop.LAMBDA_FOUND: "the validation score stopped improving around the best λ",
    Stop.ETA_FOUND: "η needs no more refining",
    Stop.RANGES_FOUND: "its ranges need no more refining",
    Stop.BUDGET: "it spent its budget, zoom.budget={budget:.3g}",
    Stop.NOISE: "it found nothing better near the winner",
}


def stop_reason(stop: Stop, zoom: Zoom) -> str:
    return STOPS[stop].format(rounds=zoom.rounds, budget=zoom.budget)


def verdict(evidence: Evidence, own: Addition) -> list[str]:
    next_step = own.first_step or _to_finish_the_search(evidence)
    next_step = next_step or own.next_step or _to_look(evidence)
    lines = [
        *own.cautions,
        *(own.result or [_result(evidence)]),
        " ".join([*_lambda(evidence), *own.with_lambda]),
        *_ranges(evidence),
        *(() if own.first_step else step_lines(evidence)),
        *own.remarks,
        f"Next: {next_step}." if next_step else "",
    ]
    return [line for line in lines if line]


def details(evidence: Evidence, own: Addition) -> list[str]:
    if not (winner := evidence.winner):
        return own.details
    how = f"η = {number(winner.eta)},"
    if winner.exact:
        how = "the exact optimum at" if winner.converged else "an uncertified fit at"
    keys = [key for key in _other_keys(evidence) if not (winner.exact and shapes_steps(key))]
    point = f"{how} λ = {number(winner.lam)}"
    if others := settings(evidence.row(winner), keys):
        point += f", {others}"
    return [f"The winner is trial {winner.trial}: {point}.", *own.details]


def _result(evidence: Evidence) -> str:
    if evidence.winner:
        return f"The best score is {number(evidence.winner.score, 4)}."
    if any(c.usable for c in evidence.field):
        return "No winner: the trials have no scores that could rank them."
    return "No winner: every trial diverged or has no finite score."


def _other_keys(evidence: Evidence) -> Sequence[str]:
    """Without those that only tell one data set from another, among which nothing chooses."""
    return [key for key in evidence.other_keys if evidence.trials[key].nunique(dropna=False) > 1]


def _lambda(evidence: Evidence) -> Iterator[str]:
    if not (winner := evidence.winner):
        return
    ranged = evidence.ranged
    keys = [key for key in _other_keys(evidence) if not shapes_steps(key) and key not in ranged]
    others = settings(evidence.row(winner), keys)
    chosen = f"penalty λ = {number(winner.lam)}" if winner.lam else "no penalty"
    if others and len(winner.folds):
        yield f"Validation chose {others}, with {chosen}."
    elif len({c.lam for c in evidence.peers}) > 1:
        yield f"Validation chose {'the ' if winner.lam else ''}{chosen}."
    elif winner.lam:
        yield f"The penalty is λ = {number(winner.lam)}."
    smaller = [c for c in evidence.peers if c.lam < winner.lam]
    ran_out = {c.lam for c in smaller if c.outcome == UNFINISHED and not c.exact}
    every_one_ran_out = ran_out == {c.lam for c in smaller} and not any(
        c.converged for c in smaller
    )
    if winner.converged and smaller and every_one_ran_out:
        yield "Every smaller λ ran out of epochs, so more epochs could change that."


def _ranges(evidence: Evidence) -> Iterator[str]:
    for key in evidence.ranged:
        values = pd.to_numeric(evidence.trials[key], errors="coerce").dropna()
        best = evidence.best_step if shapes_steps(key) else evidence.winner
        row = evidence.row(best) if best else None
        if values.nunique() > 1 and row and row.get(key) is not None:
            yield (
                f"Of {count(values.nunique(), 'value')} from {values.min():g} to "
                f"{values.max():g}, {settings(row, [key])} did best."
            )


def _to_finish_the_search(evidence: Evidence) -> str | None:
    """What would let the search find a better winner than this one."""
    if not (winner := evidence.winner):
        return None
    window, extend = evidence.windows[winner.window], evidence.commands.extend
    if evidence.stops[window.id] == Stop.ROUNDS:
        rounds = max(2 * evidence.history.zoom.rounds, Zoom.rounds)
        return f"the zoom was cut short, so let it go on with {extend(f'zoom.rounds={rounds}')}"
    rivals = [c for c in evidence.field if c.problem == winner.problem]
    # Either a trial has found the optimum, or an exact one has shown that there is none.
    is_settled = any(c.converged or (c.exact and not c.usable) for c in rivals)
    if not is_settled and (command := longer_run(evidence, winner)):
        return f"to let it converge, try {command}"
    lams = {c.lam for c in evidence.peers}
    searched = window.lambda_is_auto or (window.lambda_moves and evidence.history.zoom.rounds > 0)
    if len(lams) > 1 and winner.lam in (min(lams), max(lams)) and winner.lam and not searched:
        end = "smallest" if winner.lam == min(lams) else "largest"
        return f"this λ is the {end} that was tried, so look further with {extend('lambda=auto')}"
    return None


def _to_look(evidence: Evidence) -> str | None:
    commands = evidence.commands
    if commands.sweep and commands.tracked:
        return f"compare the trials with {commands.line('ui')}"
    return None
