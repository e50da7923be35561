"""Proximal gradient descent: w ← prox(w − η ∇J(w))."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.compiled.steps import gd_steps
from pipeline.core.mean_loss import QuadraticLoss
from pipeline.core.objective import Objective
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State, scheduled


@dataclass(frozen=True)
class GradientDescent(Solver):
    def step(self, objective: Objective, schedule: Schedule, state: State, epoch: int) -> None:
        w, gradient = state.weights, state.pop_gradient(objective)

        def move(eta: Array) -> Array:
            return objective.prox(w - eta * gradient, eta)

        state.weights = scheduled(objective, schedule, state, epoch, w, gradient, move)

    def advance(
        self, objective: Objective, schedule: Schedule, state: State, start: int, stop: int
    ) -> None:
        """Many constant steps can often be taken faster than one by one."""
        loss, steps = objective.mean_loss, stop - start
        if schedule.constant and isinstance(loss, QuadraticLoss) and loss.hessian.ndim == 1:
            # Each step multiplies the gradient by 1 − η h, coordinate by coordinate.
            h = objective.scale * loss.hessian + objective.strength * objective.penalty.curvature
            reach = state.eta * _geometric_sum(1.0 - state.eta * h, steps)
            state.weights = state.weights - reach * state.pop_gradient(objective)
        elif not (schedule.constant and gd_steps(objective, state, start, stop)):
            super().advance(objective, schedule, state, start, stop)


def _geometric_sum(ratio: Array, terms: int) -> Array:
    """1 + r + … + r^(terms − 1), by doubling: the closed form cancels digits for r near 1."""
    total, power = np.ones_like(ratio), ratio.copy()
    for bit in f"{terms:b}"[1:]:
        total += total * power
        power *= power
        if bit == "1":
            total += power
            power *= ratio
    return total
