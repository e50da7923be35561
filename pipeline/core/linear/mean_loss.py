"""Two ways to compute the mean loss over a set of rows, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.compiled import kernels
from pipeline.core.linear.design import Design, Piece, times
from pipeline.core.linear.targets import Targets
from pipeline.core.penalties.none import NoPenalty
from pipeline.core.threads import THREAD_WORK, in_shares, parallel_map

_PREDICTIONS = 32_768  # that stay in the CPU's cache
_LOSS_WORK = 100  # multiplications that take as long as an exponential and a logarithm


@dataclass(frozen=True, eq=False)
class RowLoss:
    """By a pass over the rows."""

    design: Design
    targets: Targets
    compiled: bool = False
    """Whether so many passes are to come that compiling the loss's derivative pays."""

    def gradient(self, W: Array) -> Array:
        return self._pull(W, lambda p, own: (0, self.derivative(p, own)))[1]

    def evaluate(self, W: Array) -> tuple[Array, Array]:
        def respond(p: Array, own: Targets) -> tuple[Array, Array]:
            if self._kernel:
                return own.weighed(own.value(p)).sum(axis=1), self.derivative(p, own)
            values, slopes = own.loss.evaluate(own.shaped(p), own.y)
            return own.weighed(values).sum(axis=1), own.weighed(slopes).reshape(p.shape)

        return self._pull(W, respond)

    def value(self, W: Array) -> Array:
        design, raw = self.design, self.design.to_raw(W.reshape(-1, self.design.p))
        pieces = design.pieces(design.n if design.is_sparse else max(128, _PREDICTIONS // len(raw)))

        def share(pieces: list[Piece]) -> Array:
            owns = ((self.targets[span], times(raw, rows)) for rows, span in pieces)
            return reduce(np.add, (own.weighed(own.value(P)).sum(axis=1) for own, P in owns))

        work = len(raw) * (design.work + _LOSS_WORK * design.n)
        return reduce(np.add, in_shares(share, list(pieces), work)) / design.mass

    def derivatives(self, W: Array) -> Array:
        """(k, outputs, n), with weights whose mean is 1."""
        design = self.design
        found = self.targets.derivative(design.predict(W.reshape(-1, design.p)))
        return found.reshape(len(W), -1, design.n) * (design.n / design.mass)

    def combined(self, derivatives: Array) -> Array:
        """The gradient that they make."""
        (k, _, n), design = derivatives.shape, self.design
        return design.combine(derivatives.reshape(-1, n)).reshape(k, -1) / n

    def sample(self, index: Array) -> RowLoss:
        """Of some rows of a stacked design. Over all samples of a size, its mean is the whole's."""
        own, design = self.targets[index], self.design
        if own.weights is not None:
            own = replace(own, weights=own.weights * (design.n / design.mass))
        return RowLoss(design.take(index), own)

    def _pull(
        self, W: Array, respond: Callable[[Array, Targets], tuple[Array | float, Array]]
    ) -> tuple[Array, Array]:
        design, targets = self.design, self.targets
        total, pulled = design.pull(
            W.reshape(-1, design.p), lambda p, rows: respond(p, targets[rows])
        )
        return total / design.mass, pulled.reshape(W.shape) / design.mass

    def derivative(self, p: Array, own: Targets) -> Array:
        """For any rows' targets. It may overwrite `p`."""
        if self._kernel is None or not p.flags.c_contiguous:
            return own.derivative(p)
        self._kernel(p := own.shaped(p), own.y)
        return own.weighed(p)

    @cached_property
    def _kernel(self) -> kernels.Kernel | None:
        if not self.compiled or self.targets.loss.joint:
            return None
        from pipeline.core.compiled.jit import compiled

        return compiled(
            kernels.residuals, self.targets.loss, NoPenalty(), (np.ones((2, 2)), self.targets.y)
        )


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
