"""Which columns become features, and how. Only training rows have a say."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from pipeline.data.encoding.columns import (
    MISSING_LEVEL,
    Column,
    date_order,
    kind_of,
    levels_of,
    unit_of,
)
from pipeline.data.reading.spelling import PLACEHOLDERS, cell_text
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.wording import count, note

_NOTES = {
    "index": "Left out {columns} with no name, as an index: {names}.",
    "empty": "Left out {columns} with no value in the training rows: {names}.",
    "unique": "Left out {columns} of text that differs in every row: {names}.",
    "counter": "The column {names} seems only to count the rows. It is kept; data.drop removes it.",
    "text": "Turned {columns} of text into indicators: {names}.",
    "merged": "Merged labels that differ only in case or spacing, in {columns}: {names}.",
    "gaps": f"Missing text is the level {MISSING_LEVEL} in {{columns}}: {{names}}.",
    "date": "Turned {columns} of dates into days since 1970-01-01: {names}.",
    "time": "Turned {columns} of clock times into hours: {names}.",
    "unit": "Read the number before the unit in {columns}: {names}.",
    "percent": "Read percentages as fractions, so 5% is 0.05, in {columns}: {names}.",
}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", None: "unambiguous"}
_LEAST_COUNTER = 20
_Decisions = defaultdict[str, dict[str, str]]  # kind of note → column → detail


def learn_columns(
    table: Table, names: Sequence[str], text: Collection[str], rows: np.ndarray, reading: Reading
) -> tuple[tuple[Column, ...], list[str]]:
    """The columns to use among `names`, and a note for each kind of decision."""
    decided: _Decisions = defaultdict(dict)
    empty = _empty_numbers(table, rows)
    columns = []
    for name in names:
        if name in table.unnamed and name not in text and _is_index(table, name, rows):
            decided["index"][name] = ""
        elif table.numeric.get(name) in empty:
            decided["empty"][name] = ""
        elif name in table.numeric and name not in text:
            columns.append(Column(name))
        elif column := _learn(table, name, name in text, rows, reading, decided):
            columns.append(column)
    if columns and _is_counter(table, columns[0].name):
        decided["counter"][columns[0].name] = ""
    notes = []
    for key, template in _NOTES.items():
        details = decided[key]
        notes += note(template, details if any(details.values()) else list(details))
    return tuple(columns), notes


def stays_sparse(columns: Sequence[Column], rows: int) -> bool:
    """Whether indicators make the matrix so large and so empty that sparse storage pays."""
    width = sum(len(column.levels) or 1 for column in columns)
    return width > 4 * len(columns) and (width >= 500 or rows * width > 20_000_000)


def _learn(
    table: Table, name: str, as_text: bool, rows: np.ndarray, reading: Reading, decided: _Decisions
) -> Column | None:
    cells = table.column(name, rows)
    if not as_text and not cells.without(PLACEHOLDERS).values:
        decided["empty"][name] = ""
        return None
    kind = "text" if as_text else kind_of(cells)
    if kind == "date":
        order = date_order(table, name, reading)
        decided[kind][name] = _ORDERS[order]
        return Column(name, kind, date_order=order)
    if kind != "text":
        if kind == "time" or any("%" in str(value) for value in cells.values):
            decided["time" if kind == "time" else "percent"][name] = ""
        return Column(name, kind)
    if not as_text and (unit := unit_of(cells)):
        decided["unit"][name] = unit
        return Column(name, unit=unit)
    levels = levels_of(cells)
    gaps = int((cells.codes < 0).sum())
    if not as_text and len(levels) == len(rows) - gaps > 2:
        decided["unique"][name] = ""
        return None
    if merged := len({cell_text(value) for value in cells.values}) - len(levels):
        decided["merged"][name] = count(merged, "spelling")
    if gaps and MISSING_LEVEL not in levels:
        decided["gaps"][name] = count(gaps, "training row")
        levels = (*levels, MISSING_LEVEL)
    decided["text"][name] = count(len(levels), "level")
    return Column(name, "text", levels)


def _empty_numbers(table: Table, rows: np.ndarray) -> set[int]:
    """Columns of `table.numbers` that are missing in all of these rows."""
    first = table.numbers[rows[:1]]
    first = first if isinstance(first, np.ndarray) else first.toarray()
    suspects = np.flatnonzero(np.isnan(first[0])).tolist()
    names = {j: name for name, j in table.numeric.items()} if suspects else {}
    return {j for j in suspects if np.isnan(table.number_column(names[j])[rows]).all()}


def _is_index(table: Table, name: str, rows: np.ndarray) -> bool:
    """Whether a column without a name labels the rows, rather than measuring something."""
    cells = table.column(name, rows)
    if name in table.numeric and not all(value.is_integer() for value in cells.values):
        return False
    return name == table.names[0] or len(cells.values) == len(rows)


def _is_counter(table: Table, name: str) -> bool:
    if name not in table.numeric or len(table) < _LEAST_COUNTER:
        return False
    values = table.number_column(name)
    return bool(values[0] in (0, 1) and (values[1:] == values[:-1] + 1).mean() > 0.9)
