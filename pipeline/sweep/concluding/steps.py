"""The verdict's lines about η: the best, its cost, the good ones and the edge."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pipeline.core.outcome import STALLED
from pipeline.data.wording import count
from pipeline.results.candidates import Candidate
from pipeline.results.step_sizes import StepSizes
from pipeline.results.step_words import StepWords
from pipeline.sweep.concluding.evidence import Evidence

_MOST, _LEAST = 6, 3  # rivals that get a line: at most, and at least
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
    if not any(run.usable for run in first.runs):
        yield "Every step size that was tried at this λ diverged, on all rows or in a fold."
        return
    words, names = _words(evidence, first), _names(evidence, methods)
    if not first.best:
        yield words.best()
        return
    only = len(first.runs) == 1 and len(evidence.step_sizes) == 1
    best = words.best(names[0], with_lambda=not evidence.winner, only=only)
    yield " ".join([best, *words.limits()])
    arrived = sum(bool(steps.best and steps.best.arrived) for steps in others)
    named = min(max(arrived, _LEAST), _MOST)
    for steps, name in zip(others[:named], names[1:], strict=False):
        yield f"• {_words(evidence, steps).as_rival(name)}"
    if len(others) > named:
        yield f"• No better: {count(len(others) - named, 'more method')}."
    unfinished = (steps.best for steps in methods if steps.best and not steps.best.arrived)
    if any(evidence.windows[best.window].has_noise_floor for best in unfinished):
        yield "Mini-batches with a constant step have a noise floor, which schedule=cosine removes."
    yield from _why_it_did_not_converge(evidence, first.best)


def _methods(evidence: Evidence) -> list[StepSizes]:
    """The best window of each way to take steps on one problem. A range counts by its best."""
    found: dict[object, StepSizes] = {}
    keys = [k for k in _method_keys(evidence) if k not in evidence.ranged]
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
    names, ranged = list[str](), evidence.ranged
    for _, row in rows.iterrows():
        alike = rows[rows["solver"] == row["solver"]] if "solver" in rows else rows
        # A rival is named with its best value of each range. For the first, another line gives it.
        tuned = ranged if names else []
        shown = [k for k in keys if "." not in k or k in tuned or alike[k].nunique() > 1]
        names.append(settings(row, shown))
    starts = [key for key in evidence.swept if key.partition(".")[0] == "init"]
    start = settings(rows.iloc[0], [k for k in starts if k not in ranged])
    first = names[0] or settings(rows.iloc[0], [*rows.filter(["solver"])])
    return [", ".join(filter(None, [first, start])), *names[1:]]


def _words(evidence: Evidence, steps: StepSizes) -> StepWords:
    grids = evidence.windows[steps.runs[0].window].grids.values()
    typed_in_l = any(any(grid.eta.relative) for grid in grids)
    return StepWords(steps.facts(), evidence.trials, evidence.history.zoom.gap, typed_in_l)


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
