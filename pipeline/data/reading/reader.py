"""Any file or Python object as a table. A file's content tells its format, not its name."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.data.reading.delimited import read_delimited
from pipeline.data.reading.frames import from_python
from pipeline.data.reading.libsvm import is_libsvm, read_libsvm
from pipeline.data.reading.streams import read_head
from pipeline.data.reading.table import Table
from pipeline.data.reading.typed_files import read_arff, read_parquet, read_stata
from pipeline.data.spec import Reading
from pipeline.errors import UserError, nearest

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TYPED_FORMATS = {
    "Parquet": (rb"(?s)PAR1.*\0", read_parquet),
    "ARFF": (rb"(?i)(\xef\xbb\xbf)?(\s*%.*)*+\s*@relation\s", read_arff),
    "Stata": (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", read_stata),
}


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
        return from_python(source, "the table")
    path, form = existing_file(source), "a table"
    advice = "Check that it is complete and that you may read it."
    try:
        head = read_head(path)
        for name, (signature, reader) in _TYPED_FORMATS.items():
            if re.match(signature, head.data):
                form = name
                return reader(path)
        if head.data.startswith(_WORKBOOK):
            from pipeline.data.reading.excel import read_excel

            form, advice = "a workbook", "Unpack a ZIP archive; save a workbook without a password."
            return read_excel(path, reading, expected)
        if reading.delimiter is None and is_libsvm(head):
            form, advice = "LIBSVM", "Give a label, then index:value pairs with rising indices."
            return read_libsvm(path, head)
        advice = "Check that it is complete and its quotes are closed, or set data.delimiter."
        return read_delimited(path, head, reading, expected)
    except UserError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        if isinstance(error, UnicodeError):
            advice = "Name its encoding, as in data.encoding=cp1251 or gbk, or save it as UTF-8."
        raise UserError(f"Cannot read {path} as {form}: {str(error).strip()}. {advice}") from error
