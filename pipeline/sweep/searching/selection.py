"""Chooses the winner. Pure functions of the trials table, which holds no test score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.outcome import CONVERGED, UNFINISHED
from pipeline.results.record import standard_error

_SAME = 1e-4  # objectives or scores that differ by this fraction are one optimum, short of `tol`


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting that diverged nowhere, averaged over its seeds."""

    trial: int
    """The trial of its first seed. Showing the best seed's would overstate the setting."""
    seeds: int
    window: int
    problem: int
    eta: float
    lam: float
    L: float
    budget: int
    converged: bool
    """On all rows, and without a stalled fold, whose score depends on where it happened to stop."""
    unfinished: bool
    epochs: float
    objective: float
    """Under `average`."""
    train_loss: float
    score: float
    folds: Array

    @property
    def improves(self) -> bool:
        """Whether its step is small enough to go on towards the optimum."""
        return self.converged or self.unfinished


def candidates(trials: pd.DataFrame) -> list[Candidate]:
    starts = [column for column in trials if column.partition(".")[0] == "init"]
    keys = ["window", "eta", "lambda", "budget", *starts]
    group = trials.groupby(keys, dropna=False, sort=False).ngroup().to_numpy()
    _, first, seeds = np.unique(group, return_index=True, return_counts=True)

    def mean(values: pd.Series | Array) -> Array:
        return np.bincount(group, np.asarray(values, dtype=float)) / seeds

    def shared(*columns: str) -> list[Array]:
        return [trials[column].to_numpy()[first] for column in columns]

    per_fold = np.stack(trials["score_folds"].to_list())
    folds = np.array([mean(fold) for fold in per_fold.T]).reshape(-1, len(first)).T
    columns = [
        *shared("trial"),
        seeds,
        *shared("window", "problem", "eta", "lambda", "L", "budget"),
        mean((trials["outcome"] == CONVERGED) & (trials["stalled_folds"] == 0)) == 1,
        mean(trials["outcome"] == UNFINISHED) > 0,
        mean(trials["epochs"]),
        mean(trials["final_objective"] / trials["scale"]),
        mean(trials["train_loss"]),
        mean(trials["score"]),
    ]
    usable = mean(trials["diverged"] | (trials["diverged_folds"] > 0)) == 0
    rows = zip(*(column[usable].tolist() for column in columns), folds[usable], strict=True)
    return [Candidate(*row) for row in rows]


def beats(one: Candidate, other: Candidate) -> bool:
    """By more than one standard error of their paired difference, and by more than rounding."""
    margin = max(float(standard_error(other.folds - one.folds)), _SAME * abs(other.score))
    return other.score - one.score > margin


def choose(field: Sequence[Candidate]) -> Candidate | None:
    """The winner of candidates that share their validation rows."""
    if not field:
        return None
    converged = [candidate for candidate in field if candidate.converged]
    if not len(field[0].folds):
        if len({candidate.problem for candidate in field}) > 1:
            return None
        lowest = min(converged or field, key=lambda c: c.objective)
        return _fastest(lowest, converged)
    leader = min(field, key=lambda c: (c.score, -c.lam))
    if not converged:
        return leader
    best = min(converged, key=lambda c: (c.score, -c.lam))
    return leader if beats(leader, best) else _fastest(best, converged)


def _fastest(best: Candidate, converged: Sequence[Candidate]) -> Candidate:
    """Of the candidates that reach the same optimum, the one with the fewest epochs."""
    floor = 1e-9 * max((abs(c.objective) for c in converged), default=0.0)
    same = [
        c
        for c in converged
        if c.problem == best.problem
        and abs(c.objective - best.objective) <= _SAME * abs(best.objective) + floor
        and not c.score > best.score + 10 * _SAME * abs(best.score) + floor
    ]
    return min(same, key=lambda c: (c.epochs, c.trial), default=best)


def one_standard_error(field: Sequence[Candidate], winner: Candidate) -> Candidate | None:
    """The largest λ of the winner's window whose score is within one standard error of it."""
    if not len(winner.folds):
        return None
    limit = winner.score + float(standard_error(winner.folds))
    near = [
        c
        for c in field
        if c.window == winner.window and c.score <= limit and c.converged >= winner.converged
    ]
    largest = max(c.lam for c in near)
    return winner if largest == winner.lam else choose([c for c in near if c.lam == largest])
