"""The column to predict."""

import re
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from pipeline.data.encoding.columns import Column, infinite, kind_of, levels_of, numbers_of, unit_of
from pipeline.data.reading.spelling import (
    NO_VALUE,
    are_padded_codes,
    cell_text,
    label_key,
    match_key,
)
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.wording import count, listing, quoted
from pipeline.errors import UserError

Classes = tuple[Any, ...] | None  # of two, the positive one is last; None for a target of numbers
FEW_CLASSES, MOST_CLASSES = 20, 1000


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


def holds_labels(table: Table, name: str, told: bool) -> bool:
    """Whether the target's values are classes, however many they are."""
    cells = table.cells.get(name)
    return told or (cells is not None and kind_of(cells) == "text" and not unit_of(cells))


def learn_target(
    table: Table,
    name: str,
    every: np.ndarray,
    n_train: int,
    reading: Reading,
    as_text: bool,
    labelled: bool,
) -> tuple[Column, Classes]:
    """How to read the target, and its classes if it has two values or is `labelled`.

    `every` row has a say in whether it holds classes, so that this does not depend on the split.
    The classes themselves are those of the first `n_train`.
    """
    kind, unit, rows = "number", "", every[:n_train]
    if name in table.cells:
        cells = table.column(name, every)
        kind = kind_of(cells)
        unit = unit_of(cells) if kind == "text" else ""
        typed = len(cells.values) == 2 and all(isinstance(value, str) for value in cells.values)
        kind = "text" if typed and (as_text or are_padded_codes(cells.values)) else kind
    if labelled and len(table.column(name, every).values) > 2:
        kind, unit = "text", ""
    values: list[Any]
    if kind == "number" or unit:
        column = Column(name, unit=unit)
        y = target_values(table, column, every, reading)
        low, high = float(y[:n_train].min()), float(y[:n_train].max())
        if low < high and ((y != low) & (y != high)).any():
            return column, None
        values = [int(v) if v.is_integer() else v for v in sorted({low, high})]
    elif kind == "text":
        cells = table.column(name, rows)
        column = Column(name, "text", tuple(levels_of(cells)), any_width=True)
        boolean = all(isinstance(value, bool) for value in cells.values)
        values = sorted(cells.values) if boolean else list(column.levels)
    else:
        raise UserError(
            f"The target {quoted(name)} holds {kind}s. Set data.target to a column of numbers "
            "or of two labels."
        )
    if (
        len(values) > min(max(FEW_CLASSES, len(rows) / 3), MOST_CLASSES)
        or len(values) == len(rows) > 2
    ):
        raise UserError(
            f"The target {quoted(name)} has {len(values):,} labels in {len(rows):,} training rows: "
            f"{listing(values)}. That is too many classes to learn. Choose another column, merge "
            "labels, or add those to leave out to data.missing."
        )
    if len(values) > 2 and all(re.fullmatch(r"0|-?[1-9]\d{0,14}", value) for value in values):
        values = sorted(map(int, values))
        column = msgspec.structs.replace(column, levels=tuple(map(str, values)))
    if len(values) >= 2:
        return column, tuple(values)
    if len(rows) > 1 or kind == "text":
        raise UserError(
            f"The target {quoted(name)} has only one value (one class), {quoted(values[0])}, in "
            f"its {count(len(rows), 'training row')}, so there is nothing to learn. Choose "
            "another target, or add rows with other values."
        )
    return column, None


def with_positive(column: Column, classes: Classes, label: str) -> tuple[Column, Classes]:
    """With this one of the two classes last."""
    wanted, *keys = (match_key(label_key(each)) for each in (label, *(classes or ())))
    if not classes or len(keys) != 2 or wanted not in keys:
        held = f"the classes {listing(classes)}" if classes else "numbers"
        raise UserError(
            f"data.positive={label} must be one of two classes, and the target "
            f"{quoted(column.name)} holds {held}."
        )
    if keys[1] == wanted:
        return column, classes
    levels = column.levels[::-1] or tuple(map(cell_text, classes[::-1]))
    return Column(column.name, "text", levels, any_width=True), classes[::-1]


def amounts(
    table: Table, name: str, rows: np.ndarray, reading: Reading, key: str, zero: bool = True
) -> np.ndarray:
    """The column of `data.weight` or `data.exposure`."""
    values = numbers_of(table, Column(name), rows, reading)
    if len(wrong := np.flatnonzero(~((values > 0) | zero & (values == 0)) | np.isinf(values))):
        value = "missing" if np.isnan(values[wrong[0]]) else f"{values[wrong[0]]:g}"
        raise UserError(
            f"{table.place(name, rows[wrong[0]])} is {value} ({count(len(wrong), 'such row')}). "
            f"data.{key} needs a number {'from' if zero else 'above'} zero in every row: correct "
            "it, or remove the row."
        )
    return values


def target_values(
    table: Table, column: Column, rows: np.ndarray, reading: Reading, classes: Classes = None
) -> np.ndarray:
    """Numbers as they are, and labels counted from 0. A value outside `classes` is refused."""
    if column.kind == "number":
        y = numbers_of(table, column, rows, reading)
        if np.isinf(y).any():
            raise infinite(table, column.name, rows[np.argmax(np.isinf(y))])
    else:
        y = column.level_indices(table, rows).astype(np.float64)
    if classes and len(
        other := rows[~np.isin(y, range(len(classes)) if column.levels else classes)]
    ):
        value = cell_text(table.column(column.name, other[:1]).values[0])
        raise UserError(
            f"{table.place(column.name, other[0])} holds {quoted(value)}, but in the training "
            f"rows the target has just the values {listing(classes)}. Correct it, or add it "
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
