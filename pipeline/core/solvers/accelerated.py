"""FISTA: gradient descent with Nesterov's momentum, restarted whenever it leads uphill."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.objective import Objective
from pipeline.core.problem import Problem
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State, scheduled


@dataclass(eq=False)
class NesterovState(State):
    ahead: Array
    theta: Array


@dataclass(frozen=True)
class Accelerated(Solver[NesterovState]):
    rotates = True
    stable_below = 2.0
    caveat = "with momentum the limit is lower"

    def start(self, problem: Problem, state: State, seed: int) -> NesterovState:
        return NesterovState(state.weights, np.ones_like(state.eta), **vars(state))

    def step(
        self, objective: Objective, schedule: Schedule, state: NesterovState, epoch: int
    ) -> None:
        ahead, theta = state.ahead, state.theta
        gradient = objective.gradient(ahead)

        def move(eta: Array) -> Array:
            return objective.prox(ahead - eta * gradient, eta)

        w = scheduled(objective, schedule, state, epoch, ahead, gradient, move)
        velocity = w - state.weights
        theta = np.where(row_dots(ahead - w, velocity)[:, None] > 0, 1.0, theta)
        state.theta = (1 + np.sqrt(1 + 4 * theta**2)) / 2
        state.weights, state.ahead = w, w + (theta - 1) / state.theta * velocity
