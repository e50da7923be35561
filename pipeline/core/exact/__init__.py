"""The optima of a convex loss and penalty along a path of λ, for a fit and its folds.

`optima` certifies them. `rough.py` finds them only as nearly as a ranking by score needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.descent import Descent
from pipeline.core.exact.models import MAX_SIDE
from pipeline.core.exact.passes import Passes, Walk
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.objective import Objective
from pipeline.core.optimality import steepest_slope
from pipeline.core.outcome import ROUNDING
from pipeline.core.penalties import Penalty
from pipeline.core.threads import THREAD_WORK, parallel_map, serial_blas

_GROUP = 12  # fits that advance together: ten folds and the whole, but not a thousand Hessians
_STRIDE = 4.0  # the greatest ratio of one λ to the next at which a warm start is still warm
_DEPTH = 1e-7  # of the first λ: from there on, one leap to the λ that was asked for
_FEW = 4  # values of λ for which a Cholesky factor each is cheaper than a decomposition
_KEPT_NUMBERS = 5e6  # in the decompositions of all fits, if they are to serve later calls too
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

    @classmethod
    def of(
        cls,
        whole: LinearProblem,
        penalty: Penalty,
        lams: Array,
        weights: Array,
        steps: Array,
        certificate: Array | None = None,
    ) -> Optima:
        """Without a `certificate`, the first fit's is measured and the others get none."""
        W = weights[0]
        if certificate is None:
            certificate = np.full(weights.shape[:2], np.nan)
            loss, certificate[0] = _measured(whole, penalty, lams, W)
        else:
            loss = whole.value(W)
        objective = loss + lams * (penalty.value(W) @ whole.mask)
        free = lams * (penalty.kink + penalty.curvature) == 0
        exists = np.array([not (f and _separates(whole, w)) for f, w in zip(free, W, strict=True)])
        return cls(weights, certificate, objective, loss, steps, exists)


def optima(
    problems: Sequence[LinearProblem],
    penalty: Penalty,
    lams: Array,
    tol: float,
    start: Array | None = None,
) -> Optima:
    """Minimise mean loss + λ R(w) for each problem and each of the descending `lams`.

    `problems` are the fit on all rows and then its folds. `start` solves the first at a nearby λ,
    or has a row that nearly does so for each λ.
    """
    import scipy.linalg  # noqa: F401  slow to import, and its BLAS must be there to be limited

    whole, lams, tol = problems[0], np.asarray(lams, dtype=float), max(tol, ROUNDING / 10)
    weights = np.zeros((len(problems), len(lams), whole.size))
    certificate, steps = np.full(weights.shape[:2], np.inf), np.ones(weights.shape[:2], dtype=int)
    closed = whole.leaps(penalty) and (len(lams) > _FEW or not whole.narrow)
    guesses = start if start is not None and start.ndim == 2 else None

    def decompose(i: int) -> None:
        kept = len(problems) * whole.size * min(whole.size, whole.rows) <= _KEPT_NUMBERS
        problem = problems[i] if kept or not i else _copied(problems[i])
        weights[i] = _ridge(problem, penalty.curvature * lams)
        certificate[i] = _measured(problem, penalty, lams, weights[i])[1]

    def walk(i: int, places: Sequence[int]) -> Walk[None]:
        fit = Descent(problems[i], penalty, whole)
        for j in places:
            before = fit.steps
            if closed:  # columns of very different sizes cost a decomposition its digits
                yield from fit.begin(weights[i, j].copy())
            elif guesses is not None:
                yield from fit.begin(guesses[j])
            elif j:
                yield from _lead_down(fit, lams[j - 1], lams[j])
            else:
                yield from fit.begin(fit.problem.path_start if start is None else start)
                yield from _lead_down(fit, _balancing_lambda(fit), lams[j])
            certificate[i, j] = yield from fit.certify(float(lams[j]), tol)
            weights[i, j], steps[i, j] = fit.w, fit.steps - before

    with np.errstate(all="ignore"), serial_blas():
        if closed:
            parallel_map(decompose, range(len(problems)), pays=whole.design.work > THREAD_WORK / 10)
        tasks = [(i, np.flatnonzero(~(own <= tol)).tolist()) for i, own in enumerate(certificate)]
        if guesses is not None:  # no λ waits for another, so they share their passes
            tasks = [(i, [j]) for i, places in tasks for j in places]
        for group in groups(tasks, whole):
            Passes([problems[i] for i, _ in group]).run([walk(*task) for task in group])
        return Optima.of(whole, penalty, lams, weights, steps[0], certificate)


def groups[T](fits: Sequence[T], whole: LinearProblem) -> list[Sequence[T]]:
    size = _GROUP if whole.size <= MAX_SIDE / 2 else _GROUP // 2
    return [fits[i : i + size] for i in range(0, len(fits), size)]


def _copied(problem: LinearProblem) -> LinearProblem:
    """Without what it has computed, so that what the copy computes is freed with it."""
    return replace(problem, design=replace(problem.design))


def _ridge(problem: LinearProblem, ridges: Array) -> Array:
    """w = −(H + ridge)⁻¹ g at the null model. One decomposition of H serves every ridge."""
    values, vectors = problem.spectrum
    d, W = len(vectors), np.tile(problem.null, (len(ridges), 1))
    W[:, :d] = (-problem.null_gradient[:d] @ vectors / (values + ridges[:, None])) @ vectors.T
    return W


def _lead_down(fit: Descent, lam: float, goal: float) -> Walk[None]:
    """From near the optimum at λ to within a stride of that at the goal."""
    floor = _DEPTH * lam
    while (lam := lam / _STRIDE) > max(1.01 * goal, floor):
        yield from fit.approach(lam)


def _balancing_lambda(fit: Descent) -> float:
    """The λ that its weights nearly solve: where the penalty holds the gradient in balance."""
    mask, penalty = fit.problem.mask, fit.penalty
    if pull := penalty.kink + np.abs(penalty.derivative(fit.w) * mask).max():
        return float(np.abs(fit.g * mask).max() / pull)
    if fit.problem.loss.quadratic or not penalty.curvature:
        return 0.0
    # No λ balances it at zero. This one bends J as much as the smallest column does.
    return fit.problem.curvature * fit.problem.design.unit**2 / penalty.curvature


def _measured(
    problem: LinearProblem, penalty: Penalty, lams: Array, W: Array
) -> tuple[Array, Array]:
    """The mean loss and the certificate."""
    mean_loss = problem.mean_loss(np.inf if problem.quadratic else 0)
    J = Objective(mean_loss, penalty, lams[:, None], np.ones((len(lams), 1)), problem.mask)
    _, loss, gradient = J.evaluate(W)
    return loss, steepest_slope(J, W, gradient) / problem.gradient_scale


def _separates(problem: LinearProblem, w: Array) -> bool:
    """Whether every multiple of w has a lower loss than the one before."""
    loss, y = problem.loss, problem.y
    if loss.joint:
        return bool(np.all(problem.predict(w[None]).argmax(axis=0) == y.argmax(axis=1)))
    if not loss.classifies or not loss.derivative(_SURE * y, y).all():
        return False
    return bool(np.all(y * problem.design.predict(w[None]) > 0))
