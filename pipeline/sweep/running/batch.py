"""Runs one batch: a pure function from trials and training rows to their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.eigenbasis import diagonalises
from pipeline.core.inits import Init
from pipeline.core.loop import Method, Points, Solution, solve
from pipeline.core.losses import Loss
from pipeline.core.objective import lambda_max, scale_of, smoothness
from pipeline.core.outcome import DIVERGED
from pipeline.core.problem import Problem
from pipeline.core.solvers.accelerated import Accelerated
from pipeline.core.solvers.gd import GradientDescent
from pipeline.core.threads import serial_blas
from pipeline.results.record import INTERCEPT, Tables
from pipeline.results.schema import Cell, Planned
from pipeline.sweep.running.scoring import validate
from pipeline.sweep.running.workload import Workload
from pipeline.sweep.spec import Option

MOST_DRAWN = 2  # parameters whose path fits on a page
_LARGEST = 1e150  # squares of larger values overflow wherever a curve is used


@dataclass(frozen=True, eq=False)
class Batch:
    id: int
    workload: int
    loss: Option[Loss]
    method: Method
    common_score: bool
    """Whether its data set has trials of other losses, so that `val_loss` cannot rank it."""
    rows: tuple[Planned, ...]
    labels: tuple[Mapping[str, Cell], ...]
    inits: tuple[Init, ...]


def run_batch(workloads: Sequence[Workload], batch: Batch) -> Tables:
    with np.errstate(all="ignore"), serial_blas():
        workload, method = workloads[batch.workload], batch.method
        full, *folds = workload.fits(batch.loss)
        problem, planned = full.train, _columns(batch.rows) | _columns(batch.labels)
        points = _points(problem, batch)
        solution = solve(problem, method, points, keep_path=problem.design.p <= MOST_DRAWN)
        alive = solution.outcome != DIVERGED
        scores = validate(workload, folds, method, points, alive, batch.common_score)
        optimum = _optimum(problem, method, points, solution, np.array(planned["problem"]))

        ids, weights = np.array(planned["trial"]), solution.weights[:, : len(workload.features)]
        pairs = zip(points.lam.tolist(), points.scale.tolist(), strict=True)
        trials = {
            **planned,
            "L": [smoothness(problem, method.penalty, lam, scale) for lam, scale in pairs],
            "lambda_max": points.scale * lambda_max(problem, method.penalty),
            "scale": points.scale,
            "outcome": solution.outcome.astype(str),
            "diverged": ~alive,
            "epochs": solution.epochs,
            "final_objective": solution.final(solution.objective),
            "optimum": optimum,
            "certificate": solution.final(solution.certificate),
            "train_loss": solution.final(solution.loss),
            **scores,
            "nonzeros": np.where(alive, np.count_nonzero(weights, axis=1), np.nan),
            "weight_norm": np.linalg.norm(weights, axis=1),
        }
        curves = _curves(workload, ids, solution, optimum)
        return Tables(pd.DataFrame(trials), curves, _weights(workload, ids, solution))


def _columns(rows: Sequence[Mapping[str, object]]) -> dict[str, list[object]]:
    return {key: [row[key] for row in rows] for key in rows[0]}


def _points(problem: Problem, batch: Batch) -> Points:
    design, rows = problem.design, batch.rows
    features = design.p - design.intercept
    start = np.zeros((len(rows), design.p))
    for weights, init, row in zip(start, batch.inits, rows, strict=True):
        weights[:features] = init.weights(features, row["seed"])
    columns = [(row["eta"], row["lambda"], scale_of(row["objective"], design.n)) for row in rows]
    eta, lam, scale = np.array(columns, dtype=float).T
    return Points(eta, lam, scale, start)


def _optimum(
    problem: Problem, method: Method, points: Points, solution: Solution, problems: Array
) -> Array:
    """J* for each trial, found by carrying on from the best trial of its problem."""
    reached = np.nan_to_num(solution.final(solution.objective) / points.scale, nan=np.inf)
    order = np.argsort(reached, kind="stable")
    _, first = np.unique(problems[order], return_index=True)
    best, owner = order[first], np.unique(problems, return_inverse=True)[1]

    penalty, lam = method.penalty, (points.lam / points.scale)[best]
    if diagonalises(problem, penalty):
        polish = Method(penalty, GradientDescent(), epochs=10**9, tol=1e-12, spacing=30)
    else:
        epochs = int(np.clip(method.epochs, 300, 2000)) if problem.design.work < 1e6 else 100
        polish = Method(penalty, Accelerated(), epochs=epochs, tol=method.tol / 100, spacing=0.25)
    if polish.solver.refusal(penalty, polish.schedule):
        return points.scale * np.where(np.isfinite(reached[best]), reached[best], np.nan)[owner]
    eta = 1 / np.array([smoothness(problem, penalty, value) for value in lam])
    start = np.where(np.isfinite(reached[best, None]), solution.weights[best], problem.null)
    polished = solve(problem, polish, Points(eta, lam, np.ones(len(lam)), start))
    return points.scale * np.nanmin(polished.objective, axis=0)[owner]


def _curves(workload: Workload, ids: Array, solution: Solution, optimum: Array) -> pd.DataFrame:
    values = solution.objective
    # A trial that starts at its optimum has no way to go, so its gap is relative to J itself.
    first, way = np.abs(values[0]), values[0] - optimum
    distance = np.where(way > 1e-12 * first, way, first + 1e-300)
    columns = {
        "objective_value": values,
        "train_loss": solution.loss,
        "certificate": np.minimum(solution.certificate, _LARGEST),
        "relative_gap": np.clip((values - optimum) / distance, 1e-16, _LARGEST),
    }
    if solution.path is not None:
        weights, intercept = workload.full.in_user_units(solution.path)
        path = [*np.moveaxis(weights, -1, 0), intercept][: solution.path.shape[-1]]
        columns |= {f"w{i}": coordinate for i, coordinate in enumerate(path)}
    trial, mark = np.nonzero((values < _LARGEST).T)
    index = {"trial": ids[trial], "epoch": solution.checkpoints[mark]}
    return pd.DataFrame(index | {name: curve[mark, trial] for name, curve in columns.items()})


def _weights(workload: Workload, ids: Array, solution: Solution) -> pd.DataFrame:
    table = np.column_stack(workload.full.in_user_units(solution.weights))
    trial, feature = np.nonzero(np.abs(table) > 0)
    names = pd.Categorical.from_codes(feature, pd.Index([*workload.features, INTERCEPT]))
    return pd.DataFrame({"trial": ids[trial], "feature": names, "weight": table[trial, feature]})
