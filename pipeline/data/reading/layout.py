"""Where the table stands in a text file or a sheet: its header, and the rows that are no data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.data.reading.dates import is_date, is_time
from pipeline.data.reading.frames import assemble
from pipeline.data.reading.spelling import NO_VALUE, cell_text, is_number, match_key
from pipeline.data.reading.table import Cells, Table
from pipeline.data.spec import Reading
from pipeline.data.wording import count
from pipeline.errors import UserError

Grid = Sequence[Sequence[Any]]  # rows of cells
TOP_ROWS = 200  # how many rows decide the layout
_JUDGED_COLUMNS = 200
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    header: list[Any] | None  # its cells as they are written
    start: int  # index of the first row of data
    skipped: int  # rows above the table that hold something


def find_layout(top: Grid, label: str, reading: Reading, expected: Sequence[str]) -> Layout:
    """Find the header among the top rows. `expected` are names that it is likely to hold."""
    counts = (sum(bool(str(cell).strip()) for cell in row) for row in top)
    filled = {i: n for i, n in enumerate(counts) if n}
    if not filled:
        raise UserError(f"{label} is empty. Give a table with a row for each observation.")
    if reading.header and reading.header is not True:
        first, named = reading.header - 1, True
        if first not in filled:
            raise UserError(
                f"data.header={reading.header}: that row of {label} holds no names. "
                f"Give the header's row, from 1 to {min(len(top), TOP_ROWS)}."
            )
    else:
        first, named = _first_row(top, filled, label, reading, expected)
    header = list(top[first]) if named else None
    return Layout(header, first + named, sum(i < first for i in filled))


def _first_row(
    top: Grid, filled: dict[int, int], label: str, reading: Reading, expected: Sequence[str]
) -> tuple[int, bool]:
    """The table's first row, and whether it is a header."""
    marks = NO_VALUE | set(map(match_key, reading.missing))
    kinds = {i: [_kind(cell, marks) for cell in top[i][:_JUDGED_COLUMNS]] for i in filled}
    usual = float(np.median(list(filled.values())[len(filled) // 2 :]))
    wide = [i for i, n in filled.items() if n > usual / 2]
    body = [kinds[i] for i in wide[len(wide) // 2 :]]
    columns = [[row[j] for row in body if j < len(row)] for j in range(max(map(len, body)))]
    numeric = {j for j, c in enumerate(columns) if c.count("value") > c.count("word")}

    def among_numbers(i: int) -> list[str]:
        return [kind for j, kind in enumerate(kinds[i]) if j in numeric]

    data = next((i for i in wide if "word" not in among_numbers(i)), wide[-1] + 1)
    above = [i for i in filled if i < data and "word" in among_numbers(i)]
    # The header is the row with the most different cells. A title has few, and a row of units or
    # of group names repeats itself.
    fullest = max(above, key=lambda i: len(set(map(cell_text, top[i])) - {""}), default=None)
    holding = [i for i in wide if i <= data and _holds(top[i], expected)]
    if reading.header is not None and not reading.header:
        return (fullest if fullest in wide and fullest is not None else wide[0]), False
    if holding:
        return max(holding, key=filled.__getitem__), True
    # The header of an unnamed index and one column has a single name, and so looks like a title.
    lone = [i for i in above if usual == len(top[i]) == 2 and not cell_text(top[i][0])]
    if fullest is not None and fullest in wide + lone:
        first = min(i for i in [*wide, fullest] if filled[i] >= filled[fullest])
        kinds_there = among_numbers(first)
        plain = kinds_there.count("value") <= kinds_there.count("word")
        if plain or reading.header or _counts_up(top[first]):
            return first, True
        raise UserError(
            f"Row {first + 1} of {label} holds mostly numbers but also a word, so it may be "
            "the header or data. Set data.header=true or data.header=false."
        )
    first = wide[0] if data not in filled else data
    if reading.header or _counts_up(top[first]):
        return first, True
    if numeric:
        # Rows of data with many gaps may come before the first full one.
        sparse = [i for i in filled if i < first and "value" in among_numbers(i) and i not in above]
        return min([first, *sparse]), False
    later = {(j, cell_text(cell)) for i in wide[1:] for j, cell in enumerate(top[i])}
    return first, not all((j, cell_text(cell)) in later for j, cell in enumerate(top[first]))


def _holds(row: Sequence[Any], expected: Sequence[str]) -> bool:
    """Whether a row has an expected name, or nearly all of them if they are numbers like data."""
    found = set(map(match_key, expected)) & set(map(match_key, row))
    return len(found) >= max(len(expected) - 1, 2) or not all(map(is_number, found))


def _kind(cell: Any, marks: frozenset[str]) -> str:
    if match_key(cell) in marks:
        return "missing"
    return "value" if is_number(cell) or is_date(cell) or is_time(cell) else "word"


def _counts_up(row: Sequence[Any]) -> bool:
    """Whether a row is 0, 1, 2, … as pandas names columns, or a run of years."""
    values = [int(text) for cell in row if (text := cell_text(cell)).isdecimal()]
    if len(values) < 3 or len(values) < sum(map(is_number, row)):
        return False
    rising = values == list(range(values[0], values[0] + len(values)))
    return rising and (values[0] == 0 or 1900 <= values[0] <= 2100)


def laid_out(label: str, layout: Layout, numbers: np.ndarray, cells: dict[int, Cells]) -> Table:
    """The table below the header. Empty rows, closing totals and remarks stay in it, set aside."""
    width = numbers.shape[1] + len(cells)
    header = [*(layout.header or []), *[""] * width][:width]
    cells = {j: c.keep([bool(cell_text(value)) for value in c.values]) for j, c in cells.items()}
    gaps = np.isnan(numbers)
    words = sum((column.codes >= 0 for column in cells.values()), np.zeros(len(numbers), dtype=int))
    filled = words + numbers.shape[1] - np.count_nonzero(gaps, axis=1)
    rows = np.flatnonzero(filled)
    notes = [f"Skipped {count(layout.skipped, 'row')} above the table."] if layout.skipped else []
    doubt = "".join(notes) if layout.header is None else ""  # then they may have been data
    if layout.header is None:
        notes.append("The table has no header, so its columns are named column1, column2, ….")
    if len(rows) < len(numbers):
        notes.append(f"Left out {count(len(numbers) - len(rows), 'empty row')}.")
    if remarks := _remarks(cells, rows, filled):
        notes.append(f"Skipped {count(remarks, 'row')} of remarks below the table.")
        rows = rows[:-remarks]
    if len(rows) > 2 and _is_total(cells, rows[-1]):
        notes.append(f"Left out row {layout.start + rows[-1] + 1}, which holds totals.")
        rows = rows[:-1]

    plain = [j for j in range(width) if j not in cells]
    blank = {j for j, empty in zip(plain, gaps.all(axis=0), strict=True) if empty}
    blank |= {j for j, column in cells.items() if not column.values}
    kept = [j for j in range(width) if cell_text(header[j]) or j not in blank]
    if layout.header is None:
        # Positions name the columns here, so only the margins may go.
        kept = list(range(kept[0], kept[-1] + 1))
    if len(kept) < width:
        notes.append(f"Left out {count(width - len(kept), 'empty column')}.")
        numbers = numbers[:, np.isin(plain, kept)]
        cells = {new: cells[j] for new, j in enumerate(kept) if j in cells}
    table = assemble(label, [header[j] for j in kept], numbers, cells, layout.start)
    if layout.header is None:
        table = replace(table, named=False, unnamed=frozenset())
    aside = np.delete(np.arange(len(numbers)), rows).tolist()
    places = np.intersect1d(plain, kept).tolist()
    return replace(table, aside=aside, places=places, doubt=doubt, notes=(*notes, *table.notes))


def _remarks(cells: dict[int, Cells], rows: np.ndarray, filled: np.ndarray) -> int:
    """How many rows at the end hold just a phrase in the first column, such as a source."""
    if 0 not in cells or not len(rows) or np.median(filled[rows]) < 2:
        return 0
    for found, row in enumerate(rows[::-1]):
        code = cells[0].codes[row]
        text = cell_text(cells[0].values[code]) if code >= 0 else ""
        if filled[row] > 1 or " " not in text or _kind(text, frozenset()) == "value":
            return found
    return 0


def _is_total(cells: dict[int, Cells], row: int) -> bool:
    """Whether a row has a label such as `Total` that no other row has."""
    own = [c for c in cells.values() if c.codes[row] >= 0 and c.counts()[c.codes[row]] == 1]
    return any(_TOTAL.fullmatch(cell_text(column.values[column.codes[row]])) for column in own)
