"""The training rows that batches work on. It travels to each worker once."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.links import LINKS
from pipeline.core.losses import Loss
from pipeline.core.problem import Problem
from pipeline.data.splitting.folds import Folds, Split, Subset
from pipeline.data.splitting.splitters import Partition
from pipeline.sweep.spec import Option


@dataclass(frozen=True, eq=False)
class Fit:
    """A problem to solve, and the held-out problems that score its solution."""

    train: Problem
    held_out: tuple[Problem, ...]


@dataclass(frozen=True, eq=False)
class Workload:
    X: Matrix
    y: Array
    features: tuple[str, ...]
    partition: Partition
    scale: str
    intercept: bool
    first: "Workload | None" = None
    """One with just the first of these rows, whose work can be used again."""
    _fits: dict[Option[Loss], list[Fit]] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the caches: a worker builds its own."""
        return Workload, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    @cached_property
    def _folds(self) -> Folds:
        first = self.first._folds if self.first else None
        return Folds(self.X, self.y, self.partition, self.scale, self.intercept, first)

    @property
    def full(self) -> Split:
        return self._folds.full

    @property
    def splits(self) -> list[Split]:
        return self._folds.splits

    def fits(self, loss: Option[Loss]) -> list[Fit]:
        """The fit on all training rows, and then those of the validation."""
        if loss not in self._fits:
            y = loss.value.coded(self.y, self.y.max())

            def problem(subset: Subset) -> Problem:
                return Problem(subset.design, y[subset.rows], loss.value)

            self._fits[loss] = [
                Fit(problem(split.train), tuple(map(problem, split.held_out)))
                for split in (self.full, *self.splits)
            ]
        return self._fits[loss]

    def mean(self, p: Array, loss: Loss) -> Array:
        """The mean of y that p predicts, in the units of `y`."""
        mean = LINKS[loss.link_name].mean(p)
        return self.y.min() + np.ptp(self.y) * mean if loss.classifies else mean
