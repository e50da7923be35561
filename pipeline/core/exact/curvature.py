"""Keeps a fit's model of the curvature for as long as that is cheaper than building another."""

from math import inf

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.arrow import Arrow, Uncentred
from pipeline.core.exact.models import MAX_SIDE, Diagonal, Model, Primal, Rough
from pipeline.core.linear.joint import joint_hessian
from pipeline.core.linear.mean_loss import QuadraticLoss
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.threads import lazy

_LEAST_COLUMNS = 128  # a smaller working set saves less than choosing it again costs
_TALL = 200  # rows for each column, from which on the whole fit's Hessian serves its folds
_MANY_COLUMNS = 300  # from which on a Hessian and its factor cost more than the steps they save
_LEAST_CHORD = 1e-3  # of the chord from p = y, which keeps a robust loss's Hessian regular


class Curvature:
    def __init__(self, problem: LinearProblem, leader: "Curvature | None") -> None:
        self._problem, self._design = problem, problem.design
        self._leader = leader
        self._tangent: tuple[Array, Array, Array] | None = None
        self.model: Model | None = None
        self.debt = 0.0
        """The steps that a better model would have saved."""
        self.aim = problem.null
        """Where the last step would have ended if nothing had cut it short."""

    @lazy
    def quadratic(self) -> QuadraticLoss | None:
        """The mean loss, where it is cheaper without the rows."""
        problem, design = self._problem, self._design
        square = design.p <= min(2 * design.n, MAX_SIDE) and not design.is_sparse
        if not (problem.loss.quadratic and (problem.narrow or square)):
            return None
        # Not `problem.hessian`, which each of a thousand folds would keep.
        H = problem.loss.curvature / design.mass * design.inner()
        return QuadraticLoss(problem.null, problem.null_loss, problem.null_gradient, H)

    def distrust(self) -> None:
        """A step had to be cut short. A robust loss's Hessian then changes with every step."""
        self.debt += inf if self._robust and isinstance(self.model, Primal) else 1

    def current(self, w: Array, smooth: Array, slope: Array | None, kink: Array | None) -> Model:
        """The last model, unless it lacks a column with a slope or has wasted a new one's price."""
        model = self.model
        if model is not None and len(model.columns) < len(w):
            lacking = slope is not None and np.delete(slope, model.columns).any()
            model = None if lacking or kink is None else model
        if (lent := self._borrowed()) or model is None or self.debt >= model.price:
            model = self.model = lent or self._built(w, smooth, kink)
            self.debt = 0.0
        return model

    def _borrowed(self) -> Model | None:
        """The leader's Hessian, if it is new to this fit, and near its own or dear to build."""
        theirs = self._leader.model if self._leader and not self.quadratic else None
        if not isinstance(theirs, Primal) or len(theirs.H) < self._problem.size:
            return None
        pays = isinstance(theirs, Rough) or self._design.n >= _TALL * self._design.p
        known = isinstance(self.model, Primal) and self.model.H is theirs.H
        return theirs.lent() if pays and not known else None

    def _built(self, w: Array, smooth: Array, kink: Array | None) -> Model:
        columns, self._leader = np.arange(len(w)), None
        if self.quadratic:
            return Primal(self.quadratic.hessian, columns, price=1.0)
        if kink is not None:
            # The working set: the weights in use, and half as many of those that are nearest to it.
            used = (w != 0) | (kink == 0)
            size = max(_LEAST_COLUMNS, 3 * int(used.sum()) // 2)
            if size < len(w):
                columns = np.sort(np.argpartition(np.where(used, -inf, -abs(smooth)), size)[:size])
        if len(columns) > MAX_SIDE:
            if kink is None and self._uncentred:
                return Arrow(self._uncentred, self.bends(w))
            return Diagonal(np.hstack([*map(self._design.squares, np.atleast_2d(self.bends(w)))]))
        # A row takes m² multiplications here, and 2p in a gradient at a sixth of the speed.
        price = 2 + len(columns) ** 2 / (12 * len(w))
        rough = kink is None and len(w) >= _MANY_COLUMNS and not self._robust
        joint = self._problem.loss.joint
        H = (
            joint_hessian(self._problem, w, columns, rough=True)
            if joint
            else self._design.inner(self.bends(w), columns)
        )
        return (Rough if rough else Primal)(H, columns, price)

    @lazy
    def _uncentred(self) -> Uncentred | None:
        return None if self._problem.loss.joint else Uncentred.of(self._design)

    @lazy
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
