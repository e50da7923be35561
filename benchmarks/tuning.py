"""From a 100,000 × 100 table in memory to a 5-fold tuned model, at equal test loss."""

import tempfile
import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import (
    Lasso,
    LassoCV,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
)
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import HEADER, compare, side_by_side, table
from benchmarks.tables import regression
from pipeline import api

ROWS = 100_000
DECADES = np.logspace(-2, 4, 7)
PEERS = {
    "ridge": {
        "RidgeCV, 5 folds": RidgeCV(DECADES, cv=5),
        "RidgeCV, leave-one-out": RidgeCV(DECADES),
        "GridSearchCV": GridSearchCV(Ridge(), {"alpha": DECADES}),
    },
    "lasso": {
        "LassoCV": LassoCV(cv=5, n_jobs=-1),
        "GridSearchCV": GridSearchCV(Lasso(precompute=True), {"alpha": DECADES[:5] / 100}),
    },
    "logistic": {
        "LogisticRegressionCV": LogisticRegressionCV(cv=5, scoring="neg_log_loss", n_jobs=-1),
        "GridSearchCV": GridSearchCV(
            LogisticRegression(), {"C": 1 / DECADES}, scoring="neg_log_loss", n_jobs=-1
        ),
    },
}


def ours(X, y, *keys):
    with tempfile.TemporaryDirectory() as folder:
        quiet = "tracking=none", "report=false", "data.test_fraction=0"
        results = api.run(*quiet, *keys, data=X[:ROWS], y=y[:ROWS], output_dir=folder)
        return results.predict(X[ROWS:]).iloc[:, -1]


def theirs(X, y, estimator):
    model = make_pipeline(StandardScaler(), estimator).fit(X[:ROWS], y[:ROWS])
    return model.predict_proba(X[ROWS:])[:, 1] if y.dtype == bool else model.predict(X[ROWS:])


def tuning():
    warnings.simplefilter("ignore", FutureWarning)
    table(*HEADER)
    X, target = regression(ROWS + 20_000, 100, correlation=0.5, informative=30, noise=2.0)
    for model, peers in PEERS.items():
        y, loss = (target > 0, log_loss) if model == "logistic" else (target, mean_squared_error)
        calls = [partial(theirs, X, y, peer) for peer in peers.values()]
        penalty = "penalty=l1" if model == "lasso" else "penalty=l2"
        mine, *others = side_by_side(
            partial(ours, X, y, penalty), *calls, repeats=2 if model == "logistic" else 3
        )
        name, fastest = min(zip(peers, others, strict=True), key=lambda pair: pair[1].median)
        assert loss(y[ROWS:], mine.result) <= 1.001 * loss(y[ROWS:], fastest.result)
        compare(f"tuned {model}, default settings", name, mine, fastest, 2)
