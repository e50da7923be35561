"""Validation splits of the training rows, each with its own filling and scaling.

The rows are stored once, in blocks, as [values | added terms | which are missing | 1]. A split is
some of the blocks and a transform of those columns that it learns from its own training blocks
alone. The transform also picks the split's own terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import MANY_BLOCKS, Block, Design, to_dense
from pipeline.core.threads import parallel_map
from pipeline.data.expansion.terms import Expansion
from pipeline.data.ranges import far_outside
from pipeline.data.splitting.noise import rounding_noise
from pipeline.data.splitting.splitters import Fold, Partition
from pipeline.data.splitting.wild import WildCell, tame

_SMALL = 250_000  # numbers in a design that is cheaper to write out than to transform on the fly
_ALL_SMALL = 50_000_000  # numbers in such designs of all the folds together


@dataclass(frozen=True, eq=False)
class Subset:
    """Some training rows as a solver sees them, and their positions among all training rows."""

    design: Design
    rows: Array


@dataclass(frozen=True, eq=False)
class Split:
    train: Subset
    held_out: tuple[Subset, ...]
    centre: Array
    factor: Array
    """A scaled column is (column − centre) · factor, in the user's units."""
    mean: Array
    """Also what fills a missing value."""
    spread: Array
    span: tuple[Array, Array]
    """Each encoded column's least and greatest value in training."""
    wild: tuple[WildCell, ...]
    """Of the held-out rows, by their position among all training rows."""

    def in_user_units(self, W: Array) -> tuple[Array, Array]:
        """Weights (…, d) and intercepts (…) for the unscaled columns."""
        d = len(self.factor)
        weights = W[..., :d] * self.factor
        return weights, W[..., d:].sum(axis=-1) - weights @ self.centre

    def in_solver_units(self, V: Array) -> Array:
        """The inverse, for rows of weights that end in the intercept if there is one."""
        d = len(self.factor)
        weights = np.divide(V[:, :d], self.factor, out=0 * V[:, :d], where=self.factor != 0)
        return np.hstack([weights, V[:, d:] + V[:, :d] @ self.centre[:, None]])


