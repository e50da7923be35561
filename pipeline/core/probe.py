"""Finds where a function of one number is not convex, not smooth or not bounded below."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss

Function = Callable[[Array], Array]

NEAR = 4.0  # within it, no sound formula overflows
FAR = 1e4
_OFF_CENTRE = 0.0123  # so that no point falls on a kink, where a slope may be 0 / 0
_OUTER = np.geomspace(NEAR, FAR, 60)[1:]
POINTS = np.r_[-_OUTER[::-1], np.linspace(-NEAR, NEAR, 161), _OUTER] + _OFF_CENTRE

_NOISE = 1e-5  # of a slope's size: what a formula's rounding can account for
_ROUNDING = 1e-12  # of a value's size
_HALVINGS = 40  # of a gap between points: a smooth slope is then constant across it
_JUMP = 1e-3  # the share of a gap's rise in slope that is a kink, if it outlasts the halvings
_STEADY = 0.75  # a slope that keeps this share of itself from half as far out does not die away


@dataclass(frozen=True, eq=False)
class Probe:
    """Each method gives a point at which it finds its fault. Points that overflow are left out."""

    value: Function
    slope: Function
    points: Array

    @cached_property
    def _samples(self) -> tuple[Array, Array, Array]:
        with np.errstate(all="ignore"):
            values, slopes = self.value(self.points), self.slope(self.points)
        finite = np.isfinite(values) & np.isfinite(slopes)
        return self.points[finite], values[finite], 1.0 * slopes[finite]

    @cached_property
    def _noise(self) -> Array:
        """In each gap between two points."""
        x, _, slopes = self._samples
        usual = np.abs(slopes[np.abs(x) <= NEAR]).max(initial=0.0)
        return _NOISE * np.maximum(np.maximum(np.abs(slopes[1:]), np.abs(slopes[:-1])), usual)

    def concave_at(self) -> float | None:
        x, _, slopes = self._samples
        return _nearest(x[1:][np.diff(slopes) < -self._noise])

    def mismatch_at(self) -> float | None:
        """A convex function's mean slope over a gap lies between those at the gap's ends."""
        x, values, slopes = self._samples
        mean = np.diff(values) / np.diff(x)
        slack = self._noise + _ROUNDING * np.abs(values[1:]) / np.diff(x)
        return _nearest(x[1:][(mean < slopes[:-1] - slack) | (mean > slopes[1:] + slack)])

    def falls_towards(self) -> str | None:
        """The end at which it still falls at a steady rate."""
        x, _, slopes = self._samples
        for end, outwards, name in ((0, -1, "−∞"), (-1, 1, "+∞")) if len(x) > 1 else ():
            fall, before = -outwards * slopes[end], -outwards * np.interp(x[end] / 2, x, slopes)
            if fall > max(self._noise[end], _STEADY * before):
                return name
        return None

    def kink_at(self) -> float | None:
        """Each gap is halved again and again, towards the side on which the slope rises more."""
        x, _, slopes = self._samples
        low, high, below, above = x[:-1], x[1:], slopes[:-1], slopes[1:]
        with np.errstate(all="ignore"):
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                slope = self.slope(middle)
                left = slope - below > above - slope
                low, below = np.where(left, (low, below), (middle, slope))
                high, above = np.where(left, (middle, slope), (high, above))
        return _nearest(low[above - below > np.maximum(_JUMP * np.diff(slopes), self._noise)])


def _nearest(points: Array) -> float | None:
    """To zero, and without the digits that the search leaves."""
    return round(float(points[np.abs(points).argmin()]), 6) + 0.0 if len(points) else None


def probe_of(loss: Loss, y: float, points: Array = POINTS) -> Probe:
    return Probe(
        lambda p: loss.value(p, np.full(len(p), y)),
        lambda p: loss.derivative(p, np.full(len(p), y)),
        points,
    )


def targets_for(loss: Loss) -> list[float]:
    """A few that the loss accepts."""
    if loss.classifies:
        return [1.0, -1.0]
    return [y for y in (1.0, 0.5, 2.0) if not loss.refusal(np.array([y, 1.0]))] or [1.0]


def kink_of(loss: Loss) -> tuple[float, float] | None:
    """A p and a y at which its derivative jumps. The exact solver gets nowhere on such a loss."""
    if loss.quadratic or loss.joint or type(loss).__module__.startswith("pipeline.core.losses."):
        return None
    found = ((probe_of(loss, y).kink_at(), y) for y in targets_for(loss))
    return next(((p, y) for p, y in found if p is not None), None)
