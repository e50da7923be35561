"""Parquet files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.data.limits import require_room
from pipeline.data.reading.frames import assemble, column_cells
from pipeline.data.reading.table import Table
from pipeline.data.wording import note
from pipeline.errors import UserError

_GROUP_CELLS = 8_000_000


def read_parquet(path: Path) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            return _read(file, path.name)
    except pa.ArrowException as error:
        raise UserError(
            f"{path.name} cannot be read as Parquet ({error}). Write or copy it again."
        ) from error


def _read(file: pq.ParquetFile, label: str) -> Table:
    rows = file.metadata.num_rows
    require_room(label, rows, len(file.schema_arrow))
    fields = [field for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    names = [field.name for field in fields]
    if len(set(names)) < len(names):
        raise UserError(f"{label} has columns that share a name. Give each its own.")
    plain = [field.name for field in fields if _is_number(field.type)]
    numbers = np.empty((rows, len(plain)), order="F")
    # A few columns at a time, so that the table is never held twice.
    step = max(_GROUP_CELLS // max(rows, 1), 1)
    for start in range(0, len(plain), step):
        group = file.read(plain[start : start + step])
        for j, name in enumerate(plain[start : start + step], start):
            numbers[:, j] = group[name].cast(pa.float64(), safe=False).to_numpy()
    others = {j: field.name for j, field in enumerate(fields) if not _is_number(field.type)}
    rest = file.read(list(others.values()))
    cells = {j: column_cells(rest[name].to_pandas(), label) for j, name in others.items()}
    pa.default_memory_pool().release_unused()
    table = assemble(label, names, numbers, cells, np.arange(1, rows + 1))
    nested = [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]
    return replace(table, notes=tuple(note("Left out {columns} of lists: {names}.", nested)))


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
