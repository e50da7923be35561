"""The times, groups and folds that a table's columns give its rows."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.data.encoding.columns import Column, decimal_of, kind_of, numbers_of
from pipeline.data.reading import dates
from pipeline.data.reading.spelling import NO_VALUE, cell_text, label_key
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.splitting.ties import Ties
from pipeline.data.wording import count, quoted
from pipeline.errors import UserError

LEAST_MOMENTS = 4  # one to test on, one to begin with, and two for a standard error
_SAMPLE = 2_000
_IN_ORDER = 0.99  # the correlation of ranks with their sorted selves; a few rows may come late
_PERIOD = re.compile(r"(?:19|20)\d\d[- ]?[HMQW](\d\d?)")  # 2024Q1, 2024-W05
_DATE_NAME = re.compile("(?<!candi)date", re.IGNORECASE)
_DATE_NUMBERS = (  # the ways in which programs save a date as a number, each up to the year 2099
    (10_000, 73_051),  # a spreadsheet's serial from 1927, or R's days since 1970 from 1997
    (190_001, 209_912),  # 202401
    (19_000_101, 20_991_231),  # 20240131
    (1e8, 4.1e9),  # seconds since 1970, from 1973
    (1e11, 4.1e12),  # milliseconds
)


def labels_of(table: Table, name: str, rows: Array) -> Array:
    """Each row's label as a code from 0, or −1 if it is missing. Its spellings count as one."""
    if name in table.numeric:
        return pd.factorize(table.number_column(name)[rows], sort=True)[0]
    cells = table.column(name, rows)
    first: dict[str, str] = {}  # of each label's spellings, which gives its place in the order
    keys = [first.setdefault(label_key(v), cell_text(v).casefold()) for v in cells.values]
    return cells.spread(pd.factorize(np.array(keys, dtype=object), sort=True)[0], -1)


def groups_of(table: Table, name: str, rows: Array, key: str = "group") -> Ties:
    codes = labels_of(table, name, rows)
    if len(lacking := rows[codes < 0]):
        raise UserError(
            f"{table.place(name, lacking[0])} has no {key} ({count(len(lacking), 'such row')}). "
            f"data.{key} needs one in every row: fill it in, or remove the row."
        )
    if not codes.any():
        raise UserError(
            f"data.{key}: all rows have the same {quoted(name)}, and one {key} cannot be split. "
            f"Name a column with several values, or leave data.{key} out."
        )
    return Ties("group", codes, name)


def folds_of(table: Table, name: str, rows: Array) -> Ties:
    """As in scikit-learn's `PredefinedSplit`, the rows of the fold −1 are never scored."""
    cells, codes = table.column(name, rows), groups_of(table, name, rows, "fold").values
    never = cells.spread([cell_text(value) == "-1" for value in cells.values], False)
    return Ties("group", np.where(never, -1, codes), name)


def moments_of(table: Table, name: str, rows: Array, reading: Reading) -> Ties:
    """With NaN for a row that has none."""
    if table.clock and name not in table:
        return Ties("time", table.clock[1][rows], name, dated=True)
    if name in table.numeric:
        return Ties("time", numbers_of(table, Column(name), rows, reading), name)
    cells = table.cells[name]
    if (kind := kind_of(cells)) != "text":
        column = Column(name, kind, decimal=decimal_of(cells, "") if kind == "number" else None)
        return Ties("time", numbers_of(table, column, rows, reading), name, kind == "date")
    cells = table.column(name, rows).without(NO_VALUE)
    texts = [cell_text(value).upper() for value in cells.values]
    if all(isinstance(value, pd.Period) for value in cells.values):
        texts = [text.partition("/")[0] for text in texts]
        keys = [value.ordinal for value in cells.values]
    elif not all(periods := [_PERIOD.fullmatch(text) for text in texts]):
        raise UserError(
            f"data.time: {quoted(name)} holds text with no order, such as "
            f"{quoted(texts[periods.index(None)])}. Name a column of dates, numbers or periods "
            "such as 2024Q1."
        )
    else:
        keys = [100 * int(period[0][:4]) + int(period[1]) for period in filter(None, periods)]
    _, first, ranks = np.unique(keys, return_index=True, return_inverse=True)
    return Ties("time", cells.spread(ranks), name, labels=tuple(texts[i] for i in first))


def dates_of(table: Table, rows: Array, reading: Reading) -> Iterator[Ties]:
    """Each column that has a date in most rows, and enough different ones to split by."""
    names = [table.clock[0]] if table.clock else []
    names += [name for name, cells in table.cells.items() if any(map(_is_when, cells.values[:20]))]
    for name in filter(_DATE_NAME.search, table.numeric):
        values = table.number_column(name)
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        if any(low <= least and most <= high for low, high in _DATE_NUMBERS):
            names.append(name)
    for name in names:
        # A column that cannot be read is refused later, unless the user has dropped it.
        with suppress(UserError):
            time = moments_of(table, name, rows, reading)
            if (time.dated or time.labels or name in table.numeric) and is_usable(time):
                yield time


def _is_when(cell: object) -> bool:
    return isinstance(cell, pd.Period) or dates.is_date(cell) or bool(_PERIOD.fullmatch(str(cell)))


def is_usable(time: Ties) -> bool:
    known = time.values[np.isfinite(time.values)]
    return 2 * len(known) > len(time.values) and len(pd.unique(known)) >= LEAST_MOMENTS


def is_in_order(time: Ties) -> bool:
    """Whether the rows are stored by it, oldest or newest first."""
    known = pd.Series(time.values).dropna()
    ranks = known.iloc[:: len(known) // _SAMPLE + 1].rank().to_numpy()
    if len(ranks) < 2 or not np.ptp(ranks):
        return False
    rising = np.sort(ranks)
    return max(np.corrcoef(ranks, way)[0, 1] for way in (rising, rising[::-1])) >= _IN_ORDER


def completed(table: Table, time: Ties, rows: Array, notes: list[str]) -> Ties:
    """A row without a moment takes that of the row above it, if the table is in order."""
    name, lacking = time.column, rows[~np.isfinite(time.values)]
    if len(lacking) and not is_in_order(time):
        raise UserError(
            f"{table.place(name, lacking[0])} has no time ({count(len(lacking), 'such row')}), and "
            "the table is not in its order. Fill it in, remove the row, or use data.time=none."
        )
    if len(lacking):
        notes.append(
            f"{quoted(name)} is missing in {count(len(lacking), 'row')}, first in row "
            f"{table.start + lacking[0] + 1:,}. The split puts such a row with the one above it."
        )
    values = pd.Series(time.values).replace([np.inf, -np.inf], np.nan).ffill().bfill().to_numpy()
    if values.min() == values.max():
        raise UserError(
            f"data.time: all rows have the same {quoted(name)}, so none is later than another. "
            "Name another column, or use data.time=none."
        )
    return Ties("time", values, name, time.dated, time.labels)
