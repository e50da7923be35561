"""Which columns become features, and how. Only training rows have a say."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from pipeline.data.encoding.columns import (
    MISSING_LEVEL,
    Column,
    date_order,
    decimal_of,
    kind_of,
    levels_of,
    unit_of,
)
from pipeline.data.reading.spelling import MISSING, NO_VALUE, are_padded_codes, cell_text, label_key
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.wording import count, note

_NOTES = {
    "index": "Left out {columns} with no name, as an index: {names}.",
    "empty": "Left out {columns} with no value in the training rows: {names}.",
    "unique": "Left out {columns} of text that mostly occurs once: {names}.",
    "codes": "Read digits with leading zeros as labels in {names}; data.numbers overrules that.",
    "counter": "The column {names} seems only to count the rows. It is kept; data.drop removes it.",
    "text": "Turned {columns} of text into indicators: {names}.",
    "merged": "Merged labels that differ only in case, spacing or width, in {columns}: {names}.",
    "gaps": f"Missing text is the level {MISSING_LEVEL} in {{columns}}: {{names}}. "
    "Where a mark such as NA is a label, name the column in data.text.",
    "date": "Turned {columns} of dates into days since 1970-01-01: {names}.",
    "time": "Turned {columns} of clock times into hours: {names}.",
    "unit": "Read the number before the unit in {columns}: {names}.",
    "percent": "Read percentages as fractions, so 5% is 0.05, in {columns}: {names}.",
}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first", None: "unambiguous"}
_LEAST_COUNTER = 20  # rows; in fewer, a real measurement may well run 1, 2, 3, …
_FEW_SINGLES = 20  # up to this many labels may occur once just because the table is small
_Decisions = defaultdict[str, dict[str, str]]  # kind of note → column → detail


def learn_columns(
    table: Table, names: Sequence[str], kinds: Mapping[str, str], rows: np.ndarray, reading: Reading
) -> tuple[tuple[Column, ...], list[str]]:
    """The columns to use among `names`, and notes. `kinds` holds those that the user stated."""
    decided: _Decisions = defaultdict(dict)
    # Only a column that is missing in the first row can be empty, so no other is searched.
    first = sparse.csr_array(table.numbers[rows[:1]])
    gaps = set(first.indices[np.isnan(first.data)].tolist())
    columns = []
    for name in names:
        kind, j = kinds.get(name, ""), table.numeric.get(name)
        if name in table.unnamed and not kind and _is_index(table, name, rows):
            decided["index"][name] = ""
        elif j in gaps and np.isnan(table.number_column(name)[rows]).all():
            decided["empty"][name] = ""
        elif j is not None and kind != "text":
            columns.append(Column(name))
        elif column := _learn(table, name, kind, rows, reading, decided):
            columns.append(column)
    if columns and columns[0].name in table.numeric and len(table) >= _LEAST_COUNTER:
        values = table.number_column(columns[0].name)
        if values[0] in (0, 1) and (values[1:] == values[:-1] + 1).mean() > 0.9:
            decided["counter"][columns[0].name] = ""
    notes = [line for key, template in _NOTES.items() for line in note(template, decided[key])]
    return tuple(columns), notes


def stays_sparse(columns: Sequence[Column], rows: int) -> bool:
    """Whether indicators make the matrix so large and so empty that sparse storage pays."""
    width = sum(column.width for column in columns)
    return width > 4 * len(columns) and (width >= 500 or rows * width > 20_000_000)


def _learn(
    table: Table, name: str, told: str, rows: np.ndarray, reading: Reading, decided: _Decisions
) -> Column | None:
    cells = table.column(name, rows)
    if told != "text" and not cells.without(NO_VALUE).values:
        decided["empty"][name] = ""
        return None
    kind = told or ("text" if name in table.declared else kind_of(cells))
    if kind in ("date", "time"):
        order = date_order(table, name, reading) if kind == "date" else None
        decided[kind][name] = _ORDERS[order] if kind == "date" else ""
        return Column(name, kind, date_order=order)
    if not told and kind == "number" and are_padded_codes(cells.values):
        kind, decided["codes"][name] = "text", ""
    labelled = told == "text" or (not told and name in table.declared)
    unit = unit_of(cells) if not labelled and (told or kind == "text") else ""
    if unit or kind == "number":
        if unit or any("%" in str(value) for value in cells.values):
            decided["unit" if unit else "percent"][name] = unit
        mark = decimal_of(cells, unit)
        return Column(name, unit=unit, decimal=None if mark == table.decimal else mark)
    if not labelled:  # a full-width NA is the same gap as the plain one
        cells = cells.keep([label_key(value) not in MISSING for value in cells.values])
    counts = levels_of(cells)
    levels, filled, singles = tuple(counts), sum(counts.values()), [*counts.values()].count(1)
    if not told and (singles == filled > 2 or singles > max(filled / 2, _FEW_SINGLES)):
        decided["unique"][name] = ""
        return None
    if merged := len({cell_text(value) for value in cells.values}) - len(levels):
        decided["merged"][name] = count(merged, "spelling")
    if filled < len(rows) and MISSING_LEVEL not in levels:
        decided["gaps"][name] = count(len(rows) - filled, "training row")
        levels = (*levels, MISSING_LEVEL)
    decided["text"][name] = count(len(levels), "level")
    return Column(name, "text", levels, decimal=table.decimal, as_typed=True, any_width=True)


def _is_index(table: Table, name: str, rows: np.ndarray) -> bool:
    """Whether a column without a name labels the rows, rather than measuring something."""
    cells = table.column(name, rows)
    if name in table.numeric and not all(value.is_integer() for value in cells.values):
        return False
    return name == table.names[0] or len(cells.values) == len(rows)
