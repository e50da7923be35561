"""CSV and its relatives."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.compute import match_substring_regex  # many times faster than `re`

from pipeline.data.limits import require_room
from pipeline.data.reading.layout import TOP_ROWS, Grid, find_layout, laid_out
from pipeline.data.reading.spelling import are_padded_codes, decimal_marks, is_number, readings
from pipeline.data.reading.streams import Head, open_bytes
from pipeline.data.reading.table import Cells, Table
from pipeline.data.spec import DELIMITERS, Reading
from pipeline.data.wording import quoted
from pipeline.errors import UserError

_CHUNK_CELLS = 4_000_000
_SAMPLE_ROWS, _SAMPLE_CELLS = 20, 20_000
_SNIFFED_CHARACTERS = 50_000
_LONE_LINE_CELLS = 100_000  # a file of one line with more cells has lost its line ends
# With only these marks among its numbers, pandas parses a column. Others are read cell by cell.
_COMMON_MARKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "?", "#N/A")
_PARSING = {"header": None, "skip_blank_lines": False, "keep_default_na": False}
_PARSING |= {"skipinitialspace": True, "low_memory": False}
# A table has too few words to tell legacy code pages apart: given them all, detection misreads
# most Western European files.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_DOCUMENT = re.compile(r'\s*(<\?xml|<!|<html|%PDF|\[\s*[{\[]|\{\s*")', re.IGNORECASE)
_ALIGNED = re.compile(r"\S {2,}\S")


def read_delimited(path: Path, head: Head, reading: Reading, expected: Sequence[str]) -> Table:
    label, encoding = path.name, reading.encoding or _encoding(head.data, path.name)
    text = io.TextIOWrapper(io.BytesIO(head.data), encoding).read().removeprefix("\ufeff")
    if _CONTROL.search(text[:4096]) or _DOCUMENT.match(text):
        raise _no_table(label)
    lines = text.removesuffix("\n").split("\n")
    # Dialect detection takes minutes on millions of cells, so they are counted roughly first.
    longest = max(lines[:TOP_ROWS], key=len)
    most = max(len(longest.split()), *(longest.count(mark) + 1 for mark in ",;|"))
    require_room(label, 1, most)
    if len(lines) == 1 and most > _LONE_LINE_CELLS + len(expected):
        raise UserError(f"{label} is one line of {most:,} cells. Give a line for each row.")
    given = reading.delimiter
    delimiter, quote = (DELIMITERS.get(given, given), '"') if given else _dialect(lines)
    top = list(islice(_split((f"{line}\n" for line in lines), delimiter, quote), TOP_ROWS))
    layout = find_layout(top, label, reading, expected)
    body = [row for row in top[layout.start :] if any(row)]
    if layout.header and body:
        layout = replace(layout, header=_aligned(layout.header, body, label, top))
    if layout.header is None and not layout.skipped:
        layout = replace(layout, start=0)  # a first row of empty cells is a row too
    width = max(map(len, [layout.header or [], *body]))
    require_room(label, round(len(lines) / head.share), width)
    decimal = reading.decimal or _decimal(body, delimiter, reading, label)

    @contextmanager
    def opened() -> Iterator[io.TextIOBase]:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding) as stream:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            list(islice(_split(stream, delimiter, quote), layout.start))
            yield stream

    def chunks(**options: Any) -> Iterator[pd.DataFrame]:
        options |= {"sep": r"\s+" if delimiter == " " else delimiter, "quotechar": quote}
        options |= {"chunksize": max(_CHUNK_CELLS // width, 2), **_PARSING}
        with opened() as stream, pd.read_csv(_Padded(stream, delimiter, width), **options) as parts:
            yield from parts

    def typed(places: list[int]) -> dict[int, Cells]:
        texts = pd.concat(chunks(usecols=places, dtype=str, na_filter=False)) if places else {}
        return {j: Cells.of(texts[j].iloc[1:]) for j in places}

    def has_leading_zeros() -> bool:
        padded = rf"""(?:^|[\s"'\x{{{ord(delimiter):x}}}])0\d+(?:$|[^-/.:\d])"""
        with opened() as stream:
            blocks = iter(lambda: stream.read(1 << 20) + stream.readline(), "")
            return any(match_substring_regex(block, padded).as_py() for block in blocks)

    # pandas drops the zeros of `007`, so a thread searches the text for such cells meanwhile.
    # If there are any, the columns that may hold whole numbers are read again as typed.
    point = "," if decimal == "comma" else "."
    fractional = {j for row in body[:_SAMPLE_ROWS] for j, cell in enumerate(row) if point in cell}
    with ThreadPoolExecutor(1) as pool:
        search = pool.submit(has_leading_zeros) if len(fractional) < width else None
        numbers, others = _numbers(chunks(na_values=_COMMON_MARKS, decimal=point), width, label)
    table = replace(laid_out(label, layout, numbers, typed(others)), reread=typed)
    if search and search.result():
        whole = [name for name, j in table.numeric.items() if table.places[j] not in fractional]
        spelt = table.as_typed(whole).cells
        table = table.as_typed([name for name in whole if are_padded_codes(spelt[name].values)])
    if table.aside and width > 1:
        # pandas reads an empty line like `,,`. It is a row only in a table of one column.
        with opened() as stream:
            rows = enumerate(_split(stream, delimiter, quote))
            blank = [i for i, row in rows if len(row) < 2 and not "".join(row).strip()]
        table = replace(table, blank_lines=blank)
    if delimiter != " " and _is_padded(lines, delimiter, quote, top):
        table = replace(table, respelt=frozenset(table.names))
    notes = ["Read numbers with a decimal comma."] if decimal == "comma" else []
    doubt = table.doubt
    if reading.encoding is None and not encoding.lower().startswith("utf"):
        doubt = f"Read the text as {encoding}; if letters look wrong, set data.encoding."
        notes.append(doubt)
    return replace(table, decimal=decimal, doubt=doubt, notes=(*notes, *table.notes))


class _Padded(io.TextIOBase):
    """The text behind a full row of zeros, as pandas takes the table's width from the first row."""

    def __init__(self, stream: io.TextIOBase, delimiter: str, width: int) -> None:
        self._stream, self._first = stream, delimiter.join("0" * width) + "\n"

    def read(self, size: int | None = -1) -> str:
        first, self._first = self._first, ""
        return first or self._stream.read(-1 if size is None else size)


def _numbers(chunks: Iterator[Any], width: int, label: str) -> tuple[np.ndarray, list[int]]:
    """The columns that hold plain numbers throughout, and the positions of the others."""
    plain = np.ones(width, dtype=bool)
    blocks: list[tuple[np.ndarray, np.ndarray]] = []
    rows = 0
    for chunk in chunks:
        rows += len(chunk)
        require_room(label, rows, width)
        plain &= [dtype.kind in "iuf" for dtype in chunk.dtypes]
        block = chunk if plain.all() else chunk.iloc[:, plain]
        blocks.append((plain.copy(), block.to_numpy(dtype=np.float64)))
    numbers = np.empty((rows, plain.sum()))
    # Each block is freed as soon as it is copied, so the table is never held twice.
    while blocks:
        held, block = blocks.pop()
        numbers[rows - len(block) : rows] = block[:, plain[held]]
        rows -= len(block)
    return numbers[1:], np.flatnonzero(~plain).tolist()


def _encoding(data: bytes, label: str) -> str:
    if data.isascii() and b"\0" not in data:  # zero bytes suggest UTF-16
        return "utf-8"
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise _no_table(label)
    return "utf-8" if found == "ascii" else found


def _no_table(label: str) -> UserError:
    return UserError(
        f"{label} is not a table: it is binary, a document or text without regular columns. "
        "Give CSV, Excel, Parquet, LIBSVM, ARFF or Stata; for an unusual CSV, set data.delimiter."
    )


def _split(lines: Any, delimiter: str, quote: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)


def _is_padded(lines: list[str], delimiter: str, quote: str, top: Grid) -> bool:
    """Whether cells of the `top` rows begin with spaces, which other readers keep."""
    kept = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, quotechar=quote)
    return any(ours != theirs for ours, theirs in zip(top, kept, strict=False))


def _dialect(lines: list[str]) -> tuple[str, str]:
    """The delimiter and the quote. A space stands for any run of spaces and tabs."""
    from clevercsv import Detector

    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return declared[1], '"'
    top = [line for line in lines[:TOP_ROWS] if line.strip() and not line.startswith("#")]
    top = top[: max(2, _SNIFFED_CHARACTERS // max(map(len, top), default=1))]
    with warnings.catch_warnings(action="ignore"):
        dialect = Detector().detect("\n".join(top), delimiters=[",", ";", "\t", "|"])
    delimiter = dialect.delimiter if dialect else ""
    if delimiter in ("", "\t", ",") and _is_spaced(top[len(top) // 2 :], delimiter):
        delimiter = " "
    return delimiter or ",", "'" if dialect and dialect.quotechar == "'" else '"'


def _is_spaced(lines: list[str], delimiter: str) -> bool:
    """Whether spaces separate the columns, which dialect detection does not see."""
    if delimiter and not all(any(map(_ALIGNED.search, line.split(delimiter))) for line in lines):
        return False
    spaced = list(_split(lines, " ", '"'))
    if len({len(row) for row in spaced}) != 1 or not any(map(is_number, spaced[0])):
        return False
    if not delimiter:
        return len(spaced[0]) > 1
    with_comma = [cell for row in spaced for cell in row if "," in cell]
    return delimiter != "," or all(is_number(c) and c.strip(",") == c for c in with_comma)


def _aligned(header: list[str], body: Grid, label: str, top: Grid) -> list[str]:
    """The names, one for each column. R leaves out the name of its row labels."""
    if header[0].strip() == "#" and len(header) > max(map(len, body)):
        return header[1:]  # NumPy writes its header as a comment
    longer = [row for row in body if any(cell.strip() for cell in row[len(header) :])]
    if not longer:
        return header
    labelled = len({row[0] for row in body}) == len(body) == len(longer)
    if labelled and {len(row) for row in body} == {len(header) + 1}:
        return ["", *header]
    if len(header) == 1:
        raise _no_table(label)
    raise UserError(
        f"Row {top.index(longer[0]) + 1} of {label} has {len(longer[0])} cells, but the header "
        f"names {len(header)}. Put quotes around cells that hold the delimiter, or set "
        "data.delimiter or data.header (the header's row number)."
    )


def _decimal(body: list[list[str]], delimiter: str, reading: Reading, label: str) -> str | None:
    """The file's decimal mark, if its top rows or its delimiter tell."""
    cells = list(islice((cell for row in body for cell in row), _SAMPLE_CELLS))
    if marks := decimal_marks(map(readings, cells)):
        return marks.pop() if len(marks) == 1 else None
    if reading.usual_decimal or delimiter == ",":
        return reading.usual_decimal or "point"
    if delimiter == ";" and (unsure := [c for c in cells if len({*readings(c)} - {None}) == 2]):
        raise UserError(
            f"In {label}, {quoted(unsure[0])} may have decimals or a thousands separator. "
            "Name the decimal mark: data.decimal=point or data.decimal=comma."
        )
    return None
