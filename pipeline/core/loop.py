"""The one loop: it advances a batch of trials, records their curves and decides their outcomes."""

from dataclasses import replace

import numpy as np

from pipeline.core import outcome
from pipeline.core.arrays import Array, row_dots
from pipeline.core.judging import judge
from pipeline.core.objective import Objective
from pipeline.core.optimality import steepest_slope
from pipeline.core.problem import Problem
from pipeline.core.solvers import State
from pipeline.core.threads import serial_blas
from pipeline.core.trials import Method, Points, Solution, checkpoints

_LARGEST = 1e300


def solve(problem: Problem, method: Method, points: Points, keep_path: bool = False) -> Solution:
    """Run every trial until it converges, blows up or runs out of epochs."""
    updates = method.epochs * method.solver.updates(problem.rows)
    method = replace(method, schedule=method.schedule.over(updates))
    with np.errstate(all="ignore"), serial_blas():
        return _steps(problem, method, points, keep_path)


def _steps(problem: Problem, method: Method, points: Points, keep_path: bool) -> Solution:
    solver, marks, k = method.solver, checkpoints(method.epochs, method.spacing), len(points.eta)
    # A solver that samples rows needs the whole loss only at the checkpoints.
    evaluations = k * (len(marks) if solver.stochastic else method.epochs)
    route = problem.route(points.start, method.penalty, solver.rotates, evaluations)
    lam, scale = points.lam[:, None], points.scale[:, None]
    objective = Objective(route.mean_loss, method.penalty, lam, scale, route.mask, route.shortcuts)
    state = State(weights=route.start, eta=points.eta[:, None])
    state = solver.start(problem, state, method.seed) or state

    values, losses, slopes, costs = np.full((4, len(marks), k), np.nan)
    path = np.full((len(marks), *state.weights.shape), np.nan) if keep_path else None
    weights, counterpart = np.full((2, *state.weights.shape), np.nan)
    outcomes = np.full(k, outcome.DIVERGED, dtype=object)
    last = np.full(k, len(marks) - 1)
    slope_scale = points.scale * problem.gradient_scale
    active = np.arange(k)

    for index, epoch in enumerate(marks):
        if index:
            solver.advance(objective, method.schedule, state, marks[index - 1], epoch)
        value, loss, state.gradient = objective.evaluate(state.weights)
        slope = steepest_slope(objective, state.weights, state.gradient)
        values[index, active], losses[index, active], slopes[index, active] = value, loss, slope
        costs[index, active] = epoch * solver.passes + state.extra.get("tries", 0)
        if path is not None:
            path[index, active] = state.weights
        if index == 0:
            # Even a trial that starts at a minimum takes a step, since its solver may leave it.
            reference = np.maximum(np.abs(value), points.scale * abs(problem.origin_loss))
            ceiling = np.minimum(outcome.BLOW_UP * solver.overshoot * reference, _LARGEST)
            target = method.tol * slope_scale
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
        outcomes[active] = judge(problem, method, points.select(active), *curves)
        weights[active] = state.weights
        if method.counterparts and not solver.stochastic:
            counterpart[active] = _swing(objective, method, state)
        weights[outcomes == outcome.DIVERGED] = np.nan
    weights, counterpart = route.back(weights), route.back(counterpart)
    path = None if path is None else route.back(path)
    recorded = np.array(marks), values, losses, slopes / slope_scale, costs, path
    return Solution(weights, counterpart, outcomes, np.array(marks)[last], last, *recorded)


def _swing(objective: Objective, method: Method, state: State) -> Array:
    """The next weights of the trials whose step after that turns back."""
    steps = [state.weights.copy()]
    for epoch in (method.epochs + 1, method.epochs + 2):
        method.solver.step(objective, method.schedule, state, epoch)
        steps.append(state.weights.copy())
    turns = row_dots(*np.diff(steps, axis=0)) < 0
    return np.where(turns[:, None], steps[1], np.nan)
