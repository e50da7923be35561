"""The sparse text format of LIBSVM and SVMlight: `label index:value index:value …`."""

import io
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from scipy import sparse

from pipeline.data.limits import require_room
from pipeline.data.reading.frames import assemble
from pipeline.data.reading.streams import Head, open_bytes
from pipeline.data.reading.table import Table

LABEL = "label"
_LINE = re.compile(r"([-+.\deE,]+\s+)?(qid:\d+|\d+:[-+.\w]+)(\s+\d+:|\s*$)")
_NO_LABEL = re.compile(r"\s*\d+:")


def is_libsvm(head: Head) -> bool:
    text = io.TextIOWrapper(io.BytesIO(head.data), "utf-8-sig", "replace")
    lines = list(islice(filter(None, (line.split("#")[0].strip() for line in text)), 1000))
    # A row of zeros is a label alone, and says nothing about the format.
    row = next((line for line in lines if len(line.split(maxsplit=1)) > 1), "")
    return bool(_LINE.match(row)) and not lines[0][0].isalpha()


def read_libsvm(path: Path, head: Head) -> Table:
    """The column of index j is named `xj`, whether the file counts from 0 or from 1."""
    from sklearn.datasets import load_svmlight_file

    rows, stored = (round(head.data.count(mark) / head.share) for mark in (b"\n", b":"))
    require_room(path.name, rows, stored // max(rows, 1), stored)
    # scikit-learn wants plain bytes with a label on every line, which rows to predict may lack.
    with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", "replace") as text:
        labelled = io.BytesIO()
        labelled.writelines((f"nan {r}" if _NO_LABEL.match(r) else r).encode() for r in text)
    labelled.seek(0)
    X, y = load_svmlight_file(labelled, zero_based=True)
    require_room(path.name, X.shape[0], X.shape[1], X.nnz)
    first = 0 if (X.indices == 0).any() else 1
    names = [f"x{j}" for j in range(first, X.shape[1])]
    matrix = sparse.hstack([sparse.csr_array(y[:, None]), sparse.csr_array(X)[:, first:]], "csr")
    return replace(assemble(path.name, [LABEL, *names], matrix, {}), libsvm=True)
