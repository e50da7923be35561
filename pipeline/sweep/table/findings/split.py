"""What the record says about the split of the rows."""

import hashlib
import zlib
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.linear.targets import Targets
from pipeline.data.splitting.splitters import Partition, Rows
from pipeline.data.wording import count
from pipeline.results.schema import FitSides, Period, Side, SplitSummary
from pipeline.sweep.table.divided import DividedTable
from pipeline.sweep.table.findings.errors import LEAST_ROWS
from pipeline.sweep.table.findings.final_scores import Predicted
from pipeline.sweep.table.findings.other_rows import Refitter
from pipeline.sweep.table.window import TableWindow

_FOLDS = 20  # that are described one by one, and followed over time
_PERIODS = 60


def describe_split(table: DividedTable) -> SplitSummary:
    train, test, partition = table.data.train, table.data.test, table.workload.partition
    fits: list[FitSides] = [
        {
            "name": f"fold {number}" if len(partition.folds) > 1 else "validation",
            "train": _side(train, partition.rows(fold.train)),
            "scored": _side(train, partition.rows(fold.held_out)),
        }
        for number, fold in enumerate(partition.folds[:_FOLDS], 1)
    ]
    if len(test.y):
        sides = (_side(rows, np.arange(len(rows.y))) for rows in (train, test))
        fits.append({"name": "test", "train": next(sides), "scored": next(sides)})
    is_drawn = len(test.y) > 0 and not table.spec.test_path
    return {
        "line": _line(table, fits[-1]["scored"] if is_drawn else None),
        "kind": train.ties.kind,
        "column": train.ties.column or None,
        "rows_digest": _rows_digest([train, test] if is_drawn else [train]),
        "folds_digest": _folds_digest(train, partition),
        "fits": fits,
    }


def _rows_digest(sides: list[Rows]) -> str:
    """Of the targets in the file's order, so it depends on neither the columns nor the split."""
    lines = np.concatenate([side.lines for side in sides if side.lines is not None])
    targets = np.zeros(np.ptp(lines) + 1)
    targets[lines - lines.min()] = np.concatenate([side.y for side in sides])
    return f"{len(lines)}-{zlib.crc32(targets.data):x}"


def _folds_digest(train: Rows, partition: Partition) -> str:
    sums = np.array([zlib.crc32(train.y[block].data) for block in partition.blocks])
    digest = hashlib.sha256()
    for fold in partition.folds:
        digest.update(np.r_[sums[list(fold.train)], -1, sums[list(fold.held_out)]].data)
    return digest.hexdigest()[:16]


def _side(rows: Rows, at: Array) -> Side:
    ties = rows.ties.take(at)
    side: Side = {"rows": len(at)}
    if ties.kind == "group":
        side["groups"] = int(np.count_nonzero(np.bincount(ties.values)))
    if ties.kind == "time":
        side["span"] = [ties.spelt(ties.values.min()), ties.spelt(ties.values.max())]
    return side


def _line(table: DividedTable, drawn: Side | None) -> str:
    """`drawn` is the test, if it was taken from the same table."""
    data, partition = table.data, table.workload.partition
    how, rest = f"split {data.train.ties.manner}", _validation(table)
    if partition.source and drawn:
        rest += f", {partition.source}"
    elif partition.source:
        how = f"split {partition.source}"
    elif not (drawn or partition.folds):
        how = "not split"
    if len(data.test.y) and not drawn:
        file = f"a file of {count(len(data.test.y), 'row')}"
        if data.train.ties.kind == "group" and data.overlap and not data.overlap.test_groups:
            file += ", whose groups are unknown"
        return f"The training rows were {how}: {rest}. The test is {file}."
    return f"The rows were {how}: {_test(drawn) if drawn else 'none'} to test on, and {rest}."


def _test(side: Side) -> str:
    if "span" in side:
        return f"the latest {side['rows']:,}, from {side['span'][0]},"
    if "groups" in side:
        return f"{side['rows']:,} in {count(side['groups'], 'group')}"
    return f"{side['rows']:,}"


def _validation(table: DividedTable) -> str:
    train, partition = table.data.train, table.workload.partition
    rows, folds = f"{len(train.y):,}", partition.folds
    forward = train.ties.kind == "time" and not partition.source
    if not folds:
        return f"{rows} to train on, with no validation"
    if len(folds) == 1:
        held = len(partition.rows(folds[0].held_out))
        return f"{rows} of which {'the latest ' if forward else ''}{held:,} validate"
    later = ", each scored on rows later than it trains on" if forward else ""
    return f"{rows} in {len(folds):,} folds{later}"


def scored_rows(table: DividedTable, dataset: int) -> pd.DataFrame:
    """The rows that each fold is scored on. Fold 0 is the test."""
    train, test, partition = table.data.train, table.data.test, table.workload.partition
    assert train.lines is not None and test.lines is not None
    parts = [test.lines[:0] if table.spec.test_path else test.lines]
    parts += [train.lines[partition.rows(fold.held_out)] for fold in partition.folds]
    fold = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    return pd.DataFrame({"dataset": np.int32(dataset), "fold": fold, "row": np.concatenate(parts)})


def over_time(refitter: Refitter, tested: Predicted | None) -> list[Period]:
    """The winner's errors on the rows of each fold and of the test, in a split by time."""
    window, workload, train = refitter.window, refitter.window.workload, refitter.window.data.train
    if train.ties.kind != "time":
        return []
    folds, parts = workload.fits(window.loss)[1:], []
    solutions = refitter.in_folds(workload) if 0 < len(folds) <= _FOLDS else []
    for split, fold, solution in zip(workload.splits, folds, solutions, strict=False):
        targets = Targets.joined([held.targets for held in fold.held_out])
        P = np.hstack([held.predict(solution.weights) for held in fold.held_out])
        time = train.ties.values[np.concatenate([held.rows for held in split.held_out])]
        parts.append(("validation", time, Predicted.of(window, targets, P)))
    if tested and window.data.test.ties.kind == "time":
        parts.append(("test", window.data.test.ties.values, tested))
    size = max(LEAST_ROWS, sum(len(time) for _, time, _ in parts) // _PERIODS)
    return [period for part in parts for period in _periods(window, *part, size)]


def _periods(
    window: TableWindow, part: str, time: Array, found: Predicted, size: int
) -> Iterator[Period]:
    """Of at least `size` consecutive rows each."""
    if len(time) < size:
        return
    actual, predicted = found.truth, found.mean
    if window.workload.outputs:  # how often the likeliest class is right, and its chance
        actual, predicted = np.equal(*found.labels), found.mean.max(axis=0)
    losses, spelt = found.targets.value(found.P)[0], window.data.train.ties.spelt
    for at in np.array_split(np.arange(len(time)), len(time) // size):
        mean = found.targets[at].mean
        yield {
            "span": [spelt(time[at].min()), spelt(time[at].max())],
            "part": part,
            "rows": len(at),
            "actual": mean(actual[at]),
            "predicted": mean(predicted[at]),
            "loss": mean(losses[at]),
        }
