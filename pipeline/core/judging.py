"""Applies the rules of `outcome.py` with what a solver states of itself."""

import numpy as np

from pipeline.core import outcome
from pipeline.core.arrays import Array
from pipeline.core.objective import smoothness
from pipeline.core.problem import Problem
from pipeline.core.trials import Method, Points, checkpoints


def judge(
    problem: Problem, method: Method, points: Points, values: Array, slopes: Array, reference: Array
) -> Array:
    """The outcomes of trials that used all their epochs."""
    solver, schedule, penalty = method.solver, method.schedule, method.penalty
    marks = np.array(checkpoints(method.epochs, method.spacing))
    quadratic = problem.quadratic

    def past_the_limit(i: np.intp) -> bool:
        L = smoothness(problem, penalty, points.lam[i], points.scale[i])
        return bool(points.eta[i] * L > (solver.stable_below or 0) * outcome.MARGIN)

    steps = points.eta * schedule.over(method.epochs).factor(marks[-1:] * 1.0)
    if solver.own_unit(problem):  # η is then a distance, and is divided by the largest slope so far
        steps = steps / slopes.max(axis=0)
    elif solver.stable_below is None or schedule.searches:
        steps = 0 * steps
    swings = solver.overshoot > 1 and not solver.stochastic
    scale = points.scale * problem.loss_scale
    stalled = outcome.has_stalled(marks, values, slopes, steps, scale, swings or solver.settles)
    stalled |= slopes[-1] < outcome.ROUNDING * points.scale * problem.gradient_scale

    diverged = outcome.ran_away(values, reference)
    if solver.overshoot > 1:
        diverged = outcome.stays_away(marks, values, reference)
        for i in np.flatnonzero(diverged & (quadratic and swings)):
            diverged[i] = past_the_limit(i)
    # A trial may diverge so slowly that it has not risen far yet, or at all. Past the stable step
    # size that is certain for full batches on a quadratic objective. Otherwise it must also rise.
    if solver.stable_below and quadratic and schedule.constant:
        if solver.stochastic:
            suspects = values[-1] > values[0]
        else:
            suspects = outcome.still_rising(values) | penalty.quadratic
        for i in np.flatnonzero(suspects):
            diverged[i] |= past_the_limit(i)
    return np.select([diverged, stalled], [outcome.DIVERGED, outcome.STALLED], outcome.UNFINISHED)
