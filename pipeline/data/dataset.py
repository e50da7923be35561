"""From the `data.*` keys to encoded training and test rows."""

import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.core.threads import THREAD_WORK, parallel_map
from pipeline.data import sources
from pipeline.data.encoding import target as targets
from pipeline.data.encoding.columns import Column
from pipeline.data.encoding.encoder import Encoder, gaps_by_feature
from pipeline.data.encoding.learning import learn_columns, stays_sparse
from pipeline.data.reading.reader import existing_file
from pipeline.data.reading.table import Table
from pipeline.data.respelt import Respelt
from pipeline.data.spec import DataSpec, Reading
from pipeline.data.splitting import suspects
from pipeline.data.splitting.overlap import Overlap, shared_rows, with_groups
from pipeline.data.splitting.sides import Roles, Sides, sides
from pipeline.data.splitting.splitters import Rows
from pipeline.data.splitting.structure import groups_of
from pipeline.data.splitting.ties import Ties
from pipeline.data.wording import count, note, quoted
from pipeline.errors import UserError

_DIGEST_BYTES = 1 << 16
_KEPT_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    origin: str  # an absolute path, or the name of a source
    train: Rows
    test: Rows
    encoder: Encoder
    notes: tuple[str, ...]
    truth: dict[str, float] | None
    suspects: Callable[[], tuple[Ties, ...]]
    """Other ways to split the training rows, which the user may have meant."""
    shipped: tuple[Encoder, Rows] | None
    """What the model is fitted on once it is scored, if the test rows are to be among that."""
    respelt: Respelt
    overlap: Overlap | None = None
    """What the file of `data.test_path` shares with the training rows, if there is one."""
    exempt: tuple[str, ...] = ()
    """The columns that the penalty leaves alone."""

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(self.encoder, self.train, self.test)


def load(spec: DataSpec) -> Dataset:
    file = None if spec.path is None else existing_file(spec.path)
    given = sources.from_file(spec, file) if file else sources.from_source(spec)
    table, target, reading = given.table, str(given.target), spec.reading()
    apart = given.y is not None
    roles = Roles.of(spec, table, None if apart else target)
    text = {target if apart and name == target else table.find(name, "text") for name in spec.text}
    text |= {*filter(None, [roles.group])}
    kinds = {table.find(name, "numbers"): "number" for name in spec.numbers}
    kinds |= dict.fromkeys(text, "text")
    labels = text | (table.declared if apart else table.declared - {target})
    table = table.as_typed(text).blanked(reading.missing, labels)
    answers = given.y.blanked(reading.missing, text) if apart else table
    roles = roles if given.group is None else replace(roles, group=sources.GROUP)
    notes = list(table.notes)
    known = targets.rows_with_target(answers, target, notes)
    scales = (table, roles.weight) if given.weight is None else (answers, sources.WEIGHT)
    known = _weighing(*scales, known, reading, notes)
    labelled = targets.holds_labels(answers, target, spec.labels or target in text)
    split = sides(spec, roles, table, answers, target, labelled, known, notes)
    n, train_rows = split.n_train, split.rows[: split.n_train]
    as_text = target in text | answers.declared
    goal, classes = targets.learn_target(answers, target, split.rows, n, reading, as_text, labelled)
    if spec.positive is not None:
        goal, classes = targets.with_positive(goal, classes, spec.positive)

    dropped = list(dict.fromkeys(table.find(str(name), "drop") for name in spec.drop))
    hidden = roles.hidden if apart else roles.hidden | {target}
    unused = hidden | set(dropped)
    names = [name for name in table.names if name not in unused]
    columns, decisions = learn_columns(table, names, kinds, train_rows, reading)
    notes += note("Left out {columns} named in data.drop: {names}.", dropped) + decisions
    if not columns:
        raise UserError(
            f"No column of {table.label} is left to predict {quoted(target)} from. "
            + " ".join([*notes, "Add a column, or check data.drop and data.delimiter."])
        )
    exempt = _exempt(spec, table, [column.name for column in columns], target, dropped)
    is_sparse = sparse.issparse(table.numbers) or stays_sparse(columns, n)
    # New files are read with the same keys, but their sheet and header row may be elsewhere.
    header = reading.header if isinstance(reading.header, bool) else None
    kept = replace(reading, sheet=None, header=header, usual_decimal=table.decimal)
    from_array = apart and not (table.named or table.cells)
    encoder = Encoder(
        columns,
        target,
        classes,
        table.names,
        is_sparse,
        kept,
        from_array,
        roles.exposure,
        bool(file),
    )

    whole = _rows(encoder, goal, table, answers, split.rows, scales)
    whole = replace(whole, ties=split.ties, folds=split.folds)
    train, test, shipped = whole.part(slice(n)), whole.part(slice(n, None)), None
    if len(test.y) and (split.ties.kind == "time" if spec.refit is None else spec.refit):
        # The test rows may add levels, but no column: validation has judged only these.
        texts = {column.name: "text" for column in columns if column.levels}
        later = {c.name: c for c in learn_columns(table, [*texts], texts, split.rows, reading)[0]}
        final = replace(encoder, columns=tuple(later.get(c.name, c) for c in columns))
        X = whole.X if final == encoder else _encoded(final, table, split.rows)
        shipped = final, replace(whole, X=X)
    notes += _gap_notes(encoder, whole)
    overlap = None
    if spec.test_path:
        other = encoder.read(spec.test_path)
        test, used, own = _test_file(encoder, goal, other, roles.weight)
        notes += [f"Test file: {sentence}" for sentence in own]
        overlap = Overlap(shared_rows(columns, train, test) if spec.copies == "auto" else 0)
        if split.ties.kind == "group" and (group := split.ties.column) in table:
            overlap = with_groups(overlap, table.column(group, train_rows), other, group, used)
    notes += _class_notes(classes, train.y, test.y) if classes else []

    others = partial(_suspects, roles, split, train.y, reading, hidden, text)
    if file or roles.group or table.numbers.size > _KEPT_CELLS:
        others = partial(tuple, others(table))
    else:  # only a verdict asks, which an estimator may never need. The user's array may change
        others = partial(others, replace(table, numbers=table.numbers.copy()))
    name, origin = (file.name, str(file)) if file else (spec.name, spec.name)
    found = tuple(notes), given.truth, others, shipped
    respelt = Respelt.of(given.table, table, columns)
    return Dataset(name, origin, train, test, encoder, *found, respelt, overlap, exempt)


