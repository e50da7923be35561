"""Logarithmic axes that have a place for zero, reach 1e300 and draw quickly.

Exponents are plotted on a linear axis, so each function here returns the map from values to
positions. Matplotlib's own log scale does none of the three.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from pipeline.data.wording import number

Place = Callable[[ArrayLike], NDArray[np.float64]]

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def log_axis(axis: Axis, values: ArrayLike, label: str, *, ticks: int = 7) -> Place:
    """Make `axis` logarithmic over `values`. Zero stands a little below the least of the rest."""
    values = _finite(values)
    exponents = np.log10(values[values > 0])
    low, high = (exponents.min(), exponents.max()) if len(exponents) else (0.0, 0.0)
    width = high - low if high - low > 1e-9 else 4.0
    zero = low - 0.14 * width
    has_zero, margin = (values <= 0).any(), (0.05 if high - low > 1e-9 else 0.15) * width
    marks = _marks(low - margin, high + margin, ticks) if len(exponents) else {}
    if has_zero:
        marks = {zero: "0"} | {at: text for at, text in marks.items() if at > low - 1e-9}
    axis.set_ticks(list(marks), list(marks.values()))
    limits = (zero if has_zero else low) - margin, high + margin
    axis.axes.set(**{f"{axis.axis_name}lim": limits})  # type: ignore[attr-defined]
    axis.set_label_text(label)

    def place(points: ArrayLike) -> NDArray[np.float64]:
        points = np.asarray(points, dtype=float)
        return np.where(points <= 0, zero, np.log10(np.where(points <= 0, 1, points)))

    return place


def fitting_axis(axis: Axis, values: ArrayLike, label: str) -> Place:
    """A logarithmic axis where `values` span decades, and otherwise a linear one."""
    values = _finite(values)
    positive = values[values > 0]
    if len(positive) and values.min() >= 0 and positive.max() / 60 > positive.min():
        return log_axis(axis, values, label)
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: number(value, 9))
    axis.set_label_text(label)
    return lambda points: np.asarray(points, dtype=float)


def _finite(values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=float).ravel()
    return array[np.isfinite(array)]


def _marks(low: float, high: float, most: int) -> dict[float, str]:
    """Round values between 10^low and 10^high: their labels by exponent."""
    decades = np.arange(np.ceil(low), np.floor(high) + 1).astype(int)
    if len(decades) >= 3:
        decades = decades[decades % -(-len(decades) // most) == 0]
        if decades.min() >= -3 and decades.max() <= 4:
            return {power: number(10.0**power) for power in decades}
        plain = {0: "1", 1: "10"}
        return {at: plain.get(at, "10" + str(at).translate(_SUPERSCRIPTS)) for at in decades}
    base = np.floor(low)
    if high - low > 0.9:
        steps = [1, 3] if high - low > 1.9 else [1, 2, 5]
        factors = np.outer(10.0 ** np.arange(4), steps).ravel()
    else:
        locator = MaxNLocator(4, steps=[1, 2, 5, 10])
        factors = np.asarray(locator.tick_values(10 ** (low - base), 10 ** (high - base)))
    exponents = base + np.log10(factors[factors > 0])
    return {at: number(10**at, 6) for at in exponents if low <= at <= min(high, 308)}
