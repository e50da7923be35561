"""A table's rows as a function gets them: X dense, filled and scaled, and y."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.data.inputs import Inputs
from pipeline.data.limits import require_room
from pipeline.data.splitting.folds import Subset
from pipeline.sweep.table.divided import DividedTable
from pipeline.sweep.table.workload import Workload

Pair = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Rows(DividedTable):
    def __post_init__(self) -> None:
        require_room(self.data.name, len(self.data.train.y), self.features)

    @property
    def features(self) -> int:
        return len(self.workload.features)

    @cached_property
    def training(self) -> Pair:
        return pair(self.workload, self.workload.full.train)

    @cached_property
    def inputs(self) -> Inputs:
        full = self.workload.full
        return Inputs(self.data.encoder, full.mean, full.centre, full.factor)

    @property
    def test(self) -> Pair:
        return self.inputs.scaled(self.data.test.X), _target(self.workload, self.data.test.y)


def pair(workload: Workload, subset: Subset) -> Pair:
    X = subset.design.written_out()[:, : len(workload.features)]
    return np.array(X, order="C"), _target(workload, workload.y[subset.rows])


def folds(workload: Workload) -> Iterator[tuple[Pair, list[Pair]]]:
    """For one fold at a time, the rows that it trains on and the parts that score it."""
    for split in workload.splits:
        yield pair(workload, split.train), [pair(workload, held) for held in split.held_out]


def _target(workload: Workload, y: Array) -> Array:
    """Classes are whole numbers, so that they can index an array."""
    return y.astype(int) if workload.classes and not (workload.values % 1).any() else y.copy()
