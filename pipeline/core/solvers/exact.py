"""The optimum itself. It takes no steps: `core/exact/` finds it."""

from dataclasses import dataclass

from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State


@dataclass(frozen=True)
class Exact(Solver[State]):
    def refusal(self, penalty: Penalty, schedule: Schedule) -> str | None:
        if not penalty.convex:
            return "a penalty that is not convex has no one optimum. Use solver=gd"
        return None
