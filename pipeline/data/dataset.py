"""From the `data.*` keys to encoded training and test rows."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.data.encoding.columns import Column
from pipeline.data.encoding.encoder import Encoder
from pipeline.data.encoding.learning import learn_columns, stays_sparse
from pipeline.data.encoding.target import learn_target, rows_with_target, target_values, third_value
from pipeline.data.reading.frames import from_python, from_vector
from pipeline.data.reading.libsvm import LABEL
from pipeline.data.reading.reader import existing_file, read
from pipeline.data.reading.spelling import cell_text
from pipeline.data.reading.table import Table
from pipeline.data.spec import DataSpec
from pipeline.data.wording import count, listing, note, quoted
from pipeline.errors import UserError

_DIGEST_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class Rows:
    X: Matrix  # float64, C-ordered or CSR; in the user's units; NaN where a number is missing
    y: np.ndarray  # float64: numbers as they are, two labels as 0 and 1


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    origin: str  # an absolute path, or the name of a source
    train: Rows
    test: Rows
    encoder: Encoder
    notes: tuple[str, ...]
    fingerprint: str
    truth: dict[str, float] | None = None


@dataclass(frozen=True, eq=False)
class _Input:
    name: str
    origin: str
    table: Table
    answers: Table  # where the target is: the table itself, or `y`
    target: str
    truth: dict[str, float] | None = None


def load(spec: DataSpec) -> Dataset:
    given = _from_source(spec) if spec.path is None else _from_file(spec, spec.path)
    table, answers, target, reading = given.table, given.answers, given.target, spec.reading()
    notes = list(table.notes)
    rows = _usable_rows(answers, target, notes)
    train_rows, test_rows = split(rows, 0 if spec.test_path else spec.test_fraction, spec.seed)
    goal, classes = learn_target(answers, target, train_rows, reading)

    dropped = list(dict.fromkeys(table.find(str(name), "drop") for name in spec.drop))
    unused = {*dropped, target} if answers is table else set(dropped)
    text = {table.find(str(name), "text") for name in spec.text}
    names = [name for name in table.names if name not in unused]
    columns, decisions = learn_columns(table, names, text, train_rows, reading)
    notes += note("Left out {columns} named in data.drop: {names}.", dropped) + decisions
    if not columns:
        raise UserError(
            f"No column of {table.label} is left to predict {quoted(target)} from. "
            + " ".join([*notes, "Add a column, or check data.drop and data.delimiter."])
        )
    is_sparse = sparse.issparse(table.numbers) or stays_sparse(columns, len(train_rows))
    # The sheet and the header's row describe this one file, and the other keys its kind.
    header = reading.header if isinstance(reading.header, bool) else None
    kept = replace(reading, sheet=None, header=header, usual_decimal=table.decimal)
    encoder = Encoder(columns, target, classes, table.names, is_sparse, kept)

    train = _rows(encoder, goal, table, answers, train_rows)
    if spec.test_path:
        table = answers = _test_table(encoder, spec.test_path)
        own = list(table.notes)
        test_rows = _usable_rows(answers, target, own)
        notes += [f"Test file: {sentence}" for sentence in own]
    test = _rows(encoder, goal, table, answers, test_rows)
    notes += _gap_notes(encoder, train, test)
    if classes:
        positive = train.y == train.y.max()
        notes.append(
            f"The target has two values: {quoted(classes[1])} is the positive class "
            f"({count(int(positive.sum()), 'training row')}) and {quoted(classes[0])} "
            f"the negative ({int((~positive).sum()):,})."
        )
    fingerprint = _fingerprint(encoder, train, test)
    return Dataset(
        given.name, given.origin, train, test, encoder, tuple(notes), fingerprint, given.truth
    )


def split(rows: np.ndarray, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training and test rows, each in file order. At least one row is left for training."""
    size = min(max(round(fraction * len(rows)), fraction > 0), len(rows) - 1)
    held_out = np.zeros(len(rows), dtype=bool)
    held_out[np.random.default_rng(seed).permutation(len(rows))[:size]] = True
    return rows[~held_out], rows[held_out]


def _from_file(spec: DataSpec, path: str) -> _Input:
    file = existing_file(path)
    table = read(file, spec.reading(), [] if spec.target is None else [str(spec.target)])
    if len(table.names) < 2:
        raise UserError(
            f"{table.label} is not a table of features and a target: no two columns were found. "
            "If it has more, set data.delimiter (comma, semicolon, tab, pipe or space)."
        )
    target = _target(table, LABEL if table.libsvm and spec.target is None else spec.target)
    return _Input(file.name, str(file), table, table, target)


