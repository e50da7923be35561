"""One column: what kind it is, and its cells as numbers or levels."""

import re
from collections import Counter, defaultdict
from functools import cached_property

import msgspec
import numpy as np

from pipeline.data.reading import dates, spelling
from pipeline.data.reading.spelling import (
    MISSING,
    NO_VALUE,
    cell_text,
    label_key,
    match_key,
    readings,
)
from pipeline.data.reading.table import Cells, Table
from pipeline.data.spec import Reading
from pipeline.data.wording import listing, quoted
from pipeline.errors import UserError

MISSING_LEVEL = "(missing)"
_TESTS = {"number": spelling.is_number, "time": dates.is_time, "date": dates.is_date}
# This many different numbers make a number column, however often its words recur.
_MANY_VALUES = 20
_JUDGED_VALUES = 2000
# Typing mistakes among numbers are rare, or repeat a few words. A column with more different words
# than this, in more than this share of its rows, holds codes such as ticket numbers.
_FEW_WORDS, _WORDY_SHARE = 5, 0.1
_TRUTHS = {"true": "1", "false": "0"}
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,' ]*([^\d.,' ]\D{0,11}[23]?)")


class Column(msgspec.Struct, frozen=True, dict=True):
    """Not a dataclass, which takes twenty times as long to make: a table may have a million."""

    name: str
    kind: str = "number"  # or date, time, text
    levels: tuple[str, ...] = ()
    date_order: str | None = None
    unit: str = ""  # text after each number, as in `12 kg`
    decimal: str | None = None  # the column's decimal mark, where its spelling depends on one
    as_typed: bool = False  # levels are spellings; models of release 0.1.0 merged `01` with `1`
    any_width: bool = False  # a full-width letter is the plain one; not in models before 0.3.0

    @property
    def features(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    @property
    def width(self) -> int:
        return len(self.levels) or 1

    def level_indices(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """Each row's level, or −1 for one that training did not see."""
        cells = table.column(self.name, rows)
        for number in cells.values if self.name in table.numeric else []:
            if len(alike := self._by_value.get(match_key(number), [])) > 1:
                raise UserError(
                    f"Column {quoted(self.name)} of {table.label} holds numbers, which cannot tell "
                    f"the labels {listing(alike)} apart. Give it as text, as with dtype=str."
                )
        found = np.array([self._level(value) for value in cells.values], dtype=int)
        return cells.spread(found, self._level(MISSING_LEVEL))

    def _key(self, cell: object) -> str:
        return label_key(cell) if self.any_width else cell_text(cell).casefold()

    def _level(self, cell: object) -> int:
        key = self._key(cell)
        if key in self._by_key or key in MISSING:
            return self._by_key.get(key, self._by_key.get(MISSING_LEVEL, -1))
        # Programs respell the label `07` as 7 or 7.0, and True as 1, so such plain spellings match
        # by value. None of them turns 7 into `07`, so an unseen `07` is another label.
        value = match_key(cell)
        alike = self._by_value.get(_TRUTHS.get(value, value), [])
        respelt = key.removesuffix(".0") == value or not self.as_typed
        return self._by_key[self._key(alike[0])] if respelt and len(alike) == 1 else -1

    @cached_property
    def _by_key(self) -> dict[str, int]:
        return {self._key(level): index for index, level in enumerate(self.levels)}

    @cached_property
    def _by_value(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for level in self.levels:
            value = match_key(level.replace(",", ".") if self.decimal == "comma" else level)
            groups.setdefault(_TRUTHS.get(value, value), []).append(level)
        return groups


def kind_of(cells: Cells) -> str:
    """The kind that most cells have. The other cells are then mistakes, and not levels."""
    cells = cells.without(NO_VALUE)
    step = len(cells.values) // _JUDGED_VALUES + 1
    values, counts = cells.values[::step], cells.counts()[::step]
    fits = {kind: np.array([test(v) for v in values], dtype=bool) for kind, test in _TESTS.items()}
    # 10.03.04 reads as a date and as a time. A tie goes to the earlier kind, the date.
    kind = max(("number", "date", "time"), key=lambda kind: fits[kind].sum())
    fit = fits[kind]
    words = {re.sub(r"[\W\d]", "", str(values[i]).casefold()) for i in np.flatnonzero(~fit)}
    wordy = len(words) > _FEW_WORDS and counts[~fit].sum() > _WORDY_SHARE * counts.sum()
    most = 2 * counts[fit].sum() > counts.sum() or fit.sum() > max(_MANY_VALUES, (~fit).sum())
    return kind if most and not (kind == "number" and wordy) else "text"


def unit_of(cells: Cells) -> str:
    """The unit that follows the number in most of a column's many values, if there is one."""
    values = cells.values[:: len(cells.values) // _JUDGED_VALUES + 1]
    units = Counter(found[1] for v in values if (found := _WITH_UNIT.fullmatch(cell_text(v))))
    unit, times = units.most_common(1)[0] if units else ("", 0)
    return unit if 2 * times > max(len(values), _MANY_VALUES) else ""


def levels_of(cells: Cells) -> dict[str, int]:
    """Each label in its most common spelling, sorted without regard to case, and its row count."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, times in zip(map(cell_text, cells.values), cells.counts().tolist(), strict=True):
        spellings[label_key(text)][text] += times
    counts = {
        max(sorted(group), key=group.__getitem__): group.total() for group in spellings.values()
    }
    return {level: counts[level] for level in sorted(counts, key=str.casefold)}


def decimal_of(cells: Cells, unit: str) -> str | None:
    """The decimal mark that a column of numbers proves, if it proves just one."""
    marks = spelling.decimal_marks(_readings(value, unit) for value in cells.values)
    return marks.pop() if len(marks) == 1 else None


def date_order(table: Table, name: str, reading: Reading, usual: str | None = None) -> str | None:
    """The order of day and month, if the column needs one. All its rows count as evidence."""
    if reading.date_order or name not in table.cells:
        return reading.date_order
    cells = table.cells[name]
    if name not in table.memo:
        table.memo[name] = dates.orders(cells.values)
    found = table.memo[name]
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
    if column.kind == "date":
        cells, values = _days(table, name, date_order(table, name, reading, column.date_order))
        cells = Cells(cells.values, cells.codes[rows])
    else:
        cells = table.column(name, rows).without(NO_VALUE)
        clock = column.kind == "time"
        values = (
            dates.hours(cells.values)
            if clock
            else _plain_numbers(table, column, cells, rows, reading)
        )
    # A remark or `Total` below the table is no mistake: its row gets a prediction like any other.
    strays = np.flatnonzero(cells.spread(np.isnan(values), False) & ~np.isin(rows, table.aside))
    if len(strays):
        word = quoted(cell_text(cells.values[cells.codes[strays[0]]]))
        others = f" ({len(strays):,} such cells)" if len(strays) > 1 else ""
        raise UserError(
            f"{table.place(name, rows[strays[0]])} holds {word} among {column.kind}s{others}. "
            f"Correct it, or add it to data.missing if it marks a missing value. "
            "Or name the column in data.text if it holds labels, or in data.drop."
        )
    return cells.spread(values)


def _days(table: Table, name: str, order: str | None) -> tuple[Cells, np.ndarray]:
    """A whole column and its values. The split and both of its sides ask for them."""
    if (name, order) not in table.memo:
        cells = table.column(name, np.arange(len(table))).without(NO_VALUE)
        table.memo[name, order] = cells, dates.days(cells.values, order)
    return table.memo[name, order]


def _plain_numbers(
    table: Table, column: Column, cells: Cells, rows: np.ndarray, reading: Reading
) -> np.ndarray:
    if all(match_key(value) in _TRUTHS for value in cells.values):
        return np.array([float(_TRUTHS[match_key(value)]) for value in cells.values])
    both = [_readings(value, column.unit) for value in cells.values]
    point, comma = np.array(both, dtype=np.float64).reshape(-1, 2).T
    if reading.decimal:
        return comma if reading.decimal == "comma" else point
    unsure = [index for index, pair in enumerate(both) if len({*pair} - {None}) == 2]
    proven = decimal_of(table.cells[column.name], column.unit) if unsure else None
    mark = proven or column.decimal or table.decimal or reading.usual_decimal
    if mark is None and (with_comma := [i for i in unsure if "," in str(cells.values[i])]):
        place = table.place(column.name, rows[np.argmax(cells.codes == with_comma[0])])
        raise UserError(
            f"{place}: {quoted(cells.values[with_comma[0]])} may have decimals or a thousands "
            "separator. Name the decimal mark: data.decimal=point or data.decimal=comma."
        )
    first, second = (comma, point) if mark == "comma" else (point, comma)
    return np.where(np.isnan(first), second, first)


def _readings(cell: object, unit: str) -> tuple[float | None, float | None]:
    return readings(cell_text(cell).removesuffix(unit) if unit else cell)


def infinite(table: Table, name: str, row: int) -> UserError:
    return UserError(
        f"{table.place(name, row)} is infinite. Correct it, or read such cells as missing "
        "with data.missing=[inf,-inf]."
    )
