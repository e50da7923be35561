"""Chooses a fit's model of the curvature, and keeps it while that is cheaper than a better one."""

from collections.abc import Callable
from functools import cached_property
from math import inf

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.exact.arrow import Arrow, Uncentred
from pipeline.core.exact.models import MAX_SIDE, Blocks, Diagonal, Model, Outline, Primal
from pipeline.core.linear.design import Design, times
from pipeline.core.linear.mean_loss import QuadraticLoss
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.linear.targets import Targets
from pipeline.core.links import softmax

_LEAST_COLUMNS = 128  # a smaller working set saves less than choosing it again costs
_LEAST_CHORD = 1e-3  # of the chord from p = y, which keeps a robust loss's Hessian regular
_LEAST_BEND = 1e-6  # of the loss's greatest curvature, where it is straight in all sampled rows
_SAMPLE = 300  # rows that give a fit's mean loss and mean curvature well enough
_CHEAP = 4.0  # steps: a Hessian that costs no more is built without trying the outline
_DEAR = 15.0  # steps: a softmax Hessian that costs more is built class by class
_SELDOM = 300.0  # steps: more than a diagonal costs, since it gains little from being new
_STEP_WORK = 1e6  # multiplications that take as long as Python's part in a step
_JOINT_ROWS = 1024


