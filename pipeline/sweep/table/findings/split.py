"""What the record says about the split of the rows."""

import hashlib
import zlib

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.linear.targets import Targets
from pipeline.data.splitting.splitters import Rows
from pipeline.data.wording import count
from pipeline.results.schema import FitSides, Period, Side, SplitSummary
from pipeline.sweep.table.findings.errors import LEAST_ROWS
from pipeline.sweep.table.findings.final_scores import Predicted
from pipeline.sweep.table.findings.other_rows import Refitter
from pipeline.sweep.table.window import TableWindow

_FOLDS = 20  # that are described one by one, and followed over time
_PERIODS = 60


def describe_split(window: TableWindow) -> SplitSummary:
    train, test, partition = window.data.train, window.data.test, window.workload.partition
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
    # Of the targets alone, so that neither depends on the columns in use.
    drawn = test.y[:0] if window.setting.data.test_path else test.y
    assert train.lines is not None and test.lines is not None
    lines = np.r_[train.lines, test.lines[: len(drawn)]]
    targets = np.zeros(np.ptp(lines) + 1)
    targets[lines - lines.min()] = np.r_[train.y, drawn]
    sums = np.array([zlib.crc32(train.y[block].data) for block in partition.blocks])
    digest = hashlib.sha256()
    for fold in partition.folds:
        digest.update(np.r_[sums[list(fold.train)], -1, sums[list(fold.held_out)]].data)
    return {
        "line": _line(window, fits[-1]["scored"] if len(drawn) else None),
        "kind": train.ties.kind,
        "column": train.ties.column or None,
        "rows_digest": f"{len(lines)}-{zlib.crc32(targets.data):x}",
        "folds_digest": digest.hexdigest()[:16],
        "fits": fits,
    }


def _side(rows: Rows, at: Array) -> Side:
    ties = rows.ties.take(at)
    side: Side = {"rows": len(at)}
    if ties.kind == "group":
        side["groups"] = int(np.count_nonzero(np.bincount(ties.values)))
    if ties.kind == "time":
        side["span"] = [ties.spelt(ties.values.min()), ties.spelt(ties.values.max())]
    return side


def _line(window: TableWindow, drawn: Side | None) -> str:
    data, partition = window.data, window.workload.partition
    ties, folds, n = data.train.ties, partition.folds, len(data.train.y)
    forward = ties.kind == "time" and not partition.source
    test = "none"
    if drawn:
        test = f"{drawn['rows']:,}"
        test += f" in {count(drawn['groups'], 'group')}" if "groups" in drawn else ""
        test = f"the latest {test}, from {drawn['span'][0]}," if "span" in drawn else test
    if not folds:
        rest = "to train on, with no validation"
    elif len(folds) == 1:
        held = len(partition.rows(folds[0].held_out))
        rest = f"of which {'the latest ' * forward}{held:,} validate"
    else:
        rest = (
            f"in {len(folds):,} folds" + ", each scored on rows later than it trains on" * forward
        )
    how = f"split {ties.manner}" if drawn or folds else "not split"
    if partition.source:
        how, rest = (
            (how, f"{rest}, {partition.source}") if drawn else (f"split {partition.source}", rest)
        )
    if len(data.test.y) and not drawn:
        file = f"a file of {count(len(data.test.y), 'row')}"
        if ties.kind == "group" and data.overlap and not data.overlap.test_groups:
            file += ", whose groups are unknown"
        return f"The training rows were {how}: {n:,} {rest}. The test is {file}."
    return f"The rows were {how}: {test} to test on, and {n:,} {rest}."


def scored_rows(window: TableWindow) -> pd.DataFrame:
    """The rows that each fold is scored on. Fold 0 is the test."""
    train, test, partition = window.data.train, window.data.test, window.workload.partition
    assert train.lines is not None and test.lines is not None
    parts = [test.lines[:0] if window.setting.data.test_path else test.lines]
    parts += [train.lines[partition.rows(fold.held_out)] for fold in partition.folds]
    fold = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part) for part in parts])
    return pd.DataFrame(
        {"dataset": np.int32(window.dataset), "fold": fold, "row": np.concatenate(parts)}
    )


def over_time(refitter: Refitter, tested: Predicted | None) -> list[Period]:
    """The winner's errors on the rows of each fold and of the test, in a split by time."""
    window, workload, train = refitter.window, refitter.window.workload, refitter.window.data.train
    if train.ties.kind != "time":
        return []
    folds, parts = workload.fits(window.loss)[1:], []
    solutions = refitter.solutions(workload, folds) if 0 < len(folds) <= _FOLDS else []
    for split, fold, solution in zip(workload.splits, folds, solutions, strict=False):
        targets = Targets.joined([held.targets for held in fold.held_out])
        P = np.hstack([held.predict(solution.weights) for held in fold.held_out])
        time = train.ties.values[np.concatenate([held.rows for held in split.held_out])]
        parts.append(("validation", time, Predicted.of(window, targets, P)))
    if tested and window.data.test.ties.kind == "time":
        parts.append(("test", window.data.test.ties.values, tested))
    size = max(LEAST_ROWS, sum(len(time) for _, time, _ in parts) // _PERIODS)
    periods: list[Period] = []
    for part, time, found in parts:
        # Of several classes, the predicted one: how often it is right, and its chance.
        levels = (
            (np.equal(*found.labels), found.mean.max(axis=0))
            if workload.outputs
            else (found.truth, found.mean)
        )
        columns = *levels, found.targets.value(found.P)[0]
        for at in (
            np.array_split(np.arange(len(time)), len(time) // size) if len(time) >= size else ()
        ):
            actual, predicted, lost = (found.targets[at].mean(column[at]) for column in columns)
            span = [train.ties.spelt(time[at].min()), train.ties.spelt(time[at].max())]
            periods.append(
                {
                    "span": span,
                    "part": part,
                    "rows": len(at),
                    "actual": actual,
                    "predicted": predicted,
                    "loss": lost,
                }
            )
    return periods