class Folds:
    def __init__(
        self,
        X: Matrix,
        y: Array,
        partition: Partition,
        scale: str,
        intercept: bool,
        weights: Array | None = None,
        first: Folds | None = None,
        expansions: Sequence[Expansion] = (),
    ) -> None:
        """`first` holds the first rows of X, and lends the blocks that the partitions share.

        `expansions` are those of the whole fit and of each fold. They are equally wide.
        """
        self._own = expansions or [Expansion(("",) * X.shape[1])] * (1 + len(partition.folds))
        terms = dict.fromkeys(term for own in self._own for term in own.terms)
        self._all = replace(self._own[0], terms=tuple(terms))
        self._partition, self._scale, self._intercept = partition, scale, intercept
        self._X, self._d, self._weights = X, X.shape[1] + self._all.added, weights
        self._shift: Array
        self._holed: Array
        self._stored: dict[int, tuple[Block, Array]] = {}
        if first and not (terms or first._all.terms) and first._can_store(X[first._X.shape[0] :]):
            self._shift, self._holed, self._stored = first._shift, first._holed, {**first._stored}
        else:
            shift, holed = _survey(X)
            gappy = [self._all.places[t] for t in terms if t.keeps_gaps and t.inputs[0] in holed]
            self._shift = np.pad(shift, (0, self._all.added))
            self._holed = np.concatenate([holed, *gappy])
        new = [rows for rows in partition.blocks if id(rows) not in self._stored]
        made = parallel_map(lambda rows: self._store(_taken(X, rows), rows), new, X.size > _SMALL)
        self._stored.update(zip(map(id, new), made, strict=True))
        stored = [self._stored[id(rows)] for rows in partition.blocks]
        self._blocks = [block for block, _ in stored]
        self._masses = np.array([block.sums[-1] for block in self._blocks])
        self._moments = np.array([moments for _, moments in stored])
        low, high = np.fmin.reduce(self._moments[:, 3]), np.fmax.reduce(self._moments[:, 4])
        ends = ((end + self._shift)[: X.shape[1]] for end in (low, high))
        self._noise = np.pad(rounding_noise(X, y, *ends), (0, self._all.added))

    @cached_property
    def full(self) -> Split:
        return self._split(self._partition.whole, self._own[0])

    @cached_property
    def splits(self) -> list[Split]:
        return [*map(self._split, self._partition.folds, self._own[1:], strict=True)]

    @cached_property
    def _joined(self) -> Block:
        """All of a small table. A fold takes its rows from it sooner than it joins its blocks."""
        rows = np.vstack([to_dense(block.rows) for block in self._blocks])
        order = np.concatenate(self._partition.blocks)
        return Block(rows, None if self._weights is None else self._weights[order])

    def _can_store(self, X: Matrix) -> bool:
        return isinstance(X, np.ndarray) and bool(np.isin(_survey(X)[1], self._holed).all())

    def _store(self, X: Matrix, rows: Array) -> tuple[Block, Array]:
        """A block, and its columns' count, sum, sum of squares, least and greatest value."""
        (n, encoded), d = X.shape, self._d
        weights = None if self._weights is None else self._weights[rows]
        if sparse.issparse(X):
            X = self._all.beside(X) if self._all.terms else X
            X.data -= self._shift[X.indices]
            holes = X.copy()
            holes.data = np.isnan(X.data).astype(float)
            low, high = (to_dense(end(axis=0)).ravel() for end in (X.nanmin, X.nanmax))
            X.data[np.isnan(X.data)] = 0.0
            raw = sparse.hstack([X, holes[:, self._holed], np.ones((n, 1))], format="csr")
            raw.eliminate_zeros()
            squares = np.bincount(X.indices, X.data**2, d) if weights is None else weights @ X**2
        else:
            raw = np.empty((n, d + len(self._holed) + 1))
            values = raw[:, :d]
            np.subtract(X, self._shift[:encoded], out=values[:, :encoded])
            self._all.write(X, values[:, encoded:])
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            raw[:, d:-1], raw[:, -1] = np.isnan(values[:, self._holed]), 1.0
            if len(self._holed):
                values[np.isnan(values)] = 0.0
            squares = np.einsum(
                "ij,ij->j", values if weights is None else values * weights[:, None], values
            )
        block = Block(raw, weights)
        sums = block.sums
        counts = np.full(d, sums[-1])
        counts[self._holed] -= sums[d:-1]
        return block, np.array([counts, sums[:d], squares, low, high])

    def _split(self, fold: Fold, own: Expansion) -> Split:
        train, held, positions = np.array(fold.train), fold.held_out, self._partition.blocks
        n = self._masses[train].sum()
        counts, sums, squares, lows, highs = self._moments[train].transpose(1, 0, 2)
        low, high = np.fmin.reduce(lows), np.fmax.reduce(highs)
        low[np.isnan(low)] = high[np.isnan(high)] = 0.0
        mean = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-12 * n)
        variance = np.maximum(squares.sum(axis=0) - mean * sums.sum(axis=0), 0.0) / n
        # A column that varies only by rounding, such as 0.1 + 0.2 beside 0.3, is constant.
        varies = (high - low > 1e-14 * np.abs(mean + self._shift)) & ~self._noise
        spread = np.sqrt(variance) * varies

        # Centring would add an intercept, so without one the columns are only rescaled.
        centre = {"standard": mean, "minmax": low}.get(self._scale) if self._intercept else None
        centre = -self._shift if centre is None else centre
        width = {"standard": spread, "minmax": (high - low) * varies}.get(self._scale)
        columns, encoded = self._all.columns(own.terms), self._X.shape[1]
        # An added term is bounded. Scaling would blow up one that training has barely touched.
        learnt = np.ones(self._d, bool)
        learnt[columns[encoded:]] = learnt[list(own.unscaled)] = False
        width = np.ones(self._d) if width is None else np.where(learnt, width, 1.0)
        factor = np.divide(1.0, width, out=np.full(self._d, 1.0 - self._intercept), where=width > 0)
        if self._intercept:
            factor *= varies

        transform = self._transform(centre, factor, mean, columns)
        sizes = np.where(learnt, factor * np.hypot(spread, mean - centre), factor)[columns]
        unit = float(sizes[sizes > 0].min(initial=1.0 if self._intercept else sizes.max())) or 1.0

        small = min(_SMALL, _ALL_SMALL // len(positions))
        if len(train) > MANY_BLOCKS and self._X.shape[0] * transform.shape[0] <= small:
            blocks = [self._joined.take(self._partition.among_all(train))]
            rows = self._partition.rows(train)
        else:
            blocks = [self._blocks[i] for i in fold.train]
            rows = np.concatenate([positions[i] for i in fold.train])
        design = Design(tuple(blocks), transform, self._intercept, unit)
        is_small = design.n * design.p <= min(small, design.work)

        span = np.where(varies, [low + self._shift, high + self._shift], 0.0)[:, :encoded]
        held_out, wild = [], list[WildCell]()
        for i in held:
            block = self._blocks[i]
            if far_outside((self._moments[i, 3:] + self._shift)[:, :encoded], *span).any():
                X, cells = tame(self._X[positions[i]], *span)
                block = self._store(X, positions[i])[0]
                wild += [cell._replace(row=positions[i][cell.row]) for cell in cells]
            held_out.append(Subset(replace(design, blocks=(block,)), positions[i]))
        return Split(
            train=Subset(design.densified() if is_small else design, rows),
            held_out=tuple(held_out),
            centre=(centre + self._shift)[columns],
            factor=factor[columns],
            mean=(mean + self._shift)[columns],
            spread=spread[columns],
            span=(span[0], span[1]),
            wild=tuple(wild),
        )

    def _transform(self, centre: Array, factor: Array, fill: Array, used: Array) -> Matrix:
        """Each raw column feeds one column at most, and the last, of ones, feeds them all."""
        place, p = np.full(self._d, -1), len(used) + self._intercept
        place[used] = np.arange(len(used))
        feeds = np.concatenate([place, place[self._holed]])
        entries = np.concatenate([factor, (fill * factor)[self._holed]])[feeds >= 0]
        entries = np.concatenate([entries, np.append((-centre * factor)[used], 1.0)[:p]])
        columns = np.concatenate([feeds[feeds >= 0], np.arange(p)])
        ends = np.concatenate([[0], np.cumsum(feeds >= 0), [len(columns)]])
        return sparse.csr_array((entries, columns, ends), shape=(len(feeds) + 1, p))


def _taken(X: Matrix, rows: Array) -> Matrix:
    """Dense rows that follow one another, as in a split by time, need no copy."""
    run = isinstance(X, np.ndarray) and (np.diff(rows) == 1).all()
    return X[rows[0] : rows[-1] + 1] if run else X[rows]


def _survey(X: Matrix) -> tuple[Array, Array]:
    """A value to subtract from each column, and which columns have missing values.

    The subtraction is undone exactly. It keeps a large offset, as of a date, from cancelling the
    digits of the column's variance. A sparse column is shifted only if it is full.
    """
    if sparse.issparse(X):
        n, d = X.shape
        missing = np.isnan(X.data)
        stored = np.bincount(X.indices, minlength=d)
        holes = np.bincount(X.indices[missing], minlength=d)
        sums = np.bincount(X.indices, np.where(missing, 0.0, X.data), d)
        return np.where(stored == n, sums / np.maximum(n - holes, 1), 0.0), np.flatnonzero(holes)
    shift = X.mean(axis=0)
    holed = np.flatnonzero(np.isnan(shift))
    for j in holed:
        known = X[~np.isnan(X[:, j]), j]
        shift[j] = known.mean() if len(known) else 0.0
    return shift, holed
