"""One fit's way down a path of λ, by proximal quasi-Newton steps.

A walk is a generator: `g = yield w` asks for the mean loss's gradient at w. That lets `passes.py`
serve many fits at once, while each reads as if it were alone.
"""

from collections import deque
from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.curvature import Curvature
from pipeline.core.exact.extrapolation import Extrapolation
from pipeline.core.exact.models import Model, Primal
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.outcome import ROUNDING
from pipeline.core.penalties import Penalty, soft_threshold
from pipeline.core.problem import MeanLoss

Walk = Generator[Array, Array, None]

_STRIDE = 4.0  # the greatest ratio of one λ to the next at which a warm start is still warm
_DEPTH = 1e-7  # of the first λ: from there on, one leap to the λ that was asked for
_MEMORY = 8  # steps that correct the model
_FAST = 0.03  # a step that leaves more of the certificate counts against the model
_OVERSHOOT = 0.3  # the upward slope that a step may end on, relative to the one it started down
_UNDERSHOOT = 0.7  # the same for the downward slope at the end of a shortened step
_TRIES = 40  # of a step's length; each may shorten it tenfold
_WIDE = 10.0  # a ratio of two lengths from which their geometric mean is tried next
_PATIENCE = 40  # steps without progress, once J changes by no more than its rounding
_NEAR_ROUNDING = 1e-10  # a certificate below which a tenth of that patience is enough
_MAX_STEPS = 5_000  # at one λ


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
        self, problem: LinearProblem, penalty: Penalty, tol: float, leader: "Descent | None" = None
    ) -> None:
        self.problem, self.penalty, self.tol = problem, penalty, tol
        self.curvature: Curvature = Curvature(problem, leader.curvature if leader else None)
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self._steps = 0

    @property
    def mean_loss(self) -> MeanLoss:
        return self.curvature.quadratic or self.problem.by_rows

    def walk(self, path: Path, start: Array | None) -> Walk:
        null = self.problem.null
        yield from self._move(null if start is None else start)
        # By convexity, this bounds how much more than the null model the start loses. Far above it,
        # as on rows that the start has not seen, a loss may be straight and give Newton no hold.
        if not self.g @ (self.w - null) <= abs(self.problem.null_loss):
            yield from self._move(null)
        guesses, lam = Extrapolation(kinked=self.penalty.kink > 0), self._first_lambda()
        floor = _DEPTH * lam
        for i, goal in enumerate(path.lams.tolist()):
            before = self._steps
            while True:
                lam = lam / _STRIDE if lam / _STRIDE > max(1.01 * goal, floor) else goal
                path.certificate[i] = yield from self._settle(lam, guesses.at(lam))
                # A model that is the loss itself needs no guess.
                if not (self.problem.loss.quadratic and isinstance(self.curvature.model, Primal)):
                    guesses.add(lam, self.w, self.g)
                if lam == goal:
                    break
            path.weights[i], path.steps[i] = self.w, self._steps - before

    def finish(self, path: Path) -> Walk:
        """Certify weights that a decomposition found, and descend from those that it left short.

        Columns of very different sizes cost a decomposition its digits. The penalty has no kink.
        """
        W, problem = path.weights, self.problem
        pull = np.outer(path.lams, problem.mask) * self.penalty.derivative(W)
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
        self._strength = lam * self.problem.mask
        self._kink = self.penalty.kink * self._strength if lam * self.penalty.kink else None
        self._cut = False
        best, mark, idle, previous = (inf, self.w, self.g), inf, 0, inf
        for step in range(self._step_limit):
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

            self.curvature.debt += step > 1 and certificate > _FAST * previous
            if self._cut:
                self.curvature.distrust()
            previous, old = certificate, self.curvature.model
            # At the last λ's optimum, far more weights want to leave zero than will.
            wanted = slope if step else None
            model = self.curvature.current(self.w, smooth, wanted, self._kink)
            if model is not old or step == 0:
                model.regularise(self._strength * self._penalty_bends())
                self._pairs.clear()

            z, fall = self._proposal(model, smooth, slope, guess if step == 0 else None)
            idle += not fall > ROUNDING * abs(self.problem.null_loss)
            if fall > 0 and (yield from self._search(model, z, smooth, fall)):
                continue
            if model is not old:
                break
            self.curvature.debt = inf
        certificate, self.w, self.g = best
        return certificate

    @cached_property
    def _step_limit(self) -> int:
        """Few steps where a huge column's rounding alone is more than any useful certificate."""
        noise = ROUNDING * np.linalg.norm(self.problem.null_gradient)
        return _MAX_STEPS if noise < self.problem.gradient_scale else _PATIENCE

    def _ask(self, w: Array) -> Generator[Array, Array, Array]:
        self._steps += 1
        quadratic = self.curvature.quadratic
        return quadratic.gradient(w[None])[0] if quadratic else (yield w)

    def _first_lambda(self) -> float:
        """The λ that w nearly solves: where the penalty first holds the gradient in balance."""
        mask, penalty = self.problem.mask, self.penalty
        pull = penalty.kink + np.abs(penalty.derivative(self.w) * mask).max()
        if pull:
            return float(np.abs(self.g * mask).max() / pull)
        if self.problem.loss.quadratic or not penalty.curvature:
            return 0.0
        # No λ balances it at zero. This one bends J as much as the smallest column does.
        bend = self.curvature.bends(self.w).sum(axis=-1).mean() * self.problem.design.unit**2
        return float(bend / penalty.curvature)

    def _smooth(self, w: Array, g: Array) -> Array:
        """The gradient of J's smooth part."""
        return g + self._strength * self.penalty.derivative(w) if self.penalty.curvature else g

    def _shortest(self, w: Array, smooth: Array) -> Array:
        """J's shortest subgradient."""
        if (kink := self._kink) is None:
            return smooth
        at_zero = soft_threshold(smooth, kink)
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

    def _proposal(
        self, model: Model, smooth: Array, slope: Array, guess: Array | None
    ) -> tuple[Array, float]:
        """A point to move to, and its `_fall`. Only the model's plain step is sure to have one."""
        if guess is not None or self._pairs:
            if guess is None:
                z = self._corrected(model, smooth, slope)
            else:
                z = self._minimise(model, guess[0], self._smooth(*guess))
            if (fall := self._fall(z, smooth)) > 0:
                return z, fall
            self._pairs.clear()
        z = self._minimise(model, self.w, smooth)
        return z, self._fall(z, smooth)

    def _corrected(self, model: Model, smooth: Array, slope: Array) -> Array:
        """L-BFGS's two loops around the model's step, among the signs that the model chose."""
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

    def _search(
        self, model: Model, z: Array, smooth: Array, fall: float
    ) -> Generator[Array, Array, bool]:
        """Move to z, or to about where J stops falling on the way there. Returns whether it moved.

        Slopes decide, since J's own changes drown in rounding long before they do. Where a loss
        turns straight, a mild slope can end an endless step. But J is convex, so it has risen by
        at most the length times that slope, and this is bounded too.
        """
        size = abs(self.problem.null_loss)
        d, t, self.curvature.aim = z - self.w, 1.0, z
        low, high = (0.0, -fall), (1.0, inf)  # lengths with their slopes, around a slope of 0
        for _ in range(_TRIES):
            g = yield from self._ask(z)
            y = self._smooth(z, g) - smooth
            rise = float(y @ d) - fall
            safe = t * rise <= _OVERSHOOT * size
            if safe and rise <= _OVERSHOOT * fall and (t == 1 or rise >= -_UNDERSHOOT * fall):
                break
            low, high = ((t, rise), high) if rise < 0 else (low, (t, rise))
            if fall < ROUNDING**2 * size:
                break
            secant = low[1] / (low[1] - high[1]) if high[1] < inf else 0.0
            t = low[0] + (high[0] - low[0]) * min(max(secant, 0.1), 0.9)
            # At its first slope, J would lose all of its size within size / fall.
            if 0 < _WIDE * (least := low[0] or size / fall) < high[0]:
                t = sqrt(least) * sqrt(high[0])
            z = self.w + t * d
            self._cut = True
        if not safe:
            return False
        if (curvature := t * (rise + fall)) > 0:
            self._pairs.append((t * d, y, curvature))
            model.learn(t * d, y if self._kink is None else y * (d != 0))
        self.w, self.g = z, g
        return True

    def _penalty_bends(self) -> Array | float:
        if self.penalty.quadratic or not self.penalty.curvature:
            return self.penalty.curvature
        h, derivative = 1e-5 * np.abs(self.w) + 1e-100, self.penalty.derivative
        return (derivative(self.w + h) - derivative(self.w - h)) / (2 * h)
