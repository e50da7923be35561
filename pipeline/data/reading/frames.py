"""DataFrames and arrays as tables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.data.limits import require_room
from pipeline.data.reading.spelling import cell_text
from pipeline.data.reading.table import Cells, Table, unique
from pipeline.data.wording import note, quoted
from pipeline.errors import UserError

# What pandas calls an index that it once wrote without a name.
_NO_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def assemble(
    label: str, header: Sequence[Any], numbers: Matrix, cells: dict[int, Cells], lines: np.ndarray
) -> Table:
    """Name the columns. `cells` go by position, and `numbers` holds all the others in order."""
    given = [cell_text(name) for name in header]
    names = unique([name or f"column{j + 1}" for j, name in enumerate(given)])
    plain = [name for j, name in enumerate(names) if j not in cells]
    repeats = [new for old, new in zip(given, names, strict=True) if old and old != new]
    return Table(
        label,
        names,
        numbers,
        {name: j for j, name in enumerate(plain)},
        {names[j]: column for j, column in cells.items()},
        lines,
        unnamed=frozenset(n for n, g in zip(names, given, strict=True) if _NO_NAME.fullmatch(g)),
        notes=tuple(note("Renamed {columns} whose name was taken: {names}.", repeats)),
    )


def from_python(data: Any, label: str, names: Sequence[str] | None = None) -> Table:
    if isinstance(data, pd.Series | dict) or hasattr(data, "to_pandas"):
        if isinstance(data, dict) and all(map(np.isscalar, data.values())):
            data = [data]  # one row
        data = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        return from_frame(data, label)
    if not sparse.issparse(data):
        data = _array(data, label)
    if data.ndim != 2:
        raise UserError(
            f"{label} has the shape {data.shape}, not rows × columns. "
            "Give a DataFrame or a 2-D array; for a single feature, use reshape(-1, 1)."
        )
    rows, width = data.shape
    require_room(label, rows, width, data.nnz if sparse.issparse(data) else None)
    header = names or [f"x{j}" for j in range(width)]
    if data.dtype.kind not in "biuf":
        table = from_frame(pd.DataFrame(data, columns=header), label)
    else:
        table = assemble(label, header, _floats(data), {}, np.arange(1, rows + 1))
    return replace(table, named=names is not None)


def from_frame(frame: pd.DataFrame, label: str) -> Table:
    dtypes = frame.dtypes.tolist()
    plain = [j for j, dtype in enumerate(dtypes) if dtype.kind in "iuf"]
    block = frame if len(plain) == len(dtypes) else frame.iloc[:, plain]
    if any(isinstance(dtypes[j], pd.SparseDtype) for j in plain):
        numbers = _sparse_block(block)
    else:
        require_room(label, *frame.shape)
        numbers = block.to_numpy(dtype=np.float64)
    cells = {
        j: column_cells(frame.iloc[:, j], label)
        for j, t in enumerate(dtypes)
        if t.kind not in "iuf"
    }
    header = [" ".join(map(str, n)) if isinstance(n, tuple) else n for n in frame.columns]
    table = assemble(label, header, numbers, cells, np.arange(1, len(frame) + 1))
    return replace(table, named=not isinstance(frame.columns, pd.RangeIndex))


def from_vector(y: Any, name: str, rows: int) -> Table:
    """A target that was given apart from its table."""
    values = y if isinstance(y, pd.Series) else np.asarray(y, dtype=_own_dtype(y))
    if values.shape not in ((rows,), (rows, 1)):
        raise UserError(
            f"y has the shape {values.shape}, but the table has {rows:,} rows. "
            "Give one value for each row."
        )
    column = values.array if isinstance(values, pd.Series) else values.ravel()
    return from_frame(pd.DataFrame({name: column}).infer_objects(), "y")


def _own_dtype(data: Any) -> Any:
    """Lists go through objects, or NumPy would turn numbers that stand beside text into text."""
    return object if isinstance(data, list | tuple) else None


def _array(data: Any, label: str) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        return np.ma.filled(data.astype(np.float64), np.nan)
    array = np.asarray(data, dtype=_own_dtype(data))
    if array.dtype.kind == "c":
        raise UserError(f"{label} holds complex numbers. Give their parts as separate columns.")
    return array


def _floats(matrix: Any) -> Matrix:
    if not sparse.issparse(matrix):
        return np.asarray(matrix, dtype=np.float64)
    result = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    result.sum_duplicates()
    return result


def _sparse_block(block: pd.DataFrame) -> Matrix:
    """pandas' own `to_coo` takes neither dense columns nor a fill value other than 0."""
    rows, values = [], []
    for _, column in block.items():
        dense = column.to_numpy(dtype=np.float64)
        rows.append(np.flatnonzero(dense))
        values.append(dense[rows[-1]])
    starts = np.cumsum([0, *map(len, rows)])
    parts = (np.concatenate(values), np.concatenate(rows), starts)
    return sparse.csc_array(parts, shape=block.shape).tocsr()


def column_cells(column: pd.Series, label: str) -> Cells:
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    try:
        return Cells.of(column)
    except (TypeError, NotImplementedError):
        raise UserError(
            f"Column {quoted(column.name)} of {label} holds lists or records. "
            "Give each part a column of its own, or remove it."
        ) from None
