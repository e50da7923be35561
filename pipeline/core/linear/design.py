"""The design matrix X, kept as blocks of raw rows times a sparse transform.

Scaling, centring, filling and the intercept are all linear maps of the raw columns. So folds share
one copy of the rows and of their Gram matrices, and a sparse table stays sparse once centred.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Array, Matrix, row_dots
from pipeline.core.linear.correlations import Correlations
from pipeline.core.threads import THREAD_WORK, in_shares, parallel_map

_CACHED_NUMBERS = 32_768  # a piece of rows, and its predictions, should stay in the CPU's cache
_SHARES = 8
_FEW_COLUMNS = 100  # up to which a dense product with the transform is the faster
_RUN_ROWS = 1024  # enough for a product to outweigh adding it to the others
_FILLED = 0.05  # the share of cells above which dense products beat a sparse one
PACKING_PAYS = 4  # vectors; for fewer, a product each is faster than one for all
MANY_BLOCKS = 20  # from which on Python's time for each outweighs the arithmetic

Piece = tuple[Matrix, slice]


def to_dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _gram(rows: Matrix, roots: Array | None = None) -> Array:
    """Of the rows, each times its entry of `roots` (n, 1)."""
    n, width = rows.shape
    if not isinstance(rows, np.ndarray) and rows.nnz > _FILLED * n * width:
        cuts = [slice(start, start + _RUN_ROWS) for start in range(0, n, _RUN_ROWS)]
        grams = (_gram(rows[cut].toarray(), None if roots is None else roots[cut]) for cut in cuts)
        return reduce(np.add, grams)
    rows = rows if roots is None else rows * roots
    return to_dense(rows.T @ rows)


def times(W: Array, rows: Matrix) -> Array:
    """W rowsᵀ, without the transposed objects that SciPy would make."""
    if not isinstance(rows, np.ndarray):
        return (rows @ W.T).T
    return (W[:, None] @ rows.T)[:, 0] if len(W) < PACKING_PAYS else W @ rows.T


def _sandwich(outer: Matrix | None, symmetric: Array) -> Array:
    return symmetric if outer is None else outer @ (outer @ symmetric).T


@dataclass(frozen=True, eq=False)
class Block:
    rows: Matrix
    weights: Array | None = None
    """How many rows each counts as."""
    _combined: dict[bytes, Array] = field(default_factory=dict, init=False, repr=False)

    def take(self, index: Array) -> Block:
        return Block(self.rows[index], None if self.weights is None else self.weights[index])

    @cached_property
    def single(self) -> Block:
        """In float32."""
        return Block(self.rows.astype(np.float32), self.weights)

    @cached_property
    def gram(self) -> Array:
        return _gram(self.rows, None if self.weights is None else np.sqrt(self.weights)[:, None])

    @cached_property
    def sums(self) -> Array:
        return self.combined(np.ones(self.rows.shape[0]))

    def combined(self, factors: Array) -> Array:
        """The sum of the rows times these factors and their weights. It is remembered."""
        if (key := factors.tobytes()) not in self._combined:
            weighed = factors if self.weights is None else factors * self.weights
            self._combined[key] = weighed @ self.rows
        return self._combined[key]


@dataclass(frozen=True, eq=False)
class Design:
    """X = stacked blocks @ transform, of shape (n, p). With an intercept its last column is 1.

    So is the last raw column, where there is a transform.
    """

    blocks: tuple[Block, ...]
    transform: Matrix | None = None
    intercept: bool = False
    unit: float = 1.0
    """The root mean square of the smallest column that is not zero."""

    @classmethod
    def of(cls, X: Matrix, intercept: bool = False, weights: Array | None = None) -> Design:
        """X as it is, with a column of ones added for an intercept."""
        if intercept:
            ones = np.ones((X.shape[0], 1))
            X = sparse.hstack([X, ones], format="csr") if sparse.issparse(X) else np.c_[X, ones]
        return cls((Block(X, weights),), intercept=intercept)

    @cached_property
    def n(self) -> int:
        return sum(block.rows.shape[0] for block in self.blocks)

    @cached_property
    def weights(self) -> Array | None:
        found = [block.weights for block in self.blocks if block.weights is not None]
        return np.concatenate(found) if found else None

    @cached_property
    def mass(self) -> float:
        """The rows, each counted by its weight."""
        return float(self.n if self.weights is None else self.weights.sum())

    @cached_property
    def p(self) -> int:
        return (self.blocks[0].rows if self.transform is None else self.transform).shape[1]

    @cached_property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.blocks[0].rows)

    @cached_property
    def work(self) -> int:
        """Dense multiplications that take as long as one product with a vector."""
        return sum(block.rows.size for block in self.blocks) * (10 if self.is_sparse else 1)

    @cached_property
    def mask(self) -> Array:
        """1 for a weight and 0 for the intercept."""
        return np.r_[np.ones(self.p - self.intercept), np.zeros(int(self.intercept))]

    @cached_property
    def gram(self) -> Array:
        """XᵀX, with the rows' weights."""
        return self.inner()

    @cached_property
    def correlations(self) -> Correlations:
        return Correlations.of(self)

    def inner(self, weights: Array | None = None, columns: Array | None = None) -> Array:
        """Xᵀ diag(weights) X for weights ≥ 0; by default the rows' own, and all columns."""
        if weights is None:
            blocks = self.blocks
            # Not for a fold's block: other fits have formed its product, or will use it.
            alone = len(blocks) == 1 and self.transform is None and self.weights is None
            if alone and self.work * self.p > 10 * THREAD_WORK:
                blocks = tuple(Block(rows) for rows, _ in self.pieces(-(-self.n // 2)))
            parallel_map(lambda block: block.gram, [b for b in blocks if "gram" not in vars(b)])
            return _sandwich(self._transposed, reduce(np.add, [block.gram for block in blocks]))
        used, back, roots = None, self._transposed, np.sqrt(weights)[:, None]
        if columns is not None and len(columns) < self.p:
            used = columns
            if back is not None:
                back = self._by_column[columns]
                used, places = np.unique(back.indices, return_inverse=True)
                back = sparse.csr_array((back.data, places, back.indptr), (len(columns), len(used)))

        def share(pieces: list[Piece]) -> Array:
            parts = ((r if used is None else r[:, used], roots[span]) for r, span in pieces)
            if len(pieces) > 1 and self.n <= _RUN_ROWS and not self.is_sparse:
                return _gram(*map(np.concatenate, zip(*parts, strict=True)))
            return reduce(np.add, (_gram(*part) for part in parts))

        work = self.n * (self.p if used is None else len(used)) ** 2 / 2
        shares = in_shares(share, list(self.pieces(self._run_rows)), work / 2)
        return _sandwich(back, reduce(np.add, shares))

    def squares(self, weights: Array) -> Array:
        """The diagonal of Xᵀ diag(h) X, for each row h of `weights`."""
        parts = [(weights[:, span], rows) for rows, span in self.pieces(self._run_rows)]
        squares = reduce(np.add, (h @ rows**2 for h, rows in parts))
        if self._transposed is None:
            return squares
        # A column of X is a constant plus raw columns that are never both filled in one row.
        sums, constant = reduce(np.add, (h @ rows for h, rows in parts)), self.constants
        crossed = 2 * constant * (self.from_raw(sums) - sums[:, -1:] * constant)
        return (self._transposed**2 @ squares.T).T + crossed

    @cached_property
    def constants(self) -> Array:
        """What the transform adds to each column."""
        return self.from_raw(np.eye(1, width := self.blocks[0].rows.shape[1], width - 1))[0]

    @property
    def _run_rows(self) -> int:
        return self.n if self.is_sparse else _RUN_ROWS

    @cached_property
    def parted(self) -> tuple[Matrix, Array, Array]:
        """Sparse X without its intercept, as S plus c in every row: S, c and S · c."""
        rows, T, d = self.stacked().blocks[0].rows, self.transform, self.p - self.intercept
        if T is None:
            return rows[:, :d], np.zeros(d), np.zeros(self.n)
        part, centre = sparse.csr_array(rows[:, :-1] @ T[:-1, :d]), T[[-1]].toarray()[0, :d]
        return part, centre, part @ centre

    @cached_property
    def row_squares(self) -> Array:
        """Each row's squared length."""
        if self.is_sparse:
            part, centre, along = self.parted
            return (part**2).sum(axis=1) + 2 * along + centre @ centre + self.intercept
        pieces = (self.columns(rows, np.arange(self.p)) for rows, _ in self.pieces(_RUN_ROWS))
        return np.concatenate([row_dots(X, X) for X in pieces])

    @cached_property
    def _transposed(self) -> Matrix | None:
        return None if self.transform is None else self.transform.T

    @cached_property
    def _by_column(self) -> Matrix:
        return sparse.csr_array(self._transposed)

    @cached_property
    def centred(self) -> bool:
        """Whether the intercept is orthogonal to every other column, or absent."""
        if not self.intercept:
            return True
        return bool(np.all(np.abs(self.sums[:-1]) <= 1e-12 * self.mass * self.unit))

    @cached_property
    def sums(self) -> Array:
        """Of each column, with the rows' weights."""
        return self.from_raw(reduce(np.add, [block.sums for block in self.blocks]))

    def stacked(self) -> Design:
        """The same matrix in one block, with the transform applied if the rows are dense."""
        if len(self.blocks) == 1 and self.transform is None:
            return self
        if self.is_sparse:
            rows = sparse.vstack([block.rows for block in self.blocks], format="csr")
            return replace(self, blocks=(Block(rows, self.weights),))
        return self.densified()

    def densified(self) -> Design:
        X, T = np.empty((self.n, self.p)), self.transform
        if T is not None and T.shape[0] <= _FEW_COLUMNS:
            T = T.toarray()
        for rows, span in self.pieces(max(1, 16 * _CACHED_NUMBERS // self.p)):
            X[span] = to_dense(rows) if T is None else to_dense(rows) @ T
        return replace(self, blocks=(Block(X, self.weights),), transform=None)

    def written_out(self) -> Array:
        """X as an array, which is not to be changed."""
        plain = len(self.blocks) == 1 and self.transform is None
        return to_dense((self if plain else self.densified()).blocks[0].rows)

    def take(self, index: Array) -> Design:
        """Some rows of a stacked design, without their weights."""
        (block,) = self.blocks
        return replace(self, blocks=(Block(block.rows[index]),))

    def narrowed(self, used: Array) -> Design:
        """Just these rising columns, which include any intercept. Sparse rows stay sparse."""
        raw, transform = used, self.transform
        if transform is not None:
            transform = transform[:, used]
            raw = np.union1d(transform.nonzero()[0], [transform.shape[0] - 1])
            transform = transform[raw]
        blocks = tuple(Block(block.rows[:, raw], block.weights) for block in self.blocks)
        return replace(self, blocks=blocks, transform=transform)

    def columns(self, rows: Matrix, used: Array) -> Array:
        """Some columns of X, for one of its `pieces`."""
        if self.transform is None:
            return to_dense(rows[:, used])
        return to_dense(rows @ self.transform[:, used])

    def predict(self, W: Array) -> Array:
        """W Xᵀ, of shape (k, n)."""
        raw = self.to_raw(W)
        return np.hstack([times(raw, rows) for rows in runs(self.blocks)])

    def combine(self, A: Array) -> Array:
        """A X, of shape (k, p)."""
        parts = (A[:, span] @ rows for rows, span in self.pieces(self.n))
        return self.from_raw(reduce(np.add, parts))

    def to_raw(self, W: Array) -> Array:
        return W if self.transform is None else (self.transform @ W.T).T

    def from_raw(self, G: Array) -> Array:
        """A gradient for the raw columns, as one for X's."""
        return G if self._transposed is None else (self._transposed @ G.T).T

    def pull(
        self, W: Array, respond: Callable[[Array, slice], tuple[Array | float, Array]]
    ) -> tuple[Array, Array]:
        """One pass over the rows: Σ totals and Σ R X, for (total, R) = respond(W Xᵀ, rows)."""
        raw = self.to_raw(W)

        def share(pieces: list[Piece]) -> tuple[Array, Array]:
            total: Matrix = 0.0
            pulled: Matrix = 0.0
            for rows, span in pieces:
                part, response = respond(times(raw, rows), span)
                total, pulled = total + part, pulled + times(response, rows.T)
            return total, pulled

        width = max(len(W), raw.shape[1] // 4)
        size = self.n if self.is_sparse else max(128, _CACHED_NUMBERS // width)
        work = self.work * (len(W) + 4)
        (total, pulled), *rest = in_shares(share, list(self.pieces(size)), work, _SHARES)
        for more_total, more_pulled in rest:
            total, pulled = total + more_total, pulled + more_pulled
        return total, self.from_raw(pulled)

    def pieces(self, size: int) -> Iterator[Piece]:
        offset = 0
        for run in runs(self.blocks):
            count = run.shape[0]
            for start in range(0, count, size):
                stop = min(start + size, count)
                yield (
                    run if size >= count else run[start:stop],
                    slice(offset + start, offset + stop),
                )
            offset += count


def runs(blocks: Sequence[Block]) -> Iterator[Matrix]:
    """The blocks' rows in order. Many small ones are joined, since each costs Python's time."""
    step = 1 if len(blocks) <= MANY_BLOCKS else max(1, _RUN_ROWS // blocks[0].rows.shape[0])
    for start in range(0, len(blocks), step):
        first, *rest = (block.rows for block in blocks[start : start + step])
        if not rest:
            yield first
        elif sparse.issparse(first):
            yield sparse.vstack([first, *rest], format="csr")
        else:
            yield np.concatenate([first, *rest])
