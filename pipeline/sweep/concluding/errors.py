"""The winner's errors, as counts and means that give away no row."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.data.model import Model
from pipeline.results.schema import Bin, Errors
from pipeline.sweep.planning.window import Window

LEAST_ROWS = 5  # behind any mean
_BINS, _CLASS_BINS = 25, 10
_THRESHOLDS = 100
_TRAINING_ROWS = 10_000


def describe_errors(window: Window, model: Model) -> Errors | None:
    """On the test rows, or without any on an even sample of the training rows."""
    data, workload, loss = window.data, window.workload, window.loss.value
    stride = -(-len(data.train.y) // _TRAINING_ROWS)
    part, X, y = "test", window.tamed_test[0], data.test.y
    if not len(y):
        part, X, y = "training", data.train.X[::stride], data.train.y[::stride]
    with np.errstate(all="ignore"):
        p = model.linear(X)
        mean = workload.mean(p, loss)
    if len(y) < 2 * LEAST_ROWS or not np.isfinite(mean).all():
        return None
    if data.encoder.classes is None:
        counts, edges = np.histogram(y - mean, _round_edges(y - mean))
        return {
            "part": part,
            "rows": len(y),
            "bins": _bins(mean, y, _BINS),
            "edges": edges.tolist(),
            "counts": counts.tolist(),
        }
    positive, chance = y == workload.y.max(), (mean - workload.y.min()) / np.ptp(workload.y)
    confusion = np.bincount(2 * positive + (chance > 0.5), minlength=4).reshape(2, 2)
    return {
        "part": part,
        "rows": len(y),
        "bins": _bins(chance, 1.0 * positive, _CLASS_BINS),
        "confusion": confusion.tolist(),
        "flagged": _flagged(p, positive),
    }


def _bins(predicted: Array, actual: Array, most: int) -> list[Bin]:
    """Rows with equal predictions share a bin, since their order in the file means nothing."""
    order = np.argsort(predicted)
    rising, n = predicted[order], len(order)
    places = np.searchsorted(
        rising, rising[np.linspace(0, n, min(most, n // LEAST_ROWS), endpoint=False).astype(int)]
    )
    cuts = [0]
    for place in places:
        cuts += [place] * bool(cuts[-1] + LEAST_ROWS <= place <= n - LEAST_ROWS)
    return [
        {
            "rows": len(at),
            "predicted": predicted[at].mean(),
            "actual": actual[at].mean(),
            "spread": (actual[at] - predicted[at]).std(ddof=1),
        }
        for at in np.split(order, cuts[1:])
    ]


def _round_edges(errors: Array) -> Array:
    """Multiples of a round width, so that no edge is a row's own error."""
    rough = (np.ptp(errors) or 1.0) / min(_BINS, 2 * np.sqrt(len(errors)))
    rough = max(rough, 1e-9 * np.abs(errors).max())
    power = 10 ** np.floor(np.log10(rough))
    width = power * min((1, 2, 5, 10), key=lambda step: abs(np.log(step * power / rough)))
    return width * np.arange(
        np.floor(errors.min() / width - 1e-6), np.floor(errors.max() / width + 1e-6) + 2
    )


def _flagged(p: Array, positive: Array) -> list[list[int]]:
    """As the threshold falls: the positive and the negative rows above it."""
    order = np.argsort(-p)
    hits, ends = np.cumsum(positive[order]), np.flatnonzero(np.r_[np.diff(p[order]) != 0, True])
    # Evenly over the positive rows too, which may be few and all at the top.
    wanted = np.linspace(0, 1, _THRESHOLDS // 2)
    at = np.r_[
        np.searchsorted(ends, wanted * ends[-1]), np.searchsorted(hits[ends], wanted * hits[-1])
    ]
    ends = ends[np.unique(at)]
    return np.c_[hits[ends], ends + 1 - hits[ends]].tolist()
