"""Which terms a table gets. Only the choice of columns for `pairs` looks at the target."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Array
from pipeline.core.linear.design import to_dense
from pipeline.data.encoding.encoder import Encoder
from pipeline.data.expansion import columns
from pipeline.data.expansion.terms import Expansion, Factor, Pair, Spline, Term
from pipeline.data.spec import spelt
from pipeline.data.splitting.noise import rounding_noise
from pipeline.data.splitting.splitters import Rows
from pipeline.errors import UserError

_MOST_ADDED = 1000  # features, since a fit's time grows with their square or more
_FREE_CELLS, _SHARE_OF_TABLE = 30_000_000, 0.5  # added cells that keep the limit on memory
_LEAST_KNOTS, _USUAL_KNOTS = 3, (5, 12)  # within these, the cube root of the rows
_MOST_PAIRS, _ROWS_A_PAIR = 66, 10  # all the pairs of twelve columns, if the rows allow
_RARE = 0.02  # of the rows: a feature that is 0 in all others says too little about a product
_SAMPLE_CELLS, _LEAST_SAMPLE = 2_000_000, 500  # enough cells, and rows, to rank columns
_RANKED = 16  # columns that are chosen in turn. The others follow in one order
_REDUNDANT = 0.01  # of a column's variance: with less of it left, it is all but a copy


class TooLarge(UserError):
    """`auto` passes over such an expansion."""


@dataclass(frozen=True, eq=False)
class Expander:
    """Makes these `kinds` of `data.expand` for some training rows."""

    kinds: tuple[str, ...]
    encoder: Encoder
    rows: Rows
    validated: Expander | None = None
    """For a refit, that of the training rows. It has the same room, and is never refused."""
    _factors: dict[int, Factor | None] = field(default_factory=dict, init=False)

    @cached_property
    def whole(self) -> Expansion:
        """For a fit on all the rows."""
        pairs = islice(self._pairs(np.arange(len(self.rows.y))), self._most_pairs)
        levels = np.flatnonzero(self._kind == "text").tolist() if "unscaled" in self.kinds else ()
        return Expansion(self.encoder.features, (*self._by_column, *pairs), tuple(levels))

    def trained_on(self, rows: Array) -> Expansion:
        """For a fit on just these rows, whose targets alone choose its pairs.

        Those that `whole` has too keep their places, since solvers share work among the fits.
        """
        pairs = list(islice(self._pairs(rows), self._most_pairs))
        own = {*self._by_column, *pairs}
        others = (pair for pair in pairs if pair not in self.whole.places)
        terms = tuple(term if term in own else next(others) for term in self.whole.terms)
        return replace(self.whole, terms=terms)

    @cached_property
    def _owner(self) -> Array:
        """For each encoded feature, the position of its column."""
        widths = [column.width for column in self.encoder.columns]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def _kind(self) -> Array:
        return np.array([column.kind for column in self.encoder.columns])[self._owner]

    @property
    def _room(self) -> int:
        """How many features may be added."""
        if self.validated:
            return self.validated._room
        cells = _FREE_CELLS + _SHARE_OF_TABLE * self.rows.X.size
        return min(_MOST_ADDED, int(cells / len(self.rows.y)))

    @property
    def _most_pairs(self) -> int:
        """The folds' own pairs are stored too, so the pairs of one fit take a part of the room."""
        most = min(_MOST_PAIRS, math.ceil(len(self.rows.y) / _ROWS_A_PAIR), self._room // 4)
        return most if "pairs" in self.kinds else 0

    def _rising(self, j: int) -> Array | None:
        """A feature's values in order, unless it is constant."""
        values = to_dense(self.rows.X[:, [j]]).ravel()
        values = np.sort(values[~np.isnan(values)])
        if not len(values) or values[0] == values[-1]:
            return None
        is_noise = rounding_noise(values[:, None], 0 * values, values[:1], values[-1:])[0]
        return None if is_noise else values

    @cached_property
    def _by_column(self) -> list[Term]:
        wanted = {"log": ["number"], "calendar": ["date", "time"]}
        wanted["splines"] = ["number", "date", "time"]
        suited = [kind for name in wanted if name in self.kinds for kind in wanted[name]]
        features = np.flatnonzero(np.isin(self._kind, suited)).tolist() if suited else []
        if len(features) > _MOST_ADDED:
            raise self._too_large()
        knots = int(np.clip(np.cbrt(len(self.rows.y)), *_USUAL_KNOTS))
        terms = list[Term]()
        splines = {count: list[Spline]() for count in range(knots, _LEAST_KNOTS - 1, -1)}
        for j in features:
            if (values := self._rising(j)) is None:
                continue
            log = None
            if self._kind[j] != "number" and "calendar" in self.kinds:
                terms += columns.cycles(j, values, self._kind[j])
            if self._kind[j] == "number" and "log" in self.kinds:
                terms += [log] if (log := columns.log(j, values)) else []
            for count, curves in splines.items() if "splines" in self.kinds else ():
                curves += filter(None, [columns.spline(j, values, count, log)])
        for curves in splines.values():  # the most knots that there is room for
            added = sum(term.width for term in (*terms, *curves)) + 2 * self._most_pairs
            if added <= self._room:
                break
        if added > self._room and not self.validated:
            raise self._too_large()
        return [*terms, *curves]

    def _too_large(self) -> TooLarge:
        return TooLarge(
            f"data.expand={spelt(self.kinds)} is too much for this table, which has room for "
            f"{self._room:,} more features. Leave out columns with data.drop, or use "
            "data.expand=auto."
        )

    def _pairs(self, rows: Array) -> Iterator[Pair]:
        """Each further feature with every stronger one. Their number is the same for any rows."""
        stronger: list[tuple[int, Factor]] = []
        for j in self._strongest(rows):
            if j not in self._factors:
                values = self._rising(j)
                self._factors[j] = None if values is None else columns.factor(values)
            if factor := self._factors[j]:
                for other in (each for each in stronger if self._owner[each[0]] != self._owner[j]):
                    inputs, factors = zip(*sorted([other, (j, factor)]), strict=True)
                    yield Pair(factors, inputs=inputs)
                stronger.append((j, factor))

    @cached_property
    def _candidates(self) -> Array:
        """The features that may be in a pair. Of a column's two levels, one says all."""
        X, owner = self.rows.X, self._owner
        filled = (
            np.bincount(X.indices, minlength=len(owner)) if sparse.issparse(X) else (X != 0).sum(0)
        )
        first_of_two = np.r_[np.diff(owner) == 0, False] & (np.bincount(owner) == 2)[owner]
        return np.flatnonzero((filled >= _RARE * X.shape[0]) & ~first_of_two)

    def _strongest(self, rows: Array) -> Iterator[int]:
        """In turn, the feature that adds most to a least-squares fit of the earlier ones."""
        size = max(_SAMPLE_CELLS // max(len(self._candidates), 1), _LEAST_SAMPLE)
        rows = np.random.default_rng(0).permutation(rows)[:size]
        X, y = to_dense(self.rows.X[np.ix_(rows, self._candidates)]), self.rows.y[rows, None]
        weights = np.ones(len(rows)) if self.rows.weights is None else self.rows.weights[rows]
        if self.rows.offset is not None:  # the rate, which counts by its exposure
            exposure = np.exp(self.rows.offset[rows])
            y, weights = y / exposure[:, None], weights * exposure
        elif self.encoder.classes:
            y = y == np.unique(y)
        known, roots = ~np.isnan(X), np.sqrt(weights)
        X = np.where(known, X - np.nansum(X, axis=0) / np.maximum(known.sum(axis=0), 1), 0.0)
        X, y = X * roots[:, None], y * roots[:, None]
        least = _REDUNDANT * (X**2).sum(axis=0) + 1e-300
        waiting, fitted = np.arange(X.shape[1]), roots  # the intercept comes first
        for _ in range(min(_RANKED, X.shape[1])):
            X -= np.outer(fitted, fitted @ X / (fitted @ fitted or 1.0))
            gains = ((y.T @ X) ** 2).sum(axis=0) / np.maximum((X**2).sum(axis=0), least)
            best, *others = waiting[np.argsort(-gains[waiting], kind="stable")]
            waiting, fitted = np.array(others, int), X[:, best]
            yield int(self._candidates[best])
        yield from self._candidates[waiting].tolist()
