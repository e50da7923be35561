"""The table that the `data.*` keys name, and its target."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.reading.frames import from_python, from_vector
from pipeline.data.reading.libsvm import LABEL
from pipeline.data.reading.reader import read
from pipeline.data.reading.spelling import cell_text
from pipeline.data.reading.table import Table
from pipeline.data.spec import DataSpec, Supplied
from pipeline.data.wording import listing, quoted
from pipeline.errors import UserError

WEIGHT, GROUP = "sample_weight", "groups"  # as columns beside a target that is given apart


def from_file(spec: DataSpec, file: Path) -> Supplied:
    table = read(file, spec.reading(), [] if spec.target is None else [str(spec.target)])
    if len(table.names) < 2:
        raise UserError(
            f"{table.label} is not a table of features and a target: no two columns were found. "
            "If it has more, set data.delimiter (comma, semicolon, tab, pipe or space)."
        )
    target = _target(table, LABEL if table.libsvm and spec.target is None else spec.target)
    return Supplied(table, target=target)


def from_source(spec: DataSpec) -> Supplied:
    if spec.source is None:
        raise UserError("There is no data. Set data.path to a file, or data to a built-in.")
    supplied = spec.source.load()
    table = from_python(supplied.table, "the table", supplied.names)
    if supplied.y is None:
        target = _target(table, supplied.target if spec.target is None else spec.target)
        return replace(supplied, table=table, target=target)
    own = supplied.y.name if isinstance(supplied.y, pd.Series) else None
    target = cell_text(supplied.target or spec.target or own or "y")
    if supplied.target and spec.target is not None and spec.target.casefold() != target.casefold():
        raise UserError(
            f"data.target={spec.target} does not apply: the built-in {spec.name} has the target "
            f"{quoted(target)}. Set data.path to use a table of your own."
        )
    arrays = {WEIGHT: supplied.weight, GROUP: supplied.group}
    beside = {name: np.asarray(values) for name, values in arrays.items() if values is not None}
    answers = from_vector(supplied.y, target, supplied.table, len(table), beside)
    if target in table and target in (own, spec.target):
        names = tuple(name for name in table.names if name != target)
        said = f"Left out the column {quoted(target)}, since y has its name. Rename y to keep it."
        table = replace(table, names=names, notes=(*table.notes, said))
    return replace(supplied, table=table, target=target, y=answers)


def _target(table: Table, name: str | None) -> str:
    if name is None:
        raise UserError(
            f"Name the column to predict with data.target, or give its position from 1. "
            f"The columns of {table.label} are {listing(table.names)}."
        )
    return table.find(str(name), "target")
