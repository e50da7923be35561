"""One fit's way to the optimum at a λ, by proximal quasi-Newton steps.

Its methods are generators: `g = yield w` asks for the mean loss's gradient at w. That lets
`passes.py` serve many fits at once, while each reads as if it were alone.
"""

from collections import deque
from math import inf, sqrt

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.curvature import Curvature
from pipeline.core.exact.models import Model
from pipeline.core.exact.passes import Walk
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.outcome import ROUNDING
from pipeline.core.penalties import Penalty, soft_threshold

ROUGH_STEPS = 200
"""The most that a rough fit takes at one λ."""
_ENOUGH = 3e-4  # of the loss: a rough fit ends with a step that promises no more
_OF_PULL = 0.3  # of the penalty's pull, which falls to a third from one rung to the next
_MEMORY = 8  # steps that correct the model
_KEPT = 4  # of those, from one λ to the next
_FAST = 0.03  # a step that leaves more of the certificate counts against the model
_OVERSHOOT = 0.3  # the upward slope that a step may end on, relative to the one it started down
_UNDERSHOOT = 0.7  # the same for the downward slope at the end of a shortened step
_TRIES = 40  # of a step's length; each may shorten it tenfold
_WIDE = 10.0  # a ratio of two lengths from which their geometric mean is tried next
_PATIENCE = 40  # steps without progress, once J changes by no more than its rounding
_NEAR_ROUNDING = 1e-10  # a certificate below which a tenth of that patience is enough
_LEAST_SLACK = 1e-3  # of the kink: in a rough fit, a zero stays unless its slope is this far past
_MAX_STEPS = 5_000  # at one λ


