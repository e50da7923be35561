"""Proximal gradient descent: w ← prox(w − η ∇J(w))."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.compiled.steps import full_steps
from pipeline.core.eigenbasis import diagonalises
from pipeline.core.mean_loss import QuadraticLoss
from pipeline.core.objective import Objective
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.rule import Rule
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import NUMPY_OVERHEAD, Solver, State, scheduled


@dataclass(frozen=True)
class GradientDescent(Solver[State]):
    rotates = joins = True
    stable_below = 2.0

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
        elif not (
            schedule.constant and full_steps(objective, Rule(), state, np.ones(steps), start)
        ):
            super().advance(objective, schedule, state, start, stop)

    def leaps(self, problem: Problem, penalty: Penalty, schedule: Schedule) -> bool:
        return schedule.constant and diagonalises(problem, penalty)

    def epoch_work(self, problem: Problem, schedule: Schedule) -> float:
        return problem.gradient_work + NUMPY_OVERHEAD * (not schedule.constant)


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
