"""Where trials ended: which got lowest, and which share a minimum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.function.shape import has_hill_between
from pipeline.core.outcome import CONVERGED
from pipeline.results.candidates import Candidate, beats, by_cost, choose
from pipeline.sweep.function.fitting import objective_of, recorded
from pipeline.sweep.function.window import RECORDED_WEIGHTS, FunctionWindow
from pipeline.sweep.searching.history import History


def best_trained(field: Sequence[Candidate]) -> Candidate | None:
    """The best by score. Of step sizes that score alike, the one that got furthest is the best."""
    if not (best := choose(field)) or best.converged:
        return best
    alike = (c for c in field if c.usable and (c.window, c.lam) == (best.window, best.lam))
    return min((c for c in alike if not beats(best, c)), key=lambda c: c.objective)


def best_of(windows: Sequence[FunctionWindow], history: History) -> Candidate | None:
    """By the validation score. Without one, the start that got lowest, at its cheapest setting."""
    field = [c for window in windows for c in history.field(window)]
    if windows[0].validated:
        return best_trained(field)
    each = [(c, window.level) for window in windows for c in history.each(window) if c.usable]
    if len({c.problem for c, _ in each}) != 1:
        return None
    least = min((c for c, _ in each), key=lambda c: (c.objective, c.trial))
    as_low = [c for c, level in each if c.converged and c.objective - level <= least.objective]
    settings = {c.setting: c for c in field if c.usable}

    def as_its_setting(one: Candidate) -> Candidate:
        """With the cost of all its seeds, since a step size has to serve every start."""
        shared = settings.get(one.setting)
        return replace(shared, trial=one.trial, objective=one.objective) if shared else one

    def rank(one: Candidate) -> tuple[object, ...]:
        return one.setting not in settings, by_cost(as_its_setting(one))

    return as_its_setting(min(as_low, key=rank, default=least))


def end_of(window: FunctionWindow, history: History, trial: int) -> Array:
    """A trial's recorded weights."""
    weights = history.tables[trial].weights
    own = weights[weights["trial"] == trial]
    known = dict(zip(own["feature"], own["weight"], strict=True))
    return np.array([known.get(f"w{j}", 0.0) for j in recorded(window.problem.size)])


def starts(window: FunctionWindow, history: History, best: Candidate) -> pd.DataFrame:
    """The trials that differ from `best` in their seed alone, from the lowest end upwards.

    Their minima count from 1. A trial that has not converged is at none, and has 0.
    """
    seeds = [c for c in history.each(window) if c.setting == best.setting]
    seeds.sort(key=lambda c: (np.nan_to_num(c.objective, nan=np.inf), c.trial))
    objective = objective_of(window.problem, window.method(), best.lam, window.scale)
    known: list[tuple[Candidate, Array]] = []  # the first trial in each minimum, and its weights

    def known_minimum(trial: Candidate, end: Array) -> int | None:
        if window.problem.size > RECORDED_WEIGHTS:  # then only the values can tell
            return len(known) if trial.objective - known[-1][0].objective <= window.level else None
        nearest = int(np.argmin([np.linalg.norm(end - there) for _, there in known]))
        is_apart = has_hill_between(objective, known[nearest][1], end, window.level * window.scale)
        return None if is_apart else nearest + 1

    def minimum(trial: Candidate) -> int:
        end = end_of(window, history, trial.trial)
        if known and (found := known_minimum(trial, end)):
            return found
        known.append((trial, end))
        return len(known)

    minima = [minimum(c) if c.outcome == CONVERGED else 0 for c in seeds]
    low = [
        i for i, (c, _) in enumerate(known, 1) if c.objective - window.level <= seeds[0].objective
    ]
    columns = {"trial": [c.trial for c in seeds], "minimum": minima, "lowest": np.isin(minima, low)}
    return pd.DataFrame({"window": window.id, **columns})
