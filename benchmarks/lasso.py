"""A lasso path of 100 values, every side to a relative duality gap of 1e-6."""

from functools import partial

import celer
import numpy as np
import skglm
from sklearn.linear_model import lasso_path

from benchmarks.measure import HEADER, compare, side_by_side, table
from benchmarks.tables import regression
from pipeline.core.design import Design
from pipeline.core.loop import Method, Points, solve
from pipeline.core.losses.half_squared import HalfSquared
from pipeline.core.objective import smoothness
from pipeline.core.penalties.l1 import L1
from pipeline.core.problem import Problem
from pipeline.core.solvers.accelerated import Accelerated

GAP = 1e-6


def worst_gap(X, y, lams, W):
    """The largest duality gap on the path, relative to the objective at zero."""
    R = y - W @ X.T
    dual = R * np.minimum(1, len(y) * lams / np.abs(R @ X).max(axis=1))[:, None]
    primal = (R**2).sum(axis=1) + 2 * len(y) * lams * np.abs(W).sum(axis=1)
    return (primal - y @ y + ((y - dual) ** 2).sum(axis=1)).max() / (y @ y)


def ours(X, y, lams, tol):
    problem, ones = Problem(Design.of(X), y, HalfSquared()), np.ones(len(lams))
    points = Points(
        ones / smoothness(problem, L1(), 0), lams, ones, np.zeros((len(lams), X.shape[1]))
    )
    return solve(problem, Method(L1(), Accelerated(), epochs=100_000, tol=tol), points).weights


PEERS = {
    "scikit-learn": lambda X, y, lams, tol: (
        lasso_path(X, y, alphas=lams, tol=tol, max_iter=10**5)[1].T
    ),
    "celer": lambda X, y, lams, tol: (
        celer.celer_path(X, y, "lasso", alphas=lams, tol=tol, max_iter=500)[1].T
    ),
    "skglm": lambda X, y, lams, tol: (
        skglm.Lasso(tol=tol, max_iter=500, fit_intercept=False).path(X, y, lams)[1].T
    ),
}


def to_the_gap(path, X, y, lams):
    """The path at the loosest of its own tolerances that reaches the gap, if one does."""
    for tol in np.geomspace(1e-5, 1e-9, 9):
        if worst_gap(X, y, lams, path(X, y, lams, tol)) <= GAP:
            return partial(path, X, y, lams, tol)
    return None


def lasso():
    table(*HEADER)
    for kind, n, d, correlation in (
        ("tall", 20_000, 200, 0.0),
        ("tall", 5_000, 1_000, 0.0),
        ("wide", 200, 2_000, 0.0),
        ("correlated", 2_000, 100, 0.95),
    ):
        X, y = regression(n, d, correlation, informative=20)
        lams = np.abs(X.T @ y).max() / n * np.geomspace(1, 1e-2 if d > n else 1e-3, 100)
        by_column = np.asfortranarray(X)  # as coordinate descent wants it
        found = {name: to_the_gap(peer, by_column, y, lams) for name, peer in PEERS.items()}
        calls = {name: call for name, call in found.items() if call}
        mine, *others = side_by_side(to_the_gap(ours, X, y, lams), *calls.values(), repeats=3)
        name, fastest = min(zip(calls, others, strict=True), key=lambda pair: pair[1].median)
        compare(f"lasso path, {kind}, {n:,} × {d:,}", name, mine, fastest, 2)
