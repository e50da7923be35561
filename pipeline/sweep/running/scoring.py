"""Scores on rows that a fit has not seen."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.loop import Solution
from pipeline.core.outcome import DIVERGED, STALLED
from pipeline.core.problem import Problem
from pipeline.results.record import standard_error
from pipeline.sweep.running.workload import Fit, Workload

SCORES = ("val_loss", "val_se", "score", "score_se", "score_folds")


class Optimum(NamedTuple):
    """What an exact trial found."""

    value: float
    """J* under `average`."""
    scores: tuple[object, ...]
    """Its values of `SCORES`."""


def validate(
    workload: Workload,
    folds: Sequence[Fit],
    solutions: Iterable[Solution],
    alive: Array,
    common_score: bool,
) -> dict[str, Any]:
    """Columns of the trials table, from each fold's solution for the trials that are `alive`."""
    sizes = np.array([len(part.y) for fold in folds for part in fold.held_out])
    losses, scores = np.full((2, len(alive), len(sizes)), np.nan)
    (diverged, stalled), column = np.zeros((2, len(alive)), dtype=int), 0
    for fold, solution in zip(folds, solutions, strict=True) if alive.any() else ():
        diverged[alive] += solution.outcome == DIVERGED
        stalled[alive] += solution.outcome == STALLED
        swings = ~np.isnan(solution.counterpart[:, 0])
        for part in fold.held_out:
            loss = _mean_loss(part, solution.weights)
            measure = partial(_squared_error, workload) if common_score else _mean_loss
            score = measure(part, solution.weights) if common_score else loss.copy()
            if swings.any():
                # An odd or even count of epochs would decide the side, so the worse one counts.
                other = measure(part, solution.counterpart[swings])
                score[swings] = np.maximum(score[swings], other)
            losses[alive, column], scores[alive, column] = loss, score
            column += 1
    shares = sizes / max(sizes.sum(), 1)
    unscored = 0.0 if folds else np.nan
    return {
        "diverged_folds": diverged,
        "stalled_folds": stalled,
        "val_loss": losses @ shares + unscored,
        "val_se": standard_error(losses),
        "score": scores @ shares + unscored,
        "score_se": standard_error(scores),
        "score_folds": list(scores),
    }


def _mean_loss(part: Problem, W: Array) -> Array:
    """For a quadratic loss by XᵀX, which the folds that train on these rows have formed."""
    return part.mean_loss(np.inf if part.loss.quadratic else len(W)).evaluate(W)[0]


def _squared_error(workload: Workload, part: Problem, W: Array) -> Array:
    """The mean squared error of the predicted mean of y, which every loss gives."""

    def respond(p: Array, rows: slice) -> tuple[Array, Array]:
        y = part.y[rows]
        y = np.where(y > 0, workload.y.max(), workload.y.min()) if part.loss.classifies else y
        error = workload.mean(p, part.loss) - y
        return (error**2).sum(axis=1), error

    return part.design.pull(W, respond)[0] / len(part.y)


def baseline_loss(folds: Sequence[Fit]) -> float:
    """The validation loss of predicting the best constant."""
    losses = [
        part.loss.value(np.full(len(part.y), part.loss.best_constant(fold.train.y)), part.y)
        for fold in folds
        for part in fold.held_out
    ]
    return float(np.concatenate(losses).mean()) if losses else np.nan
