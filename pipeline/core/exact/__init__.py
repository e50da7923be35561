"""The optima of a convex loss and penalty along a path of λ, for a fit and its folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact import ridge
from pipeline.core.exact.descent import Descent, Path
from pipeline.core.exact.models import MAX_SIDE
from pipeline.core.exact.passes import together
from pipeline.core.outcome import ROUNDING
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.threads import serial_blas

_GROUP = 12  # fits that advance together: ten folds and the whole, but not a thousand Hessians
_SURE = 30.0  # a margin at which a loss that has a least value has long reached it


@dataclass(frozen=True, eq=False)
class Optima:
    weights: Array
    """(fits, k, p), in each problem's own coordinates."""
    certificate: Array
    """(fits, k)"""
    objective: Array
    """(k,), of the first problem, as are the fields below."""
    loss: Array
    steps: Array
    """The gradients that each λ took."""
    exists: Array
    """False where the classes are separated and nothing holds the weights back."""


def optima(
    problems: Sequence[Problem],
    penalty: Penalty,
    lams: Array,
    tol: float,
    start: Array | None = None,
) -> Optima:
    """Minimise mean loss + λ R(w) for each problem and each of the descending `lams`.

    `problems` are the fit on all rows and then its folds. `start` solves the first at a nearby λ.
    """
    import scipy.linalg  # noqa: F401  slow to import, and its BLAS must be there to be limited

    whole, lams, tol = problems[0], np.asarray(lams, dtype=float), max(tol, ROUNDING / 10)
    weights = np.zeros((len(problems), len(lams), whole.design.p))
    certificate, steps = np.full(weights.shape[:2], np.inf), np.zeros(weights.shape[:2], int)
    paths = [Path(lams, *arrays) for arrays in zip(weights, certificate, steps, strict=True)]
    with np.errstate(all="ignore"), serial_blas():
        size = _GROUP if whole.design.p <= MAX_SIDE / 2 else _GROUP // 2
        for first in range(0, len(problems), size):
            group = slice(first, first + size)
            leader = Descent(problems[first], penalty, tol)
            fits = [leader, *(Descent(p, penalty, tol, leader) for p in problems[group][1:])]
            walk = ridge.walk if whole.loss.quadratic and penalty.quadratic else Descent.walk
            walks = [walk(*pair, start) for pair in zip(fits, paths[group], strict=True)]
            together(fits, walks)
            if not first:
                loss = leader.mean_loss.evaluate(weights[0])[0]
        W = weights[0]
        objective = loss + lams * (penalty.value(W) @ whole.design.mask)
        free = lams * (penalty.kink + penalty.curvature) == 0
        exists = np.array([not (f and _separates(whole, w)) for f, w in zip(free, W, strict=True)])
    return Optima(weights, certificate, objective, loss, steps[0], exists)


def _separates(problem: Problem, w: Array) -> bool:
    """Whether every multiple of w has a lower loss than the one before."""
    loss, y = problem.loss, problem.y
    if not loss.classifies or not loss.derivative(_SURE * y, y).all():
        return False
    return bool(np.all(y * problem.design.predict(w[None]) > 0))
