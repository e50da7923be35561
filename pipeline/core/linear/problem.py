"""Rows, their targets and a loss, with the constants that follow from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.design import MANY_BLOCKS, Design
from pipeline.core.linear.eigenbasis import in_eigenbasis
from pipeline.core.linear.mean_loss import QuadraticLoss, RowLoss
from pipeline.core.linear.shortcuts import Kernels
from pipeline.core.linear.targets import Targets
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.core.problem import MeanLoss, Problem, Route
from pipeline.core.threads import serial_blas

_COMPILING_PAYS = 3e7  # derivatives of a loss
_MAX_GRAM = 2_500  # the side of the largest matrix that is formed and decomposed


@dataclass(frozen=True, eq=False)
class LinearProblem(Problem):
    design: Design
    y: Array
    loss: Loss
    offset: Array | None = None
    _tops: dict[float, float] = field(default_factory=dict, repr=False)

    @cached_property
    def by_rows(self) -> RowLoss:
        return RowLoss(self.design, self.targets)

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.loss, self.y, self.design.weights, self.offset)

    @property
    def outputs(self) -> int:
        """The p of a row: one, or one for each class. Each has its own weights and intercept."""
        return self.targets.outputs

    @property
    def penalised(self) -> Array:
        """For each column of X, 1 if the penalty applies to it and 0 if not."""
        return self.design.mask

    @cached_property
    def exempt(self) -> Array:
        """The columns that the penalty leaves alone, but for the intercept."""
        return np.flatnonzero(self.design.mask > self.penalised)

    @cached_property
    def mask(self) -> Array:
        return np.tile(self.penalised, self.outputs)

    @cached_property
    def is_weight(self) -> Array:
        return np.tile(self.design.mask > 0, self.outputs)

    @property
    def rows(self) -> int:
        return self.design.n

    @property
    def quadratic(self) -> bool:
        return self.loss.quadratic

    def sampler(self) -> RowLoss:
        return replace(self.by_rows, design=self.design.stacked())

    def leaps(self, penalty: Penalty) -> bool:
        """Ridge does, in the eigenbasis of its Hessian."""
        return self.quadratic and penalty.quadratic and self.decomposable and self.design.centred

    def route(self, start: Array, penalty: Penalty, rotates: bool, evaluations: float) -> Route:
        if rotates and self.leaps(penalty):
            return in_eigenbasis(self, start)
        return Route(self.mean_loss(evaluations), start.copy(), self.mask, Kernels())

    def predict(self, W: Array) -> Array:
        """As `Targets` takes it."""
        return self.design.predict(W.reshape(-1, self.design.p))

    @cached_property
    def narrow(self) -> bool:
        """Whether a product with XᵀX is cheaper than one with X and one with Xᵀ."""
        design = self.design
        return design.p <= min(design.n + 1, _MAX_GRAM) and design.p**2 <= 2 * design.work

    @cached_property
    def decomposable(self) -> bool:
        """Whether `spectrum` is affordable."""
        design = self.design
        return self.narrow or (not design.is_sparse and design.n <= _MAX_GRAM)

    @cached_property
    def curvature(self) -> float:
        """The loss's bound, or for a loss without one its mean curvature at the null model."""
        if self.loss.curvature < np.inf:
            return self.loss.curvature
        return self.targets.mean(
            self.loss.second_derivative(self.targets.shaped(self._constant), self.y)
        )

    @cached_property
    def row_curvature(self) -> float:
        """The largest of one row's loss."""
        return self.curvature * float((self.design.row_squares * self.targets.packed[:, 2]).max())

    @cached_property
    def gradient_work(self) -> float:
        """The cost of one trial's gradient and step, in multiplications."""
        design = self.design
        if self.loss.quadratic and self.narrow:
            return design.p**2 + 50 * design.p
        return self.outputs * (3 * design.work + 50 * (design.n + design.p)) + 20_000

    def mean_loss(self, evaluations: float) -> MeanLoss:
        """The cheaper way to evaluate the mean loss at this many points."""
        if self.loss.quadratic and self.narrow and 4 * evaluations > self.design.p:
            return QuadraticLoss(self.null, self.null_loss, self.null_gradient, self.hessian)
        many = not self.loss.quadratic and evaluations * self.design.n > _COMPILING_PAYS
        return replace(self.by_rows, compiled=many)

    def value(self, W: Array) -> Array:
        """The mean loss. A quadratic one uses XᵀX, which the fits on these rows have formed."""
        if self.quadratic and self.narrow:
            return self.mean_loss(np.inf).evaluate(W)[0]
        return self.by_rows.value(W)

    @cached_property
    def hessian(self) -> Array:
        """Of the mean loss; its upper bound where the loss is not quadratic."""
        return self.curvature / self.design.mass * self.design.gram

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """The non-zero eigenvalues (r,) and eigenvectors (d, r) of the weights' Hessian."""
        square, X = self._decomposed()
        values, vectors = np.linalg.eigh(square)
        values, vectors = values[kept := _non_zero(values)], vectors[:, kept]
        if X is not None:
            vectors = X.T @ (vectors * np.sqrt(self.curvature / self.design.mass / values))
        return values, vectors

    @cached_property
    def eigenvalues(self) -> Array:
        """Those of `spectrum`, which come several times sooner without its vectors."""
        values = np.linalg.eigvalsh(self._decomposed()[0])
        return values[_non_zero(values)]

    def _decomposed(self) -> tuple[Array, Array | None]:
        """That Hessian; or of a wide X, the smaller XXᵀ with the same eigenvalues, and X."""
        d = self.design.p - self.design.intercept
        if self.narrow:
            return self.hessian[:d, :d], None
        X = self.design.written_out()[:, :d]
        X = X if self.design.weights is None else X * np.sqrt(self.design.weights)[:, None]
        return self.curvature / self.design.mass * (X @ X.T), X

    def top_curvature(self, ridge: float) -> float:
        """The largest eigenvalue of the Hessian, with `ridge` added on the weights' diagonal."""
        if self.design.centred and not (ridge and len(self.exempt)):
            intercept = self.curvature * self.design.intercept
            return max(self._top_of_weights + ridge, intercept)
        if ridge not in self._tops:
            self._tops[ridge] = self._top(np.ones(self.design.p), ridge)
        return self._tops[ridge]

    @cached_property
    def first_curvature(self) -> float:
        """Along the weights' gradient at `path_start`. It is far cheaper than the largest."""
        design = self.design
        slopes = self.path_slopes.reshape(-1, design.p)
        v = slopes if slopes.any() else design.mask[None]
        v = v / abs(v).max()
        if self.narrow and self.quadratic:
            return float((v @ self.hessian * v).sum() / (v**2).sum())
        P = design.predict(v)
        return self.curvature * self.targets.mean((P**2).sum(axis=0)) / float((v**2).sum())

    @cached_property
    def _top_of_weights(self) -> float:
        if self.decomposable:
            values = self.spectrum[0] if self.quadratic else self.eigenvalues
            return float(values.max(initial=0.0))
        return self._top(self.design.mask, 0.0)

    def _top(self, keep: Array, ridge: float) -> float:
        design = self.design
        if self.narrow or design.p < 4:
            hessian = self.hessian * np.outer(keep, keep) + np.diag(ridge * self.penalised)
            return float(np.linalg.eigvalsh(hessian)[-1])
        from scipy.sparse.linalg import LinearOperator, eigsh  # slow to import

        def product(v: Array) -> Array:
            pulled = design.pull(
                (v * keep)[None], lambda p, rows: (0.0, self.targets[rows].weighed(p))
            )[1][0]
            return self.curvature / design.mass * pulled * keep + ridge * self.penalised * v

        operator = LinearOperator((design.p, design.p), matvec=product, dtype=float)
        start = np.random.default_rng(0).standard_normal(design.p)
        with serial_blas():  # again, now that SciPy's own BLAS is loaded
            # The value's error is about the square of `tol`, which bounds the vector's.
            return float(eigsh(operator, k=1, which="LA", v0=start, tol=1e-5)[0][0])

    @cached_property
    def null(self) -> Array:
        """The null model: zero weights, with the intercept at its best value."""
        weights = np.zeros((self.outputs, self.design.p))
        if self.design.intercept:
            weights[:, -1] = self.targets.best_constant
        return weights.ravel()

    @property
    def path_start(self) -> Array:
        """The optimum from λ_max up."""
        return self.null

    @property
    def path_slopes(self) -> Array:
        """There, the mean loss's slope along each penalised weight, and 0 for the others."""
        return self.null_gradient * self.mask

    @property
    def origin(self) -> Array:
        """Where a trial starts, but for its `init`. L holds under a log link only near `null`."""
        return self.null * (self.loss.link_name == "log")

    @property
    def _constant(self) -> Array:
        return self.targets.constant(self.null.reshape(self.outputs, -1)[:, -1])

    @cached_property
    def null_loss(self) -> float:
        return self.targets.mean(self.targets.value(self._constant))

    @property
    def loss_scale(self) -> float:
        return self.null_loss

    @property
    def weight_scale(self) -> float:
        intercept = abs(self.null - self.origin).max()
        return max(self.gradient_scale / (self.top_curvature(0.0) or 1.0), intercept / 10)

    @cached_property
    def origin_loss(self) -> float:
        return self.targets.mean(self.targets.value(self._constant * self.origin.any()))

    @cached_property
    def null_gradient(self) -> Array:
        design, constant = self.design, self._constant[0, 0]
        if not self.quadratic or self.offset is not None or len(design.blocks) > MANY_BLOCKS:
            return self.by_rows.gradient(self.null[None])[0]
        # It is linear in y, so folds share each block's part. y counts from its first value there,
        # or a large mean would cancel its digits.
        ends = np.cumsum([block.rows.shape[0] for block in design.blocks])
        parts = [
            (constant - y[0]) * block.sums - block.combined(y - y[0])
            for block, y in zip(design.blocks, np.split(self.y, ends[:-1]), strict=True)
        ]
        return self.loss.curvature / design.mass * design.from_raw(np.sum(parts, axis=0))

    @cached_property
    def gradient_scale(self) -> float:
        """What a certificate is relative to: the slope at the null model.

        It is capped by the slope that the smallest column could have, or one huge unscaled column
        would let all the others pass unfitted.
        """
        slopes = self.loss.derivative(self.targets.shaped(self._constant), self.y)
        residual = np.sqrt(self.targets.mean((slopes**2).reshape(self.outputs, -1).sum(axis=0)))
        if self.offset is None and not np.ptp(1.0 * self.y):
            residual = 0.0  # and not what rounding leaves under a link
        cap = float(residual or np.abs(self.y).max() or 1.0) * self.design.unit
        return float(np.clip(np.linalg.norm(self.null_gradient), 1e-4 * cap, cap))


def _non_zero(values: Array) -> Array:
    return values > values.max(initial=0.0) * 1e-15
