"""Proximal gradient descent: w ← prox(w − η ∇J(w))."""

from dataclasses import dataclass

from pipeline.core.arrays import Array
from pipeline.core.objective import Objective
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import NUMPY_OVERHEAD, Solver, State, scheduled


@dataclass(frozen=True)
class GradientDescent(Solver[State]):
    rotates = True
    stable_below = 2.0

    def step(self, objective: Objective, schedule: Schedule, state: State, epoch: int) -> None:
        w, gradient = state.weights, state.pop_gradient(objective)

        def move(eta: Array) -> Array:
            return objective.prox(w - eta * gradient, eta)

        state.weights = scheduled(objective, schedule, state, epoch, w, gradient, move)

    def advance(
        self, objective: Objective, schedule: Schedule, state: State, start: int, stop: int
    ) -> None:
        shortcut = objective.shortcuts.constant_steps
        if not (schedule.constant and shortcut(objective, state, stop - start, start)):
            super().advance(objective, schedule, state, start, stop)

    def leaps(self, problem: Problem, penalty: Penalty, schedule: Schedule) -> bool:
        return schedule.constant and problem.leaps(penalty)

    def epoch_work(self, problem: Problem, schedule: Schedule) -> float:
        return problem.gradient_work + NUMPY_OVERHEAD * (not schedule.constant)
