"""Scores on rows that a fit has not seen."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.outcome import DIVERGED, STALLED
from pipeline.core.trials import Solution
from pipeline.sweep.stepping.columns import validated
from pipeline.sweep.table.metrics import score
from pipeline.sweep.table.workload import Fit, Workload

_PREDICTIONS = 4_000_000  # that are held at once


def validate(
    workload: Workload,
    folds: Sequence[Fit],
    solutions: Iterable[Solution],
    alive: Array,
    metric: str | None,
) -> dict[str, Any]:
    """Columns of the trials table, from each fold's solution for the trials that are `alive`."""
    sizes = np.array([part.design.mass for fold in folds for part in fold.held_out])
    losses, scores = np.full((2, len(alive), len(sizes)), np.nan)
    (diverged, stalled), column = np.zeros((2, len(alive)), dtype=int), 0
    for fold, solution in zip(folds, solutions, strict=True) if alive.any() else ():
        diverged[alive] += solution.outcome == DIVERGED
        stalled[alive] += solution.outcome == STALLED
        swings = ~np.isnan(solution.counterpart[:, 0])
        for part in fold.held_out:
            loss = part.value(solution.weights)
            measure = partial(_by_metric, workload, metric) if metric else LinearProblem.value
            found = measure(part, solution.weights) if metric else loss.copy()
            if swings.any():
                # An odd or even count of epochs would decide the side, so the worse one counts.
                other = measure(part, solution.counterpart[swings])
                found[swings] = np.maximum(found[swings], other)
            losses[alive, column], scores[alive, column] = loss, found
            column += 1
    return validated(losses, scores, sizes, diverged, stalled)


def _by_metric(workload: Workload, metric: str, part: LinearProblem, W: Array) -> Array:
    targets, step = part.targets, max(1, _PREDICTIONS // len(part.y) // part.outputs)
    means = (workload.mean(targets, part.predict(W[i : i + step])) for i in range(0, len(W), step))
    return np.concatenate([score(metric, workload, targets, mean) for mean in means])


def baseline_loss(folds: Sequence[Fit]) -> float:
    """The validation loss of predicting the best constant."""
    parts = [(part, fold.train.targets.best_constant) for fold in folds for part in fold.held_out]
    if not parts:
        return np.nan
    losses = [own.targets.mean(own.targets.value(own.targets.constant(p))) for own, p in parts]
    return float(np.average(losses, weights=[own.design.mass for own, _ in parts]))