def _from_source(spec: DataSpec) -> _Input:
    if spec.source is None:
        raise UserError("There is no data. Set data.path to a file, or data to a built-in.")
    supplied = spec.source.load()
    table = from_python(supplied.table, "the table", supplied.names).blanked(spec.missing)
    if supplied.y is None:
        target = _target(table, supplied.target if spec.target is None else spec.target)
        return _Input(spec.name, spec.name, table, table, target, supplied.truth)
    own = supplied.y.name if isinstance(supplied.y, pd.Series) else None
    target = cell_text(supplied.target or spec.target or own or "y")
    if supplied.target and spec.target is not None and spec.target.casefold() != target.casefold():
        raise UserError(
            f"data.target={spec.target} does not apply: the built-in {spec.name} has the target "
            f"{quoted(target)}. Set data.path to use a table of your own."
        )
    answers = from_vector(supplied.y, target, len(table)).blanked(spec.missing)
    if target in table and target in (own, spec.target):
        # y was taken from this very table.
        table = replace(table, names=tuple(name for name in table.names if name != target))
    return _Input(spec.name, spec.name, table, answers, target, supplied.truth)


def _target(table: Table, name: str | None) -> str:
    if name is None:
        raise UserError(
            f"Name the column to predict with data.target, or give its position from 1. "
            f"The columns of {table.label} are {listing(table.names)}."
        )
    return table.find(str(name), "target")


def _test_table(encoder: Encoder, path: str) -> Table:
    table = encoder.read(path)
    if encoder.target not in table:
        raise UserError(
            f"data.test_path: {table.label} lacks the target {quoted(encoder.target)}. "
            "Add it, or use `etasweep predict` for rows whose target is unknown."
        )
    return table


def _usable_rows(table: Table, target: str, notes: list[str]) -> np.ndarray:
    if not len(table):
        raise UserError(f"There are no rows in {table.label}. Give a row for each observation.")
    rows = rows_with_target(table, target)
    if not len(rows):
        raise UserError(
            f"The target {quoted(target)} is missing in every row of {table.label}. "
            "Check data.target and data.missing."
        )
    if len(rows) < len(table):
        notes.append(f"Left out {count(len(table) - len(rows), 'row')} with no target.")
    return rows


def _rows(encoder: Encoder, goal: Column, table: Table, answers: Table, rows: np.ndarray) -> Rows:
    y = target_values(answers, goal, rows, encoder.reading)
    if encoder.classes and goal.kind == "number":
        other = ~np.isin(y, encoder.classes)
        if other.any():
            raise third_value(answers, goal.name, rows[np.argmax(other)], encoder.classes)
    return Rows(encoder.encode(table, rows), y)


def _gap_notes(encoder: Encoder, *parts: Rows) -> list[str]:
    gaps = np.zeros(len(encoder.features), dtype=int)
    for X in (part.X for part in parts):
        if not isinstance(X, np.ndarray):
            gaps += np.bincount(X.indices[np.isnan(X.data)], minlength=len(gaps))
        elif X.size and np.isnan(X.min()):
            gaps += np.isnan(X).sum(axis=0)
    counts = {encoder.features[j]: f"{gaps[j]:,}" for j in np.flatnonzero(gaps)}
    total = count(int(gaps.sum()), "missing number")
    return note(f"Filled {total} from the training rows, in {{columns}}: {{names}}.", counts)


def _fingerprint(encoder: Encoder, *parts: Rows) -> str:
    """SHA-256 over the names and a checksum of every 64 kB of the encoded rows."""
    digest = hashlib.sha256(
        json.dumps([encoder.features, encoder.target, encoder.classes]).encode()
    )
    for part in parts:
        X = part.X
        arrays = (
            [X]
            if isinstance(X, np.ndarray)
            else [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)]
        )
        digest.update(str(X.shape).encode())
        for array in (*arrays, part.y):
            data = array.ravel().view(np.uint8).data
            for start in range(0, len(data), _DIGEST_BYTES):
                digest.update(zlib.crc32(data[start : start + _DIGEST_BYTES]).to_bytes(4))
    return digest.hexdigest()
