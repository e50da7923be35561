"""Two ways to compute the mean loss over a set of rows, and its gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.compiled import kernels
from pipeline.core.design import Design
from pipeline.core.losses import Loss
from pipeline.core.penalties.none import NoPenalty
from pipeline.core.threads import THREAD_WORK, parallel_map


class MeanLoss(Protocol):
    def gradient(self, W: Array) -> Array: ...

    def evaluate(self, W: Array) -> tuple[Array, Array]:
        """The value (k,) and the gradient (k, p)."""


@dataclass(frozen=True, eq=False)
class RowLoss:
    """By a pass over the rows."""

    design: Design
    y: Array
    loss: Loss
    compiled: bool = False
    """Whether so many passes are to come that compiling the loss's derivative pays."""

    def gradient(self, W: Array) -> Array:
        _, pulled = self.design.pull(W, lambda p, rows: (0, self._derivative(p, self.y[rows])))
        return pulled / len(self.y)

    def evaluate(self, W: Array) -> tuple[Array, Array]:
        def respond(p: Array, rows: slice) -> tuple[Array, Array]:
            y = self.y[rows]
            return self.loss.value(p, y).sum(axis=1), self._derivative(p, y)

        total, pulled = self.design.pull(W, respond)
        return total / len(self.y), pulled / len(self.y)

    def _derivative(self, p: Array, y: Array) -> Array:
        if self._kernel is None or not p.flags.c_contiguous:
            return self.loss.derivative(p, y)
        self._kernel(p, y)
        return p

    @cached_property
    def _kernel(self) -> kernels.Kernel | None:
        if not self.compiled:
            return None
        from pipeline.core.compiled.jit import compiled

        return compiled(kernels.residuals, self.loss, NoPenalty(), (np.ones((2, 2)), self.y))


@dataclass(frozen=True, eq=False)
class QuadraticLoss:
    """By its Taylor expansion, which is exact for a quadratic loss and touches no row.

    Expanding around the best constant prediction keeps a large mean of y from cancelling digits.
    """

    anchor: Array
    value: float
    slope: Array
    hessian: Array
    """(p, p), or (p,) where it is diagonal."""

    def gradient(self, W: Array) -> Array:
        offset = W - self.anchor
        if self.hessian.ndim == 1:
            bend = offset * self.hessian
        elif len(W) * self.hessian.size < 10 * THREAD_WORK or len(W) < 8:
            bend = offset @ self.hessian
        else:
            bend = np.vstack(
                parallel_map(lambda half: half @ self.hessian, np.array_split(offset, 2))
            )
        bend += self.slope
        return bend

    def evaluate(self, W: Array) -> tuple[Array, Array]:
        gradient = self.gradient(W)
        value = self.value + 0.5 * row_dots(W - self.anchor, gradient + self.slope)
        return np.maximum(value, 0.0), gradient
