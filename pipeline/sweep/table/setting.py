"""What the trials of a table's window share."""

from dataclasses import dataclass, field

from pipeline.core.losses import Loss
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import Splitter
from pipeline.sweep.spec import Option
from pipeline.sweep.stepping.setting import Stepping


@dataclass(frozen=True, kw_only=True)
class Setting(Stepping):
    data: DataSpec
    validation: Option[Splitter]
    loss: Option[Loss] | None
    """None until the target has decided `auto`."""
    metric: str | None = None
    """The scorer that ranks trials, in place of the loss."""
    auto_loss: bool = field(default=False, compare=False)
    """Whether the target chose the loss."""
