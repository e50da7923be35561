"""Holds a user's part to what it states, since the faster routes believe it."""

from collections.abc import Callable, Iterator

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.links import LINKS
from pipeline.core.loop import solve
from pipeline.core.losses import Loss
from pipeline.core.losses.squared import Squared
from pipeline.core.penalties import Penalty, soft_threshold
from pipeline.core.penalties.l1 import L1
from pipeline.core.probe import FAR, NEAR, POINTS, Probe, probe_of, targets_for
from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver
from pipeline.core.trials import Method, Points
from pipeline.errors import UserError

_LINKED_REACH = 10.0  # of a logarithm or a margin: further out, sound formulas are often clipped
_PROX_SLACK = 1e-3  # in the cost that `prox` minimises, for the error of an integral in it


def check_gradient(part: Loss | Penalty, *, tolerance: float = 1e-5, seed: int = 0) -> float:
    """Compare the stated derivative with central differences at random points.

    Returns the largest relative error. Raises `UserError` if that is above `tolerance`, if the
    part states anything false of its formula, or if it is of a kind that no solver can honour.
    """
    name, rng = type(part).__name__, np.random.default_rng(seed)
    points = np.sort(rng.choice([-1.0, 1.0], 200) * rng.uniform(0.05, NEAR, 200))

    def refuse(faults: Iterator[str]) -> None:
        """At the first fault, since each later check relies on the earlier ones."""
        for fault in faults:
            raise UserError(f"{name} {fault}.")

    with np.errstate(all="ignore"):
        if isinstance(part, Loss):
            y = rng.choice(targets_for(part), 200)
            refuse(_unusable_loss(part, points, y))
            rows = Probe(lambda p: part.value(p, y), lambda p: part.derivative(p, y), points)
            error = _error(name, rows, tolerance)
            refuse(_faults_of_loss(part, points, y))
        else:
            refuse(_unusable_penalty(part))
            error = _error(name, _probe_of_penalty(part, points), tolerance)
            refuse(_faults_of_penalty(part, points))
            refuse(_faults_of_kink(part))
    return error


def _error(name: str, probe: Probe, tolerance: float) -> float:
    points, step = probe.points, 1e-6
    stated = probe.slope(points)
    measured = (probe.value(points + step) - probe.value(points - step)) / (2 * step)
    errors = np.abs(stated - measured) / (np.abs(measured).max() or 1.0)
    worst = int(np.argmax(errors))
    if not errors[worst] <= tolerance:
        raise UserError(
            f"The derivative of {name} does not match its value: at "
            f"{points[worst]:.4g} it gives {stated[worst]:.6g}, and finite differences give "
            f"{measured[worst]:.6g}. Correct one of the two."
        )
    return float(errors[worst])


def _not_elementwise(method: Callable[..., Array], first: Array, *others: Array) -> str | None:
    """What it does instead. Solvers pass a matrix with a row for each trial, or any part of one."""
    given = [np.array([first, first[::-1]]), *others]
    passed = [array.copy() for array in given]
    try:
        whole, few = method(*passed), method(*(array[:5].copy() for array in (first, *others)))
    except (TypeError, ValueError, IndexError) as error:
        return f"fails on an array ({error})"
    if not isinstance(whole, np.ndarray) or whole.shape != given[0].shape:
        got = f"the shape {np.shape(whole)}" if np.ndim(whole) else "one number"
        return f"returns {'nothing' if whole is None else got} for the shape {given[0].shape}"
    if not all(map(np.array_equal, given, passed, strict=True)):
        return "changes its arguments"
    if np.shape(few) != (5,) or not np.allclose(few, whole[0, :5], equal_nan=True):
        return "depends on the other elements, or on their number"
    return None


