"""Scores other than the loss. Less is better, so a scorer of scikit-learn changes its sign."""

import re
import warnings
from functools import cache
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.targets import Targets
from pipeline.errors import UserError, nearest
from pipeline.sweep.table.workload import Fit, Workload

SQUARED_ERROR = "squared error"  # of the predicted mean, which every loss gives
_OF_NUMBERS = re.compile("error|deviance|variance|^r2$")
_OF_EVERY_CLASS = re.compile("log_loss|brier|top_k")
"""Scorers that take a chance for every class, and are defined for rows that lack some of them."""


def score(metric: str, workload: Workload, targets: Targets, means: Array) -> Array:
    """For each of some trials' `Workload.mean`. NaN for one that has diverged."""
    truth, finite = workload.truth(targets), np.isfinite(means.reshape(len(means), -1).sum(axis=1))
    classes = workload.labels(targets.loss)
    if classes == 2 and _OF_NUMBERS.search(metric):
        truth, means = (workload.values[0] + np.ptp(workload.values) * v for v in (truth, means))
        classes = 0
    if metric == SQUARED_ERROR:
        errors = ((means - truth) ** 2).reshape(len(means), -1, len(targets)).sum(axis=1)
        return np.average(errors, axis=1, weights=targets.weights)
    from sklearn.metrics import get_scorer  # slow to import

    if classes > 2:
        truth, means = truth.argmax(axis=0), means.transpose(0, 2, 1)
    elif classes:
        truth, means = truth.astype(int), np.stack([1 - means, means], axis=-1).clip(0, 1)
    scorer, model = get_scorer(metric), _passing_on(classes)
    weights = targets.weights
    if classes and _OF_EVERY_CLASS.search(metric):
        truth, means, weights = _with_every_class(truth, means, weights)
    keys = {} if weights is None else {"sample_weight": weights}
    with warnings.catch_warnings(action="ignore"):  # such as that a weak model flags no row
        return np.array(
            [
                -scorer(model, m, truth, **keys) if ok else np.nan
                for m, ok in zip(means, finite, strict=True)
            ]
        )


def _with_every_class(truth: Array, means: Array, weights: Array | None) -> tuple[Array, ...]:
    """Adds a row of weight 0 for each class, since a scorer takes the classes from its rows."""
    trials, rows, classes = means.shape
    return (
        np.r_[truth, np.arange(classes)],
        np.concatenate([means, np.full((trials, classes, classes), 1 / classes)], axis=1),
        np.r_[np.ones(rows) if weights is None else weights, np.zeros(classes)],
    )


@cache
def _passing_on(classes: int) -> Any:
    """An estimator whose X already holds its predictions."""
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

    class Numbers(RegressorMixin, BaseEstimator):
        def predict(self, X: Array) -> Array:
            return X

    class Chances(ClassifierMixin, BaseEstimator):
        classes_ = np.arange(classes)

        def predict(self, X: Array) -> Array:
            return X.argmax(axis=1)

        def predict_proba(self, X: Array) -> Array:
            return X

    return Chances() if classes else Numbers()


def check(metric: str, workload: Workload, folds: list[Fit]) -> None:
    """Refuse a metric that cannot score the null model in every fold."""
    from sklearn.metrics import get_scorer_names

    if metric not in (names := get_scorer_names()):
        raise UserError(f"metric={metric} is no scorer of scikit-learn. {nearest(metric, names)}")
    for train, part in ((fold.train, part) for fold in folds for part in fold.held_out):
        means = workload.mean(part.targets, part.predict(train.null[None]))
        try:
            if workload.outputs and _OF_NUMBERS.search(metric):
                raise ValueError("it is for numbers")
            if workload.outputs and "roc_auc_ov" in metric and not part.y.any(axis=0).all():
                raise ValueError("it needs every class in every fold, and a fold lacks one")
            if not np.isfinite(score(metric, workload, part.targets, means)).all():
                few = "rows of some class" if workload.labels(train.loss) else "different values"
                raise ValueError(f"a fold has too few {few}")
        except (ValueError, AttributeError, TypeError) as error:
            kind = f"{n} classes" if (n := workload.labels(train.loss)) else "numbers"
            raise UserError(
                f"metric={metric} cannot score this target of {kind}: {error}"
            ) from error
