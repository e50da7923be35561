"""Formats that declare each column's type: Parquet, ARFF and Stata."""

import io
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pipeline.data.limits import require_room
from pipeline.data.reading.frames import from_frame
from pipeline.data.reading.streams import open_bytes
from pipeline.data.reading.table import Table
from pipeline.data.wording import note


def read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # Arrow would otherwise buffer the whole file, and keep each buffer that it is done with.
    release = pa.default_memory_pool().release_unused
    with pq.ParquetFile(path, pre_buffer=False) as file:
        schema = file.schema_arrow
        require_room(path.name, file.metadata.num_rows, len(schema))
        nested = [field.name for field in schema if pa.types.is_nested(field.type)]
        flat = [name for name in schema.names if name not in nested]
        frame = file.read(flat).to_pandas(ignore_metadata=True, split_blocks=True)
    release()
    # Parquet stores a category of integers as plain integers. Only pandas' metadata tells.
    for said in (schema.pandas_metadata or {}).get("columns", []):
        is_label = said["pandas_type"] == "categorical" or said["numpy_type"] == "string"
        if is_label and (name := said.get("field_name")) in frame:
            frame[name] = frame[name].astype("category")
    table = from_frame(frame, path.name)
    del frame
    release()
    return replace(table, notes=tuple(note("Left out {columns} of lists: {names}.", nested)))


def read_arff(path: Path) -> Table:
    from scipy.io.arff import loadarff

    with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig") as text:
        frame = pd.DataFrame(loadarff(text)[0])
    for name in frame.columns[frame.dtypes == "object"]:
        frame[name] = frame[name].str.decode("ascii").replace("?", None).astype("category")
    return from_frame(frame, path.name)


def read_stata(path: Path) -> Table:
    with open_bytes(path) as raw:
        return from_frame(pd.read_stata(raw), path.name)