def _exempt(
    spec: DataSpec, table: Table, used: list[str], target: str, dropped: list[str]
) -> tuple[str, ...]:
    """The columns of `data.exempt`, which must be some of those that are `used`."""
    names = dict.fromkeys(
        name if name == target and name not in table else table.find(name, "exempt")
        for name in map(str, spec.exempt)
    )
    for name in (name for name in names if name not in used):
        why = "is in data.drop" if name in dropped else "is not among the model's columns"
        raise UserError(
            f"data.exempt names {quoted(name)}, which {'is the target' if name == target else why}"
            ", so it has no weight. Take it out of data.exempt."
        )
    if len(names) == len(used):
        raise UserError(
            "data.exempt names every column, so nothing is left to penalise. Use penalty=none."
        )
    return tuple(names)


def _weighing(
    table: Table, name: str | None, rows: np.ndarray, reading: Reading, notes: list[str]
) -> np.ndarray:
    """The rows whose weight, if they have one, is not zero."""
    kept = rows[targets.amounts(table, name, rows, reading, "weight") > 0] if name else rows
    if not len(kept):
        raise UserError(f"Every weight in {quoted(name)} is zero, so no row is left.")
    if len(kept) < len(rows):
        notes.append(f"Left out {count(len(rows) - len(kept), 'row')} with a weight of zero.")
    return kept


def _suspects(
    roles: Roles,
    split: Sides,
    y: np.ndarray,
    reading: Reading,
    hidden: set[str],
    text: set[str],
    table: Table,
) -> tuple[Ties, ...]:
    rows, timed = split.rows[: split.n_train], split.ties.kind == "time"
    found = [] if timed else suspects.unused_time(table, rows, reading, hidden)
    if roles.time and roles.group and roles.group in table:
        found.append(groups_of(table, roles.group, split.rows).take(slice(split.n_train)))
    elif not (roles.group or roles.fold):
        found += suspects.identifiers(
            table, rows, y, {*hidden, *(t.column for t in (split.ties, *found))}, text
        )
    return tuple(found)


