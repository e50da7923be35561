"""From the keys and a table to its training and test rows, before any feature is learnt."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.data.encoding.target import MOST_CLASSES
from pipeline.data.reading.table import Table
from pipeline.data.spec import DataSpec
from pipeline.data.splitting import structure
from pipeline.data.splitting.copies import copies
from pipeline.data.splitting.ties import Ties, set_aside
from pipeline.data.wording import count, quoted
from pipeline.errors import UserError

_TEST_FRACTION = 0.2


@dataclass(frozen=True)
class Roles:
    """The columns that the `data` keys of these names name."""

    time: str | None
    group: str | None
    fold: str | None
    weight: str | None
    exposure: str | None

    @classmethod
    def of(cls, spec: DataSpec, table: Table, target: str | None) -> Roles:
        time = None if spec.time in ("auto", "none") else spec.time
        keys = {
            "time": time,
            "group": spec.group,
            "fold": spec.fold,
            "weight": spec.weight,
            "exposure": spec.exposure,
        }
        index = {("time", table.clock[0])} if table.clock else set()
        found = {
            key: name if name is None or (key, name) in index else table.find(name, key)
            for key, name in keys.items()
        }
        for key, name in found.items():
            if name is not None and name == target:
                raise UserError(
                    f"data.{key} names the target, {quoted(name)}. Name another column."
                )
        if found["fold"] and (found["time"] or found["group"]) and spec.test_fraction == "auto":
            raise UserError(
                "data.fold already says which rows stay together. Leave out data.time and "
                "data.group, or give data.test_fraction for them to choose the test rows."
            )
        return cls(**found)

    @property
    def hidden(self) -> set[str]:
        """No features. In a panel the groups are known, so there they are one."""
        return {
            name
            for name in (self.fold, self.weight, self.exposure, None if self.time else self.group)
            if name
        }


@dataclass(frozen=True, eq=False)
class Sides:
    rows: Array
    """Of the table: the training rows and then the test rows, by time or else as they stand."""
    n_train: int
    ties: Ties
    folds: Ties | None


def sides(
    spec: DataSpec,
    roles: Roles,
    table: Table,
    answers: Table,
    target: str,
    labelled: bool,
    rows: Array,
    notes: list[str],
) -> Sides:
    y = _target(answers, target, rows)
    values = np.unique(y[:100])
    values = np.unique(y) if labelled or len(values) <= 2 else values
    classes = (
        np.searchsorted(values, y)
        if len(values) == 2 or (labelled and len(values) <= MOST_CLASSES)
        else None
    )
    ties = _ties(spec, roles, table, answers, rows, notes)
    if ties.kind == "none" and spec.copies == "auto":
        without = {*roles.hidden, *[target] * (answers is table)}
        if (first := copies(table, rows, y, without)) is not None:
            ties, number = Ties("copies", first), int((first != np.arange(len(rows))).sum())
            notes.append(
                f"Found {count(number, 'repeated row')}, beyond chance and apart from any name or "
                "counter. Copies stay on one side of a split; data.copies=none ignores them."
            )
    order = np.argsort(ties.values, kind="stable") if ties.kind == "time" else np.arange(len(rows))
    fraction = (
        (0 if roles.fold else _TEST_FRACTION)
        if spec.test_fraction == "auto"
        else spec.test_fraction
    )
    strata = classes if spec.stratify else None
    tested = set_aside(
        ties.take(order), len(rows), strata, 0 if spec.test_path else fraction, spec.seed
    )
    train, order = order[~tested], np.r_[order[~tested], order[tested]]
    if classes is not None and ties.column and len(np.unique(classes[train])) < len(values):
        key = "data.time=none" if ties.kind == "time" else "another data.group"
        raise UserError(
            f"Split {ties.manner}, one class of {quoted(target)} has no training row. Add rows of "
            f"that class, or use {key}."
        )
    folds = structure.folds_of(table, roles.fold, rows).take(order) if roles.fold else None
    return Sides(rows[order], len(train), ties.take(order), folds)


def _target(answers: Table, name: str, rows: Array) -> Array:
    if name in answers.numeric:
        return answers.number_column(name)[rows]
    return structure.labels_of(answers, name, rows)


def _ties(
    spec: DataSpec, roles: Roles, table: Table, answers: Table, rows: Array, notes: list[str]
) -> Ties:
    """What the user named outranks what the table's order suggests."""
    if roles.time:
        time = structure.moments_of(table, roles.time, rows, spec.reading())
        return structure.completed(table, time, rows, notes)
    if roles.group:
        return structure.groups_of(table if roles.group in table else answers, roles.group, rows)
    if spec.time == "auto" and not roles.fold:
        for time in filter(structure.is_in_order, structure.dates_of(table, rows, spec.reading())):
            return structure.completed(table, time, rows, notes)
    return Ties()
