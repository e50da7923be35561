"""The training rows that batches work on. It travels to each worker once."""

from collections.abc import Hashable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.exact.exempt import ExemptProblem
from pipeline.core.exact.rough import Ladder
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.linear.targets import Targets
from pipeline.core.links import LINKS
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.data.encoding.encoder import Encoder
from pipeline.data.expansion.learning import Expander
from pipeline.data.model import INTERCEPT, Model
from pipeline.data.ranges import rounded_out
from pipeline.data.splitting.folds import Folds, Split, Subset
from pipeline.data.splitting.splitters import Partition, Rows
from pipeline.sweep.spec import Option

_LADDER_NUMBERS = 30_000_000


@dataclass(frozen=True, eq=False)
class Fit:
    """A problem to solve, and the held-out problems that score its solution."""

    train: LinearProblem
    held_out: tuple[LinearProblem, ...]


@dataclass(frozen=True, eq=False)
class Workload:
    rows: Rows
    expander: Expander
    classes: tuple[object, ...]
    """Empty for a target of numbers."""
    partition: Partition
    scale: str
    intercept: bool
    exempt: tuple[str, ...] = ()
    """The columns that the penalty leaves alone."""
    first: Workload | None = None
    """One with just the first of these rows, whose work can be used again."""
    _fits: dict[Option[Loss], list[Fit]] = field(default_factory=dict, init=False, repr=False)
    _ladders: dict[Hashable, Ladder] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the caches: a worker builds its own."""
        return Workload, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    @cached_property
    def _folds(self) -> Folds:
        first = self.first._folds if self.first else None
        trained = (self.partition.rows(fold.train) for fold in self.partition.folds)
        return Folds(
            self.rows.X,
            self.y,
            self.partition,
            self.scale,
            self.intercept,
            self.rows.weights,
            first,
            [self.expander.whole, *map(self.expander.trained_on, trained)],
        )

    @property
    def features(self) -> tuple[str, ...]:
        return self.expander.whole.features

    @cached_property
    def categories(self) -> list[pd.CategoricalDtype]:
        """Of the weights table's `feature` and `class`."""
        names = [*self.features, INTERCEPT], [*map(str, self.outputs)]
        return [*map(pd.CategoricalDtype, names)]

    @cached_property
    def _unpenalised(self) -> tuple[int, ...]:
        """The features of the exempt columns. A logarithm has its column's place.

        All levels together repeat the intercept. So the commonest stays under the penalty, which
        changes no prediction: its weight becomes 0, and the others' are differences from it.
        """
        found, end, has_constant = list[int](), 0, self.intercept
        for column in self.expander.encoder.columns if self.exempt else ():
            own = list(range(end, end := end + column.width))
            if column.name in self.exempt:
                if column.levels and has_constant:
                    del own[int(self.rows.X[:, own].sum(axis=0).argmax())]
                has_constant |= bool(column.levels)
                found += own
        return tuple(found)

    @property
    def y(self) -> Array:
        return self.rows.y

    @cached_property
    def values(self) -> Array:
        """Of y, for each class."""
        return np.sort(pd.unique(self.y)) if self.classes else np.zeros(0)

    @property
    def commonest(self) -> int:
        """The position of the class with the most rows."""
        return int(np.bincount(np.searchsorted(self.values, self.y), self.rows.weights).argmax())

    @property
    def outputs(self) -> tuple[object, ...]:
        """The classes, if each has weights of its own."""
        return self.classes if len(self.classes) > 2 else ()

    @property
    def full(self) -> Split:
        return self._folds.full

    @property
    def splits(self) -> list[Split]:
        return self._folds.splits

    def fits(self, loss: Option[Loss]) -> list[Fit]:
        """The fit on all training rows, and then those of the validation."""
        if loss not in self._fits:
            whole = self.targets(loss.value, self.rows)

            def problem(subset: Subset) -> LinearProblem:
                own = whole[subset.rows]
                parts = subset.design, np.asfortranarray(own.y), loss.value, own.offset
                if self._unpenalised:
                    return ExemptProblem(*parts, unpenalised=self._unpenalised)
                return LinearProblem(*parts)

            self._fits[loss] = [
                Fit(problem(split.train), tuple(map(problem, split.held_out)))
                for split in (self.full, *self.splits)
            ]
        return self._fits[loss]

    def ladder(self, loss: Option[Loss], penalty: Option[Penalty]) -> Ladder:
        """It is kept from round to round, as far as memory allows."""
        if (ladder := self._ladders.get((loss, penalty))) is None:
            if sum(other.held for other in list(self._ladders.values())) > _LADDER_NUMBERS:
                self._ladders.clear()
            ladder = Ladder([fit.train for fit in self.fits(loss)], penalty.value)
        return self._ladders.setdefault((loss, penalty), ladder)

    def targets(self, loss: Loss, rows: Rows) -> Targets:
        return Targets(loss, loss.coded(rows.y, self.values), rows.weights, rows.offset)

    def labels(self, loss: Loss) -> int:
        """How many classes this loss tells apart. Counts of just 0 and 1 are still counts."""
        return 0 if loss.link_name in ("log", "proportion") else len(self.classes)

    def mean(self, targets: Targets, P: Array) -> Array:
        """The mean of y that P predicts; for classes, the chance of the positive one or of each."""
        mean = LINKS[targets.loss.link_name].mean(targets.shaped(P))
        if self.labels(targets.loss) and not targets.loss.classifies:
            return (mean - self.values[0]) / np.ptp(self.values)
        return mean

    def truth(self, targets: Targets) -> Array:
        """What `mean` estimates: y, or the indicators of the classes."""
        y, loss = targets.y, targets.loss
        if self.labels(loss) == 2:
            return 1.0 * (y == (1 if loss.classifies else self.values[-1]))
        return y.T

    def blank_model(self, encoder: Encoder, loss: Loss) -> Model:
        """All but the weights of a model that is fitted on these rows."""
        fill, span = self.full.mean, rounded_out(*self.full.span)
        return Model(encoder, 0 * fill, 0.0, fill, loss.link_name, span, self.expander.whole.terms)

    def in_user_units(self, W: Array) -> Array:
        """From (k, size) to (k, outputs, features + 1), with the intercept last."""
        weights, intercept = self.full.in_user_units(W.reshape(len(W), len(self.outputs) or 1, -1))
        return np.concatenate([weights, intercept[..., None]], axis=-1)

    def in_solver_units(self, table: Array) -> Array:
        """The inverse, for one trial."""
        return self.full.in_solver_units(
            np.atleast_2d(table)[:, : self.full.train.design.p]
        ).ravel()
