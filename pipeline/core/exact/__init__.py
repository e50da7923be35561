"""The optima of a convex loss and penalty along a path of λ, for a fit and its folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact import ridge
from pipeline.core.exact.descent import Descent, Path
from pipeline.core.exact.models import MAX_SIDE
from pipeline.core.exact.passes import together
from pipeline.core.exact.row_space import RowSpace, is_wide
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.outcome import ROUNDING
from pipeline.core.penalties import Penalty
from pipeline.core.threads import parallel_map, serial_blas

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
    problems: Sequence[LinearProblem],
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
    weights = np.empty((len(problems), len(lams), whole.size))
    certificate = np.empty(weights.shape[:2])
    size = _GROUP if whole.size <= MAX_SIDE / 2 else _GROUP // 2
    with np.errstate(all="ignore"), serial_blas():
        for first in range(0, len(problems), size):
            fits = _fits(problems[first : first + size], penalty, tol)
            paths = _solve(fits, lams, start)
            for i, path in enumerate(paths, first):
                weights[i], certificate[i] = path.weights, path.certificate
            if not first:
                loss, steps = fits[0].mean_loss.evaluate(weights[0])[0], paths[0].steps
        W = weights[0]
        objective = loss + lams * (penalty.value(W) @ whole.mask)
        free = lams * (penalty.kink + penalty.curvature) == 0
        exists = np.array([not (f and _separates(whole, w)) for f, w in zip(free, W, strict=True)])
    return Optima(weights, certificate, objective, loss, steps, exists)


def _fits(problems: Sequence[LinearProblem], penalty: Penalty, tol: float) -> list[Descent]:
    leader = Descent(problems[0], penalty, tol)
    return [leader, *(Descent(problem, penalty, tol, leader) for problem in problems[1:])]


def _solve(fits: list[Descent], lams: Array, start: Array | None) -> list[Path]:
    penalty, tol, problems = fits[0].penalty, fits[0].tol, [fit.problem for fit in fits]
    paths = [Path.empty(lams, problem.size) for problem in problems]
    if penalty.quadratic and is_wide(problems[0].design):
        spaces = parallel_map(RowSpace, problems)
        # No leader, since each has coordinates of its own.
        inner = _solve([Descent(space.problem, penalty, tol) for space in spaces], lams, None)
        for path, space, found in zip(paths, spaces, inner, strict=True):
            path.weights[:], path.steps[:] = space.back(found.weights), found.steps
        walks = [fit.finish(path) for fit, path in zip(fits, paths, strict=True)]
    else:
        walk = ridge.walk if problems[0].loss.quadratic and penalty.quadratic else Descent.walk
        walks = [walk(fit, path, start) for fit, path in zip(fits, paths, strict=True)]
    together(fits, walks)
    return paths


def _separates(problem: LinearProblem, w: Array) -> bool:
    """Whether every multiple of w has a lower loss than the one before."""
    loss, y = problem.loss, problem.y
    if loss.joint:
        return bool(np.all(problem.predict(w[None]).argmax(axis=0) == y.argmax(axis=1)))
    if not loss.classifies or not loss.derivative(_SURE * y, y).all():
        return False
    return bool(np.all(y * problem.design.predict(w[None]) > 0))
