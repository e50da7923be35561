"""A table as it was read, before any column is interpreted."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.core.arrays import Matrix
from pipeline.data.reading.spelling import MISSING, match_key, readings
from pipeline.data.wording import quoted
from pipeline.errors import UserError, nearest


@dataclass(frozen=True, eq=False)
class Cells:
    """A column as its distinct values and each row's index into them, −1 if it is missing."""

    values: list[Any]
    codes: np.ndarray

    @classmethod
    def of(cls, column: Any) -> Self:
        codes, values = pd.factorize(column)
        return cls(values.tolist(), codes)

    def take(self, rows: np.ndarray) -> Self:
        taken = replace(self, codes=self.codes[rows])
        return taken.keep(taken.counts() > 0)

    def keep(self, wanted: Sequence[bool] | np.ndarray) -> Self:
        """The same column, with every value that is not wanted now missing."""
        kept = np.flatnonzero(wanted)
        renumbered = np.full(len(self.values) + 1, -1)
        renumbered[kept] = np.arange(len(kept))
        return type(self)([self.values[i] for i in kept], renumbered[self.codes])

    def without(self, marks: frozenset[str]) -> Self:
        # Computing a key is slow, so cells that are longer than every mark skip it.
        longest = max(map(len, marks)) + 1
        wanted = [len(str(v).strip()) > longest or match_key(v) not in marks for v in self.values]
        return self if all(wanted) else self.keep(wanted)

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, per_value: Any, missing: float = np.nan) -> np.ndarray:
        """One entry per row, from one per distinct value."""
        return np.append(per_value, missing)[self.codes]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns that came as plain numbers share one matrix. Each other one is `Cells`."""

    label: str  # what messages call the table
    names: tuple[str, ...]
    numbers: Matrix  # float64; may be the user's own array, so it is never written to
    numeric: dict[str, int]  # name → column of `numbers`
    cells: dict[str, Cells]
    start: int  # how many of the file's rows stand above the first one here
    named: bool = True  # False if the names were made up from positions
    unnamed: frozenset[str] = frozenset()  # columns whose header cell was empty
    respelt: frozenset[str] = frozenset()  # columns whose name is not quite their header cell
    decimal: str | None = None
    libsvm: bool = False
    declared: frozenset[str] = frozenset()  # columns whose type says that they hold labels
    aside: Sequence[int] = ()  # rows that are no observations: empty ones, remarks and totals
    blank_lines: Sequence[int] = ()  # those of `aside` that get no prediction either
    places: Sequence[int] = ()  # column of `numbers` → its position in the file
    reread: Callable[[list[int]], dict[int, Cells]] | None = None  # positions → cells as typed
    clock: tuple[str, np.ndarray] | None = None  # a DataFrame's index of dates: its name, and days
    doubt: str = ""  # a guess of the reader's that a key can overrule
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return int(self.numbers.shape[0])

    def __contains__(self, name: str) -> bool:
        return name in self.numeric or name in self.cells

    def number_column(self, name: str) -> np.ndarray:
        j, dense = self.numeric[name], isinstance(self.numbers, np.ndarray)
        return self.numbers[:, j] if dense else self.numbers[:, [j]].toarray().ravel()

    def column(self, name: str, rows: np.ndarray) -> Cells:
        if name in self.cells:
            return self.cells[name].take(rows)
        return Cells.of(self.number_column(name)[rows])

    def place(self, name: str, row: int) -> str:
        return f"Column {quoted(name)}, row {self.start + row + 1} of {self.label}"

    def match(self, name: str) -> str | None:
        """The column with this name, or the only one that differs just in case or spacing."""
        return name if name in self else self._by_key.get(match_key(name))

    def find(self, name: str, key: str) -> str:
        """The column that a `data.*` key means: by name, else by position from 1 or from −1."""
        if (found := self.match(name)) is not None:
            return found
        if name.removeprefix("-").isdecimal():
            position, width = int(name), len(self.names)
            if 1 <= abs(position) <= width:
                return self.names[position - 1 if position > 0 else position]
            advice = f"Positions run from 1 to {width}, and -1 is the last."
        elif self.named:
            advice = nearest(name, self.names)
        else:
            advice = (
                f"It has no header, so give a position from 1 to {len(self.names)}, "
                "or set data.header=true if its first row holds names."
            )
        advice = f"{advice} {self.doubt}".strip()
        raise UserError(f"data.{key}: {self.label} has no column {quoted(name)}. {advice}")

    def renamed(self, names: Sequence[str]) -> Self:
        new = dict(zip(self.names, names, strict=True))
        numeric = {new[name]: j for name, j in self.numeric.items()}
        cells = {new[name]: column for name, column in self.cells.items()}
        return replace(self, names=tuple(names), numeric=numeric, cells=cells)

    def as_typed(self, names: Collection[str]) -> Self:
        """The table with these columns in the file's own spelling, where `1.10` is not `1.1`."""
        if self.reread is None:
            return self
        parsed = {name: self.places[self.numeric[name]] for name in names if name in self.numeric}
        typed = self.reread(list(parsed.values()))
        cells = self.cells | {name: typed[place] for name, place in parsed.items()}
        numeric = {name: j for name, j in self.numeric.items() if name not in parsed}
        return replace(self, numeric=numeric, cells=cells)

    def blanked(self, extra: Sequence[str], labels: Collection[str] = ()) -> Self:
        """Make the `extra` marks missing, and the usual ones in all columns but `labels`."""
        marks = frozenset({"", *map(match_key, extra)})
        values = (comma if point is None else point for point, comma in map(readings, extra))
        codes = [value for value in values if value is not None]
        cells = {
            name: column.without(marks if name in labels else marks | MISSING)
            for name, column in self.cells.items()
        }
        if not codes:
            return replace(self, cells=cells)
        # A float32 column holds −99.9 as −99.90000153.
        with np.errstate(over="ignore"):
            codes += [float(single) for c in codes if float(str(single := np.float32(c))) == c]
        side = self.decimal == "comma"
        for name, column in cells.items():
            cells[name] = column.keep([readings(v)[side] not in codes for v in column.values])
        numbers = self.numbers.copy()
        stored = numbers if isinstance(numbers, np.ndarray) else numbers.data
        for code in codes:
            stored[stored == code] = np.nan
        return replace(self, numbers=numbers, cells=cells)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """What was slow to make of this table's cells."""
        return {}

    @cached_property
    def _by_key(self) -> dict[str, str]:
        times = Counter(map(match_key, self.names))
        return {key: name for name in self.names if times[key := match_key(name)] == 1}


def unique(names: Sequence[str], reserved: Sequence[str] = ()) -> tuple[str, ...]:
    """The names, with ` (2)`, ` (3)` and so on added to repeats."""
    taken = {*names, *reserved}
    if len(taken) == len(names) + len(reserved):
        return tuple(names)
    copies = dict.fromkeys(reserved, 1)
    result = []
    for name in names:
        new = name
        while name in copies and new in taken:
            copies[name] += 1
            new = f"{name} ({copies[name]})"
        taken.add(new)
        copies.setdefault(name, 1)
        result.append(new)
    return tuple(result)
