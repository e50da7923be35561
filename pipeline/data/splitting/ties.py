"""What ties rows together or orders them, and the draws and cuts that respect it."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from pipeline.core.arrays import Array
from pipeline.data.reading.spelling import cell_text
from pipeline.data.wording import quoted

_LEAST_TESTED = 3  # units of a class: with fewer, all are needed to learn and to validate


@dataclass(frozen=True, eq=False)
class Ties:
    """Rows with equal `values` stay on one side of every split. A time also orders them."""

    kind: Literal["none", "copies", "group", "time"] = "none"
    values: Array = field(default_factory=lambda: np.zeros(0))
    """Whole numbers from 0, unless they are times."""
    column: str = ""
    dated: bool = False
    """Whether a time counts days since 1970."""
    labels: tuple[str, ...] = ()
    """What a time counts instead, if it is text."""

    def take(self, rows: Array | slice) -> Self:
        return self if self.kind == "none" else replace(self, values=self.values[rows])

    def units(self, n: int) -> Array:
        """Each row's group, moment or set of copies, counted from 0."""
        if self.kind == "none":
            return np.arange(n)
        if self.kind == "time":
            return np.r_[0, np.cumsum(np.diff(self.values) != 0)]
        return (np.cumsum(np.bincount(self.values) > 0) - 1)[self.values]

    @property
    def noun(self) -> str:
        """What a unit is called."""
        nouns = {"none": "row", "copies": "different row", "group": "group", "time": "moment"}
        return nouns[self.kind]

    @property
    def manner(self) -> str:
        """How it splits rows."""
        return {
            "none": "at random",
            "copies": "at random, with the copies of a row on one side",
            "group": f"by {quoted(self.column)}, with each group on one side",
            "time": f"by time ({quoted(self.column)})",
        }[self.kind]

    def spelt(self, moment: float) -> str:
        if self.dated:
            stamp = np.datetime64(round(moment * 86_400), "s")
            return str(stamp).removesuffix("T00:00:00").replace("T", " ")
        return self.labels[int(moment)] if self.labels else cell_text(float(moment))


def _strata(units: Array, sizes: Array, classes: Array | None) -> Array:
    """For each unit its rarest class. Of two: 0 with no positive row, 2 with no other, else 1."""
    if classes is None:
        return np.zeros(len(sizes), dtype=np.int8)
    if classes.max() < 2:
        hits = np.bincount(units, classes, len(sizes))
        return (hits > 0).astype(np.int8) + (hits == sizes)
    strata = np.zeros(len(sizes), dtype=np.int16)
    rarest_last = np.argsort(-np.bincount(classes)[classes], kind="stable")
    strata[units[rarest_last]] = classes[rarest_last]
    return strata


def shuffled(units: Array, classes: Array | None, seed: int) -> Array:
    """The units in an order of which every even sample is random, and alike in classes and size."""
    sizes = np.bincount(units)
    order = np.random.default_rng([seed, len(units)]).permutation(len(sizes))
    if len(sizes) < len(units):
        order = order[np.argsort(-sizes[order], kind="stable")]
    return order[np.argsort(_strata(units, sizes, classes)[order], kind="stable")]


def cuts(time: Array, wanted: Array) -> Array:
    """The places between two moments of a rising `time` that are nearest to the wanted ones."""
    places = np.flatnonzero(np.diff(time)) + 1
    above = np.searchsorted(places, wanted).clip(max=len(places) - 1)
    below = (above - 1).clip(min=0)
    return np.unique(
        places[np.where(wanted - places[below] < places[above] - wanted, below, above)]
    )


def set_aside(ties: Ties, n: int, classes: Array | None, fraction: float, seed: int) -> Array:
    """Which rows are for the test: the latest, or a draw with the classes' shares.

    At least one unit is left for training.
    """
    tested = np.zeros(n, dtype=bool)
    if not fraction:
        return tested
    if ties.kind == "time":
        tested[cuts(ties.values, np.array([n - round(fraction * n)]))[0] :] = True
        return tested
    units = ties.units(n)
    sizes = np.bincount(units)
    order = np.random.default_rng(seed).permutation(len(sizes))
    strata = _strata(units, sizes, classes)
    for stratum in range(strata.max() + 1):
        own = order[strata[order] == stratum]
        if len(own) >= (2 if classes is None else _LEAST_TESTED):
            _draw(own, sizes, fraction, tested)
    if not tested.any():
        _draw(order, sizes, fraction, tested)
    return tested[units]


def _draw(order: Array, sizes: Array, fraction: float, tested: Array) -> None:
    """Mark the first units, passing over any that is much larger than their whole share."""
    wanted = round(fraction * sizes[order].sum())
    order = order[np.argsort(sizes[order] > 1.5 * wanted, kind="stable")]
    count = 1 + int(np.argmin(np.abs(np.cumsum(sizes[order]) - wanted)))
    tested[order[: min(count, len(order) - 1)]] = True
