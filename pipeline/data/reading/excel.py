"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from pipeline.data.limits import require_room
from pipeline.data.reading.layout import TOP_ROWS, find_layout, laid_out
from pipeline.data.reading.spelling import match_key
from pipeline.data.reading.table import Cells, Table
from pipeline.data.spec import Reading
from pipeline.data.wording import quoted
from pipeline.errors import UserError, nearest

_FILLED_CELL = re.compile(r'c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
# calamine takes 32 bytes for each cell up to a sheet's far corner, filled or not: 64 MB for these.
_SPARE_CELLS = 2_000_000


def read_excel(path: Path, reading: Reading, expected: Sequence[str]) -> Table:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = _wanted(book, reading, path)
        if zipfile.is_zipfile(path) and zipfile.Path(path, "xl/workbook.xml").exists():
            _refuse_far_cells(path, names)
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    filled = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if not filled:
        raise UserError(f"{path.name} is empty. Give a table with a row for each observation.")
    name = max(filled, key=lambda name: _rank(filled[name], expected))
    require_room(path.name, filled[name].height, filled[name].width)
    rows = filled[name].to_python(skip_empty_area=False)
    layout = find_layout(rows[:TOP_ROWS], path.name, reading, expected)
    grid = np.array(rows[layout.start :], dtype=object).reshape(-1, len(rows[0]))
    grid[grid == ""] = np.nan
    plain = [set(map(type, column)) <= {int, float} for column in grid.T]
    cells = {j: Cells.of(column) for j, column in enumerate(grid.T) if not plain[j]}
    table = laid_out(path.name, layout, grid[:, plain].astype(np.float64), cells)
    chosen = f"Read the sheet {quoted(name)}, one of {len(filled)}; data.sheet picks another."
    return table if len(filled) == 1 else replace(table, doubt=chosen, notes=(chosen, *table.notes))


def _wanted(book: CalamineWorkbook, reading: Reading, path: Path) -> list[str]:
    names, sheet = book.sheet_names, str(reading.sheet)
    if reading.sheet is None:
        return [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if alike := [name for name in names if match_key(name) == match_key(sheet)]:
        return alike[:1]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return [names[int(sheet) - 1]]
    raise UserError(
        f"data.sheet: {path.name} has no sheet {quoted(sheet)}. {nearest(sheet, names)}"
    )


def _refuse_far_cells(path: Path, names: Sequence[str]) -> None:
    """Refuse an .xlsx sheet that a stray cell stretches far beyond its content."""
    root = zipfile.Path(path, "xl/")
    links = ElementTree.fromstring((root / "_rels/workbook.xml.rels").read_bytes())
    parts = {link.get("Id"): link.get("Target", "").split("xl/")[-1] for link in links}
    sheets = ElementTree.fromstring((root / "workbook.xml").read_bytes()).findall(".//{*}sheet")
    for sheet in (sheet for sheet in sheets if sheet.get("name") in names):
        rows, lowest = 0, {"A": "1"}  # column → the row of its last cell
        part = next(parts[value] for key, value in sheet.items() if key.endswith("}id"))
        with (root / part).open(encoding="latin-1") as xml:
            while block := xml.read(1 << 22):
                lowest |= dict(cells := _FILLED_CELL.findall(block))
                rows += len({row for _, row in cells})
        right = max(lowest, key=lambda letters: (len(letters), letters))
        bottom = max(lowest, key=lambda letters: int(lowest[letters]))
        width = sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(right)))
        if width * int(lowest[bottom]) > _SPARE_CELLS + 10 * rows * len(lowest):
            far = " and ".join(sorted({letters + lowest[letters] for letters in (right, bottom)}))
            raise UserError(
                f"Sheet {quoted(sheet.get('name'))} of {path.name} fills only {rows:,} rows, but "
                f"reaches to {far}. Clear what lies outside the table, or set data.sheet."
            )


def _rank(sheet: Any, expected: Sequence[str]) -> tuple[int, int]:
    """Sheets rank by how many expected names share a row, then by size."""
    wanted = {match_key(name) for name in expected}
    top = sheet.to_python(nrows=30)
    found = max((len(wanted & set(map(match_key, row))) for row in top), default=0)
    # The target is expected too, but a sheet of rows to predict is no worse for lacking it.
    return min(found, max(len(wanted) - 1, 1)), sheet.height * sheet.width
