"""One fit's way down a path of λ, by proximal quasi-Newton steps.

A walk is a generator: `g = yield w` asks for the mean loss's gradient at w. That lets `passes.py`
serve many fits at once, while each reads as if it were alone.
"""

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf, sqrt

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.models import MAX_SIDE, Model, Primal, model_of
from pipeline.core.mean_loss import MeanLoss, QuadraticLoss
from pipeline.core.outcome import ROUNDING
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem

Walk = Generator[Array, Array, None]

_STRIDE = 4.0  # the greatest ratio of one λ to the next at which a warm start is still warm
_DEPTH = 1e-7  # of the first λ: from there on, one leap to the λ that was asked for
_NODES = 5  # optima that predict the next
_KINKED_NODES = 3  # fewer, since the path has a corner wherever a weight comes or goes
_AMPLIFICATION = 40.0  # of their errors, beyond which fewer of them predict better
_MEMORY = 8  # steps that correct the model
_FAST = 0.03  # a step that leaves more of the certificate counts against the model
_OVERSHOOT = 0.3  # the upward slope that a step may end on, relative to the one it started down
_PATIENCE = 40  # steps without progress, once J changes by no more than its rounding
_NEAR_ROUNDING = 1e-10  # a certificate below which a tenth of that patience is enough
_LEAST_CHORD = 1e-3  # of the chord from p = y, which keeps a straight loss's Hessian regular
_TALL = 200  # rows for each column, from which on a fold's Hessian is as good as the whole fit's
_MAX_STEPS = 5_000
_LEAST_COLUMNS = 128  # a smaller working set saves less than choosing it again costs


@dataclass(frozen=True, eq=False)
class Path:
    """What a walk fills in, with a row for each λ."""

    lams: Array
    weights: Array
    certificate: Array
    steps: Array

    @classmethod
    def empty(cls, lams: Array, p: int) -> "Path":
        k = len(lams)
        return cls(lams, np.zeros((k, p)), np.full(k, inf), np.zeros(k, dtype=int))


