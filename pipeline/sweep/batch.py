"""Runs one batch: a pure function from trials and training rows to their tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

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
from pipeline.sweep.scoring import validate
from pipeline.sweep.spec import Option, Setting
from pipeline.sweep.workload import Workload

MOST_DRAWN = 2  # parameters whose path fits on a page
_LARGEST = 1e150  # squares of larger values overflow wherever a curve is used


@dataclass(frozen=True)
class Member:
    trial: int
    window: int
    problem: int
    eta: float
    lam: float
    init: Option[Init]
    seed: int
    objective: str
    labels: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Batch:
    id: int
    round: int
    workload: int
    contest: int
    setting: Setting
    loss: Option[Loss]
    budget: int
    common_score: bool
    """Whether its contest holds several losses, so that `val_loss` cannot rank it."""
    members: tuple[Member, ...]


def run_batch(workload: Workload, batch: Batch) -> Tables:
    with np.errstate(all="ignore"), serial_blas():
        setting, members = batch.setting, batch.members
        full, *folds = workload.fits(batch.loss)
        problem = full.train
        parts = setting.penalty.value, setting.solver.value, setting.schedule.value
        method = Method(*parts, batch.budget, setting.tol, members[0].seed, setting.spacing)
        points = _points(problem, members)
        solution = solve(problem, method, points, keep_path=problem.design.p <= MOST_DRAWN)
        alive = solution.outcome != DIVERGED
        scores = validate(workload, folds, method, points, alive, batch.common_score)
        optimum = _optimum(problem, method, points, solution, [m.problem for m in members])

        ids = np.array([member.trial for member in members])
        weights = solution.weights[:, : len(workload.features)]
        trials = {
            "trial": ids,
            **_settings(problem, batch, points),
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


def _points(problem: Problem, members: tuple[Member, ...]) -> Points:
    design = problem.design
    features = design.p - design.intercept
    start = np.zeros((len(members), design.p))
    for row, member in zip(start, members, strict=True):
        row[:features] = member.init.value.weights(features, member.seed)
    eta, lam, scale = np.array([(m.eta, m.lam, scale_of(m.objective, design.n)) for m in members]).T
    return Points(eta, lam, scale, start)


def _settings(problem: Problem, batch: Batch, points: Points) -> dict[str, Any]:
    setting, members, penalty = batch.setting, batch.members, batch.setting.penalty.value
    pairs = zip(points.lam.tolist(), points.scale.tolist(), strict=True)
    return {
        "round": batch.round,
        "batch": batch.id,
        "window": [member.window for member in members],
        "problem": [member.problem for member in members],
        "dataset": batch.contest,
        "eta": points.eta,
        "lambda": points.lam,
        "objective": [member.objective for member in members],
        "init": [member.init.name for member in members],
        "seed": [member.seed for member in members],
        "loss": batch.loss.name,
        "penalty": setting.penalty.name,
        "solver": setting.solver.name,
        "schedule": setting.schedule.name,
        **{key: [member.labels[key] for member in members] for key in members[0].labels},
        "budget": batch.budget,
        "L": [smoothness(problem, penalty, lam, scale) for lam, scale in pairs],
        "lambda_max": points.scale * lambda_max(problem, penalty),
        "scale": points.scale,
    }


def _optimum(
    problem: Problem, method: Method, points: Points, solution: Solution, problems: list[int]
) -> Array:
    """J* for each trial, found by carrying on from the best trial of its problem."""
    reached = np.nan_to_num(solution.final(solution.objective) / points.scale, nan=np.inf)
    order = np.argsort(reached, kind="stable")
    _, first = np.unique(np.array(problems)[order], return_index=True)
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
    distance = np.where(values[0] > optimum * (1 + 1e-12), values[0] - optimum, values[0] + 1e-300)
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
