"""The trials that the user asked for, checked, and before any data is read."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from pipeline.errors import UserError
from pipeline.results.schema import Cell, Kind
from pipeline.sweep.axis import Values
from pipeline.sweep.spans import Span

MAX_TRIALS = 200_000
MAX_CONFIGS = 10_000
MAX_ROWS = 100_000_000  # of the weights and curves tables, which are held in memory
NONE = "none"  # the start and the schedule of an exact trial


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
class Option[T]:
    """A choice from a config group. Two are equal when their configs are."""

    name: str
    config: str
    value: T = field(compare=False)

    @classmethod
    def of(cls, name: str, value: T) -> Self:
        """For a part that no config made."""
        return cls(name, repr(value), value)


@dataclass(frozen=True, eq=False)
class Grid:
    """One combination of the swept keys, over its values of η and λ."""

    setting: Any
    """All else that its trials share, as a value that can be hashed. Only the task looks inside."""
    init: Option[Any]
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

    @property
    def family(self) -> Hashable:
        """Equal for grids that differ only in seed or start, and so take their values together."""
        start = self.init if any(key.startswith("init.") for key in self.spans) else None
        return self.setting, start, *self.spans.items()

    def at(self, values: Mapping[str, float]) -> Self:
        """With one value in each of its ranges, and the parts that take these built anew."""
        grid, labels = self, dict(self.labels)
        for key, value in values.items():
            group, _, name = key.partition(".")
            old = grid.init if group == "init" else getattr(grid.setting, group)
            node = json.loads(old.config) | {name: value}
            if group == "args":
                part = old.value | {name: value}
            else:
                part = type(old.value)(**{k: v for k, v in node.items() if k != "_target_"})
            new = Option(old.name, json.dumps(node), part)
            if group == "init":
                grid = replace(grid, init=new)
            else:
                grid = replace(grid, setting=replace(grid.setting, **{group: new}))
            labels[key] = str(value) if isinstance(labels[key], str) else value
        return replace(grid, labels=labels, values=values)


class Trial(NamedTuple):
    grid: int
    """Its position in the study."""
    kind: Kind
    eta: float | None
    lam: float
    budget: int
    """In epochs."""
    own: tuple[tuple[str, Cell], ...] = ()
    """Further columns, by which a task with its own stages tells the trials of a window apart."""


@dataclass(frozen=True)
class Zoom:
    rounds: int = 20
    tol: float = 1e-4
    work: float = 1.0
    """The factor on the race's allowance."""
    budget: float = 15.0
    """The work for each combination of a loop's listed values, in whole trials."""
    gap: float | None = None
    """The relative gap to which costs are counted; by default until a trial converges."""
    guided: bool = False
    """Whether windows have guides even with no rounds, as when a zoomed sweep is extended so."""


@dataclass(frozen=True)
class Cluster:
    address: str | None = None
    workers: int | None = None
