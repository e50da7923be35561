"""A lasso path of 100 values, every side to a relative duality gap of 1e-6."""

from functools import partial

import celer
import numpy as np
import skglm
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import lasso_path

from benchmarks import outside
from benchmarks.measure import HEADER, beside_the_fastest, compare, table, timed
from benchmarks.tables import regression
from pipeline.core.exact import optima
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses.half_squared import HalfSquared
from pipeline.core.penalties.l1 import L1

GAP = 1e-6


def worst_gap(X, y, lams, W):
    """The largest duality gap on the path, relative to the objective at zero."""
    R = y - W @ X.T
    dual = R * np.minimum(1, len(y) * lams / np.abs(R @ X).max(axis=1))[:, None]
    primal = (R**2).sum(axis=1) + 2 * len(y) * lams * np.abs(W).sum(axis=1)
    return (primal - y @ y + ((y - dual) ** 2).sum(axis=1)).max() / (y @ y)


def ours(X, y, lams, tol):
    return optima([LinearProblem(Design.of(X), y, HalfSquared())], L1(), lams, tol).weights[0]


def with_glum(X, y, lams, tol):
    keys = {"alpha_search": True, "l1_ratio": 1, "fit_intercept": False, "gradient_tol": tol}
    return GeneralizedLinearRegressor(alpha=list(lams), **keys).fit(X, y).coef_path_


def with_outside(name, gram, X, y, lams, tol):
    """Their tolerances bound a squared step."""
    return outside.fit(name, X, y, lams, tol=tol**2, gram=gram, threads=1)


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
    "glum": with_glum,
}


def to_the_gap(path, X, y, lams, limit=np.inf):
    """The path at the loosest of its own tolerances that reaches the gap, and its seconds.

    None if no tolerance does before the path takes longer than `limit`.
    """
    path(X[:20, :5].copy(order="F"), y[:20], lams, 1e-2)  # so that compiling does not count
    if timed(partial(path, X, y, lams[:30], 1e-4))[1] > limit:
        return None  # a whole path takes some of them most of a minute
    for tol in np.geomspace(1e-4, 1e-9, 11):
        call = partial(path, X, y, lams, tol)
        weights, seconds = timed(call)
        if seconds > limit:
            break
        if worst_gap(X, y, lams, weights.reshape(len(lams), -1)) <= GAP:
            return call, seconds
    return None


def lasso():
    peers = dict(PEERS)
    for name in outside.installed():
        peers[name] = partial(with_outside, name, False)
        peers[f"{name} on XᵀX"] = partial(with_outside, name, True)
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
        calls, limit = {}, np.inf
        for name, peer in peers.items():
            if found := to_the_gap(peer, by_column, y, lams, limit):
                calls[name], limit = found[0], min(limit, 2 * found[1])
        exact, _ = to_the_gap(ours, X, y, lams)
        mine, name, fastest = beside_the_fastest(exact, calls, repeats=5)
        compare(f"lasso path, {kind}, {n:,} × {d:,}", name, mine, fastest, 2)
