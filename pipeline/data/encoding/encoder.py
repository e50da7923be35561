"""From a table's columns to a matrix of features, the same way for every table."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.data.encoding.columns import Column, infinite, numbers_of
from pipeline.data.limits import require_room
from pipeline.data.reading.reader import read
from pipeline.data.reading.table import Table, unique
from pipeline.data.spec import Reading
from pipeline.data.wording import count, listing
from pipeline.errors import UserError, nearest

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Encoder:
    """Everything learnt from the training rows about how to read a table."""

    columns: tuple[Column, ...]
    target: str
    classes: tuple[Any, Any] | None  # negative first
    layout: tuple[str, ...]  # all columns of the training table, for tables without names
    sparse: bool
    reading: Reading

    @cached_property
    def features(self) -> tuple[str, ...]:
        names = [feature for column in self.columns for feature in column.features]
        return unique(names, reserved=["(intercept)"])

    def transform(self, source: Any, **keys: Any) -> Matrix:
        """Encode a path, DataFrame or matrix. `keys` replace the remembered reader keys."""
        encoder = replace(self, reading=replace(self.reading, **keys)) if keys else self
        table = encoder.read(source)
        return encoder.encode(table, np.arange(len(table)))

    def read(self, source: Any) -> Table:
        """A new table, with its columns named as in training."""
        needed = [column.name for column in self.columns]
        table = read(source, self.reading, needed)
        if table.libsvm:
            return self._widened(table)
        if not table.named:
            return self._by_position(table)
        found = {table.match(name): name for name in (*needed, self.target) if name not in table}
        table = table.renamed(unique([found.get(name, name) for name in table.names]))
        if absent := [name for name in needed if name not in table]:
            spare = sorted(set(table.names) - {*needed, self.target})
            hint = nearest(absent[0], spare) if spare else ""
            raise UserError(
                f"The model needs {count(len(absent), 'column')} that {table.label} lacks: "
                f"{listing(absent)}. Add or rename {'it' if len(absent) == 1 else 'them'}. "
                f"{hint if hint.startswith('Did') else ''}".strip()
            )
        return table

    def encode(self, table: Table, rows: np.ndarray) -> Matrix:
        """The features of these rows: unscaled, with NaN for a missing number."""
        starts = np.cumsum([0, *(len(c.levels) or 1 for c in self.columns)]).tolist()
        plain: dict[int, int] = {}  # feature → column of `table.numbers`
        others: dict[int, Column] = {}  # first feature → column
        for start, column in zip(starts, self.columns, strict=False):
            if column.kind == "number" and column.name in table.numeric:
                plain[start] = table.numeric[column.name]
            else:
                others[start] = column
        shape = (len(rows), starts[-1])
        if self.sparse or sparse.issparse(table.numbers):
            X = self._sparse(table, rows, shape, plain, others)
        else:
            require_room(table.label, *shape)
            X = _gather(table.numbers, rows, shape, plain)
            for start, column in others.items():
                at, offsets, values = self._entries(table, column, rows)
                X[at, start + offsets] = values
        self._refuse_infinite(X, table, rows)
        return X

    def to_json(self) -> dict[str, Any]:
        return {
            # A plain number column is just its name: there may be a million of them.
            "columns": [
                c.name if c.kind == "number" else {**asdict(c), "levels": list(c.levels)}
                for c in self.columns
            ],
            "target": self.target,
            "classes": self.classes and list(self.classes),
            "layout": list(self.layout),
            "sparse": self.sparse,
            "reading": {**asdict(self.reading), "missing": list(self.reading.missing)},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            tuple(
                Column(c) if isinstance(c, str) else Column(**{**c, "levels": tuple(c["levels"])})
                for c in data["columns"]
            ),
            data["target"],
            data["classes"] and tuple(data["classes"]),
            tuple(data["layout"]),
            data["sparse"],
            Reading(**{**data["reading"], "missing": tuple(data["reading"]["missing"])}),
        )

    def _entries(
        self, table: Table, column: Column, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One column's non-zero features: row, offset from its first feature, and value."""
        if column.kind == "text":
            levels = column.level_indices(table.column(column.name, rows))
            at = np.flatnonzero(levels >= 0)
            return at, levels[at], np.ones(len(at))
        values = numbers_of(table, column, rows, self.reading)
        at = np.flatnonzero(values)
        return at, np.zeros_like(at), values[at]

    def _sparse(
        self,
        table: Table,
        rows: np.ndarray,
        shape: tuple[int, int],
        plain: dict[int, int],
        others: dict[int, Column],
    ) -> Matrix:
        taken = np.fromiter(plain.values(), dtype=int)
        if isinstance(table.numbers, np.ndarray):
            require_room(table.label, *shape, stored=len(rows) * len(self.columns))
            block = sparse.csr_array(table.numbers[np.ix_(rows, taken)])
        else:
            block = table.numbers[rows][:, taken]
        moved = np.array(list(plain), dtype=block.indices.dtype)[block.indices]
        X = sparse.csr_array((block.data, moved, block.indptr), shape=shape)
        if others:
            parts = [self._entries(table, column, rows) for column in others.values()]
            at, offsets, values = (np.concatenate(part) for part in zip(*parts, strict=True))
            starts = np.repeat(list(others), [len(part[0]) for part in parts])
            X = X + sparse.csr_array((values, (at, starts + offsets)), shape=shape)
        X.sort_indices()
        return X

    def _refuse_infinite(self, X: Matrix, table: Table, rows: np.ndarray) -> None:
        wrong = np.isinf(X if isinstance(X, np.ndarray) else X.data)
        if not wrong.any():
            return
        first = int(np.argmax(wrong))
        if isinstance(X, np.ndarray):
            row, feature = divmod(first, X.shape[1])
        else:
            row, feature = int(np.searchsorted(X.indptr, first, "right")) - 1, X.indices[first]
        owners = [column.name for column in self.columns for _ in column.features]
        raise infinite(table, owners[feature], rows[row])

    def _by_position(self, table: Table) -> Table:
        inputs = [name for name in self.layout if name != self.target]
        for names in (self.layout, inputs, [column.name for column in self.columns]):
            if len(names) == len(table.names):
                return table.renamed(names)
        raise UserError(
            f"There are {count(len(table.names), 'column')} without names in {table.label}, but "
            f"the model was trained on {len(inputs):,} besides the target: {listing(inputs)}. "
            "Give those, in that order or under a header."
        )

    def _widened(self, table: Table) -> Table:
        absent = [column.name for column in self.columns if column.name not in table]
        if len(absent) == len(self.columns) and not self.sparse:
            raise UserError(
                f"{table.label} is a LIBSVM file, but the model needs the columns "
                f"{listing(absent)}. Give a table with those names."
            )
        zeros = sparse.csr_array((len(table), len(absent)))
        added = {name: table.numbers.shape[1] + j for j, name in enumerate(absent)}
        return replace(
            table,
            names=(*table.names, *absent),
            numbers=sparse.hstack([table.numbers, zeros], format="csr"),
            numeric=table.numeric | added,
        )


def _gather(
    numbers: np.ndarray, rows: np.ndarray, shape: tuple[int, int], plain: dict[int, int]
) -> np.ndarray:
    """A C-ordered matrix with the plain columns in place and zeros elsewhere."""
    X = np.zeros(shape)
    if not plain:
        return X
    into, taken = _selector(list(plain)), _selector(list(plain.values()))
    # Blocks of rows keep the temporary copy in cache.
    step = max(_BLOCK_CELLS // numbers.shape[1], 8)
    for start in range(0, len(rows), step):
        X[start : start + step, into] = numbers[rows[start : start + step]][:, taken]
    return X


def _selector(indices: list[int]) -> slice | np.ndarray:
    """A slice where possible, which is several times faster than an index array."""
    run = range(indices[0], indices[0] + len(indices))
    return slice(run.start, run.stop) if indices == list(run) else np.array(indices)
