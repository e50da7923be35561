"""The column to predict."""

from typing import Any

import numpy as np

from pipeline.data.encoding.columns import Column, infinite, kind_of, levels_of, numbers_of, unit_of
from pipeline.data.reading.spelling import PLACEHOLDERS, cell_text
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.wording import count, listing, quoted
from pipeline.errors import UserError


def rows_with_target(table: Table, name: str) -> np.ndarray:
    if name in table.numeric:
        return np.flatnonzero(~np.isnan(table.number_column(name)))
    cells = table.cells[name]
    if kind_of(cells) != "text" or unit_of(cells):
        cells = cells.without(PLACEHOLDERS)
    return np.flatnonzero(cells.codes >= 0)


def learn_target(
    table: Table, name: str, rows: np.ndarray, reading: Reading
) -> tuple[Column, tuple[Any, Any] | None]:
    """How to read the target, and its two classes if it has two values."""
    kind = "number" if name in table.numeric else kind_of(table.column(name, rows))
    unit = unit_of(table.column(name, rows)) if kind == "text" else ""
    values: list[Any]
    if kind == "number" or unit:
        column = Column(name, unit=unit)
        y = target_values(table, column, rows, reading)
        low, high = float(y.min()), float(y.max())
        if ((y > low) & (y < high)).any():
            return column, None
        values = [int(v) if v.is_integer() else v for v in sorted({low, high})]
    elif kind == "text":
        cells = table.column(name, rows)
        column = Column(name, "text", levels_of(cells))
        boolean = all(isinstance(value, bool) for value in cells.values)
        values = sorted(cells.values) if boolean else list(column.levels)
    else:
        raise UserError(
            f"The target {quoted(name)} holds {kind}s. Set data.target to a column of numbers "
            "or of two labels."
        )
    if len(values) > 2:
        raise UserError(
            f"The target {quoted(name)} is text with {len(values):,} values: {listing(values)}. "
            "A target holds numbers or exactly two labels. Choose another column, merge the "
            "labels into two, or add those to leave out to data.missing."
        )
    if len(values) == 2:
        return column, (values[0], values[1])
    if len(rows) > 1 or kind == "text":
        raise UserError(
            f"The target {quoted(name)} has only one value (one class), {quoted(values[0])}, in "
            f"its {count(len(rows), 'training row')}, so there is nothing to learn. Choose "
            "another target, or add rows with other values."
        )
    return column, None


def target_values(table: Table, column: Column, rows: np.ndarray, reading: Reading) -> np.ndarray:
    """Numbers as they are, and two labels as 0 and 1."""
    if column.kind == "number":
        y = numbers_of(table, column, rows, reading)
        if np.isinf(y).any():
            raise infinite(table, column.name, rows[np.argmax(np.isinf(y))])
        return y
    indices = column.level_indices(table.column(column.name, rows))
    if (indices < 0).any():
        raise third_value(table, column.name, rows[np.argmax(indices < 0)], column.levels)
    return indices.astype(np.float64)


def third_value(table: Table, name: str, row: int, classes: tuple[Any, ...]) -> UserError:
    value = cell_text(table.column(name, np.array([row])).values[0])
    return UserError(
        f"{table.place(name, row)} holds {quoted(value)}, but in the training rows the target "
        f"has just the two values {listing(classes)}. Correct it, add it to data.missing to "
        "leave such rows out, or train on it with another data.seed."
    )
