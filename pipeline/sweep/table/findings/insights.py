"""What the record says about the table, with notes on what is odd in it."""

from collections.abc import Iterable, Iterator

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.design import to_dense
from pipeline.data.splitting.splitters import Rows
from pipeline.data.splitting.wild import WildCell
from pipeline.data.wording import count, note, quoted
from pipeline.results.schema import DataSummary, FarCell
from pipeline.sweep.table.divided import DividedTable
from pipeline.sweep.table.findings import expansions
from pipeline.sweep.table.workload import Workload

_POINTS = 500
_WILD = 3  # cells that a note names
_RARE = 10  # rows of a class for each fold, below which the folds say little of it
_REPEATS = 3  # of a value, before it can be taken for the mark of a missing one
WILD_REMEDY = "If it is an error, correct it or use data.missing."


def describe_data(table: DividedTable) -> DataSummary:
    dataset, workload = table.data, table.workload
    encoder, train = dataset.encoder, dataset.train
    far = _far(table, table.tamed_test[1], dataset.test)
    data: DataSummary = {
        "name": dataset.name,
        "target": encoder.target,
        "classes": list(encoder.classes) if encoder.classes else None,
        "n_rows": len(train.y) + len(dataset.test.y),
        "n_train": len(train.y),
        "n_test": len(dataset.test.y),
        "features": list(workload.features),
        "spreads": workload.full.spread.tolist(),
        "notes": [
            *dataset.notes,
            *expansions.notes(workload.expander.whole),
            *_constant_note(workload),
            *_marker_note(train.y),
            *(_rare_note(workload) if len(workload.classes) == 2 else _unscored_note(workload)),
            *_wild_note(table),
        ],
        "fingerprint": dataset.fingerprint,
    }
    if len(encoder.features) == 1 and not workload.expander.whole.terms:
        stride = -(-len(train.y) // _POINTS)
        x = to_dense(train.X[::stride]).ravel()
        data["points"] = {"x": x.tolist(), "y": train.y[::stride].tolist()}
    if far:
        data["far_test_cells"] = far
    if dataset.truth:
        data["truth"] = dataset.truth
    return data


def _constant_note(workload: Workload) -> list[str]:
    names = [workload.features[j] for j in np.flatnonzero(workload.full.factor == 0)]
    return note("Gave no weight to {columns} constant in training, to rounding: {names}.", names)


def _far(table: DividedTable, cells: Iterable[WildCell], rows: Rows) -> list[FarCell]:
    """Each cell once, though several folds may find it."""
    return [
        {
            "feature": table.data.encoder.features[feature],
            "row": int(row + 1 if rows.lines is None else rows.lines[row]),
            "value": float(value),
        }
        for row, feature, value in dict.fromkeys(cells)
    ]


def far_cells(cells: list[FarCell]) -> str:
    named = ", ".join(
        f"{quoted(cell['feature'])} is {cell['value']:.4g} in row {cell['row']:,}"
        for cell in cells[:_WILD]
    )
    more = len(cells) - _WILD
    return f"{named}, and {count(more, 'more cell')}" if more > 0 else named


def _wild_note(table: DividedTable) -> Iterator[str]:
    cells = (cell for split in table.workload.splits for cell in split.wild)
    if far := _far(table, cells, table.data.train):
        yield (
            f"Far outside the other rows: {far_cells(far)}. Validation counts such a cell as the "
            f"nearest value in training. {WILD_REMEDY}"
        )


def _rare_note(workload: Workload) -> Iterator[str]:
    folds, y = workload.partition.folds, workload.y
    lacking = sum(not np.ptp(y[workload.partition.rows(fold.held_out)]) for fold in folds)
    rarer = min((y == y.min()).sum(), (y == y.max()).sum())
    if lacking and rarer < _RARE * len(folds) < len(y):
        yield (
            f"In {lacking:,} of {count(len(folds), 'fold')}, the scored rows are all of one class: "
            f"the rarer has {count(rarer, 'training row')}. The choice of λ rests on few of them."
        )


def _unscored_note(workload: Workload) -> list[str]:
    partition = workload.partition
    if not (workload.outputs and partition.folds):
        return []
    scored = workload.y[partition.rows([i for fold in partition.folds for i in fold.held_out])]
    names = np.compress(~np.isin(workload.values, scored), [*map(str, workload.outputs)]).tolist()
    return note("Too rare to be validated, so only trained on: the class {names}.", names)


def _marker_note(y: Array) -> list[str]:
    """A negative whole number, repeated, and further from the other values than they spread."""
    low = y.min()
    rest = y[y > low]
    if low >= 0 or low % 1 or len(y) - len(rest) < _REPEATS or not rest.size:
        return []
    if not rest.min() - low > 2 * np.ptp(rest) > 0:
        return []
    return [
        f"The target is {low:g} in {len(y) - len(rest):,} training rows, far from the rest. "
        f"If that marks a missing value, add data.missing=[{low:g}]."
    ]
