"""The winner on the test rows, which nothing else ever sees, beside the best constant."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.data.model import Model
from pipeline.results.schema import TestScores
from pipeline.sweep.planning.window import Window
from pipeline.sweep.running.scoring import baseline_loss


def score_on_test(window: Window, model: Model) -> TestScores:
    loss, test, workload = window.loss.value, window.data.test, window.workload
    scores: TestScores = {
        "baseline_val_loss": baseline_loss(workload.fits(window.loss)[1:]),
        "test_loss": None,
        "baseline_test_loss": None,
    }
    if not len(test.y):
        return scores
    p, y = model.linear(window.tamed_test[0]), loss.coded(test.y, workload.y.max())
    constant = np.full(len(y), loss.best_constant(window.problem.y))
    with np.errstate(all="ignore"):
        scores["test_loss"] = loss.value(p, y).mean()
        scores["baseline_test_loss"] = loss.value(constant, y).mean()
        mean = workload.mean(p, loss)
        if model.encoder.classes is None:
            scores["test_r2"] = 1 - np.mean((mean - test.y) ** 2) / test.y.var()
            return scores
        positive = test.y == workload.y.max()
        middle = (workload.y.min() + workload.y.max()) / 2
        scores["test_accuracy"] = np.mean((mean > middle) == positive)
        commoner = 2 * np.mean(workload.y == workload.y.max()) > 1
        scores["baseline_test_accuracy"] = np.mean(positive == commoner)
        scores["test_auc"] = _auc(p, positive)
    return scores


def _auc(p: Array, positive: Array) -> float:
    """Mann and Whitney's U over its maximum. Importing scikit-learn's would add a second."""
    ranks, hits = pd.Series(p).rank().to_numpy(), positive.sum()
    return (ranks[positive].sum() - hits * (hits + 1) / 2) / (hits * (len(p) - hits))
