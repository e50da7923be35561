"""The one loop: it advances a batch of trials, records their curves and decides their outcomes."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from pipeline.core import outcome
from pipeline.core.arrays import Array, row_dots
from pipeline.core.eigenbasis import Eigenbasis, diagonalises
from pipeline.core.objective import Objective, smoothness
from pipeline.core.optimality import steepest_slope
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver, State
from pipeline.core.threads import serial_blas


@dataclass(frozen=True)
class Method:
    """What the trials of a batch share."""

    penalty: Penalty
    solver: Solver
    schedule: Schedule = field(default_factory=Constant)
    epochs: int = 1000
    tol: float = 1e-6
    seed: int = 0
    """Of the shuffling."""
    spacing: float = 0.1
    """The gap between checkpoints, as a fraction of the epochs so far."""
    counterparts: bool = False
    """Whether to find `Solution.counterpart`, which takes two more steps."""


@dataclass(frozen=True, eq=False)
class Points:
    """What tells the k trials of a batch apart."""

    eta: Array
    lam: Array
    scale: Array
    start: Array  # (k, p)

    def select(self, keep: Array) -> "Points":
        return Points(self.eta[keep], self.lam[keep], self.scale[keep], self.start[keep])


@dataclass(frozen=True, eq=False)
class Solution:
    """Curves have shape (checkpoints, k), and are NaN after a trial's end."""

    weights: Array
    """(k, p); NaN for a diverged trial."""
    counterpart: Array
    """The weights an epoch later for a full-batch trial that ends swinging to and fro, else NaN."""
    outcome: Array
    epochs: Array
    last: Array
    """The index of the checkpoint at which each trial ended."""
    checkpoints: Array
    """Empty for exact trials, which have their last values and no curve."""
    objective: Array
    loss: Array
    certificate: Array
    path: Array | None
    """(checkpoints, k, p), if it was asked for."""

    def final(self, curve: Array) -> Array:
        """Each trial's last value of a curve; NaN for a diverged one."""
        values = curve[self.last, np.arange(len(self.last))]
        return np.where(self.outcome == outcome.DIVERGED, np.nan, values)


@cache
def checkpoints(epochs: int, spacing: float) -> tuple[int, ...]:
    """Geometrically spaced epochs. Gaps are odd, so both phases of an oscillation are seen."""
    marks = [0]
    while marks[-1] < epochs:
        gap = max(1, int(marks[-1] * spacing))
        marks.append(min(epochs, marks[-1] + gap - 1 + gap % 2))
    return tuple(marks)


def solve(problem: Problem, method: Method, points: Points, keep_path: bool = False) -> Solution:
    """Run every trial until it converges, blows up or runs out of epochs."""
    with np.errstate(all="ignore"), serial_blas():
        return _solve(problem, method, points, keep_path)


def _solve(problem: Problem, method: Method, points: Points, keep_path: bool) -> Solution:
    marks, k = checkpoints(method.epochs, method.spacing), len(points.eta)
    basis = None
    if method.solver.rotates and diagonalises(problem, method.penalty):
        basis = Eigenbasis(problem, points.start)
    evaluations = k * (len(marks) if method.solver.stochastic else method.epochs)
    objective = Objective(
        basis.mean_loss if basis else problem.mean_loss(evaluations),
        method.penalty,
        points.lam[:, None],
        points.scale[:, None],
        basis.mask if basis else problem.mask,
    )
    state = State(weights=basis.start if basis else points.start.copy(), eta=points.eta[:, None])
    state = method.solver.start(problem, state, method.seed) or state

    values, losses, slopes = np.full((3, len(marks), k), np.nan)
    path = np.full((len(marks), *state.weights.shape), np.nan) if keep_path else None
    weights, counterpart = np.full((2, *state.weights.shape), np.nan)
    outcomes = np.full(k, outcome.DIVERGED, dtype=object)
    last = np.full(k, len(marks) - 1)
    slope_scale = points.scale * problem.gradient_scale
    active = np.arange(k)

    for index, epoch in enumerate(marks):
        if index:
            method.solver.advance(objective, method.schedule, state, marks[index - 1], epoch)
        value, loss, state.gradient = objective.evaluate(state.weights)
        slope = steepest_slope(objective, state.weights, state.gradient)
        values[index, active], losses[index, active], slopes[index, active] = value, loss, slope
        if path is not None:
            path[index, active] = state.weights
        if index == 0:
            # Even a trial that starts at a minimum takes a step, since its solver may leave it.
            reference = np.maximum(np.abs(value), points.scale * abs(problem.origin_loss))
            ceiling, target = outcome.BLOW_UP * reference, method.tol * slope_scale
            continue
        bounded, going = value <= ceiling, slope > target
        if not (bounded & going).all():
            converged, keep = bounded & ~going, bounded & going
            outcomes[active[converged]] = outcome.CONVERGED
            weights[active[converged]] = state.weights[converged]
            last[active[~keep]] = index
            active, ceiling, target = active[keep], ceiling[keep], target[keep]
            objective, state = objective.select(keep), state.select(keep)
            if not active.size:
                break

    if active.size:
        curves = values[:, active], slopes[:, active], reference[active]
        outcomes[active] = _judge(problem, method, points.select(active), *curves)
        weights[active] = state.weights
        if method.counterparts and not method.solver.stochastic:
            counterpart[active] = _swing(objective, method, state)
        weights[outcomes == outcome.DIVERGED] = np.nan
    if basis:
        weights, counterpart = basis.back(weights), basis.back(counterpart)
        path = None if path is None else basis.back(path)
    recorded = np.array(marks), values, losses, slopes / slope_scale, path
    return Solution(weights, counterpart, outcomes, np.array(marks)[last], last, *recorded)


def _swing(objective: Objective, method: Method, state: State) -> Array:
    """The next weights of the trials whose step after that turns back."""
    steps = [state.weights.copy()]
    for epoch in (method.epochs + 1, method.epochs + 2):
        method.solver.step(objective, method.schedule, state, epoch)
        steps.append(state.weights.copy())
    turns = row_dots(*np.diff(steps, axis=0)) < 0
    return np.where(turns[:, None], steps[1], np.nan)


def _judge(
    problem: Problem, method: Method, points: Points, values: Array, slopes: Array, reference: Array
) -> Array:
    """The outcomes of trials that used all their epochs."""
    solver, schedule, penalty = method.solver, method.schedule, method.penalty
    marks = np.array(checkpoints(method.epochs, method.spacing))
    diverged = outcome.ran_away(values, reference)

    # A trial may diverge so slowly that it has not risen far yet, or at all. Past the stable step
    # size that is certain for full batches on a quadratic objective. Otherwise it must also rise.
    if solver.stable_below and problem.loss.quadratic and schedule.constant:
        if solver.stochastic:
            suspects = values[-1] > values[0]
        else:
            suspects = outcome.still_rising(values) | penalty.quadratic
        for i in np.flatnonzero(suspects):
            L = smoothness(problem, penalty, points.lam[i], points.scale[i])
            diverged[i] |= points.eta[i] * L > solver.stable_below * outcome.MARGIN

    promises = solver.stable_below is not None and not schedule.searches
    steps = points.eta * schedule.factor(marks[-1:] * 1.0) * promises
    scale = points.scale * problem.null_loss
    stalled = outcome.has_stalled(marks, values, slopes, steps, scale)
    stalled |= slopes[-1] < outcome.ROUNDING * points.scale * problem.gradient_scale
    return np.select([diverged, stalled], [outcome.DIVERGED, outcome.STALLED], outcome.UNFINISHED)
