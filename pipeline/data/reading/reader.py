"""Any file or Python object as a table. A file's content tells its format, not its name."""

import lzma
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.data.reading.delimited import read_delimited
from pipeline.data.reading.frames import from_python
from pipeline.data.reading.libsvm import is_libsvm, read_libsvm
from pipeline.data.reading.streams import read_head
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.errors import UserError, nearest

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def existing_file(path: str | os.PathLike[str]) -> Path:
    """The absolute path of an existing file."""
    file = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib raises on `~$a.xlsx`)
    try:
        if file.is_file():
            return file.resolve()
        if file.is_dir():
            raise UserError(f"{file} is a folder. Give the path of one table.")
        beside = [other.name for other in file.parent.glob("*") if other.is_file()]
    except OSError as error:
        raise UserError(f"Cannot open {file}: {error.strerror}. Check the path.") from error
    advice = nearest(file.name, sorted(beside)) if beside else "Check the path."
    raise UserError(f"There is no file {file}. {advice}")


def read(source: Any, reading: Reading, expected: Sequence[str] = ()) -> Table:
    """Read a path, a DataFrame or a matrix. `expected` names help to find the sheet and header."""
    if not isinstance(source, str | os.PathLike):
        return from_python(source, "the table").blanked(reading.missing)
    path = existing_file(source)
    try:
        return _read_file(path, reading, expected).blanked(reading.missing)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(
            f"Cannot read {path}: {error}. Check that it is complete and that you may read it."
        ) from error


def _read_file(path: Path, reading: Reading, expected: Sequence[str]) -> Table:
    head = read_head(path)
    if head.data.startswith(b"PAR1") and (path.suffix == ".parquet" or b"\0" in head.data):
        from pipeline.data.reading.parquet import read_parquet

        return read_parquet(path)
    if head.data.startswith(_WORKBOOK):
        from pipeline.data.reading.excel import read_excel

        return read_excel(path, reading, expected)
    if reading.delimiter is None and is_libsvm(head):
        return read_libsvm(path, head)
    return read_delimited(path, head, reading, expected)
