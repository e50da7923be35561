"""From the `data.*` keys to encoded training and test rows."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.encoding import target as targets
from pipeline.data.encoding.columns import Column
from pipeline.data.encoding.encoder import Encoder, gaps_by_feature
from pipeline.data.encoding.learning import learn_columns, stays_sparse
from pipeline.data.reading.frames import from_python, from_vector
from pipeline.data.reading.libsvm import LABEL
from pipeline.data.reading.reader import existing_file, read
from pipeline.data.reading.spelling import cell_text
from pipeline.data.reading.table import Table
from pipeline.data.spec import DataSpec, Supplied
from pipeline.data.splitting import suspects
from pipeline.data.splitting.sides import Roles, sides
from pipeline.data.splitting.splitters import Rows
from pipeline.data.splitting.structure import groups_of
from pipeline.data.splitting.ties import Ties
from pipeline.data.wording import count, listing, note, quoted
from pipeline.errors import UserError

_DIGEST_BYTES = 1 << 16


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    origin: str  # an absolute path, or the name of a source
    train: Rows
    test: Rows
    encoder: Encoder
    notes: tuple[str, ...]
    fingerprint: str
    truth: dict[str, float] | None
    suspects: tuple[Ties, ...]
    """Other ways to split the training rows, which the user may have meant."""
    shipped: tuple[Encoder, Rows] | None
    """What the model is fitted on once it is scored, if the test rows are to be among that."""


def load(spec: DataSpec) -> Dataset:
    file = None if spec.path is None else existing_file(spec.path)
    given = _from_file(spec, file) if file else _from_source(spec)
    table, target, reading = given.table, str(given.target), spec.reading()
    kinds = {table.find(str(name), "numbers"): "number" for name in spec.numbers}
    roles = Roles.of(spec, table, target if given.y is None else None)
    text = {table.find(str(name), "text") for name in spec.text} | {*filter(None, [roles.group])}
    kinds |= dict.fromkeys(text, "text")
    labels = text | (table.declared - {target} if given.y is None else table.declared)
    table = table.as_typed(text).blanked(reading.missing, labels)
    answers = table if given.y is None else given.y.blanked(reading.missing)
    notes = list(table.notes)
    known = targets.rows_with_target(answers, target, notes)
    split = sides(spec, roles, table, answers, target, known, notes)
    n, train_rows = split.n_train, split.rows[: split.n_train]
    as_text = target in text | answers.declared
    goal, classes = targets.learn_target(answers, target, train_rows, reading, as_text)

    dropped = list(dict.fromkeys(table.find(str(name), "drop") for name in spec.drop))
    apart = roles.hidden | {target} if answers is table else roles.hidden
    unused = apart | set(dropped)
    names = [name for name in table.names if name not in unused]
    columns, decisions = learn_columns(table, names, kinds, train_rows, reading)
    notes += note("Left out {columns} named in data.drop: {names}.", dropped) + decisions
    if not columns:
        raise UserError(
            f"No column of {table.label} is left to predict {quoted(target)} from. "
            + " ".join([*notes, "Add a column, or check data.drop and data.delimiter."])
        )
    is_sparse = sparse.issparse(table.numbers) or stays_sparse(columns, n)
    # New files are read with the same keys, but their sheet and header row may be elsewhere.
    header = reading.header if isinstance(reading.header, bool) else None
    kept = replace(reading, sheet=None, header=header, usual_decimal=table.decimal)
    from_array = not (table.named or table.cells or answers is table)
    encoder = Encoder(columns, target, classes, table.names, is_sparse, kept, from_array)

    whole = _rows(encoder, goal, table, answers, split.rows)
    whole = replace(whole, ties=split.ties, folds=split.folds)
    train, test, shipped = whole.part(slice(n)), whole.part(slice(n, None)), None
    if len(test.y) and (split.ties.kind == "time" if spec.refit is None else spec.refit):
        final = replace(encoder, columns=learn_columns(table, names, kinds, split.rows, reading)[0])
        if final.columns:
            shipped = (
                final,
                whole if final == encoder else replace(whole, X=final.encode(table, split.rows)),
            )
    notes += _gap_notes(encoder, whole)
    if spec.test_path:
        test, own = _test_file(encoder, goal, spec.test_path)
        notes += [f"Test file: {sentence}" for sentence in own]
    notes += _class_notes(classes, train.y, test.y) if classes else []

    others = (
        [] if split.ties.kind == "time" else suspects.unused_time(table, train_rows, reading, apart)
    )
    if roles.time and roles.group:
        others.append(groups_of(table, roles.group, split.rows).take(slice(n)))
    elif not (roles.group or roles.fold):
        others += suspects.identifiers(
            table, train_rows, train.y, {*apart, *(t.column for t in (split.ties, *others))}
        )
    name, origin = (file.name, str(file)) if file else (spec.name, spec.name)
    found = tuple(notes), _fingerprint(encoder, train, test), given.truth, tuple(others), shipped
    return Dataset(name, origin, train, test, encoder, *found)


def _from_file(spec: DataSpec, file: Path) -> Supplied:
    table = read(file, spec.reading(), [] if spec.target is None else [str(spec.target)])
    if len(table.names) < 2:
        raise UserError(
            f"{table.label} is not a table of features and a target: no two columns were found. "
            "If it has more, set data.delimiter (comma, semicolon, tab, pipe or space)."
        )
    target = _target(table, LABEL if table.libsvm and spec.target is None else spec.target)
    return Supplied(table, target=target)


def _from_source(spec: DataSpec) -> Supplied:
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
    answers = from_vector(supplied.y, target, supplied.table, len(table))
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


def _test_file(encoder: Encoder, goal: Column, path: str) -> tuple[Rows, list[str]]:
    table = encoder.read(path)
    if encoder.target not in table:
        raise UserError(
            f"data.test_path: {table.label} lacks the target {quoted(encoder.target)}. "
            "Add it, or use `etasweep predict` for rows whose target is unknown."
        )
    notes = list(table.notes)
    table = targets.without_full_stops(table, goal, notes)
    rows = targets.rows_with_target(table, encoder.target, notes)
    test = _rows(encoder, goal, table, table, rows)
    return test, notes + encoder.unmatched(table, rows, test.X)


def _rows(encoder: Encoder, goal: Column, table: Table, answers: Table, rows: np.ndarray) -> Rows:
    y = targets.target_values(answers, goal, rows, encoder.reading, encoder.classes)
    return Rows(encoder.encode(table, rows), y, table.start + rows + 1)


def _class_notes(classes: tuple[object, object], train: np.ndarray, test: np.ndarray) -> list[str]:
    positive, (no, yes) = train == train.max(), map(quoted, classes)
    untested = [
        name for name, y in ((no, train.min()), (yes, train.max())) if len(test) and y not in test
    ]
    return [
        f"The target has two values: {yes} is the positive class "
        f"({count(int(positive.sum()), 'training row')}) and {no} the negative "
        f"({int((~positive).sum()):,}).",
        *(
            f"No test row is of the class {name}, so the test scores say nothing of it."
            for name in untested
        ),
    ]


def _gap_notes(encoder: Encoder, rows: Rows) -> list[str]:
    gaps = gaps_by_feature(rows.X)
    counts = {encoder.features[j]: f"{gaps[j]:,}" for j in np.flatnonzero(gaps)}
    total = count(int(gaps.sum()), "missing number")
    return note(f"Filled {total} from the training rows, in {{columns}}: {{names}}.", counts)


def _fingerprint(encoder: Encoder, *parts: Rows) -> str:
    """SHA-256 over the names and a checksum of every 64 kB of the encoded rows."""
    names = json.dumps([encoder.features, encoder.target, encoder.classes])
    digest = hashlib.sha256(names.encode())
    for X, y in ((part.X, part.y) for part in parts):
        dense = isinstance(X, np.ndarray)
        arrays = [X] if dense else [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)]
        digest.update(str(X.shape).encode())
        for array in (*arrays, y):
            data = array.ravel().view(np.uint8).data
            for start in range(0, len(data), _DIGEST_BYTES):
                digest.update(zlib.crc32(data[start : start + _DIGEST_BYTES]).to_bytes(4))
    return digest.hexdigest()
