"""The terms of one feature `j`, from its `rising` values in training.

Their numbers are rounded, so that a saved model quotes no row's cell in full.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pipeline.core.arrays import Array
from pipeline.data.expansion.terms import Cycle, Factor, Log, Spline, run

_SKEWED = 1.0  # the usual mark of a long tail
_QUANTILES = 1001  # enough to place a dozen knots
_TAIL = 0.01  # of a column, at each end
_WEEK = 7  # days


def log(j: int, rising: Array) -> Log | None:
    """For a column with no negative number and a long tail of large ones, which it shortens."""
    if rising[0] < 0 or not len(_inner(rising)):
        return None
    if rising[0] > 0:
        found = Log(float(f"{rising[0] / 2:.1g}"), 0.0, inputs=(j,))
    else:  # a small value of the column's own keeps 0 beside the others, in any unit
        found = Log(0.0, float(f"{np.quantile(rising[rising > 0], 0.1):.1g}"), inputs=(j,))
    shortened = abs(_skewness(found(rising).ravel()))
    return found if _skewness(rising) > max(_SKEWED, shortened) else None


def spline(j: int, rising: Array, count: int, log: Log | None) -> Spline | None:
    """Cubic, with equal shares of the rows between its knots. A few values are joined by lines."""
    rising = _evenly(rising, min(len(rising), _QUANTILES))
    if not len(inner := _inner(rising)):
        return None
    few = len(np.unique(inner)) + 2 <= count
    knots = np.unique([rising[0], *(inner if few else _evenly(inner, count)[1:-1]), rising[-1]])
    gaps = np.diff(knots)
    middle = map(_rounded, knots[1:-1], np.minimum(gaps[:-1], gaps[1:]), strict=True)
    # Outwards. Otherwise one row would lie beyond the curve, and alone decide the column's slope.
    low, high = _rounded(knots[0], gaps[0], math.floor), _rounded(knots[-1], gaps[-1], math.ceil)
    return Spline((low, *middle, high), 1 if few else 3, log, inputs=(j,))


def cycles(j: int, rising: Array, kind: str) -> Iterator[Cycle]:
    """For a date or a time of day, each part of the calendar that varies."""
    values, unit = np.unique(rising), "D" if kind == "date" else "h"
    parts = ["weekday", "month", "hour"] if kind == "date" else ["hour"]
    if kind == "date" and np.median(np.diff(values)) >= _WEEK:
        parts.remove("weekday")  # that of a monthly or yearly date is an accident
    for part in parts:
        seen = np.unique(run(Cycle(part, unit, inputs=(j,)).reading(), values))
        if len(levels := seen[~np.isnan(seen)].astype(int).tolist()) > 1:
            yield Cycle(part, unit, tuple(levels), inputs=(j,))


def factor(rising: Array) -> Factor:
    """Within the column's range, less a tail that is so long that a product would magnify it."""
    first, last = np.quantile(rising, [_TAIL, 1 - _TAIL])
    width = last - first or np.ptp(rising)
    low, high = max(rising[0], first - width / 2), min(rising[-1], last + width / 2)
    kept = rising.clip(low, high)
    # Two standard deviations are the step of an indicator that is 1 in half of the rows.
    unit = float(f"{max(2 * kept.std(), width / 2):.2g}")
    ends = _rounded(low, width, math.floor), _rounded(high, width, math.ceil)
    return Factor(*ends, _rounded(kept.mean(), width), unit)


def _inner(rising: Array) -> Array:
    """Without the values that are at either end, to within rounding."""
    margin = 1e-12 * (rising[-1] - rising[0])
    return rising[(rising > rising[0] + margin) & (rising < rising[-1] - margin)]


def _evenly(values: Array, count: int) -> Array:
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]


def _rounded(value: float, width: float, whole: Callable[[float], int] = round) -> float:
    """To the third digit of a width."""
    digits = 2 - math.floor(math.log10(width))
    return round(float(whole(value * 10.0**digits) / 10.0**digits), digits)


def _skewness(values: Array) -> float:
    scaled = (values - values.mean()) / values.std()
    return float(np.mean(scaled * scaled * scaled))
