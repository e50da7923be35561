"""What the trials of a table's window share."""

from dataclasses import dataclass, field

from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import Splitter
from pipeline.sweep.spec import Option


@dataclass(frozen=True)
class Setting:
    data: DataSpec
    validation: Option[Splitter]
    loss: Option[Loss] | None
    """None until the target has decided `auto`."""
    penalty: Option[Penalty]
    solver: Option[Solver]
    schedule: Option[Schedule]
    objective: str
    epochs: int | None
    """None for `auto`."""
    tol: float
    spacing: float
    metric: str | None = None
    """The scorer that ranks trials, in place of the loss."""
    auto_loss: bool = field(default=False, compare=False)
    """Whether the target chose the loss."""