class Descent:
    """The state is a point `w` with the mean loss's gradient `g`, and a model of the curvature."""

    def __init__(
        self, problem: Problem, penalty: Penalty, tol: float, leader: "Descent | None" = None
    ) -> None:
        self.problem, self.penalty, self.tol = problem, penalty, tol
        self.work = problem.design.work
        self._model: Model | None = None
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self._leader = leader if problem.design.n >= _TALL * problem.design.p else None
        self._debt, self._steps = 0.0, 0
        self._aim = problem.null
        self._tangent: tuple[Array, Array, Array] | None = None

    @cached_property
    def quadratic(self) -> QuadraticLoss | None:
        """The mean loss, where it is cheaper without the rows."""
        problem, design = self.problem, self.problem.design
        square = design.p <= min(2 * design.n, MAX_SIDE) and not design.is_sparse
        if not (problem.loss.quadratic and (problem.narrow or square)):
            return None
        H = problem.loss.curvature / design.n * design.inner()
        return QuadraticLoss(problem.null, problem.null_loss, problem.null_gradient, H)

    @property
    def mean_loss(self) -> MeanLoss:
        return self.quadratic or self.problem.by_rows

    @cached_property
    def _straight(self) -> bool:
        """Whether the loss is least at p = y but not quadratic, as the robust losses are."""
        loss, y = self.problem.loss, self.problem.y
        return not (loss.quadratic or loss.derivative(y, y).any())

    def walk(self, path: Path, start: Array | None) -> Walk:
        yield from self._move(self.problem.null if start is None else start)
        known: deque[tuple[float, Array]] = deque(
            maxlen=_KINKED_NODES if self.penalty.kink else _NODES
        )
        lam = self._first_lambda()
        floor = _DEPTH * lam
        for i, goal in enumerate(path.lams.tolist()):
            before = self._steps
            while True:
                lam = lam / _STRIDE if lam / _STRIDE > max(1.01 * goal, floor) else goal
                path.certificate[i] = yield from self._settle(lam, _predict(known, lam))
                if not isinstance(self._model, Primal) or not self.problem.loss.quadratic:
                    known.append((lam, np.array([self.w, self.g])))
                if lam == goal:
                    break
            path.weights[i], path.steps[i] = self.w, self._steps - before

    def finish(self, path: Path) -> Walk:
        """Certify weights that a decomposition found, and descend from those that it left short.

        Columns of very different sizes cost a decomposition its digits. The penalty has no kink.
        """
        W, problem = path.weights, self.problem
        pull = np.outer(path.lams, problem.design.mask) * self.penalty.derivative(W)
        slopes = np.linalg.norm(self.mean_loss.gradient(W) + pull, axis=1)
        path.certificate[:] = slopes / problem.gradient_scale
        for i in np.flatnonzero(~(path.certificate <= self.tol)):
            before = self._steps
            yield from self._move(W[i].copy())
            path.certificate[i] = yield from self._settle(path.lams[i])
            W[i] = self.w
            path.steps[i] += self._steps - before

    def _move(self, w: Array) -> Walk:
        self.w = w
        self.g = self.problem.null_gradient if w is self.problem.null else (yield from self._ask(w))

    def _settle(self, lam: float, guess: Array | None = None) -> Generator[Array, Array, float]:
        """Step to the optimum at λ, first from a guess at its w and g. Returns the certificate."""
        self._strength = lam * self.problem.design.mask
        self._kink = self.penalty.kink * self._strength if lam * self.penalty.kink else None
        self._pairs.clear()
        self._misled = False
        best, mark, idle, previous = (inf, self.w, self.g), inf, 0, inf
        for step in range(_MAX_STEPS):
            smooth = self._smooth(self.w, self.g)
            slope = self._shortest(self.w, smooth)
            certificate = sqrt(slope @ slope) / self.problem.gradient_scale
            if not idle or certificate < best[0]:
                best = certificate, self.w, self.g
            if certificate < mark / 2:
                mark, idle = certificate, 0
            patience = (_PATIENCE if mark > _NEAR_ROUNDING else _PATIENCE / 10) + step / 2
            if not certificate > self.tol or idle > patience:
                break
            self._debt += step > 1 and certificate > _FAST * previous
            if self._misled and self._straight and isinstance(self._model, Primal):
                self._debt = inf
            previous, old = certificate, self._model
            model = self._current_model(smooth, slope, new_lambda=step == 0)

            if guess is not None:
                z, guess = self._minimise(model, guess[0], self._smooth(*guess)), None
            else:
                z = self._corrected(model, smooth, slope)
            if not (fall := self._fall(z, smooth)) > 0:
                self._pairs.clear()
                z = self._minimise(model, self.w, smooth)
                fall = self._fall(z, smooth)
            idle += not fall > ROUNDING * abs(self.problem.null_loss)
            if fall > 0:
                yield from self._search(model, z, smooth, fall)
            elif model is old:
                self._debt = inf
            else:
                break
        certificate, self.w, self.g = best
        return certificate

    def _ask(self, w: Array) -> Generator[Array, Array, Array]:
        self._steps += 1
        return self.quadratic.gradient(w[None])[0] if self.quadratic else (yield w)

    def _first_lambda(self) -> float:
        """The λ that w nearly solves: where the penalty first holds the gradient in balance."""
        mask, penalty = self.problem.design.mask, self.penalty
        pull = penalty.kink + np.abs(penalty.derivative(self.w) * mask).max()
        if pull:
            return float(np.abs(self.g * mask).max() / pull)
        if self.problem.loss.quadratic or not penalty.curvature:
            return 0.0
        return float(self._bends().sum() * self.problem.design.unit**2 / penalty.curvature)

    def _smooth(self, w: Array, g: Array) -> Array:
        """The gradient of J's smooth part."""
        return g + self._strength * self.penalty.derivative(w) if self.penalty.curvature else g

    def _shortest(self, w: Array, smooth: Array) -> Array:
        """J's shortest subgradient."""
        if (kink := self._kink) is None:
            return smooth
        at_zero = smooth - np.minimum(np.maximum(smooth, -kink), kink)
        return np.where(w, smooth + self._strength * self.penalty.subgradient(w), at_zero)

    def _fall(self, z: Array, smooth: Array) -> float:
        """What J would lose from w to z if its smooth part were linear."""
        change = smooth * (self.w - z)
        if self._kink is not None:
            change += self._kink * (np.abs(self.w) - np.abs(z))
        return float(change.sum())

    def _minimise(self, model: Model, w: Array, smooth: Array) -> Array:
        slack = 0.1 * self.tol * self.problem.gradient_scale / sqrt(len(w))
        return model.minimise(w, smooth, self._kink, slack)

    def _corrected(self, model: Model, smooth: Array, slope: Array) -> Array:
        """L-BFGS's two loops around the model's step, among the signs that the model chose."""
        if not self._pairs:
            return self._minimise(model, self.w, smooth)
        q, alphas = slope, []
        for s, y, curvature in reversed(self._pairs):
            alphas.append(s @ q / curvature)
            q = q - alphas[-1] * y
        if self._kink is not None:
            q = smooth + (q - slope) * ((self.w != 0) | (slope != 0))
        z = self._minimise(model, self.w, q)
        d = z - self.w
        for s, y, curvature in self._pairs:
            d -= (alphas.pop() + y @ d / curvature) * s
        if self._kink is None:
            return self.w + d
        return np.where(((self.w + d) * z > 0) | (self._kink == 0), self.w + d, 0.0)

    def _search(self, model: Model, z: Array, smooth: Array, fall: float) -> Walk:
        """Move to z, or to about where J stops falling on the way there.

        Slopes decide, since J's own changes drown in rounding long before they do.
        """
        d, t = z - self.w, 1.0
        self._aim = z
        low, high = (0.0, -fall), (1.0, inf)
        for _ in range(40):
            g = yield from self._ask(z)
            y = self._smooth(z, g) - smooth
            rise = float(y @ d) - fall
            if rise <= _OVERSHOOT * fall and (t == 1 or rise >= -0.7 * fall):
                break
            low, high = ((t, rise), high) if rise < 0 else (low, (t, rise))
            if fall < ROUNDING**2 * abs(self.problem.null_loss):
                break
            secant = low[1] / (low[1] - high[1]) if high[1] < inf else 0.0
            t = low[0] + (high[0] - low[0]) * min(max(secant, 0.1), 0.9)
            z = self.w + t * d
            self._misled = True
        if (curvature := t * (rise + fall)) > 0:
            self._pairs.append((t * d, y, curvature))
            model.learn(t * d, y if self._kink is None else y * (d != 0))
        self.w, self.g = z, g

    def _current_model(self, smooth: Array, slope: Array, new_lambda: bool) -> Model:
        """The last one, until it lacks a column or has wasted as many steps as a new one costs."""
        model, p = self._model, len(slope)
        if model is not None and len(model.columns) < p:
            lacking = np.count_nonzero(slope) > np.count_nonzero(slope[model.columns])
            model = None if lacking or self._kink is None else model
        if (lent := self._borrowed(model)) or model is None or self._debt >= model.price:
            model = self._model = lent or self._new_model(smooth)
            self._debt, new_lambda = 0.0, True
            self._pairs.clear()
        if new_lambda:
            model.regularise(self._strength * self._penalty_bends())
        return model

    def _borrowed(self, model: Model | None) -> Model | None:
        """The leader's Hessian, if it is new to this fit."""
        theirs = self._leader._model if self._leader and not self.quadratic else None
        if not isinstance(theirs, Primal) or len(theirs.H) < len(self.w):
            return None
        if isinstance(model, Primal) and model.H is theirs.H:
            return None
        return Primal(theirs.H, theirs.columns, 2 * theirs.price)

    def _new_model(self, smooth: Array) -> Model:
        self._leader = None
        columns = np.arange(len(smooth))
        if self.quadratic:
            return Primal(self.quadratic.hessian, columns, 1.0)
        if self._kink is not None:
            # The working set: the weights in use, and as many of those that are nearest to it.
            used = (self.w != 0) | (self._kink == 0)
            size = max(_LEAST_COLUMNS, 2 * int(used.sum()))
            if size < len(columns):
                columns = np.sort(np.argpartition(np.where(used, -inf, -abs(smooth)), size)[:size])
        return model_of(self.problem.design, self._bends(), columns)

    def _penalty_bends(self) -> Array | float:
        if self.penalty.quadratic or not self.penalty.curvature:
            return self.penalty.curvature
        h, derivative = 1e-5 * np.abs(self.w) + 1e-100, self.penalty.derivative
        return (derivative(self.w + h) - derivative(self.w - h)) / (2 * h)

    def _bends(self) -> Array:
        """Each row's weight in the Hessian: ℓ″ / n, or more where ℓ′ is about to change.

        Far from its target, a robust loss is straight, and Newton's step would be endless. Such a
        row gets the slope of the chord from the ℓ′ that the last model foresaw, placed at p = y.
        That is the primal-dual Newton method, and the chord flattens as the steps converge.
        """
        loss, y = self.problem.loss, self.problem.y
        if loss.quadratic:
            return np.full(len(y), loss.curvature / len(y))
        p = self.problem.design.predict(self.w[None])[0]
        bends = loss.second_derivative(p, y)
        if self._straight:
            slopes, foreseen = loss.derivative(p, y), 0.0 * p
            if self._tangent:
                last_p, last_slopes, last_bends = self._tangent
                aim = self.problem.design.predict(self._aim[None])[0]
                foreseen = np.clip(
                    last_slopes + last_bends * (aim - last_p), -abs(slopes), abs(slopes)
                )
            bends = np.fmax(bends, (slopes - (1 - _LEAST_CHORD) * foreseen) / (p - y))
            self._tangent = p, slopes, bends
        return np.maximum(bends, 1e-300) / len(y)


def _predict(known: deque[tuple[float, Array]], lam: float) -> Array | None:
    """The next optimum and its gradient, by a polynomial in log λ through the last few."""
    if len(known) < 2 or not 0 < lam < known[-1][0]:
        return None
    weights = _lagrange(tuple(round(node / lam, 9) for node, _ in known))
    return np.einsum("i,ijk->jk", weights, np.array([state for _, state in known]))


@lru_cache(256)
def _lagrange(ratios: tuple[float, ...]) -> Array:
    """The weights of values at these multiples of λ in the value at λ."""
    x = np.log(ratios)
    weights = np.array([np.prod(np.delete(x / (x - at), i)) for i, at in enumerate(x)])
    return weights if np.abs(weights).sum() <= _AMPLIFICATION else np.r_[0, _lagrange(ratios[1:])]