def _unusable_loss(loss: Loss, p: Array, y: Array) -> Iterator[str]:
    if loss.joint:
        yield "takes several classes, which only loss=softmax can"
    for name in ("value", "derivative", "second_derivative"):
        method = getattr(loss, name)
        if fault := _not_elementwise(method, p, y):
            yield f"must give one value for each row, with no sum or mean, but its `{name}` {fault}"
        for i in np.flatnonzero(~np.isfinite(found := method(p, y))):
            yield (
                f"must be finite for every p, but its `{name}` is {found[i]} at p = {p[i]:.3g} and "
                f"y = {y[i]:g}. {_what_it_gets(loss)}"
            )


def _what_it_gets(loss: Loss) -> str:
    if loss.classifies:
        return "A loss for two classes is given y = ±1, not 0 and 1, and p before any sigmoid"
    return "p is the linear prediction, before any link"


def _faults_of_loss(loss: Loss, p: Array, y: Array) -> Iterator[str]:
    reach = FAR if loss.link_name == "identity" else _LINKED_REACH
    for target in targets_for(loss):
        probe = probe_of(loss, target, POINTS[np.abs(POINTS) <= reach])
        if end := probe_of(loss, target).falls_towards():
            yield (
                f"has no least value: for y = {target:g} it falls without end as p → {end}. "
                f"{_what_it_gets(loss)}"
            )
        if (at := probe.concave_at()) is not None:
            yield (
                f"is not convex: for y = {target:g} its derivative falls near p = {at:.3g}. "
                "A minimum of it need not be the optimum, so only convex losses are taken"
            )
        if (at := probe.mismatch_at()) is not None:
            yield f"has a `derivative` that does not match its `value` near p = {at:.3g}"
    link = LINKS.get(loss.link_name)
    # Two links predict no mean, so the loss cannot be held to them: a margin's, and an identity
    # that the loss states, since p may then be a quantile.
    trusted = loss.link == "identity" or (link and not link.calibrated)
    if not link or link.classifies != loss.classifies or not (trusted or loss.is_least_under(link)):
        yield (
            "needs a `link` that says what p means: one of identity, log, logit, sign. It is not "
            f"least where the link {loss.link_name!r} predicts the target. A loss for two classes "
            "needs `classifies = True`"
        )
    if loss.quadratic and not np.allclose(loss.value(p, y), loss.curvature / 2 * (p - y) ** 2):
        yield "states `quadratic`, but is not `curvature / 2 · (p − y)²`"


def need_of_target(loss: Loss, y: Array) -> str | None:
    """What a loss needs of these numbers, as its formula shows at their extremes and at 0."""
    if loss.classifies or loss.joint or loss.quadratic:
        return None
    in_units_of_y = loss.link_name == "identity"
    for target in sorted({y.min(), y.max(), *y[y == 0][:1]}):
        probe = probe_of(loss, target, POINTS * (max(abs(target), 1.0) if in_units_of_y else 1.0))
        p = np.array([0.5 + (target if in_units_of_y else 0.0)])
        with np.errstate(all="ignore"):
            if not np.isfinite([probe.value(p), probe.slope(p)]).all():
                return f"a target at which its value and derivative are finite, unlike {target:g}"
        # A loss that states its targets is believed, since a slope may die away very slowly.
        if type(loss).refusal is Loss.refusal and probe.falls_towards():
            return f"a target at which it has a least value, unlike {target:g}"
    return None


def _probe_of_penalty(penalty: Penalty, w: Array) -> Probe:
    return Probe(penalty.value, lambda w: penalty.derivative(w) + penalty.subgradient(w), w)


def _unusable_penalty(penalty: Penalty) -> Iterator[str]:
    w = np.r_[0.0, POINTS]
    for name in ("value", "derivative", "subgradient", "prox"):
        method, steps = getattr(penalty, name), [np.full(len(w), 0.1)] if name == "prox" else []
        if fault := _not_elementwise(method, w, *steps):
            yield f"must give one value for each weight, with no sum, but its `{name}` {fault}"
        for i in np.flatnonzero(~np.isfinite(found := method(w, *steps))):
            yield (
                f"must be finite for every weight, and so cannot be a constraint, but its `{name}` "
                f"is {found[i]} at {w[i]:.3g}"
            )


