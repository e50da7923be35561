"""The column to predict."""

from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.encoding.columns import Column, infinite, kind_of, levels_of, numbers_of, unit_of
from pipeline.data.reading.spelling import NO_VALUE, are_padded_codes, cell_text
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.wording import count, listing, quoted
from pipeline.errors import UserError

Classes = tuple[Any, Any] | None  # negative first; None if the target has more than two values


def rows_with_target(table: Table, name: str, notes: list[str]) -> np.ndarray:
    if name in table.numeric:
        known = ~np.isnan(table.number_column(name))
    else:
        cells = table.cells[name]
        is_text = kind_of(cells) == "text" and not unit_of(cells)
        known = (cells if is_text else cells.without(NO_VALUE)).codes >= 0
    observed = np.delete(np.arange(len(table)), table.aside)
    if not len(observed):
        raise UserError(f"There are no rows in {table.label}. Give a row for each observation.")
    if not len(rows := observed[known[observed]]):
        raise UserError(
            f"The target {quoted(name)} is missing in every row of {table.label}. "
            "Check data.target and data.missing."
        )
    if len(rows) < len(observed):
        notes.append(f"Left out {count(len(observed) - len(rows), 'row')} with no target.")
    return rows


def learn_target(
    table: Table, name: str, rows: np.ndarray, reading: Reading, as_text: bool
) -> tuple[Column, Classes]:
    """How to read the target, and its two classes if it has two values."""
    kind, unit = "number", ""
    if name in table.cells:
        cells = table.column(name, rows)
        kind = kind_of(cells)
        unit = unit_of(cells) if kind == "text" else ""
        typed = len(cells.values) == 2 and all(isinstance(value, str) for value in cells.values)
        kind = "text" if typed and (as_text or are_padded_codes(cells.values)) else kind
    values: list[Any]
    if kind == "number" or unit:
        column = Column(name, unit=unit)
        y = target_values(table, column, rows, reading)
        low, high = float(y.min()), float(y.max())
        if ((y > low) & (y < high)).any():
            return column, None
        values = [int(v) if v.is_integer() else v for v in sorted({low, high})]
    elif kind == "text":
        column = Column(name, "text", tuple(levels_of(cells)))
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


def target_values(
    table: Table, column: Column, rows: np.ndarray, reading: Reading, classes: Classes = None
) -> np.ndarray:
    """Numbers as they are, and two labels as 0 and 1. A value outside `classes` is refused."""
    if column.kind == "number":
        y = numbers_of(table, column, rows, reading)
        if np.isinf(y).any():
            raise infinite(table, column.name, rows[np.argmax(np.isinf(y))])
    else:
        y = column.level_indices(table, rows).astype(np.float64)
    if classes and len(other := rows[~np.isin(y, (0, 1) if column.levels else classes)]):
        value = cell_text(table.column(column.name, other[:1]).values[0])
        raise UserError(
            f"{table.place(column.name, other[0])} holds {quoted(value)}, but in the training "
            f"rows the target has just the two values {listing(classes)}. Correct it, or add it "
            "to data.missing to leave such rows out."
        )
    return y


def without_full_stops(table: Table, goal: Column, notes: list[str]) -> Table:
    """A test file in which `yes.` is the label `yes`, as C4.5 ends each row with a full stop."""
    cells = table.cells.get(goal.name)
    texts = [cell_text(value) for value in cells.values] if cells else []
    stopped = {text: text[:-1] for text in texts if text[-1] == "." and text not in goal.levels}
    if not cells or not stopped or not set(stopped.values()) <= set(goal.levels):
        return table
    notes.append(f"Read the target's labels {listing(list(stopped))} without their full stop.")
    cells = replace(cells, values=[stopped.get(text, text) for text in texts])
    return replace(table, cells=table.cells | {goal.name: cells})
