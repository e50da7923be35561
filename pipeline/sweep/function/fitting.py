"""Runs one batch: a pure function from trials, and training rows if any, to their tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.function.calling import Function, FunctionLoss
from pipeline.core.function.problem import FunctionProblem, Sizes
from pipeline.core.function.shape import is_saddle, reach
from pipeline.core.loop import solve
from pipeline.core.objective import Objective
from pipeline.core.outcome import CONVERGED, DIVERGED, STALLED
from pipeline.core.threads import serial_blas
from pipeline.core.trials import Method, Points, Solution
from pipeline.results.tables import Tables
from pipeline.sweep.function.rows import folds, pair
from pipeline.sweep.function.setting import first_weights
from pipeline.sweep.function.window import RECORDED_WEIGHTS
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.spec import Grid
from pipeline.sweep.stepping.columns import FOLD_SPACING, MOST_DRAWN, curves, measured, validated
from pipeline.sweep.table.workload import Workload


@dataclass(frozen=True, eq=False)
class Fitting:
    """How a batch's trials are to be run. Their weights are drawn only where they run."""

    function: Function
    sizes: Sizes
    method: Method
    scale: float
    grids: Sequence[Grid]
    workload: int | None


def fit(workloads: Sequence[Workload], batch: Batch, fitting: Fitting) -> Tables:
    workload = None if fitting.workload is None else workloads[fitting.workload]
    features = len(workload.features) if workload else 0
    start = np.array([first_weights(grid, features) for grid in fitting.grids])
    eta, lam, ids = (np.array(batch.column(name)) for name in ("eta", "lambda", "trial"))
    points = Points(eta, lam, np.full(len(ids), fitting.scale), start)
    loss = FunctionLoss(fitting.function, pair(workload, workload.full.train) if workload else ())
    problem = FunctionProblem(loss, start[0], fitting.sizes)
    with np.errstate(all="ignore"), serial_blas():
        solution = solve(problem, fitting.method, points, keep_path=problem.size <= MOST_DRAWN)
        saddle = np.array(
            [_rests(problem, fitting.method, points, solution, i) for i in range(len(ids))]
        )
        solution.outcome[saddle] = STALLED
        found = measured(problem, fitting.method, points, solution) | {"saddle": saddle}
        found |= _scores(workload, problem, fitting.method, points, solution.outcome != DIVERGED)
        drawn = () if solution.path is None else np.moveaxis(solution.path, -1, 0)
        path = {f"w{i}": coordinate for i, coordinate in enumerate(drawn)}
        unknown = np.full(len(ids), np.nan)
        return batch.tables(found, curves(ids, solution, unknown, path), _weights(ids, solution))


def objective_of(problem: FunctionProblem, method: Method, lam: float, scale: float) -> Objective:
    """Of one trial, at any number of points."""
    columns = np.array([[lam]]), np.array([[scale]])
    return Objective(problem.loss, method.penalty, *columns, problem.mask)


def _rests(
    problem: FunctionProblem, method: Method, points: Points, solution: Solution, i: int
) -> bool:
    """Whether a trial is held on a saddle: as a whole, or in the weights that never moved."""
    w, start = solution.weights[i], points.start[i]
    free = (w == start) | (solution.outcome[i] == CONVERGED)
    if method.penalty.kink and points.lam[i]:  # that holds a weight at zero for good reason
        free &= w != 0
    objective = objective_of(problem, method, points.lam[i], points.scale[i])
    return is_saddle(objective, w, max(reach(w), reach(start)), free, problem.sizes.digit)


def _scores(
    workload: Workload | None, whole: FunctionProblem, method: Method, points: Points, alive: Array
) -> dict[str, Any]:
    """Each fold runs the trials that are `alive` again, and is scored by the function's value."""
    function = whole.loss.function
    quiet = replace(method, spacing=max(method.spacing, FOLD_SPACING))
    (diverged, stalled), columns, sizes = np.zeros((2, len(alive)), int), [], []
    for train, parts in folds(workload) if workload else ():
        weights = np.full(points.start.shape, np.nan)
        if alive.any():
            problem = replace(whole, loss=FunctionLoss(function, train))
            solution = solve(problem, quiet, points.select(alive))
            weights[alive] = solution.weights
            diverged[alive] += solution.outcome == DIVERGED
            stalled[alive] += solution.outcome == STALLED
        ended = ~np.isnan(weights[:, 0])
        for part in parts:
            columns.append(np.full(len(alive), np.nan))
            sizes.append(len(part[1]))
            if ended.any():
                columns[-1][ended] = FunctionLoss(function, part).evaluate(weights[ended])[0]
    losses = np.reshape(columns, (len(sizes), len(alive))).T
    return validated(losses, losses, np.array(sizes), diverged, stalled)


def recorded(size: int) -> Array:
    """The positions of the weights that are stored for every trial: all, or an even sample."""
    return np.linspace(0, size - 1, min(size, RECORDED_WEIGHTS)).round().astype(int)


def _weights(ids: Array, solution: Solution) -> pd.DataFrame:
    places = recorded(solution.weights.shape[1])
    table = solution.weights[:, places]
    trial, place = at = np.nonzero(np.abs(table) > 0)
    names = pd.Categorical.from_codes(place, pd.Index([f"w{j}" for j in places]))
    return pd.DataFrame({"trial": ids[trial], "feature": names, "weight": table[at]})
