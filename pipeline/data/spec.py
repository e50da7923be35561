"""What the `data.*` keys say."""

from dataclasses import dataclass
from typing import Any, Protocol


class Source(Protocol):
    """A table that is not read from a file: a built-in, or one given from Python."""

    def load(self) -> Any:
        """The table, target included, in any form that `pipeline.data.dataset` accepts."""


@dataclass(frozen=True)
class DataSpec:
    """Which table to use, and how to split and scale it. `path` outranks `source`."""

    name: str = "data"
    source: Source | None = None
    path: str | None = None
    target: str | None = None
    drop: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    test_fraction: float = 0.2
    test_path: str | None = None
    seed: int = 0
    scale: str = "standard"
    intercept: bool = True