class Descent:
    """The state is a point `w` with the mean loss's gradient `g`, and a model of the curvature."""

    def __init__(
        self, problem: LinearProblem, penalty: Penalty, whole: LinearProblem, newton: bool = False
    ) -> None:
        self.problem, self.penalty, self._whole = problem, penalty, whole
        self.curvature = Curvature(problem, whole.design, newton)
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self._size = abs(whole.null_loss)  # of J
        self._ridge = 0.0 * problem.mask
        self.steps = 0
        """The gradients that it has taken."""

    def begin(self, start: Array) -> Walk[None]:
        null = self.problem.null
        self.w, self.g = start, (yield from self._ask(start))
        # By convexity, this bounds how much more than the null model the start loses. Far above it,
        # as on rows that the start has not seen, a loss may be straight and give Newton no hold.
        if not self.g @ (start - null) <= self._size:
            self.w, self.g = null, (yield from self._ask(null))

    def approach(self, lam: float, moves: bool = True) -> Walk[Array]:
        """Step until little is left to gain at λ. Returns the end of the last step, unchecked.

        If it `moves`, it checks at least one step, so that its gradient keeps up with λ.
        """
        self._aim_at(lam, slack=0.0)
        loss = np.fmin(abs(self.curvature.loss_at(self.w)), self._size)
        enough = _ENOUGH * loss + ROUNDING * self._size
        for step in range(ROUGH_STEPS):
            if not self._look() > _NEAR_ROUNDING * self._whole.gradient_scale:
                break
            z, fall = self._proposal(step)
            if fall <= enough and self._kink is not None and self._pairs:
                # A corrected step may set a large weight to zero, and so rise unseen.
                z, fall = self._plain()
            if fall <= enough and (step or not moves or self.curvature.quadratic) and self._is_sure:
                # Any other penalty may bend more along the step than the model knows.
                return z if self.penalty.is_elastic_net else self.w
            if not (yield from self._advance(z, fall)):
                break
        return self.w

    def certify(self, lam: float, tol: float) -> Walk[float]:
        """Step to the optimum at λ. Returns the certificate."""
        problem = self.problem
        self._aim_at(lam, slack=0.1 * tol * problem.gradient_scale / sqrt(problem.size))
        best, mark, idle = (inf, self.w, self.g), inf, 0
        # Few steps where a huge column's rounding alone is more than any useful certificate.
        hopeless = ROUNDING * np.linalg.norm(problem.null_gradient) >= problem.gradient_scale
        for step in range(_PATIENCE if hopeless else _MAX_STEPS):
            certificate = self._look() / problem.gradient_scale
            if not idle or certificate < best[0]:
                best = certificate, self.w, self.g
            if certificate < mark / 2:
                mark, idle = certificate, 0
            patience = (_PATIENCE if mark > _NEAR_ROUNDING else _PATIENCE / 10) + step / 2
            if not certificate > tol or idle > patience:
                break
            z, fall = self._proposal(step)
            idle += not fall > ROUNDING * self._size
            if not (yield from self._advance(z, fall)):
                break
        certificate, self.w, self.g = best
        return certificate

    @property
    def _is_sure(self) -> bool:
        """Whether a small promise can be trusted.

        A model that misses some flat directions promises too little. Beside one, the slope must
        also be small against the penalty's pull, which is what tells this λ from the last.
        """
        if not self._model.is_partial:
            return True
        penalty, w = self.penalty, self.w
        pull = self._strength * (penalty.derivative(w) + penalty.subgradient(w))
        least = self._strength.max() * penalty.kink  # the pull once a first weight leaves zero
        return bool(self._steepness <= _OF_PULL * max(sqrt(pull @ pull), least))

    def _aim_at(self, lam: float, slack: float) -> None:
        """A weight stays at zero while its slope is within `slack` of the kink."""
        self._strength = lam * self.problem.mask
        self._kink = self.penalty.kink * self._strength if lam * self.penalty.kink else None
        self._slack = slack or _LEAST_SLACK * lam * self.penalty.kink
        self._cut, self._steepness = False, inf
        # Without a penalty, the outline's flat directions would make endless steps.
        self.curvature.newton |= not lam * (self.penalty.kink + self.penalty.curvature)
        self.curvature.newton |= len(self.problem.exempt) > 0

    def _look(self) -> float:
        """Find J's slopes at w, and return the steepest."""
        self._gradient = self._smooth(self.w, self.g)
        self._slope = self._shortest(self.w, self._gradient)
        before, self._steepness = self._steepness, sqrt(self._slope @ self._slope)
        self._slow = self._steepness > _FAST * before
        return self._steepness

    def _ask(self, w: Array) -> Walk[Array]:
        self.steps += 1
        quadratic = self.curvature.quadratic
        return quadratic.gradient(w[None])[0] if quadratic else (yield w)

    def _smooth(self, w: Array, g: Array) -> Array:
        """The gradient of J's smooth part."""
        return g + self._strength * self.penalty.derivative(w) if self.penalty.curvature else g

    def _shortest(self, w: Array, smooth: Array) -> Array:
        """J's shortest subgradient."""
        if (kink := self._kink) is None:
            return smooth
        at_zero = soft_threshold(smooth, kink)
        return np.where(w, smooth + self._strength * self.penalty.subgradient(w), at_zero)

    def _fall(self, z: Array) -> float:
        """What J would lose from w to z if its smooth part were linear."""
        change = self._gradient * (self.w - z)
        if self._kink is not None:
            change += self._kink * (np.abs(self.w) - np.abs(z))
        return float(change.sum())

    def _proposal(self, step: int) -> tuple[Array, float]:
        """A point to move to, and its `_fall`. Only the model's plain step is sure to have one."""
        curvature, old = self.curvature, self.curvature.model
        curvature.debt += step > 1 and self._slow
        if self._cut:
            curvature.distrust()
        # At the last λ's optimum, far more weights want to leave zero than will.
        model = curvature.current(self.w, self._gradient, self._slope if step else None, self._kink)
        self._model, self._is_new = model, model is not old and curvature.newton
        if model is not old or step == 0:
            self._regularise()
        if self._pairs:
            z = self._corrected(model)
            if (fall := self._fall(z)) > 0:
                return z, fall
            self._pairs.clear()
        return self._plain()

    def _plain(self) -> tuple[Array, float]:
        z = self._model.minimise(self.w, self._gradient, self._kink, self._slack)
        return z, self._fall(z)

    def _regularise(self) -> None:
        """At a new λ, an outline keeps what the last few steps have shown of the loss."""
        before, self._ridge = self._ridge, self._strength * self._penalty_bends()
        self._model.regularise(self._ridge)
        kept = [] if self.curvature.newton else list(self._pairs)[-_KEPT:]
        pairs = ((s, y + (self._ridge - before) * s) for s, y, _ in kept)
        self._pairs = deque(((s, y, float(s @ y)) for s, y in pairs if s @ y > 0), _MEMORY)

    def _corrected(self, model: Model) -> Array:
        """L-BFGS's two loops around the model's step, among the signs that the model chose."""
        q, alphas = self._slope, []
        for s, y, curvature in reversed(self._pairs):
            alphas.append(s @ q / curvature)
            q = q - alphas[-1] * y
        if self._kink is not None:
            q = self._gradient + (q - self._slope) * ((self.w != 0) | (self._slope != 0))
        z = model.minimise(self.w, q, self._kink, self._slack)
        d = z - self.w
        for s, y, curvature in self._pairs:
            d -= (alphas.pop() + y @ d / curvature) * s
        if self._kink is None:
            return self.w + d
        return np.where(((self.w + d) * z > 0) | (self._kink == 0), self.w + d, 0.0)

    def _advance(self, z: Array, fall: float) -> Walk[bool]:
        """Returns whether to go on: it has moved, or a new model may do better."""
        if fall > 0 and (yield from self._search(z, fall)):
            return True
        self.curvature.debt = inf
        return not self._is_new

    def _search(self, z: Array, fall: float) -> Walk[bool]:
        """Move to z, or to about where J stops falling on the way there. Returns whether it moved.

        Slopes decide, since J's own changes drown in rounding long before they do. Where a loss
        turns straight, a mild slope can end an endless step. But J is convex, so it has risen by
        at most the length times that slope, and this is bounded too.
        """
        size = self._size
        d, t, self.curvature.aim = z - self.w, 1.0, z
        low, high = (0.0, -fall), (1.0, inf)  # lengths with their slopes, around a slope of 0
        for _ in range(_TRIES):
            g = yield from self._ask(z)
            y = self._smooth(z, g) - self._gradient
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
            self._model.learn(t * d, y if self._kink is None else y * (d != 0))
        self.w, self.g = z, g
        return True

    def _penalty_bends(self) -> Array | float:
        if self.penalty.quadratic or not self.penalty.curvature:
            return self.penalty.curvature
        h, derivative = 1e-5 * np.abs(self.w) + 1e-100, self.penalty.derivative
        return (derivative(self.w + h) - derivative(self.w - h)) / (2 * h)
