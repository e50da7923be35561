"""Scores on rows that a fit has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.loop import Method, Points, solve
from pipeline.core.outcome import DIVERGED, STALLED
from pipeline.core.problem import Problem, best_constant
from pipeline.data.dataset import Rows
from pipeline.data.model import Model
from pipeline.sweep.workload import Fit, Workload

_FOLD_SPACING = 0.25  # a fold keeps no curve, so it is checked less often


def standard_error(parts: Array) -> Array:
    """Of the mean over the last axis."""
    count = parts.shape[-1]
    if count < 2:
        return np.full(parts.shape[:-1], np.nan)
    return parts.std(axis=-1, ddof=1) / np.sqrt(count)


def validate(
    workload: Workload,
    folds: Sequence[Fit],
    method: Method,
    points: Points,
    alive: Array,
    common_score: bool,
) -> dict[str, Any]:
    """Fit each fold from the trial's own start. Returns columns of the trials table."""
    method = replace(method, spacing=max(method.spacing, _FOLD_SPACING), counterparts=True)
    sizes = np.array([len(part.y) for fold in folds for part in fold.held_out])
    losses, scores = np.full((2, len(alive), len(sizes)), np.nan)
    (diverged, stalled), column = np.zeros((2, len(alive)), dtype=int), 0
    for fold in folds if alive.any() else ():
        solution = solve(fold.train, method, points.select(alive))
        diverged[alive] += solution.outcome == DIVERGED
        stalled[alive] += solution.outcome == STALLED
        swings = ~np.isnan(solution.counterpart[:, 0])
        for part in fold.held_out:
            loss = _mean_loss(part, solution.weights)
            measure = partial(_squared_error, workload) if common_score else _mean_loss
            score = measure(part, solution.weights) if common_score else loss.copy()
            if swings.any():
                # Which side it ends on is the luck of an odd or even epoch: the worse one counts.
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
    """A fold's XᵀX is there already if it is of use, since other folds train on those rows."""
    return part.mean_loss(np.inf if part.loss.quadratic else len(W)).evaluate(W)[0]


def _squared_error(workload: Workload, part: Problem, W: Array) -> Array:
    """The mean squared error of the predicted mean of y, which every loss gives."""

    def respond(p: Array, rows: slice) -> tuple[Array, Array]:
        error = p - part.y[rows]
        if part.loss.classifies:
            error = (np.tanh(p / 2) - part.y[rows]) * np.ptp(workload.y) / 2
        return (error**2).sum(axis=1), error

    return part.design.pull(W, respond)[0] / len(part.y)


def baseline_loss(folds: Sequence[Fit]) -> float:
    """The validation loss of predicting the best constant."""
    losses = [
        part.loss.value(np.full(len(part.y), best_constant(part.loss, fold.train.y)), part.y)
        for fold in folds
        for part in fold.held_out
    ]
    return float(np.concatenate(losses).mean()) if losses else np.nan


def score_on_test(workload: Workload, full: Problem, model: Model, test: Rows) -> dict[str, float]:
    """The only use of the test rows."""
    if not len(test.y):
        return {"test_loss": np.nan, "baseline_test_loss": np.nan}
    loss, p = full.loss, model.linear(test.X)
    y, constant = workload.coded(test.y, loss), best_constant(loss, full.y)
    scores = {
        "test_loss": float(loss.value(p, y).mean()),
        "baseline_test_loss": float(loss.value(np.full(len(y), constant), y).mean()),
    }
    if model.encoder.classes is None:
        variance = test.y.var()
        return scores | {"test_r2": 1 - np.mean((p - y) ** 2) / variance if variance else np.nan}
    positive = test.y == workload.y.max()
    threshold = 0.0 if loss.classifies else (workload.y.min() + workload.y.max()) / 2
    accuracy = float(np.mean((p > threshold) == positive))
    return scores | {"test_accuracy": accuracy, "test_auc": _auc(p[positive], p[~positive])}


def _auc(positives: Array, negatives: Array) -> float:
    """The chance that a positive row outranks a negative one; a tie counts half."""
    if not len(positives) or not len(negatives):
        return np.nan
    ordered = np.sort(negatives)
    below = ordered.searchsorted(positives, "left") + ordered.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))
