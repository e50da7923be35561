"""The one CSV writer."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write UTF-8 without the index. Text that a spreadsheet would run gets a leading `'`."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_inert))
    header = [_inert(str(name)) for name in frame.columns]
    try:
        # With CRLF as the line end, a cell that holds either character is quoted.
        safe.to_csv(path, index=False, header=header, encoding="utf-8", lineterminator="\r\n")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error}. Choose another place.") from error


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
