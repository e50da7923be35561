"""SVRG: g = ∇ᵢ(w) − ∇ᵢ(w̃) + ∇(w̃), where w̃ are the weights at the start of the epoch."""

from dataclasses import dataclass

from pipeline.core.arrays import Array
from pipeline.core.objective import Objective
from pipeline.core.rule import Memory
from pipeline.core.schedules import Schedule
from pipeline.core.solvers.ruled import RuleState
from pipeline.core.solvers.saga import Saga


@dataclass(frozen=True)
class Svrg(Saga):
    """As SAGA, but all that it keeps is renewed at once, by a pass of its own."""

    renews = False
    passes = 2.0
    stable_below = Saga.stable_below

    def estimate(self, g: Array, memory: Memory, share: float) -> tuple[Array, Memory]:
        return g + memory[0], memory

    def take(
        self, objective: Objective, schedule: Schedule, state: RuleState, start: int, stop: int
    ) -> None:
        for epoch in range(start, stop):
            state.kept = state.sampler.derivatives(state.weights)
            state.memory[:, 0] = objective.scale * state.sampler.combined(state.kept)
            super().take(objective, schedule, state, epoch, epoch + 1)
