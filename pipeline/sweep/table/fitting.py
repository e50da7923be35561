"""Fits one batch: a pure function from trials and training rows to their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.exact import optima
from pipeline.core.exact.solutions import solve_exactly
from pipeline.core.inits import Init
from pipeline.core.linear.lambdas import lambda_max
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.loop import solve
from pipeline.core.losses import Loss
from pipeline.core.objective import scale_of
from pipeline.core.outcome import CONVERGED, DIVERGED, UNFINISHED
from pipeline.core.penalties import Penalty
from pipeline.core.threads import serial_blas
from pipeline.core.trials import Method, Points, Solution
from pipeline.results.candidates import Candidate
from pipeline.results.schema import Kind
from pipeline.results.tables import Columns, Tables, standard_error
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.spec import Option
from pipeline.sweep.stepping.columns import FOLD_SPACING, MOST_DRAWN, curves, measured
from pipeline.sweep.table.losses import is_solvable
from pipeline.sweep.table.scoring import validate
from pipeline.sweep.table.workload import Fit, Workload

_ARRIVED = 1e-8  # of the way from the null model: so near its optimum, a trial scores as that does
_OPTIMUM_TOL = 1e-8  # J is then within about the square of it


@dataclass(frozen=True, eq=False)
class Fitting:
    """How a batch's trials are to be fitted."""

    workload: int
    loss: Option[Loss]
    penalty: Option[Penalty]
    method: Method
    metric: str | None
    """What ranks its trials, unless `val_loss` does."""
    inits: Sequence[Init]
    optima: Mapping[int, Candidate]
    """By problem, where exact trials have found them."""
    starts: Sequence[Array]
    """For exact trials, in the user's units: each one's rough weights, or one nearby optimum."""


def fit(workloads: Sequence[Workload], batch: Batch, fitting: Fitting) -> Tables:
    with np.errstate(all="ignore"), serial_blas():
        workload, method = workloads[fitting.workload], fitting.method
        fits = workload.fits(fitting.loss)
        problem = fits[0].train
        points = _points(problem, batch, fitting.inits)
        if exact := batch.kind == Kind.EXACT:
            solution, scores, optimum = _walk(workload, fitting, fits, points, batch)
        else:
            solution, scores, optimum = _step(workload, fitting, fits, points, batch)
        ids = np.array(batch.column("trial"))
        trials = measured(problem, method, points, solution, steps=not exact) | scores
        trials["lambda_max"] = points.scale * lambda_max(problem, method.penalty)
        trials["optimum"] = optimum
        drawn = curves(ids, solution, optimum, _path(workload, solution))
        return batch.tables(trials, drawn, weights_table(workload, ids, solution.weights))


Fitted = tuple[Solution, dict[str, Any], Array]  # the whole fit, the columns of scores, and J*


def _walk(
    workload: Workload, fitting: Fitting, fits: list[Fit], points: Points, batch: Batch
) -> Fitted:
    """Exact trials with a budget are rough. One that certifies a rough trial takes its scores."""
    method, problems = fitting.method, [fit.train for fit in fits]
    known = [fitting.optima.get(each) for each in batch.column("problem")]
    ladder = workload.ladder(fitting.loss, fitting.penalty) if method.epochs else None
    starts = [workload.in_solver_units(start) for start in fitting.starts]
    if certifies := all(known):
        whole, *folds = solve_exactly(problems[:1], method, points, np.array(starts))
    else:
        whole, *folds = solve_exactly(problems, method, points, next(iter(starts), None), ladder)
    taking = np.full(len(known), certifies)
    scores = validate(workload, fits[1:], folds, ~taking, fitting.metric)
    _take_scores(scores, known, taking)
    optimum = np.where(whole.outcome == UNFINISHED, np.nan, whole.final(whole.objective))
    return whole, scores, optimum


def _take_scores(scores: dict[str, Any], known: Sequence[Candidate | None], taking: Array) -> None:
    for i, found in enumerate(known):
        if found and taking[i]:
            scores["val_loss"][i], scores["val_se"][i] = found.val_loss, found.val_se
            scores["score"][i], scores["score_se"][i] = found.score, standard_error(found.folds)
            scores["score_folds"][i] = found.folds


def _step(
    workload: Workload, fitting: Fitting, fits: list[Fit], points: Points, batch: Batch
) -> Fitted:
    """A trial that reaches a known optimum takes its scores. Others fit each fold, or just race."""
    problem, method, problems = fits[0].train, fitting.method, batch.column("problem")
    whole = solve(problem, method, points, keep_path=problem.size <= MOST_DRAWN)
    known = [fitting.optima.get(each) for each in problems]
    optimum = np.array([found.objective if found else np.nan for found in known])
    above = whole.final(whole.objective) / points.scale - optimum
    arrived = (whole.outcome == CONVERGED) & (above <= _ARRIVED * abs(problem.null_loss))
    own = (whole.outcome != DIVERGED) & ~arrived & (batch.kind == Kind.STEPS)
    quiet = replace(method, spacing=max(method.spacing, FOLD_SPACING), counterparts=True)
    folds = (solve(fit.train, quiet, points.select(own)) for fit in fits[1:])
    scores = validate(workload, fits[1:], folds, own, fitting.metric)
    _take_scores(scores, known, arrived)

    # J* is a certified optimum, found here if need be, or else the least that any trial reached.
    _, first, of = np.unique(problems, return_index=True, return_inverse=True)
    least = np.where([bool(found and found.rough) for found in known], np.nan, optimum)[first]
    unknown = np.flatnonzero(np.isnan(least))
    if len(unknown) and is_solvable(problem.loss, method.penalty):
        lams = (points.lam / points.scale)[first[unknown]]
        order = np.argsort(-lams)
        least[unknown[order]] = optima(
            [problem], method.penalty, lams[order], _OPTIMUM_TOL
        ).objective
    np.fmin.at(least, of, np.fmin.reduce(whole.objective) / points.scale)
    return whole, scores, points.scale * least[of]


def starting(problem: LinearProblem, init: Init, seed: int) -> Array:
    start, free = problem.origin, problem.is_weight
    start[free] = init.weights(int(free.sum()), seed)
    return start


def _points(problem: LinearProblem, batch: Batch, inits: Sequence[Init]) -> Points:
    design, rows = problem.design, batch.rows
    pairs = zip(inits, batch.column("seed"), strict=True) if batch.kind != Kind.EXACT else ()
    start = np.array([starting(problem, init, seed) for init, seed in pairs])
    columns = [(row["eta"], row["lambda"], scale_of(row["objective"], design.mass)) for row in rows]
    eta, lam, scale = np.array(columns, dtype=float).T
    return Points(eta, lam, scale, start)


def _path(workload: Workload, solution: Solution) -> dict[str, Array]:
    """Each parameter along the curves, in the user's units."""
    if solution.path is None:
        return {}
    weights, intercept = workload.full.in_user_units(solution.path)
    path = [*np.moveaxis(weights, -1, 0), intercept][: solution.path.shape[-1]]
    return {f"w{i}": coordinate for i, coordinate in enumerate(path)}


def weights_table(workload: Workload, ids: Array, W: Array) -> Columns:
    table, (features, classes) = workload.in_user_units(W), workload.categories
    trial, output, feature = at = np.nonzero(np.abs(table) > 0)
    columns = {"trial": ids[trial], "feature": pd.Categorical.from_codes(feature, dtype=features)}
    if workload.outputs:
        columns["class"] = pd.Categorical.from_codes(output, dtype=classes)
    return columns | {"weight": table[at]}
