"""Gradient descent on shuffled mini-batches. Each step's expectation is the full-batch step."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.objective import Objective
from pipeline.core.problem import Problem
from pipeline.core.rule import Memory, Rule
from pipeline.core.scale import BATCH
from pipeline.core.schedules import Schedule
from pipeline.core.solvers.ruled import Ruled, RuleState
from pipeline.errors import UserError


class Summing(Rule):
    """It also adds up the weights that each step starts from."""

    remembers = 1

    def update(
        self, w: Array, g: Array, eta: Array, memory: Memory, clock: tuple[float, ...]
    ) -> tuple[Array, Array, Memory]:
        return w - eta * g, eta, (memory[0] + w * (clock[0] > 1),)


@dataclass(frozen=True)
class StochasticGradientDescent(Ruled):
    batch_size: Annotated[int | str, BATCH] = 1
    unbiased: bool = True
    """False leaves out the factor n under `total`, a common slip: it then minimises `average`."""
    average: bool = False
    """Whether its result is the mean of the weights after each step so far."""
    stable_below = 2.0
    safe_eta = 0.01
    caveat = "SGD needs far less"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.average, bool):
            raise UserError(f"solver.average={self.average} must be true or false.")

    @property
    def rule(self) -> Rule:
        return Summing() if self.average else self

    def first_etas(self, problem: Problem) -> tuple[float, ...]:
        return 0.001, 0.01, 0.1, 1.0, 10.0

    def take(
        self, objective: Objective, schedule: Schedule, state: RuleState, start: int, stop: int
    ) -> None:
        if not self.unbiased:
            objective = replace(objective, scale=np.ones_like(objective.scale))
        state.weights = state.extra.get("last", state.weights)
        super().take(objective, schedule, state, start, stop)
        if self.average:
            steps, state.extra["last"] = stop * self.updates(state.rows), state.weights
            state.weights = (state.memory[:, 0] + state.weights) / steps
