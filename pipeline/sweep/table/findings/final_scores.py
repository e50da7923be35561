"""The winner on the test rows, which nothing else ever sees, beside the best constant."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.targets import Targets
from pipeline.data.model import Model
from pipeline.data.splitting.splitters import Rows
from pipeline.results.schema import TestScores
from pipeline.sweep.table import metrics
from pipeline.sweep.table.scoring import baseline_loss
from pipeline.sweep.table.window import TableWindow

_SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class Predicted:
    """A fit's predictions for some rows. Under softmax, `mean` and `truth` have a row per class."""

    targets: Targets
    P: Array
    mean: Array
    truth: Array

    @classmethod
    def of(cls, window: TableWindow, targets: Targets, P: Array) -> Predicted:
        with np.errstate(all="ignore"):
            (mean,) = window.workload.mean(targets, P)
        return cls(targets, P, mean, window.workload.truth(targets))

    @classmethod
    def by(cls, window: TableWindow, model: Model, rows: Rows) -> Predicted:
        targets = window.workload.targets(window.loss.value, rows)
        return cls.of(window, targets, np.atleast_2d(model.linear(rows.X)))

    @property
    def labels(self) -> tuple[Array, Array]:
        """Each row's class, and the predicted one."""
        if self.truth.ndim == 2:
            return self.truth.argmax(axis=0), self.mean.argmax(axis=0)
        return self.truth.astype(int), (self.mean > 0.5).astype(int)


def on_test(window: TableWindow, model: Model) -> Predicted | None:
    """With every cell as it is, as `predict` takes it."""
    test = window.data.test
    return Predicted.by(window, model, test) if len(test.y) else None


def training_sample(window: TableWindow) -> Rows:
    """An even one."""
    return window.data.train.part(slice(None, None, -(-len(window.data.train.y) // _SAMPLE)))


def score_on_test(window: TableWindow, test: Predicted | None) -> TestScores:
    workload, train = window.workload, window.problem.targets
    scores: TestScores = {
        "baseline_val_loss": baseline_loss(workload.fits(window.loss)[1:]),
        "test_loss": None,
        "baseline_test_loss": None,
    }
    if test is None:
        return scores
    targets, mean = test.targets, test.targets.mean
    with np.errstate(all="ignore"):
        scores["test_loss"] = mean(targets.value(test.P))
        scores["baseline_test_loss"] = mean(targets.value(targets.constant(train.best_constant)))
        if metric := window.setting.metric:
            with suppress(ValueError):  # the test rows lack a class
                (lost,) = metrics.score(metric, workload, targets, test.mean[None])
                scores["test_metric"] = -lost
        if not workload.labels(targets.loss):
            spread = np.float64(mean((test.truth - mean(test.truth)) ** 2))
            scores["test_r2"] = 1 - mean((test.mean - test.truth) ** 2) / spread
            return scores
        actual, predicted = test.labels
        scores["test_accuracy"] = mean(actual == predicted)
        scores["baseline_test_accuracy"] = mean(actual == workload.commonest)
        if not workload.outputs:
            scores["test_recall"], scores["test_precision"] = hit_rates(test)
            scores["test_auc"] = _auc(
                test.P[0], *(targets.weighed(1.0 * (actual == c)) for c in (1, 0))
            )
    return scores


def hit_rates(found: Predicted) -> tuple[float, float]:
    """Of two classes: the share of positive rows that are flagged, and of flags that are right."""
    (actual, predicted), mean = found.labels, found.targets.mean
    hits = np.float64(mean(actual & predicted))
    return hits / mean(actual), hits / mean(predicted)


def _auc(p: Array, positive: Array, negative: Array) -> float:
    """Mann and Whitney's U over its maximum. Importing scikit-learn's would add a second."""
    level = np.unique(p, return_inverse=True)[1]
    hits, others = np.bincount(level, positive), np.bincount(level, negative)
    return float(hits @ (np.cumsum(others) - others / 2) / (hits.sum() * others.sum()))
