"""A `Solution` as columns of the trials table and of the curves."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.objective import smoothness
from pipeline.core.outcome import DIVERGED
from pipeline.core.problem import Problem
from pipeline.core.trials import Method, Points, Solution
from pipeline.results.tables import Columns, standard_error

MOST_DRAWN = 2  # parameters whose path fits on a page
SIDE = {1: 401, 2: 81}  # points along each axis of a landscape, by its number of axes
_MARGIN = 0.35  # of the paths' extent, which a landscape adds on each side
FOLD_SPACING = 0.25  # a fold keeps no curve, so it is checked less often
_LARGEST = 1e150  # squares of larger values overflow wherever a curve is used


def measured(
    problem: Problem, method: Method, points: Points, solution: Solution, steps: bool = True
) -> dict[str, Any]:
    """L is measured only for trials that take `steps`."""
    pairs = zip(points.lam.tolist(), points.scale.tolist(), strict=True)
    alive, weights = solution.outcome != DIVERGED, solution.weights[:, problem.is_weight]
    return {
        "L": [smoothness(problem, method.penalty, lam, scale) for lam, scale in pairs]
        if steps
        else np.nan,
        "scale": points.scale,
        "outcome": solution.outcome.astype(str),
        "epochs": solution.epochs,
        "gradients": solution.gradients[solution.last, np.arange(len(alive))],
        "stable_below": method.solver.stable_below or np.nan,
        "final_objective": solution.final(solution.objective),
        "certificate": solution.final(solution.certificate),
        "train_loss": solution.final(solution.loss),
        "nonzeros": np.where(alive, np.count_nonzero(weights, axis=1), np.nan),
        "weight_norm": np.linalg.norm(weights, axis=1),
    }


def validated(
    losses: Array, scores: Array, sizes: Array, diverged: Array, stalled: Array
) -> dict[str, Any]:
    """From each trial's losses and scores (k, parts) on held-out parts of these `sizes`."""

    def mean(values: Array) -> Array:
        return values @ (sizes / sizes.sum()) if len(sizes) else np.full(len(values), np.nan)

    return {
        "diverged_folds": diverged,
        "stalled_folds": stalled,
        "val_loss": mean(losses),
        "val_se": standard_error(losses),
        "score": mean(scores),
        "score_se": standard_error(scores),
        "score_folds": list(scores),
    }


def relative_gap(values: Array, first: Array, optimum: Array) -> Array:
    # A trial that starts at its optimum has no way to go, so its gap is relative to J itself.
    way = first - optimum
    distance = np.where(way > 1e-12 * np.abs(first), way, np.abs(first) + 1e-300)
    return np.clip((values - optimum) / distance, 1e-16, _LARGEST)


def curves(ids: Array, solution: Solution, optimum: Array, path: Mapping[str, Array]) -> Columns:
    """`optimum` is NaN where it is unknown, and `path` has any further columns."""
    values = solution.objective
    columns = {
        "gradients": solution.gradients,
        "objective_value": values,
        "train_loss": solution.loss,
        "certificate": np.minimum(solution.certificate, _LARGEST),
        "relative_gap": relative_gap(values, values[0], optimum),
        **path,
    }
    trial, mark = np.nonzero((np.abs(values[: len(solution.checkpoints)]) < _LARGEST).T)
    index = {"trial": ids[trial], "epoch": solution.checkpoints[mark]}
    return index | {name: curve[mark, trial] for name, curve in columns.items()}


def on_a_grid(problem: int, paths: pd.DataFrame, value: Callable[[Array], Array]) -> pd.DataFrame:
    """Rows of `landscape.parquet`: the objective around `paths`, which has a column per weight."""
    low, high = paths.min().to_numpy(), paths.max().to_numpy()
    margin = _MARGIN * np.where(high > low, high - low, 1.0)
    sides = np.linspace(low - margin, high + margin, SIDE[len(low)]).T
    grid = np.stack([side.ravel() for side in np.meshgrid(*sides)], axis=1)
    with np.errstate(all="ignore"):
        columns = dict(zip(paths, grid.T, strict=True)) | {"objective_value": value(grid)}
    return pd.DataFrame({"problem": problem, **columns})
