"""Digests of all that a table and its split contribute to a score."""

import hashlib
import zlib
from collections.abc import Iterable

import numpy as np

from pipeline.core.arrays import Array
from pipeline.data.dataset import Dataset
from pipeline.data.splitting.splitters import Partition


def fingerprint(data: Dataset, partition: Partition) -> dict[str, str]:
    """A digest for each aspect, so that a change can be named and a comparison can skip some.

    Only `rows` depends on the columns in use. It covers the test rows too.
    """
    train, ties = data.train, data.train.ties
    assert train.lines is not None
    blocks = np.array(
        [zlib.crc32(np.ascontiguousarray(b, np.int64).data) for b in partition.blocks]
    )
    found = {
        "rows": data.fingerprint[:16],
        "target": _digest([train.y]),
        "weights": "none" if train.weights is None else _digest([train.weights]),
        "folds": folds_digest([train.lines[partition.rows(f.held_out)] for f in partition.folds]),
        "split": _digest(blocks[list(fold.train)] for fold in partition.folds),
    }
    if train.offset is not None:
        found["exposure"] = _digest([train.offset])
    if ties.kind in ("group", "time"):
        found["groups" if ties.kind == "group" else "times"] = _digest([ties.values])
    return found


def folds_digest(scored: list[Array]) -> str:
    """Of the lines that each fold is scored on, however many lines stand above the table."""
    first = min((lines.min() for lines in scored), default=0)
    return _digest(lines - first for lines in scored)


def _digest(arrays: Iterable[Array]) -> str:
    sums = [(len(a), zlib.crc32(np.ascontiguousarray(a, np.float64).data)) for a in arrays]
    return hashlib.sha256(str(sums).encode()).hexdigest()[:16]