def _faults_of_penalty(penalty: Penalty, w: Array) -> Iterator[str]:
    """`w` ascends."""
    probe = _probe_of_penalty(penalty, POINTS)
    bend = float(np.abs(np.diff(penalty.derivative(w)) / np.diff(w)).max())
    if not bend <= 1.01 * penalty.curvature < np.inf:
        yield f"needs `curvature`, a bound on the slope of its `derivative`: at least {bend:.3g}"
    below, above = probe.slope(np.array([-1e-12, 1e-12]))
    if not np.isclose(-below, above, rtol=1e-4, atol=1e-5):
        yield (
            f"has the slope {below:.3g} just below zero and {above:.3g} just above. The solvers "
            "take only a penalty that rises alike on both sides of zero"
        )
    if penalty.kink != np.inf and not np.isclose(above, penalty.kink, rtol=1e-4, atol=1e-6):
        yield f"needs `kink`, its slope just above zero: {above:.3g}, not {penalty.kink:g}"
    if end := probe.falls_towards():
        yield f"has no least value: it falls without end as w → {end}"
    if penalty.convex and probe.concave_at() is not None:
        yield "is not convex, and needs `convex = False`"
    if penalty.convex and (at := probe.mismatch_at()) is not None:
        yield f"has a slope that does not match its `value` near {at:.3g}"
    if penalty.quadratic and not np.allclose(penalty.value(w), penalty.curvature / 2 * w * w):
        yield "states `quadratic`, but is not `curvature / 2 · w²`"


def _faults_of_kink(penalty: Penalty) -> Iterator[str]:
    """The exact solver calls no `prox`: it takes this part of a convex penalty to be kink · |w|."""
    w = np.r_[0.0, POINTS]
    if not penalty.kink and penalty.subgradient(w).any():
        yield "has a `subgradient` but no kink. Give that slope as its `derivative`"
    if penalty.convex and not np.allclose(penalty.subgradient(w), penalty.kink * np.sign(w)):
        yield (
            "has a `subgradient` other than `kink · sign(w)`. A convex penalty is `kink · |w|` "
            "plus a smooth part: give the rest of its slope as its `derivative`"
        )
    if penalty.convex and Probe(penalty.value, penalty.derivative, POINTS).kink_at() is not None:
        yield "has a `derivative` that jumps. Its only kink may be at zero, in `subgradient`"
    # Where it is not convex, a formula for `prox` may hold for short steps only.
    for step in (0.1, 0.0, 3.0) if penalty.convex else (0.1, 0.0):
        if penalty.has_prox and len(missed := w[_misses_of_prox(penalty, w, step)]):
            v = missed[[np.abs(np.abs(missed) - 1).argmin()]]  # one of a plain size, to show
            (moved,) = penalty.prox(v, np.array([step]))
            yield (
                "has a `prox` that does not minimise ½ (w − v)² + step × the part with the kink: "
                f"for v = {v[0]:.3g} and step = {step:g} it gives {moved:.3g}. It must agree with "
                "`value`, so it cannot impose a constraint such as w ≥ 0"
            )


def _misses_of_prox(penalty: Penalty, v: Array, step: float) -> Array:
    moved = penalty.prox(v, np.full(len(v), step))
    if penalty.convex:
        return ~np.isclose(moved, soft_threshold(v, np.array(step * penalty.kink)))

    def kinked(w: Array) -> Array:
        """The value, less the integral of the smooth part's derivative."""
        along = np.outer(w, np.linspace(0, 1, 2001)[1::2])
        return penalty.value(w) - w * penalty.derivative(along).mean(axis=1)

    level = np.isclose(moved + step * penalty.subgradient(moved), v) | (moved == 0)
    least = (0.5 * (v[:, None] - v) ** 2 + step * kinked(v)).min(axis=1)
    return ~level | (0.5 * (moved - v) ** 2 + step * kinked(moved) > least + _PROX_SLACK)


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
