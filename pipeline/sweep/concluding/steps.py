"""The verdict's lines about η: the best, its cost, the good ones and the edge."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pipeline.core.outcome import STALLED
from pipeline.data.wording import count, number
from pipeline.results.candidates import Candidate
from pipeline.results.step_sizes import StepSizes
from pipeline.sweep.concluding.evidence import Evidence

_NAMED = 6  # methods
_FAR_PAST = 2.0  # times the limit that theory guarantees, from which on a reader may worry
_AT_ROUNDING = 1e-10  # a certificate that more epochs cannot lower
_LONGER = 10  # times the work so far


def settings(row: Any, keys: Sequence[str]) -> str:
    values = ((key, row[key]) for key in keys if not pd.isna(row[key]))
    return ", ".join(f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in values)


def step_lines(evidence: Evidence) -> Iterator[str]:
    methods = _methods(evidence)
    if not methods or not any(c.usable for c in evidence.field):
        return
    first, *others = methods
    if not evidence.winner and not others:  # one η would not hold for the other problems
        return
    if not first.best:
        yield _no_descent(first)
        return
    names = _names(evidence, methods)
    yield _best(evidence, first, names[0])
    yield from _why_it_is_safe(evidence, first.best)
    for steps, name in zip(others[:_NAMED], names[1:], strict=False):
        yield f"• With {name}, {_rival(evidence, steps)}."
    if len(others) > _NAMED:
        yield f"• {len(others) - _NAMED:,} more do no better."
    unfinished = (steps.best for steps in methods if steps.best and not steps.best.arrived)
    if any(evidence.windows[best.window].has_noise_floor for best in unfinished):
        yield "Mini-batches with a constant step have a noise floor, which schedule=cosine removes."
    yield from _why_it_did_not_converge(evidence, first.best)


def _methods(evidence: Evidence) -> list[StepSizes]:
    """The best window of each way to take steps on one problem. A range counts by its best."""
    found: dict[object, StepSizes] = {}
    keys = [k for k in _method_keys(evidence) if k not in evidence.history.study.ranged]
    winner, ordered = evidence.winner, evidence.step_sizes
    for steps in ordered:
        run = steps.runs[0]
        if run.problem == (winner or ordered[0].runs[0]).problem:
            found.setdefault(settings(evidence.tables.trials.loc[run.trial], keys), steps)
    return list(found.values())


def _method_keys(evidence: Evidence) -> list[str]:
    return [key for key in evidence.swept if key.partition(".")[0] in ("solver", "schedule")]


def _names(evidence: Evidence, methods: list[StepSizes]) -> list[str]:
    """Each by the settings that tell it from the others, and the first by its start too."""
    rows = evidence.tables.trials.loc[[(steps.best or steps.runs[0]).trial for steps in methods]]
    keys = [key for key in _method_keys(evidence) if rows[key].nunique(dropna=False) > 1]
    names, ranged = list[str](), evidence.history.study.ranged
    for _, row in rows.iterrows():
        alike = rows[rows["solver"] == row["solver"]] if "solver" in rows else rows
        # A rival's η holds only at its own best value of a range. The first has a line for that.
        tuned = ranged if names else []
        shown = [k for k in keys if "." not in k or k in tuned or alike[k].nunique() > 1]
        names.append(settings(row, shown))
    starts = [key for key in evidence.swept if key.partition(".")[0] == "init"]
    start = settings(rows.iloc[0], [k for k in starts if k not in ranged])
    first = names[0] or settings(rows.iloc[0], [*rows.filter(["solver"])])
    return [", ".join(filter(None, [first, start])), *names[1:]]


def _no_descent(steps: StepSizes) -> str:
    if not any(run.usable for run in steps.runs):
        return "Every step size that was tried at this λ diverged, on all rows or in a fold."
    return f"No step lowered the objective, not even at η = {number(steps.etas[0])}."


def _best(evidence: Evidence, steps: StepSizes, name: str) -> str:
    best = steps.best
    assert best
    eta = f"η = {number(best.eta)}" + (f" with {name}" if name else "")
    if not evidence.winner:
        eta += f", at λ = {number(best.lam)}"
    alone = len(steps.runs) == 1 and len(evidence.step_sizes) == 1
    if best.arrived:
        said = f"The {'' if alone else 'best '}step size is {eta}: it {_arrival(evidence, best)}."
    elif alone:
        said = f"The step size {eta} {_miss(evidence)} in {count(round(best.epochs), 'epoch')}."
    else:
        said = f"The step size {eta} {_best_so_far(evidence, best)}."
    facts = steps.facts()
    if good := _good(steps):
        said += f" Each η tried {good} takes at most twice as long."
    if facts["diverges_at"]:
        edge = f"{number(facts['holds_at'])} and {number(facts['diverges_at'])}"
        said += f" Steps begin to diverge between η = {edge}."
    return said


def _rival(evidence: Evidence, steps: StepSizes) -> str:
    if not (best := steps.best):
        return "no step lowered the objective"
    if not best.arrived:
        return f"η = {number(best.eta)} {_best_so_far(evidence, best)}"
    good = _good(steps)
    return f"η = {number(best.eta)} {_arrival(evidence, best)}" + (f"; good {good}" if good else "")


def _good(steps: StepSizes) -> str:
    low, high = steps.facts()["good"] or (0.0, 0.0)
    return f"from {number(low)} to {number(high)}" if high > low else ""


def _arrival(evidence: Evidence, best: Candidate) -> str:
    row, gap = evidence.tables.trials.loc[best.trial], evidence.history.zoom.gap
    cost = f"in {count(round(best.cost), 'epoch')}"
    if row["gradients"] > row["epochs"]:
        cost = f"at the cost of {count(round(best.cost), 'plain epoch')}"
    return f"comes within a gap of {gap:g} {cost}" if gap else f"converges {cost}"


def _best_so_far(evidence: Evidence, best: Candidate) -> str:
    return f"is the best for {count(round(best.epochs), 'epoch')}, but {_miss(evidence)}"


def _miss(evidence: Evidence) -> str:
    gap = evidence.history.zoom.gap
    return f"does not come within a gap of {gap:g}" if gap else "does not converge"


def _why_it_is_safe(evidence: Evidence, best: Candidate) -> Iterator[str]:
    row = evidence.tables.trials.loc[best.trial]
    times = best.eta * row["L"] / row["stable_below"]
    if best.arrived and times > _FAR_PAST and row.get("schedule", "constant") == "constant":
        yield (
            f"The best η is {float(f'{times:.2g}'):g} times the textbook limit "
            f"{row['stable_below']:g}/L, yet safe: the loss flattens near its minimum."
        )


def _why_it_did_not_converge(evidence: Evidence, best: Candidate) -> Iterator[str]:
    if best.arrived:
        return
    winner = evidence.winner
    if evidence.tables.trials["certificate"][best.trial] < _AT_ROUNDING:
        yield "It is at the optimum to rounding, so a larger tol would stop it sooner."
        return
    # Where the winner itself is unfinished, the next step has this command.
    if winner and winner.exact and winner.converged:
        command = longer_run(evidence, best)
        said = "The model is ready: only the search for η is unfinished."
        yield f"{said} To go on with that: {command}." if command else said


def longer_run(evidence: Evidence, best: Candidate) -> str | None:
    """The command that takes an unfinished trial further, if there is one."""
    window, zoom = evidence.windows[best.window], evidence.history.zoom
    extend, certificate = evidence.commands.extend, evidence.tables.trials["certificate"]
    if best.exact or not best.lowered or certificate[best.trial] < _AT_ROUNDING:
        return None
    if window.has_noise_floor:
        was_tried = (evidence.trials.filter(["schedule"]) == "cosine").any(axis=None)
        return None if was_tried else extend("schedule=cosine")
    races = window.is_searched and zoom.rounds > 0 and not evidence.history.by_score(window)
    if races and best.budget < window.most_epochs:
        return extend(f"zoom.work={_LONGER * zoom.work:g}")
    if best.outcome == STALLED:
        return extend(f"eta={best.eta / 3:.2g}")
    longest = max(c.budget for c in evidence.field if c.problem == best.problem)
    return extend(f"epochs={_LONGER * longest}")