def _test_file(
    encoder: Encoder, goal: Column, table: Table, weight: str | None
) -> tuple[Rows, np.ndarray, list[str]]:
    """The encoded rows, their positions in the table, and notes."""
    if encoder.target not in table:
        raise UserError(
            f"data.test_path: {table.label} lacks the target {quoted(encoder.target)}. "
            "Add it, or use `etasweep predict` for rows whose target is unknown."
        )
    notes = list(table.notes)
    if weight and not (weight := table.match(weight)):
        notes.append("It has no column of weights, so its rows count alike.")
    table = targets.without_full_stops(table, goal, notes)
    rows = targets.rows_with_target(table, encoder.target, notes)
    rows = _weighing(table, weight, rows, encoder.reading, notes)
    test = _rows(encoder, goal, table, table, rows, (table, weight))
    return test, rows, notes + encoder.unmatched(table, rows, test.X)


def _rows(
    encoder: Encoder,
    goal: Column,
    table: Table,
    answers: Table,
    rows: np.ndarray,
    scales: tuple[Table, str | None],
) -> Rows:
    """`scales` are the table and the column of the weights."""
    reading, (holder, weight), offset = encoder.reading, scales, None
    # With an exposure the target is an amount, so a test file may well hold a third value.
    classes = None if encoder.exposure and not goal.levels else encoder.classes
    y = targets.target_values(answers, goal, rows, reading, classes)
    weights = targets.amounts(holder, weight, rows, reading, "weight") if weight else None
    if encoder.exposure:
        offset = np.log(targets.amounts(table, encoder.exposure, rows, reading, "exposure", False))
    return Rows(
        _encoded(encoder, table, rows), y, table.start + rows + 1, weights=weights, offset=offset
    )


def _encoded(encoder: Encoder, table: Table, rows: np.ndarray) -> Matrix:
    is_large = len(rows) * len(encoder.columns) > THREAD_WORK
    return encoder.encode(table, rows, partial(parallel_map, pays=is_large))


def _class_notes(classes: tuple[object, ...], train: np.ndarray, test: np.ndarray) -> list[str]:
    values, sizes = np.unique(train, return_counts=True)
    names = [str(label) for label in classes]
    notes = note(
        f"The target has {len(names):,} classes. In training: {{names}}.",
        {name: count(size, "row") for name, size in zip(names, sizes, strict=True)},
    )
    if len(classes) == 2:
        notes = [
            f"The target has two values: {quoted(classes[1])} is the positive class "
            f"({count(sizes[1], 'training row')}) and {quoted(classes[0])} the negative "
            f"({sizes[0]:,})."
        ]
    untested = np.compress(~np.isin(values, test), names).tolist() if len(test) else []
    return notes + note(
        "No test row is of the class {names}, so the test scores say nothing of it.", untested
    )


def _gap_notes(encoder: Encoder, rows: Rows) -> list[str]:
    gaps = gaps_by_feature(rows.X)
    counts = {encoder.features[j]: f"{gaps[j]:,}" for j in np.flatnonzero(gaps)}
    total = count(int(gaps.sum()), "missing number")
    return note(f"Filled {total} from the training rows, in {{columns}}: {{names}}.", counts)


def _fingerprint(encoder: Encoder, *parts: Rows) -> str:
    """SHA-256 over the names and a checksum of every 64 kB of the encoded rows."""
    names = json.dumps([encoder.features, encoder.target, encoder.classes])
    digest = hashlib.sha256(names.encode())
    for X, y, *others in ((part.X, part.y, part.weights, part.offset) for part in parts):
        dense = isinstance(X, np.ndarray)
        arrays = [X] if dense else [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)]
        digest.update(str(X.shape).encode())
        for array in (*arrays, y, *(other for other in others if other is not None)):
            data = array.ravel().view(np.uint8).data
            for start in range(0, len(data), _DIGEST_BYTES):
                digest.update(zlib.crc32(data[start : start + _DIGEST_BYTES]).to_bytes(4))
    return digest.hexdigest()
