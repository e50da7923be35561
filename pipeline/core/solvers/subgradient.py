"""The subgradient method: w ← w − η (∇loss + λ sign(w)). It does not reach exact zeros."""

from dataclasses import dataclass

from pipeline.core.objective import Objective
from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State, scheduled


@dataclass(frozen=True)
class Subgradient(Solver[State]):
    rotates = True
    stable_below = 2.0

    def refusal(self, penalty: Penalty, schedule: Schedule) -> str | None:
        if not penalty.convex:
            return "a penalty that is not convex has no subgradient. Use solver=gd"
        return None

    def step(self, objective: Objective, schedule: Schedule, state: State, epoch: int) -> None:
        w, gradient = state.weights, state.pop_gradient(objective)
        slope = gradient + objective.subgradient(w)
        state.weights = scheduled(
            objective, schedule, state, epoch, w, gradient, lambda eta: w - eta * slope
        )
