"""The trials that the user asked for, checked, and before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar

from pipeline.core.inits import Init
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.splitters import Splitter
from pipeline.errors import UserError
from pipeline.results.schema import Cell
from pipeline.sweep.axis import Values
from pipeline.sweep.spans import Span

MAX_TRIALS = 200_000
MAX_CONFIGS = 10_000
MAX_ROWS = 100_000_000  # of the weights and curves tables, which are held in memory
NONE = "none"  # the start and the schedule of an exact trial

T = TypeVar("T")


def check_configs(count: int) -> None:
    if count > MAX_CONFIGS:
        raise UserError(
            f"The keys other than eta and lambda make more than {MAX_CONFIGS:,} combinations, "
            "which is the limit. Sweep fewer values."
        )


def check_size(trials: int, rows: int = 0) -> None:
    if rows > MAX_ROWS:
        raise UserError(
            f"This sweep would record over {MAX_ROWS:,} weights and points of curves, which is "
            "the limit. Use fewer trials or features, or a larger curve_spacing."
        )
    if trials > MAX_TRIALS:
        raise UserError(
            f"This sweep has at least {trials:,} trials, and the limit is {MAX_TRIALS:,}. "
            "Use a coarser grid: the zoom refines it where that matters."
        )


@dataclass(frozen=True)
class Option(Generic[T]):
    """A choice from a config group. Two are equal when their configs are."""

    name: str
    config: str
    value: T = field(compare=False)

    @classmethod
    def of(cls, name: str, value: T) -> Self:
        """For a part that no config made."""
        return cls(name, repr(value), value)


@dataclass(frozen=True)
class Setting:
    """What the trials of a window share."""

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


@dataclass(frozen=True, eq=False)
class Grid:
    """One combination of the swept keys, over its values of η and λ."""

    setting: Setting
    init: Option[Init]
    seed: int
    eta: Values
    lam: Values
    labels: Mapping[str, Cell]
    """Its values of the other keys that vary in the sweep."""
    spans: Mapping[str, Span] = field(default_factory=dict)
    """The ranges of its parts' numbers, by dotted key."""
    values: Mapping[str, float] = field(default_factory=dict)
    """Its place in each range, once a study has chosen one."""
    config: int = 0
    """The position of the config that it comes from."""


@dataclass(frozen=True)
class Zoom:
    rounds: int = 20
    tol: float = 1e-4
    guided: bool = False
    """Whether it keeps its exact trials without any round, as in an extension that ends a zoom."""


@dataclass(frozen=True)
class Cluster:
    address: str | None = None
    workers: int | None = None
