"""One column: what kind it is, and its cells as numbers or levels."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.data.reading import dates
from pipeline.data.reading.spelling import (
    PLACEHOLDERS,
    cell_text,
    decimal_marks,
    is_ambiguous,
    is_number,
    match_key,
    readings,
)
from pipeline.data.reading.table import Cells, Table
from pipeline.data.spec import Reading
from pipeline.data.wording import quoted
from pipeline.errors import UserError

MISSING_LEVEL = "(missing)"
_TESTS = {"number": is_number, "time": dates.is_time, "date": dates.is_date}
# This many different numbers make a number column, however often its words recur.
_MANY_VALUES = 20
_JUDGED_VALUES = 2000
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,' ]*([^\d.,' ]\D{0,11}[23]?)")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str = "number"  # or date, time, text
    levels: tuple[str, ...] = ()
    date_order: str | None = None
    unit: str = ""  # text after each number, as in `12 kg`

    @property
    def features(self) -> list[str]:
        if self.kind == "text":
            return [f"{self.name}={level}" for level in self.levels]
        return [self.name]

    def level_indices(self, cells: Cells) -> np.ndarray:
        """Each row's level, or −1 for one that training did not see."""
        known = self._by_key
        found = np.array([known.get(match_key(value), -1) for value in cells.values], dtype=int)
        return cells.spread(found, known.get(MISSING_LEVEL, -1))

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {match_key(level): index for index, level in enumerate(self.levels)}


def kind_of(cells: Cells) -> str:
    """The kind that most cells have. The other cells are then mistakes, and not levels."""
    cells = cells.without(PLACEHOLDERS)
    step = len(cells.values) // _JUDGED_VALUES + 1
    values, counts = cells.values[::step], cells.counts()[::step]
    fits = {kind: np.array([test(v) for v in values], dtype=bool) for kind, test in _TESTS.items()}
    # 10.03.04 is both. It is a time only if some other cell cannot be a date.
    kind = max(("number", "date", "time"), key=lambda kind: fits[kind].sum())
    fit = fits[kind]
    most = 2 * counts[fit].sum() > counts.sum()
    return kind if most or fit.sum() > max(_MANY_VALUES, (~fit).sum()) else "text"


def unit_of(cells: Cells) -> str:
    """The unit that follows the number in most of a column's many values, if there is one."""
    values = cells.values[:: len(cells.values) // _JUDGED_VALUES + 1]
    units = Counter(
        found[1] for value in values if (found := _WITH_UNIT.fullmatch(cell_text(value)))
    )
    unit, times = units.most_common(1)[0] if units else ("", 0)
    return unit if 2 * times > max(len(values), _MANY_VALUES) else ""


def levels_of(cells: Cells) -> tuple[str, ...]:
    """Each label in its most common spelling, sorted without regard to case."""
    seen: Counter[str] = Counter()
    for value, times in zip(cells.values, cells.counts().tolist(), strict=True):
        seen[cell_text(value)] += times
    common: dict[str, str] = {}
    for text in sorted(sorted(seen), key=seen.__getitem__, reverse=True):
        common.setdefault(match_key(text), text)
    return tuple(sorted(common.values(), key=str.casefold))


def date_order(table: Table, name: str, reading: Reading, usual: str | None = None) -> str | None:
    """The order of day and month, if the column needs one. All its rows count as evidence."""
    if reading.date_order or name not in table.cells:
        return reading.date_order
    cells = table.cells[name]
    found = dates.orders(cells.values)
    proven = sorted(found.keys() - {"either"})
    if len(proven) == 2:
        day, month = (quoted(cells.values[found[order]]) for order in proven)
        raise UserError(
            f"Column {quoted(name)} of {table.label} has the day first in {day} and the month "
            f"first in {month}. Write its dates one way, or set data.date_order=ymd if the year "
            "comes first."
        )
    if proven or usual or not found:
        return proven[0] if proven else usual
    row = int(np.argmax(cells.codes == found["either"]))
    raise UserError(
        f"{table.place(name, row)}: {quoted(cells.values[found['either']])} may have the day or "
        "the month first, and no other row tells. Set data.date_order=dmy or data.date_order=mdy."
    )


def numbers_of(table: Table, column: Column, rows: np.ndarray, reading: Reading) -> np.ndarray:
    """A number, date or time column as float64, with NaN where it is missing."""
    name = column.name
    if column.kind == "number" and name in table.numeric:
        return table.number_column(name)[rows]
    cells = table.column(name, rows).without(PLACEHOLDERS)
    if column.kind == "date":
        values = dates.days(cells.values, date_order(table, name, reading, column.date_order))
    elif column.kind == "time":
        values = dates.hours(cells.values)
    else:
        values = _plain_numbers(table, column, cells, rows, reading)
    strays = np.flatnonzero(cells.spread(np.isnan(values), False))
    if len(strays):
        word = quoted(cell_text(cells.values[cells.codes[strays[0]]]))
        others = f" ({len(strays):,} such cells)" if len(strays) > 1 else ""
        raise UserError(
            f"{table.place(name, rows[strays[0]])} holds {word} among {column.kind}s{others}. "
            f"Correct it, or add it to data.missing if it marks a missing value. "
            "Or name the column in data.text if it holds labels, or in data.drop."
        )
    return cells.spread(values)


def _plain_numbers(
    table: Table, column: Column, cells: Cells, rows: np.ndarray, reading: Reading
) -> np.ndarray:
    def read(cell: object) -> tuple[float | None, float | None]:
        return readings(cell_text(cell).removesuffix(column.unit) if column.unit else cell)

    name = column.name
    both = [read(value) for value in cells.values]
    point, comma = np.array(both, dtype=np.float64).reshape(-1, 2).T
    if reading.decimal:
        return comma if reading.decimal == "comma" else point
    unsure = [index for index, pair in enumerate(both) if is_ambiguous(*pair)]
    mark = None
    if unsure:
        marks = decimal_marks(map(read, table.cells[name].values))
        mark = marks.pop() if len(marks) == 1 else table.decimal or reading.usual_decimal
        with_comma = [index for index in unsure if "," in str(cells.values[index])]
        if mark is None and with_comma:
            row = rows[np.argmax(cells.codes == with_comma[0])]
            raise UserError(
                f"{table.place(name, row)}: {quoted(cells.values[with_comma[0]])} may have "
                "decimals or a thousands separator. Name the decimal mark: data.decimal=point "
                "or data.decimal=comma."
            )
    first, second = (comma, point) if mark == "comma" else (point, comma)
    return np.where(np.isnan(first), second, first)


def infinite(table: Table, name: str, row: int) -> UserError:
    return UserError(
        f"{table.place(name, row)} is infinite. Correct it, or read such cells as missing "
        "with data.missing=[inf,-inf]."
    )
