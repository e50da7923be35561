"""What etasweep reads otherwise than a plain reader, such as pandas', would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pipeline.data.encoding.columns import Column, levels_of
from pipeline.data.reading.spelling import are_padded_codes
from pipeline.data.reading.table import Cells, Table


@dataclass(frozen=True)
class Respelt:
    names: frozenset[str]
    """The columns whose name is not quite their header cell."""
    cells: bool
    """Whether some feature's cells need more than a plain reader to give the same numbers."""

    @classmethod
    def of(cls, written: Table, read: Table, columns: Sequence[Column]) -> Self:
        """`written` is the table as it came, and `read` has its gaps marked."""
        cells = read.decimal == "comma" or any(_differs(c, written, read) for c in columns)
        return cls(read.respelt, cells)


def _differs(column: Column, written: Table, read: Table) -> bool:
    if column.name not in read.cells:
        return False
    cells = read.cells[column.name]
    if column.kind != "text":
        return {*map(type, cells.values)} != {bool}
    spellings = written.cells.get(column.name, cells)
    merged = len(spellings.values) + _has_gaps(spellings) > len(levels_of(cells)) + _has_gaps(cells)
    return merged or are_padded_codes(cells.values)


def _has_gaps(cells: Cells) -> bool:
    return bool((cells.codes < 0).any())
