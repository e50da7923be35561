"""From a table's columns to a matrix of features, the same way for every table."""

import os
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.data.encoding.columns import MISSING_LEVEL, Column, infinite, numbers_of
from pipeline.data.encoding.target import Classes, amounts
from pipeline.data.limits import require_room
from pipeline.data.reading.reader import read
from pipeline.data.reading.spelling import GAPS_TO_PANDAS, MISSING, cell_text
from pipeline.data.reading.table import Table, unique
from pipeline.data.spec import Reading
from pipeline.data.wording import count, listing, quoted
from pipeline.errors import UserError, nearest

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Encoder:
    """Everything learnt from the training rows about how to read a table.

    Its fields, and those of `Column` and `Reading`, are the schema of `encoder` in `model.json`.
    """

    columns: tuple[Column, ...]
    target: str
    classes: Classes
    layout: tuple[str, ...]  # all columns of the training table, for tables without names
    sparse: bool
    reading: Reading
    from_array: bool = False  # numbers without names, whose target was given apart
    exposure: str | None = None  # the column that multiplies the predicted mean
    from_file: bool = False

    @cached_property
    def features(self) -> tuple[str, ...]:
        names = [feature for column in self.columns for feature in column.features]
        return unique(names, reserved=["(intercept)"])

    def fragile_labels(self, column: Column) -> list[str]:
        """Its labels that turn into gaps when pandas reads a file like the training one."""
        return sorted(GAPS_TO_PANDAS.intersection(column.levels)) if self.from_file else []

    def transform(self, source: Any, **keys: Any) -> tuple[Matrix, np.ndarray | float, list[str]]:
        """Of a path, DataFrame or matrix: every row, its exposure, and what did not match."""
        encoder = replace(self, reading=replace(self.reading, **keys)) if keys else self
        table = encoder.read(source)
        rows = np.delete(np.arange(len(table)), table.blank_lines)
        X = encoder.encode(table, rows)
        exposure = (
            amounts(table, self.exposure, rows, encoder.reading, "exposure")
            if self.exposure
            else 1.0
        )
        return X, exposure, [*filter(None, [table.doubt]), *self.unmatched(table, rows, X)]

    def read(self, source: Any) -> Table:
        """A new table, with its columns named and its gaps marked as in training."""
        needed = [*(column.name for column in self.columns), *filter(None, [self.exposure])]
        table = self._named(read(source, self.reading, [*needed, self.target]), needed)
        if not isinstance(source, str | os.PathLike):
            self._refuse_lost_labels(table)
        typed = {column.name for column in self.columns if column.as_typed or column.decimal}
        if MISSING & {str(label).casefold() for label in self.classes or ()}:
            typed.add(self.target)
        return table.as_typed(typed).blanked(self.reading.missing, typed)

    def unmatched(self, table: Table, rows: np.ndarray, X: Matrix) -> list[str]:
        """A line for each column of the encoded rows `X` with filled cells or unseen levels."""
        lines, gaps = [], gaps_by_feature(X)
        for start, column in zip(self._starts, self.columns, strict=False):
            if gaps[start]:
                filled = f"filled {count(gaps[start], 'missing cell')} from the training rows"
                lines.append(f"Column {quoted(column.name)}: {filled}.")
            elif column.levels and len(new := rows[column.level_indices(table, rows) < 0]):
                cells = table.column(column.name, new)
                levels = [*map(cell_text, cells.values), *[MISSING_LEVEL] * (-1 in cells.codes)]
                lines.append(
                    f"Column {quoted(column.name)}: training did not see {listing(levels)}, so "
                    f"the column adds nothing in {count(len(new), 'row')}."
                )
        return lines

    @cached_property
    def _starts(self) -> list[int]:
        """Each column's first feature, and then the number of features."""
        return np.cumsum([0, *(column.width for column in self.columns)]).tolist()

    def _refuse_lost_labels(self, table: Table) -> None:
        for column in self.columns:
            if not (column.levels and (labels := self.fragile_labels(column))):
                continue
            cells = table.column(column.name, np.arange(len(table)))
            # One such label that is still there shows that the reader kept them.
            if -1 in cells.codes and GAPS_TO_PANDAS.isdisjoint(cells.values):
                raise UserError(
                    f"Column {quoted(column.name)} of {table.label} has gaps, which may be the "
                    f"label {quoted(labels[0])}: pandas reads that as a gap. Read the file with "
                    "keep_default_na=False, and give a true gap as empty text."
                )

    def _named(self, table: Table, needed: list[str]) -> Table:
        if table.libsvm and (self.sparse or any(name in table for name in needed)):
            # A column that a LIBSVM file never mentions is all zeros.
            numbers = sparse.hstack([table.numbers, np.zeros((len(table), 1))], format="csr")
            zeros = {name: table.numbers.shape[1] for name in needed if name not in table}
            return replace(table, numbers=sparse.csr_array(numbers), numeric=table.numeric | zeros)
        # pandas labels columns 0, 1, 2, …. They are names if training's were, else positions.
        numbered = all(name.isdecimal() and int(name) <= len(self.layout) for name in table.names)
        if numbered and not any(map(str.isdecimal, needed)):
            return self._by_position(replace(table, names=tuple(sorted(table.names, key=int))))
        if not table.named and not (numbered and all(name in table for name in needed)):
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

    def encode(self, table: Table, rows: np.ndarray, run: Callable[..., Any] = map) -> Matrix:
        """The features of these rows: unscaled, with NaN for a missing number.

        `run` may be a `map` on threads. A saved model has no library to manage them.
        """
        plain: dict[int, int] = {}  # feature → column of `table.numbers`
        others: dict[int, Column] = {}  # first feature → column
        for start, column in zip(self._starts, self.columns, strict=False):
            if column.kind == "number" and column.name in table.numeric:
                plain[start] = table.numeric[column.name]
            else:
                others[start] = column
        shape = (len(rows), self._starts[-1])
        if self.sparse or sparse.issparse(table.numbers):
            X = _gather_sparse(table, rows, shape, plain, len(self.columns))
            if others:
                parts = [self._entries(table, rows, *other) for other in others.items()]
                at, features, values = map(np.concatenate, zip(*parts, strict=True))
                X = X + sparse.csr_array((values, (at, features)), shape=shape)
            X.sort_indices()
        else:
            require_room(table.label, *shape)
            X = _gather(table.numbers, rows, shape, plain, run)
            for start, column in others.items():
                at, features, values = self._entries(table, rows, start, column)
                X[at, features] = values
        if np.isinf(X.data if sparse.issparse(X) else X).any():
            at, features = (abs(X) == np.inf).nonzero()
            owner = self.columns[bisect(self._starts, features[0]) - 1]
            raise infinite(table, owner.name, rows[at[0]])
        return X

    def to_json(self) -> object:
        """A column of plain numbers is written as just its name, since there may be a million."""
        columns = [c if c.kind != "number" or c.unit or c.decimal else c.name for c in self.columns]
        others = msgspec.to_builtins(replace(self, columns=()))
        return others | {"columns": msgspec.to_builtins(columns)}

    @classmethod
    def from_json(cls, content: Any) -> Self:
        columns = [{"name": c} if isinstance(c, str) else c for c in content["columns"]]
        return msgspec.convert(content | {"columns": columns}, cls)

    def _entries(
        self, table: Table, rows: np.ndarray, start: int, column: Column
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The non-zero cells of the column whose first feature is `start`: row, feature, value."""
        if column.kind == "text":
            levels = column.level_indices(table, rows)
            at = np.flatnonzero(levels >= 0)
            return at, start + levels[at], np.ones(len(at))
        values = numbers_of(table, column, rows, self.reading)
        at = np.flatnonzero(values)
        return at, np.full_like(at, start), values[at]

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


def gaps_by_feature(X: Matrix) -> np.ndarray:
    if sparse.issparse(X):
        return np.bincount(X.indices[np.isnan(X.data)], minlength=X.shape[1])
    return np.isnan(X).sum(axis=0) if X.size and np.isnan(X.min()) else np.zeros(X.shape[1], int)


def _gather_sparse(
    table: Table, rows: np.ndarray, shape: tuple[int, int], plain: dict[int, int], width: int
) -> Matrix:
    taken = np.fromiter(plain.values(), dtype=int)
    if isinstance(table.numbers, np.ndarray):
        require_room(table.label, *shape, stored=len(rows) * width)
        block = sparse.csr_array(table.numbers[np.ix_(rows, taken)])
    else:
        block = table.numbers[rows][:, taken]
    moved = np.array(list(plain), dtype=block.indices.dtype)[block.indices]
    return sparse.csr_array((block.data, moved, block.indptr), shape=shape)


def _gather(
    numbers: np.ndarray,
    rows: np.ndarray,
    shape: tuple[int, int],
    plain: dict[int, int],
    run: Callable[..., Any],
) -> np.ndarray:
    """A C-ordered matrix with the plain columns in place and zeros elsewhere."""
    X = np.zeros(shape)
    into, taken = _selector(list(plain)), _selector(list(plain.values()))
    # Blocks of rows keep the temporary copy in cache.
    step = max(_BLOCK_CELLS // max(numbers.shape[1], 1), 8)

    def copy(starts: np.ndarray) -> None:
        for start in starts:
            X[start : start + step, into] = numbers[rows[start : start + step]][:, taken]

    list(run(copy, np.array_split(np.arange(0, len(rows), step), 2)))
    return X


def _selector(indices: list[int]) -> slice | np.ndarray:
    """A slice where possible, which is several times faster than an index array."""
    run = range(min(indices, default=0), max(indices, default=-1) + 1)
    return slice(run.start, run.stop) if indices == list(run) else np.array(indices)
