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
_EXACT_BELOW = 2**53  # floats merge longer integers, which may be codes


def assemble(
    label: str, header: Sequence[Any], numbers: Matrix, cells: dict[int, Cells], start: int = 0
) -> Table:
    """Name the columns. `cells` go by position, and `numbers` holds all the others in order."""
    given = [cell_text(name) for name in header]
    names = unique([name or f"column{j + 1}" for j, name in enumerate(given)])
    plain = [name for j, name in enumerate(names) if j not in cells]
    repeats = [new for old, new in zip(given, names, strict=True) if old and old != new]
    numeric = {name: j for j, name in enumerate(plain)}
    table = Table(label, names, numbers, numeric, {names[j]: c for j, c in cells.items()}, start)
    unnamed = frozenset(n for n, g in zip(names, given, strict=True) if _NO_NAME.fullmatch(g))
    notes = tuple(note("Renamed {columns} whose name was taken: {names}.", repeats))
    respelt = frozenset(new for old, new in zip(header, names, strict=True) if old != new)
    return replace(table, unnamed=unnamed, respelt=respelt, notes=notes)


def from_python(data: Any, label: str, names: Sequence[str] | None = None) -> Table:
    if isinstance(data, pd.Series | dict) or hasattr(data, "to_pandas"):
        if isinstance(data, dict) and all(map(np.isscalar, data.values())):
            data = [data]  # one row
        data = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        return from_frame(data, label)
    data = data if sparse.issparse(data) else _array(data, label)
    if data.ndim != 2:
        raise UserError(
            f"{label} has the shape {data.shape}, not rows × columns. "
            "Give a DataFrame or a 2-D array; for a single feature, use reshape(-1, 1)."
        )
    rows, width = data.shape
    require_room(label, rows, width, data.nnz if sparse.issparse(data) else None)
    header = names or [f"x{j}" for j in range(width)]
    if sparse.issparse(data):
        table = assemble(label, header, sparse.csr_array(data, dtype=np.float64, copy=True), {})
        table.numbers.sum_duplicates()
    elif data.dtype.kind in "biuf":
        table = assemble(label, header, np.asarray(data, dtype=np.float64), {})
    else:
        table = from_frame(pd.DataFrame(data, columns=header), label)
    return replace(table, named=names is not None)


def from_frame(frame: pd.DataFrame, label: str) -> Table:
    dtypes = frame.dtypes.tolist()
    plain = [j for j, dtype in enumerate(dtypes) if dtype.kind in "iuf"]
    block = frame if len(plain) == len(dtypes) else frame.take(plain, axis=1)
    if any(isinstance(dtypes[j], pd.SparseDtype) for j in plain):
        # pandas' own `to_coo` takes neither dense columns nor a fill value other than 0.
        columns = (column.to_numpy(dtype=np.float64)[:, None] for _, column in block.items())
        numbers = sparse.hstack([sparse.csc_array(column) for column in columns]).tocsr()
    else:
        require_room(label, *frame.shape)
        numbers = block.to_numpy(dtype=np.float64)
    whole = [i for i, j in enumerate(plain) if dtypes[j].kind in "iu"]
    if len(long := np.compress((abs(numbers[:, whole]) >= _EXACT_BELOW).sum(axis=0), whole)):
        kept = np.delete(np.arange(len(plain)), long)
        numbers, plain = numbers[:, kept], [plain[i] for i in kept]
    cells = {j: _cells(frame.iloc[:, j], label) for j in sorted({*range(len(dtypes))} - {*plain})}
    header = [" ".join(map(str, n)) if isinstance(n, tuple) else n for n in frame.columns]
    table = assemble(label, header, numbers, cells)
    # `str` is only pandas' guess for any text, such as `$5` or a date. `string` is a choice.
    declared = frozenset(table.names[j] for j in cells if dtypes[j].name in ("category", "string"))
    named = header != list(range(len(header)))
    return replace(table, declared=declared, named=named, clock=_clock(frame.index))


def _clock(index: pd.Index) -> tuple[str, np.ndarray] | None:
    for level in map(index.get_level_values, range(index.nlevels)):
        stamps = level.to_timestamp() if isinstance(level, pd.PeriodIndex) else level
        if isinstance(stamps, pd.DatetimeIndex):
            utc = stamps.to_numpy("datetime64[us]")
            days = (utc - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
            return cell_text(level.name or "index"), days
    return None


def from_vector(y: Any, name: str, data: Any, rows: int, beside: dict[str, Any]) -> Table:
    """A target that was given apart from its table `data`, and arrays `beside` it, by position."""
    values = y if isinstance(y, pd.Series) else _array(y, "y")
    if values.shape not in ((rows,), (rows, 1)):
        raise UserError(
            f"y has the shape {values.shape}, but the table has {rows:,} rows. "
            "Give one value for each row."
        )
    indexed = all(isinstance(part, pd.Series | pd.DataFrame) for part in (data, y))
    if indexed and not data.index.equals(y.index) and set(data.index) == set(y.index):
        raise UserError(
            "The index of y holds the table's row labels in another order. Pass y.loc[X.index] "
            "to pair the rows by label, or y.to_numpy() to pair them by position."
        )
    column = values.array if isinstance(values, pd.Series) else values.ravel()
    return from_frame(pd.DataFrame({name: column, **beside}).infer_objects(), "y")


def _array(data: Any, label: str) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        return np.ma.filled(data.astype(np.float64), np.nan)
    # Lists go through objects, or NumPy would turn numbers that stand beside text into text.
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.dtype.kind == "c":
        raise UserError(f"{label} holds complex numbers. Give their parts as separate columns.")
    return array


def _cells(column: pd.Series, label: str) -> Cells:
    try:
        return Cells.of(column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column)
    except TypeError, NotImplementedError:
        raise UserError(
            f"Column {quoted(column.name)} of {label} holds lists or records. "
            "Give each part a column of its own, or remove it."
        ) from None
