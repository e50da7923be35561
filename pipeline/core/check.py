"""Holds a user's part to what it states, since the faster routes believe it."""

from collections.abc import Callable

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.links import LINKS
from pipeline.core.loop import solve
from pipeline.core.losses import Loss
from pipeline.core.losses.squared import Squared
from pipeline.core.penalties import Penalty
from pipeline.core.penalties.l1 import L1
from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver
from pipeline.core.trials import Method, Points
from pipeline.errors import UserError


def check_gradient(part: Loss | Penalty, *, tolerance: float = 1e-5, seed: int = 0) -> float:
    """Compare the stated derivative with central differences at random points.

    Returns the largest relative error. Raises `UserError` if that is above `tolerance`, or if
    anything else that the part states of its formula is false.
    """
    if isinstance(part, Loss) and part.joint:
        raise UserError(
            f"{type(part).__name__} takes several classes, which only loss=softmax can."
        )
    rng = np.random.default_rng(seed)
    points = rng.choice([-1.0, 1.0], 200) * rng.uniform(0.05, 4.0, 200)
    value: Callable[[Array], Array]
    if isinstance(part, Loss):
        y = rng.choice([-1.0, 1.0], 200) if part.classifies else rng.uniform(0.5, 2.0, 200)
        value, stated = (lambda p: part.value(p, y)), part.derivative(points, y)
        faults = _faults_of_loss(part, points, y)
    else:
        value, stated = part.value, part.derivative(points) + part.subgradient(points)
        faults = _faults_of_penalty(part, np.sort(points))
    step = 1e-6
    measured = (value(points + step) - value(points - step)) / (2 * step)
    errors = np.abs(stated - measured) / (np.abs(measured).max() or 1.0)
    worst = int(np.argmax(errors))
    if not errors[worst] <= tolerance:
        raise UserError(
            f"The derivative of {type(part).__name__} does not match its value: at "
            f"{points[worst]:.4g} it gives {stated[worst]:.6g}, and finite differences give "
            f"{measured[worst]:.6g}. Correct one of the two."
        )
    for fault in (fault for fault, found in faults.items() if found):
        raise UserError(f"{type(part).__name__} {fault}.")
    return float(errors[worst])


def _faults_of_loss(loss: Loss, p: Array, y: Array) -> dict[str, object]:
    link = LINKS.get(loss.link_name)
    # Two links predict no mean, so the loss cannot be held to them: a margin's, and an identity
    # that the loss states, since p may then be a quantile.
    trusted = loss.link == "identity" or (link and not link.calibrated)
    return {
        "needs a `link` that says what p means: one of identity, log, logit, sign. It is not "
        "least "
        f"where the link {loss.link_name!r} predicts the target. A loss for two classes needs "
        "`classifies = True`": (
            link is None
            or link.classifies != loss.classifies
            or not (trusted or loss.is_least_under(link))
        ),
        "states `quadratic`, but is not `curvature / 2 · (p − y)²`": (
            loss.quadratic and not np.allclose(loss.value(p, y), loss.curvature / 2 * (p - y) ** 2)
        ),
    }


def _faults_of_penalty(penalty: Penalty, w: Array) -> dict[str, object]:
    """`w` ascends."""
    bend = float(np.abs(np.diff(penalty.derivative(w)) / np.diff(w)).max())
    slope, near_zero = penalty.derivative(w) + penalty.subgradient(w), np.array([1e-12])
    kink = float((penalty.derivative(near_zero) + penalty.subgradient(near_zero))[0])
    moved = penalty.prox(w, np.full(len(w), 0.1))
    return {
        f"needs `curvature`, a bound on the slope of its `derivative`: at least {bend:.3g}": (
            bend > 1.01 * penalty.curvature
        ),
        f"needs `kink`, its slope just above zero: {kink:.3g}, not {penalty.kink:g}": (
            penalty.kink < np.inf and not np.isclose(kink, penalty.kink, rtol=1e-4, atol=1e-6)
        ),
        "has a `subgradient` but no kink. Give that slope as its `derivative`": (
            not penalty.kink and penalty.subgradient(w).any()
        ),
        "has a `prox` that does not minimise ½ (w − v)² + step × the part with the kink": (
            penalty.has_prox
            and not np.allclose((w - moved - 0.1 * penalty.subgradient(moved))[moved != 0], 0)
        ),
        "is not convex, and needs `convex = False`": penalty.convex
        and np.diff(slope).min() < -1e-9,
        "states `quadratic`, but is not `curvature / 2 · w²`": (
            penalty.quadratic and not np.allclose(penalty.value(w), penalty.curvature / 2 * w * w)
        ),
    }


def overlooked(solver: Solver, penalty: Penalty, schedule: Schedule) -> str | None:
    """What a solver's steps leave out, if they are the same with and without it."""
    problem = LinearProblem(
        Design.of(np.array([[1.0, 2], [3, 1], [0, 1]])), np.arange(3.0), Squared()
    )

    def weights(lam: float, schedule: Schedule) -> Array:
        # A step too long for any line search to accept, and too short to blow up.
        points = Points(np.array([0.15]), np.array([lam]), np.ones(1), np.ones((1, 2)))
        return solve(problem, Method(L1(), solver, schedule, epochs=3, tol=0), points).weights

    if penalty.kink and np.array_equal(weights(0.0, Constant()), weights(0.1, Constant())):
        return "its step ignores the penalty's kink. Apply objective.prox or objective.subgradient"
    if not schedule.constant and np.array_equal(weights(0.0, Constant()), weights(0.0, schedule)):
        return "its step ignores the schedule. Take it through pipeline.core.solvers.scheduled"
    return None
