"""The features that `data.expand` adds. Each class is also the schema of its part of `model.json`.

A term is a list of calls to NumPy, SciPy and pandas, so a scikit-learn pipeline can make the same
calls without etasweep.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import attrgetter, methodcaller
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from msgspec import Struct, structs
from scipy import sparse

from pipeline.core.arrays import Array, Matrix
from pipeline.data.reading.table import unique

Step = Callable[[Any], Any]
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def run(steps: Sequence[Step], cells: Array) -> Array:
    return reduce(lambda values, step: step(values), steps, cells)


class _Term(Struct, frozen=True, kw_only=True, tag=str.lower, tag_field="term"):
    """Its `steps` turn the encoded features `inputs`, as (n, inputs), into (n, width)."""

    inputs: tuple[int, ...]
    keeps_gaps: ClassVar[bool] = True
    """Whether a gap gives gaps, which a fit then fills with their means."""

    def steps(self) -> list[Step]:
        raise NotImplementedError

    def names(self, features: Sequence[str]) -> list[str]:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return 1

    def __call__(self, cells: Array) -> Array:
        return run(self.steps(), cells).reshape(len(cells), self.width)


class Log(_Term, frozen=True):
    """log(max(x, floor) + shift), which takes the place of x."""

    floor: float
    shift: float

    def steps(self) -> list[Step]:
        return [partial(np.maximum, self.floor), partial(np.add, self.shift), np.log]

    def names(self, features: Sequence[str]) -> list[str]:
        plus = f" + {self.shift:g}" if self.shift else ""
        return [f"log({features[self.inputs[0]]}{plus})"]


class Spline(_Term, frozen=True):
    """Smooth steps from 0 to 1, which are sums of B-splines. Beyond the knots they stay level.

    A penalty on their weights favours a smooth curve. And where a fold has no rows, its curve goes
    on level, as the saved model's does beyond its last knot.
    """

    knots: tuple[float, ...]
    degree: int
    log: Log | None = None

    @property
    def width(self) -> int:
        return len(self.knots) + self.degree - 2

    def steps(self) -> list[Step]:
        from scipy.interpolate import BSpline  # slow to import

        knots = self.log(np.array(self.knots)).ravel() if self.log else np.array(self.knots)
        sums = np.tri(self.width + 1, self.width, -1)
        return [
            *(self.log.steps() if self.log else ()),
            methodcaller("clip", knots[0], knots[-1]),
            np.ravel,
            BSpline(np.pad(knots, self.degree, "edge"), sums, self.degree),
        ]

    def names(self, features: Sequence[str]) -> list[str]:
        return [f"{features[self.inputs[0]]}: spline {i + 1}" for i in range(self.width)]


class Cycle(_Term, frozen=True):
    """An indicator for each weekday, month or hour that training saw."""

    part: str
    unit: str
    """D if the column holds days, and h if it holds hours."""
    levels: tuple[int, ...] = ()
    keeps_gaps = False

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def labels(self) -> list[str]:
        names = {"weekday": WEEKDAYS, "month": ("", *MONTHS), "hour": range(24)}[self.part]
        return [str(names[level]) for level in self.levels]

    def reading(self) -> list[Step]:
        return [
            np.ravel,
            # In a float of days, 08:00 may be stored as just before it.
            partial(np.add, 1e-8),
            partial(pd.to_datetime, unit=self.unit, errors="coerce"),
            attrgetter("day_of_week" if self.part == "weekday" else self.part),
            np.asarray,
        ]

    def steps(self) -> list[Step]:
        indicators = partial(np.equal.outer, self.levels), np.transpose
        return [*self.reading(), *indicators, methodcaller("astype", float)]

    def names(self, features: Sequence[str]) -> list[str]:
        return [f"{features[self.inputs[0]]}: {self.part}={label}" for label in self.labels]


class Factor(Struct, frozen=True):
    """(x − centre) / unit, with x clipped to its ends."""

    low: float
    high: float
    centre: float
    unit: float


class Pair(_Term, frozen=True):
    """The product of two factors. With a gap, it is 0."""

    factors: tuple[Factor, ...]
    keeps_gaps = False

    def steps(self) -> list[Step]:
        low, high, centre, unit = np.transpose([structs.astuple(each) for each in self.factors])
        return [
            methodcaller("clip", low, high),
            partial(np.add, -centre),
            partial(np.multiply, 1 / unit),
            methodcaller("prod", axis=1, keepdims=True),
            np.nan_to_num,
        ]

    def names(self, features: Sequence[str]) -> list[str]:
        return [" × ".join(features[j] for j in self.inputs)]


Term = Log | Spline | Cycle | Pair


@dataclass(frozen=True)
class Expansion:
    """The encoded features keep their places, a logarithm in its column's, and the rest follow."""

    encoded: tuple[str, ...]
    terms: tuple[Term, ...] = ()
    unscaled: tuple[int, ...] = ()
    """Indicators that a fit takes as they are, as it does all that follows the encoded features."""

    @cached_property
    def places(self) -> dict[Term, range]:
        """Of each term among the columns of `beside`."""
        ends = np.cumsum([len(self.encoded), *(term.width for term in self.terms)]).tolist()
        return dict(zip(self.terms, map(range, ends[:-1], ends[1:], strict=True), strict=True))

    @property
    def kinds(self) -> set[str]:
        """The words of `data.expand` that have had an effect."""
        words = {Log: "log", Cycle: "calendar", Spline: "splines", Pair: "pairs"}
        found = {words[type(term)] for term in self.terms}
        return found | {"unscaled"} if self.unscaled else found

    @cached_property
    def added(self) -> int:
        return sum(term.width for term in self.terms)

    def columns(self, terms: Sequence[Term]) -> Array:
        """Those of `beside` that are the features of an expansion with just these terms."""
        found, later = np.arange(len(self.encoded)), list[int]()
        for term in terms:
            if isinstance(term, Log):
                found[term.inputs[0]] = self.places[term].start
            else:
                later += self.places[term]
        return np.append(found, np.array(later, int))

    @cached_property
    def makers(self) -> list[Term | None]:
        """For each feature, the term that it comes from."""
        by_column = {column: term for term, place in self.places.items() for column in place}
        return [by_column.get(column) for column in self.columns(self.terms).tolist()]

    @cached_property
    def features(self) -> tuple[str, ...]:
        if not self.terms:
            return self.encoded
        names = [*self.encoded, *(n for term in self.terms for n in term.names(self.encoded))]
        return unique([names[j] for j in self.columns(self.terms)])

    def write(self, X: Matrix, out: Array) -> Array:
        """Fills `out` with the terms of these encoded rows."""
        X, d = X.tocsc() if sparse.issparse(X) else X, len(self.encoded)
        for term, place in self.places.items():
            cells = X[:, term.inputs].toarray() if sparse.issparse(X) else X[:, term.inputs]
            out[:, place.start - d : place.stop - d] = term(cells)
        return out

    def beside(self, X: Matrix) -> Matrix:
        """Encoded rows, and then all their terms."""
        added = self.write(X, np.empty((X.shape[0], self.added)))
        return sparse.hstack([X, added], format="csr") if sparse.issparse(X) else np.c_[X, added]

    def __call__(self, X: Matrix) -> Matrix:
        return self.beside(X)[:, self.columns(self.terms)] if self.terms else X
