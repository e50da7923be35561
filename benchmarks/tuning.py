"""From a table in memory to a 5-fold tuned model, at equal loss on unseen rows."""

import os
import tempfile
import warnings
from functools import partial

import numpy as np
from glum import GeneralizedLinearRegressorCV
from scipy.sparse import issparse
from scipy.special import expit
from skglm.cv import GeneralizedLinearEstimatorCV
from skglm.datafits import Quadratic
from skglm.penalties import L1
from skglm.solvers import AndersonCD
from sklearn.linear_model import LassoCV, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import outside
from benchmarks.measure import HEADER, SelfTimed, beside_the_fastest, compare, table, timed
from benchmarks.tables import regression, scattered
from pipeline import api

COUNT = 20  # values of λ on a peer's path: a fifth of their default, and enough for an equal loss
DECADES = np.logspace(-2, 4, 7)


def ours(X, y, unseen, *keys):
    quiet = "tracking=none", "report=false", "data.test_fraction=0"
    with tempfile.TemporaryDirectory() as folder:
        results, seconds = timed(partial(api.run, *quiet, *keys, data=X, y=y, output_dir=folder))
        return SelfTimed(results.predict(unseen).iloc[:, -1], seconds)


def theirs(X, y, unseen, model):
    _, seconds = timed(partial(model.fit, X, y))
    best = getattr(model[-1], "best_estimator_", model[-1])
    p = model[0].transform(unseen) @ best.coef_.ravel() + best.intercept_
    return SelfTimed(expit(p) if y.dtype == bool else p, seconds)


def theirs_outside(X, y, unseen, name, **keys):
    fit = outside.fit(name, X, y, classes=y.dtype == bool, count=COUNT, **keys)
    p = fit.result[0] + unseen @ fit.result[1:]
    return SelfTimed(expit(p) if y.dtype == bool else p, fit.seconds)


def estimators(X, classes, l1, depth):
    """Those that are far behind on a sparse table, or would write it out, are left out there."""
    found = {}
    if classes:
        found["LogisticRegressionCV"] = LogisticRegressionCV(
            Cs=1 / DECADES,
            l1_ratios=[l1],
            solver="saga" if l1 else "lbfgs",
            scoring="neg_log_loss",
            n_jobs=-1,
        )
    elif l1 and not issparse(X):
        found["LassoCV"] = LassoCV(alphas=COUNT, eps=depth, n_jobs=-1)
    elif not l1:
        found["GridSearchCV"] = GridSearchCV(Ridge(), {"alpha": DECADES * 10}, n_jobs=-1)
    if issparse(X):
        return found
    if not classes and not l1:
        found["RidgeCV, leave-one-out"] = RidgeCV(DECADES)
    if l1 and not classes:  # on classes it takes over a minute, 30 times the fastest peer
        found["skglm"] = GeneralizedLinearEstimatorCV(
            Quadratic(), L1(1.0), AndersonCD(), n_alphas=COUNT, eps=depth, cv=5, random_state=0
        )
    if X.shape[0] > X.shape[1]:
        grid = (
            {"n_alphas": COUNT, "min_alpha_ratio": depth}
            if l1
            else {"alphas": DECADES[::-1] / len(X)}
        )
        family = "binomial" if classes else "normal"
        found["glum"] = GeneralizedLinearRegressorCV(family=family, l1_ratio=l1, cv=5, **grid)
    return found


def race(job, X, y, rows, penalty, depth, target, slack=1.001, repeats=3):
    """`depth` is a peer's least λ over its greatest, and `slack` bounds our loss over theirs."""
    classes, l1, split = y.dtype == bool, int(penalty == "l1"), (X[:rows], y[:rows], X[rows:])
    scaler = StandardScaler(with_mean=not issparse(X))
    peers = {
        name: partial(theirs, *split, make_pipeline(scaler, estimator))
        for name, estimator in estimators(split[0], classes, l1, depth).items()
    }
    for name in outside.installed():
        for threads in {os.cpu_count()} if issparse(X) else {1, os.cpu_count()}:
            # Without a kink, their paths start from a thousand times the lasso's λ_max.
            keys = {"l1_ratio": l1, "depth": depth if l1 else depth / 1000, "threads": threads}
            peers[f"{name} on {threads}"] = partial(theirs_outside, *split, name, **keys)
    exact = partial(ours, *split, "solver=exact", f"penalty={penalty}")
    mine, name, fastest = beside_the_fastest(exact, peers, repeats)
    loss = partial(log_loss if classes else mean_squared_error, y[rows:])
    ratio = loss(mine.result) / loss(fastest.result)
    compare(f"{job} (loss × {ratio:.4f})", name, mine, fastest, target)
    assert ratio <= slack


def _start():
    warnings.simplefilter("ignore")
    outside.installed()
    table(*HEADER)


def tuning():
    _start()
    X, y = regression(120_000, 100, correlation=0.5, informative=30, noise=2.0)
    race("logistic, `l2`, 100,000 × 100", X, y > 0, 100_000, "l2", 1e-3, 4)
    race("logistic, `l1`, 100,000 × 100", X, y > 0, 100_000, "l1", 1e-3, 3)
    race("ridge, 100,000 × 100", X, y, 100_000, "l2", 1e-3, 3)
    race("lasso, 100,000 × 100", X, y, 100_000, "l1", 1e-3, 3)
    # With so few rows, other folds alone move the loss by a few percent.
    X, y = regression(2_200, 5_000, correlation=0.5, informative=20)
    race("lasso, 200 × 5,000", X, y, 200, "l1", 1e-2, 2, slack=1.05)


def shapes():
    _start()
    for job, n, d, penalty in (
        ("ridge", 8_000, 600, "l2"),
        ("lasso", 8_000, 600, "l1"),
        ("logistic, `l2`", 30_000, 30, "l2"),
        ("logistic, `l2`", 6_000, 400, "l2"),
        ("logistic, `l2`", 1_500, 1_200, "l2"),
    ):
        X, y = regression(n + 3_000, d, correlation=0.8, informative=15, noise=2.0)
        y = y > 0 if "logistic" in job else y
        race(f"{job}, {n:,} × {d:,}", X, y, n, penalty, 1e-3, 2, slack=1.01)


def sparse():
    _start()
    X, y = scattered(120_000, 50_000)
    for name, penalty in (("ridge", "l2"), ("lasso", "l1")):
        job = f"{name}, 100,000 × 50,000, 0.1% filled"
        race(job, X, y, 100_000, penalty, 1e-3, 2, slack=1.01, repeats=1)
