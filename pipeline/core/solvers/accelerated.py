"""FISTA: gradient descent with Nesterov's momentum, restarted whenever it leads uphill."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.objective import Objective
from pipeline.core.problem import Problem
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State, scheduled


@dataclass(frozen=True)
class Accelerated(Solver):
    def start(self, problem: Problem, state: State, seed: int) -> None:
        state.extra.update(ahead=state.weights, theta=np.ones_like(state.eta))

    def step(self, objective: Objective, schedule: Schedule, state: State, epoch: int) -> None:
        ahead, theta = state.extra["ahead"], state.extra["theta"]
        gradient = objective.gradient(ahead)

        def move(eta: Array) -> Array:
            return objective.prox(ahead - eta * gradient, eta)

        w = scheduled(objective, schedule, state, epoch, ahead, gradient, move)
        velocity = w - state.weights
        theta = np.where(row_dots(ahead - w, velocity)[:, None] > 0, 1.0, theta)
        next_theta = (1 + np.sqrt(1 + 4 * theta**2)) / 2
        state.extra.update(ahead=w + (theta - 1) / next_theta * velocity, theta=next_theta)
        state.weights = w
