"""What a config says of our own solvers' steps."""

from dataclasses import dataclass

from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver
from pipeline.sweep.spec import Option


@dataclass(frozen=True, kw_only=True)
class Stepping:
    """How the steps are taken. A task's setting adds what they are taken on."""

    penalty: Option[Penalty]
    solver: Option[Solver]
    schedule: Option[Schedule]
    objective: str
    epochs: int | None
    """None for `auto`."""
    tol: float
    spacing: float
