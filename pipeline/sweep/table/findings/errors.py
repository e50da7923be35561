"""The winner's errors, as counts and means that give away no row."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.results.schema import Bin, Errors
from pipeline.sweep.table.findings.final_scores import Predicted

LEAST_ROWS = 5  # behind any mean
_BINS, _CLASS_BINS = 25, 10
_THRESHOLDS = 100


def describe_errors(found: Predicted, part: str, classes: int) -> Errors | None:
    """Every row counts once, whatever its weight."""
    mean, truth, n = found.mean, found.truth, len(found.targets)
    if n < 2 * LEAST_ROWS or not np.isfinite(mean).all():
        return None
    errors: Errors = {"part": part, "rows": n, "bins": []}
    if found.targets.weights is not None:
        errors["unweighted"] = True
    if not classes:
        counts, edges = np.histogram(truth - mean, _round_edges(truth - mean))
        bins = _bins(mean, truth, _BINS, np.zeros(0))
        return errors | {"bins": bins, "edges": edges.tolist(), "counts": counts.tolist()}
    actual, predicted = found.labels
    confusion = np.bincount(classes * actual + predicted, minlength=classes**2).reshape(classes, -1)
    # Of several classes, the chance is that of the predicted one.
    chance, right = (
        (mean, truth) if classes == 2 else (mean.max(axis=0), 1.0 * (actual == predicted))
    )
    errors["bins"] = _bins(chance, right, _CLASS_BINS, np.linspace(0, 1, 6))
    errors["confusion"] = confusion.tolist()
    if classes == 2:
        errors["flagged"] = _flagged(found.P[0], actual > 0)
    return errors


def _bins(predicted: Array, actual: Array, most: int, also: Array) -> list[Bin]:
    """Of equal size, and cut `also` at these predictions. Equal predictions share a bin."""
    order = np.argsort(predicted)
    rising, n = predicted[order], len(order)
    even = rising[np.linspace(0, n, min(most, n // LEAST_ROWS), endpoint=False).astype(int)]
    cuts = [0]
    for place in np.searchsorted(rising, np.union1d(even, also)):
        if cuts[-1] + LEAST_ROWS <= place <= n - LEAST_ROWS:
            cuts.append(place)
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
