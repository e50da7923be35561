"""The sparse text format of LIBSVM and SVMlight: `label index:value index:value …`."""

import io
import re
from pathlib import Path

import numpy as np
from scipy import sparse

from pipeline.data.limits import require_room
from pipeline.data.reading.streams import Head, open_bytes
from pipeline.data.reading.table import Cells, Table
from pipeline.errors import UserError

LABEL = "label"
_LINE = re.compile(r"([-+.\deE,]+\s+)?(qid:\d+\s+)?\d+:[-+.\w]+(\s+\d+:|\s*$)")


def is_libsvm(head: Head) -> bool:
    lines = head.data[:65536].decode("utf-8-sig", "replace").splitlines()[:50]
    # A row of zeros is a label alone, and says nothing about the format.
    rows = [row for line in lines if len((row := line.split("#")[0].strip()).split()) > 1]
    first = next((line for line in lines if line.split("#")[0].strip()), "")
    return bool(rows) and not first.strip()[:1].isalpha() and bool(_LINE.match(rows[0]))


def read_libsvm(path: Path, head: Head) -> Table:
    """The column of index j is named `xj`, whether the file counts from 0 or from 1."""
    from sklearn.datasets import load_svmlight_file

    rows, stored = (round(head.data.count(mark) / head.share) for mark in (b"\n", b":"))
    require_room(path.name, rows, stored // max(rows, 1), stored)
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", "replace") as text:
            X, y = load_svmlight_file(_Lines(text), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise UserError(
            f"{path.name} is not valid LIBSVM ({error}). Each line needs one number as its "
            "label, then index:value pairs with rising indices."
        ) from error
    require_room(path.name, X.shape[0], X.shape[1], X.nnz)
    first = 0 if (X.indices == 0).any() else 1
    names = [f"x{j}" for j in range(first, X.shape[1])]
    return Table(
        path.name,
        (LABEL, *names),
        sparse.csr_array(X)[:, first:],
        {name: j for j, name in enumerate(names)},
        {LABEL: Cells.of(y)},
        np.arange(1, len(y) + 1),
        libsvm=True,
    )


class _Lines(io.RawIOBase):
    """Decoded lines as the binary file that scikit-learn reads, with a label on every line."""

    def __init__(self, text: io.TextIOBase) -> None:
        self._text = text

    def readline(self, size: int | None = -1) -> bytes:
        line = self._text.readline()
        return (f"nan {line}" if re.match(r"\s*\d+:", line) else line).encode()
