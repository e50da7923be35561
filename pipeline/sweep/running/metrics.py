"""Scores other than the loss. Less is better, so a scorer of scikit-learn changes its sign."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.targets import Targets
from pipeline.errors import UserError, nearest
from pipeline.sweep.running.workload import Fit, Workload

SQUARED_ERROR = "squared error"  # of the predicted mean, which every loss gives


def score(metric: str, workload: Workload, targets: Targets, means: Array) -> Array:
    """For each of some trials' `Workload.mean`. NaN for one that has diverged."""
    truth, finite = workload.truth(targets), np.isfinite(means.reshape(len(means), -1).sum(axis=1))
    if metric == SQUARED_ERROR:
        unit = np.ptp(workload.values) ** 2 if len(workload.classes) == 2 else 1.0
        errors = ((means - truth) ** 2).reshape(len(means), -1, len(targets)).sum(axis=1)
        return unit * np.average(errors, axis=1, weights=targets.weights)
    from sklearn.metrics import get_scorer  # slow to import

    if workload.outputs:
        truth, means = truth.argmax(axis=0), means.transpose(0, 2, 1)
    elif workload.classes:
        truth, means = truth.astype(int), np.stack([1 - means, means], axis=-1).clip(0, 1)
    scorer, model = get_scorer(metric), _passing_on(len(workload.classes))
    keys = {} if targets.weights is None else {"sample_weight": targets.weights}
    with warnings.catch_warnings(action="ignore"):  # such as that a weak model flags no row
        return np.array(
            [
                -scorer(model, m, truth, **keys) if ok else np.nan
                for m, ok in zip(means, finite, strict=True)
            ]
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
            if np.isnan(score(metric, workload, part.targets, means)).any():
                raise ValueError("a fold has too few rows, or too few of a class")
        except (ValueError, AttributeError, TypeError) as error:
            kind = f"{len(workload.classes)} classes" if workload.classes else "numbers"
            raise UserError(
                f"metric={metric} cannot score this target of {kind}: {error}"
            ) from error
