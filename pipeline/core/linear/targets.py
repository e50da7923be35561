"""What some rows' predictions are compared with, and how much each row counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss


@dataclass(frozen=True, eq=False)
class Targets:
    """P = W Xᵀ has a column per row, and a row per trial and output: (k · outputs, n)."""

    loss: Loss
    y: Array
    """(n,), or (n, outputs) for a loss that takes a p for each class."""
    weights: Array | None = None
    offset: Array | None = None
    """Added to p, such as the logarithm of an exposure."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Targets:
        weights, offset = self.weights, self.offset
        return Targets(
            self.loss,
            self.y[rows],
            None if weights is None else weights[rows],
            None if offset is None else offset[rows],
        )

    @classmethod
    def joined(cls, parts: Sequence[Targets], precision: type = float) -> Targets:
        def joined(column: Sequence[Array]) -> Array:
            return np.concatenate(column, dtype=bool if column[0].dtype == bool else precision)

        y, weights, offset = (
            None if column[0] is None else joined(column)
            for column in zip(*((part.y, part.weights, part.offset) for part in parts), strict=True)
        )
        return cls(parts[0].loss, y, weights, offset)  # type: ignore[arg-type]

    @property
    def outputs(self) -> int:
        return self.y.shape[1] if self.y.ndim == 2 else 1

    def shaped(self, P: Array) -> Array:
        """As the loss takes it."""
        P = P if self.offset is None else P + self.offset
        return P.reshape(-1, self.y.shape[1], len(self.y)) if self.y.ndim == 2 else P

    def weighed(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def mean(self, values: Array) -> float:
        """Of one value for each row."""
        return float(np.average(values.ravel(), weights=self.weights))

    def value(self, P: Array) -> Array:
        """Each row's loss, not weighed, of shape (k, n)."""
        return self.loss.value(self.shaped(P), self.y)

    def derivative(self, P: Array) -> Array:
        return self.weighed(self.loss.derivative(self.shaped(P), self.y)).reshape(P.shape)

    def constant(self, p: Array | float) -> Array:
        """The P of a model that has only the intercept p."""
        return np.repeat(np.reshape(p, (-1, 1)), len(self.y), axis=1)

    @cached_property
    def best_constant(self) -> Array | float:
        return self.loss.best_constant(self.y, self.weights, self.offset)

    @cached_property
    def packed(self) -> Array:
        """For the kernels: each row's y or class, its offset and its weight over their mean."""
        packed = np.zeros((len(self.y), 3))
        packed[:, 0] = self.y.argmax(axis=1) if self.y.ndim == 2 else self.y
        packed[:, 1] = 0.0 if self.offset is None else self.offset
        packed[:, 2] = 1.0 if self.weights is None else self.weights / self.weights.mean()
        return packed
