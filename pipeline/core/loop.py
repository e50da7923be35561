"""The one loop: it advances a batch of trials, records their curves and decides their outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pipeline.core import outcome
from pipeline.core.arrays import Array, row_dots
from pipeline.core.compiled.steps import SMALL
from pipeline.core.eigenbasis import Eigenbasis, diagonalises
from pipeline.core.judging import judge
from pipeline.core.mean_loss import MeanLoss, RowLoss
from pipeline.core.objective import Objective
from pipeline.core.optimality import steepest_slope
from pipeline.core.problem import Problem
from pipeline.core.shared import SharedLoss, SharedRows
from pipeline.core.solvers import State
from pipeline.core.threads import serial_blas
from pipeline.core.trials import Method, Points, Solution, checkpoints

_LARGEST = 1e300
_FEW = 32  # trials, for which reading the rows takes a good part of a product's time


def solve(problem: Problem, method: Method, points: Points, keep_path: bool = False) -> Solution:
    """Run every trial until it converges, blows up or runs out of epochs."""
    return _solve([problem], method, points, keep_path)[0]


def solve_each(problems: Sequence[Problem], method: Method, points: Points) -> Iterator[Solution]:
    """The same trials on each fold: in one pass over the rows, where that pays."""
    if not problems:
        return
    first, k = problems[0], len(points.eta)
    by_rows = not (first.loss.quadratic and any(each.decomposable for each in problems))
    large = first.design.transform is not None and first.design.work > SMALL
    width = k * first.outputs
    most = 4 * _FEW // width if method.solver.joins and by_rows and large and width < _FEW else 1
    for start in range(0, len(problems), most):
        yield from _solve(problems[start : start + most], method, points)


def _solve(
    problems: Sequence[Problem], method: Method, points: Points, keep_path: bool = False
) -> list[Solution]:
    updates = method.epochs * method.solver.updates(problems[0].design.n)
    method = replace(method, schedule=method.schedule.over(updates))
    k, owner = len(points.eta), np.repeat(np.arange(len(problems)), len(points.eta))
    with np.errstate(all="ignore"), serial_blas():
        found = _steps(problems, owner, method, points.select(np.arange(len(owner)) % k), keep_path)
    return [found.select(owner == i) for i in range(len(problems))] if problems[1:] else [found]


def _mean_loss(problems: Sequence[Problem], owner: Array, method: Method) -> MeanLoss:
    marks = checkpoints(method.epochs, method.spacing)
    loss = problems[0].mean_loss(
        len(owner) * (len(marks) if method.solver.stochastic else method.epochs)
    )
    if not problems[1:]:
        return loss
    return SharedLoss(SharedRows(problems, isinstance(loss, RowLoss) and loss.compiled), owner)


def _steps(
    problems: Sequence[Problem], owner: Array, method: Method, points: Points, keep_path: bool
) -> Solution:
    """`owner` gives each trial's problem."""
    problem, marks, k = problems[0], checkpoints(method.epochs, method.spacing), len(owner)
    basis = None
    if method.solver.rotates and diagonalises(problem, method.penalty):
        basis = Eigenbasis(problem, points.start)
    objective = Objective(
        basis.mean_loss if basis else _mean_loss(problems, owner, method),
        method.penalty,
        points.lam[:, None],
        points.scale[:, None],
        basis.mask if basis else problem.mask,
    )
    state = State(weights=basis.start if basis else points.start.copy(), eta=points.eta[:, None])
    state = method.solver.start(problem, state, method.seed) or state

    values, losses, slopes, costs = np.full((4, len(marks), k), np.nan)
    path = np.full((len(marks), *state.weights.shape), np.nan) if keep_path else None
    weights, counterpart = np.full((2, *state.weights.shape), np.nan)
    outcomes = np.full(k, outcome.DIVERGED, dtype=object)
    last = np.full(k, len(marks) - 1)
    sizes = np.array([(each.gradient_scale, abs(each.origin_loss)) for each in problems])
    slope_scale, origin = points.scale * sizes[owner].T
    active = np.arange(k)

    for index, epoch in enumerate(marks):
        if index:
            method.solver.advance(objective, method.schedule, state, marks[index - 1], epoch)
        value, loss, state.gradient = objective.evaluate(state.weights)
        slope = steepest_slope(objective, state.weights, state.gradient)
        values[index, active], losses[index, active], slopes[index, active] = value, loss, slope
        costs[index, active] = epoch * method.solver.passes + state.extra.get("tries", 0)
        if path is not None:
            path[index, active] = state.weights
        if index == 0:
            # Even a trial that starts at a minimum takes a step, since its solver may leave it.
            reference = np.maximum(np.abs(value), origin)
            ceiling = np.minimum(outcome.BLOW_UP * method.solver.overshoot * reference, _LARGEST)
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
        for i, each in enumerate(problems):
            if (own := active[owner[active] == i]).size:
                curves = values[:, own], slopes[:, own], reference[own]
                outcomes[own] = judge(each, method, points.select(own), *curves)
        weights[active] = state.weights
        if method.counterparts and not method.solver.stochastic:
            counterpart[active] = _swing(objective, method, state)
        weights[outcomes == outcome.DIVERGED] = np.nan
    if basis:
        weights, counterpart = basis.back(weights), basis.back(counterpart)
        path = None if path is None else basis.back(path)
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
