"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from pipeline.data.limits import require_room
from pipeline.data.reading.layout import TOP_ROWS, find_layout, laid_out
from pipeline.data.reading.spelling import match_key
from pipeline.data.reading.table import Cells, Table
from pipeline.data.spec import Reading
from pipeline.data.wording import quoted
from pipeline.errors import UserError, nearest


def read_excel(path: Path, reading: Reading, expected: Sequence[str]) -> Table:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in _wanted(book, reading, path)
            }
    except CalamineError as error:
        raise UserError(
            f"{path.name} cannot be read as a workbook ({error}). If it is a ZIP archive, "
            "unpack it; otherwise save it again as .xlsx or CSV, without a password."
        ) from error
    filled = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if not filled:
        raise UserError(f"{path.name} is empty. Give a table with a row for each observation.")
    name = max(filled, key=lambda name: _promise(filled[name], expected))
    require_room(path.name, filled[name].height, filled[name].width)
    rows = filled[name].to_python(skip_empty_area=False)
    layout = find_layout(rows[:TOP_ROWS], path.name, reading, expected)
    grid = np.array(rows[layout.start :], dtype=object).reshape(-1, len(rows[0]))
    grid[grid == ""] = np.nan
    plain = [set(map(type, column)) <= {int, float} for column in grid.T]
    cells = {j: Cells.of(column) for j, column in enumerate(grid.T) if not plain[j]}
    lines = layout.start + 1 + np.arange(len(grid))
    table = laid_out(path.name, layout, grid[:, plain].astype(np.float64), cells, lines)
    if len(filled) == 1:
        return table
    chosen = f"Read the sheet {quoted(name)}, one of {len(filled)}; data.sheet picks another."
    return replace(table, notes=(chosen, *table.notes))


def _wanted(book: CalamineWorkbook, reading: Reading, path: Path) -> list[str]:
    names, sheet = book.sheet_names, reading.sheet
    if sheet is None:
        return names
    if alike := [name for name in names if match_key(name) == match_key(sheet)]:
        return alike[:1]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    raise UserError(
        f"data.sheet: {path.name} has no sheet {quoted(sheet)}. {nearest(sheet, names)}"
    )


def _promise(sheet: Any, expected: Sequence[str]) -> tuple[int, int]:
    """Sheets rank by how many expected names share a row, then by size."""
    wanted = {match_key(name) for name in expected}
    top = sheet.to_python(nrows=30)
    found = max((len(wanted & set(map(match_key, row))) for row in top), default=0)
    return found, sheet.height * sheet.width