class Curvature:
    """It starts with the outline, and builds a Hessian once that would have paid for itself."""

    def __init__(self, problem: LinearProblem, whole: Design, newton: bool) -> None:
        self._problem, self._design, self._whole = problem, problem.design, whole
        self._tangent: tuple[Array, Array, Array] | None = None
        self.model: Model | None = None
        self.newton = newton
        """Whether the outline has proved too poor."""
        self.debt = 0.0
        """The steps that a better model would have saved."""
        self.aim = problem.null
        """Where the last step would have ended if nothing had cut it short."""

    def forget(self) -> None:
        """Free all that is large."""
        self.model = self._tangent = None
        for name in ("quadratic", "_uncentred", "_sample"):
            vars(self).pop(name, None)

    @cached_property
    def quadratic(self) -> QuadraticLoss | None:
        """The mean loss, where it is cheaper without the rows."""
        problem, design = self._problem, self._design
        if not (problem.loss.quadratic and problem.narrow):
            return None
        # Not `problem.hessian`, which each of a thousand folds would keep.
        H = problem.loss.curvature / design.mass * design.inner()
        return QuadraticLoss(problem.null, problem.null_loss, problem.null_gradient, H)

    def distrust(self) -> None:
        """A step had to be cut short. A robust loss's Hessian then changes with every step."""
        self.debt += inf if self._robust and isinstance(self.model, Primal) else 1

    def current(self, w: Array, smooth: Array, slope: Array | None, kink: Array | None) -> Model:
        """The last model, unless it lacks a column with a slope or has wasted a new one's price.

        The `slope` is None in the first step at a new λ.
        """
        model = self.model
        if slope is None and not self.newton:  # a Hessian would need a new factor at each λ too
            self.debt /= 2
        if model is not None and self.debt >= model.price:
            model, self.newton = None, True
        if model is not None and len(model.columns) < len(w):
            lacking = slope is not None and np.delete(slope, model.columns).any()
            model = None if lacking or kink is None else model
        if model is None or (slope is None and not self.newton):
            model = self.model = self._built(w, smooth, kink)
        return model

    def _built(self, w: Array, smooth: Array, kink: Array | None) -> Model:
        columns = np.arange(len(w))
        if self.quadratic:
            self.newton, self.debt = True, 0.0
            return Primal(self.quadratic.hessian, columns, price=1.0)
        if kink is not None:
            # The working set: the weights in use, and half as many of those that are nearest to it.
            used = (w != 0) | (kink == 0)
            size = max(_LEAST_COLUMNS, 3 * int(used.sum()) // 2)
            if size < len(w):
                columns = np.sort(np.argpartition(np.where(used, -inf, -abs(smooth)), size)[:size])
        price, build = self._hessian(w, columns, kink is not None)
        self.newton |= price <= _CHEAP
        if self.newton:
            self.debt = 0.0
            return build()
        known, bends = self._whole.correlations, self._mean_bends(w)
        if kink is None:
            return Outline(bends * known.squares, known, price)
        if len(known.values) == len(w):  # XᵀX is at hand
            return Primal(bends / self._whole.mass * self._whole.gram, np.arange(len(w)), price)
        return Diagonal(bends * known.squares, price)

    def _hessian(self, w: Array, columns: Array, kinked: bool) -> tuple[float, Callable[[], Model]]:
        """As much of it as the shape allows: its price, and how to build it."""
        problem, design, outputs = self._problem, self._design, self._problem.outputs
        price = self._price(len(columns))
        fits_by_class = outputs > 1 and not kinked and outputs * design.p**2 <= MAX_SIDE**2
        if fits_by_class and price > _DEAR:
            price = self._price(design.p, outputs)
            return price, lambda: Blocks([*map(design.inner, self.bends(w))], price)
        if len(columns) <= MAX_SIDE and outputs > 1:
            return price, lambda: Primal(_joint_hessian(problem, w, columns), columns, price)
        if len(columns) <= MAX_SIDE:
            return price, lambda: Primal(design.inner(self.bends(w), columns), columns, price)
        if not kinked and (table := self._uncentred):
            return Arrow.price, lambda: Arrow(table, self.bends(w))

        def diagonal() -> Model:
            squares = design.squares(np.atleast_2d(self.bends(w)))
            known = self._whole.correlations
            return Diagonal(squares, _SELDOM) if kinked else Outline(squares, known, _SELDOM)

        return inf if problem.quadratic else _DEAR, diagonal

    def _price(self, side: int, count: int = 1) -> float:
        """The steps that take as long as forming and factoring such matrices, as measured."""
        design = self._design
        work = count * (design.n * side * (side / 3 + 20) + side**3 / 10)
        return 2 + work / (2 * design.work * self._problem.outputs + _STEP_WORK)

    def loss_at(self, w: Array) -> float:
        """The mean loss, on a sample of the rows."""
        _, own, shares = self._sample
        return float(own.value(self._sampled(w))[0] @ shares)

    def _mean_bends(self, w: Array) -> Array:
        """Each output's mean ℓ″ on the same sample, (outputs, 1)."""
        (_, own, shares), P = self._sample, self._sampled(w)
        p = own.shaped(P)
        bends = (own.loss.second_derivative(p, own.y) + 0 * p).reshape(P.shape)
        return np.maximum(bends @ shares, _LEAST_BEND * self._problem.curvature)[:, None]

    def _sampled(self, w: Array) -> Array:
        return times(self._design.to_raw(w.reshape(-1, self._design.p)), self._sample[0])

    @cached_property
    def _sample(self) -> tuple[Matrix, Targets, Array]:
        """Raw rows, their targets, and their shares of a mean."""
        rows, span = next(self._design.pieces(self._design.n))
        stride = -(-span.stop // _SAMPLE)
        own = self._problem.targets[: span.stop : stride]
        shares = own.weighed(np.ones(len(own)))
        return rows[::stride], own, shares / shares.sum()

    @cached_property
    def _uncentred(self) -> Uncentred | None:
        return None if self._problem.loss.joint else Uncentred.of(self._design)

    @cached_property
    def _robust(self) -> bool:
        """Whether the loss is least at p = y, but not quadratic."""
        loss, y = self._problem.loss, self._problem.y
        return loss.link_name == "identity" and not (loss.quadratic or loss.derivative(y, y).any())

    def bends(self, w: Array) -> Array:
        """Each row's weight in the Hessian: ℓ″ / n, or more where ℓ′ is about to change.

        Far from its target, a robust loss is straight, and Newton's step would be endless. Such a
        row gets the slope of the chord from the ℓ′ that the last model foresaw, placed at p = y.
        That is the primal-dual Newton method, and the chord flattens as the steps converge.
        """
        loss, y, targets = self._problem.loss, self._problem.y, self._problem.targets
        if loss.quadratic:
            return targets.weighed(np.full(len(y), loss.curvature / self._design.mass))
        (p,) = targets.shaped(self._problem.predict(w[None]))
        bends = loss.second_derivative(p, y)
        if self._robust:
            slopes, foreseen = loss.derivative(p, y), 0.0 * p
            if self._tangent:
                last_p, last_slopes, last_bends = self._tangent
                move = self._design.predict(self.aim[None])[0] - last_p
                foreseen = np.clip(last_slopes + last_bends * move, -abs(slopes), abs(slopes))
            bends = np.fmax(bends, (slopes - (1 - _LEAST_CHORD) * foreseen) / (p - y))
            self._tangent = p, slopes, bends
        return targets.weighed(np.maximum(bends, 0.0)) / self._design.mass


def _joint_hessian(problem: LinearProblem, w: Array, columns: Array) -> Array:
    """Of the softmax loss, for some rising `columns` of w: diag(π) − ππᵀ in each row, times xxᵀ."""
    design, H = problem.design, np.zeros((len(columns),) * 2)
    (chances,) = softmax(problem.targets.shaped(problem.predict(w[None])))
    owner, feature = np.divmod(columns, design.p)
    used, place = np.unique(feature, return_inverse=True)
    ends = np.searchsorted(owner, np.arange(problem.outputs + 1))
    roots = np.sqrt(problem.targets.weighed(np.ones(design.n)) / design.mass)
    for rows, span in design.pieces(_JOINT_ROWS):
        X = (design.columns(rows, used).T * roots[span])[place]
        Z = X * chances[owner, span]
        H -= Z @ Z.T
        for block in map(slice, ends[:-1], ends[1:], strict=True):
            H[block, block] += Z[block] @ X[block].T
    # Raising all intercepts alike changes nothing. A curvature that way keeps steps from drifting.
    (free,) = np.nonzero(~problem.is_weight[columns])
    H[np.ix_(free, free)] += 1 / problem.outputs**2
    for alike in (np.flatnonzero(feature == j) for j in problem.exempt):  # and so for these
        H[np.ix_(alike, alike)] += H[alike, alike].sum() / problem.outputs**2
    return H
