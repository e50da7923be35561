"""How the step size changes with t, the number of the update, from 1."""

from dataclasses import dataclass, replace
from typing import Annotated, Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.scale import Scale
from pipeline.errors import UserError


@runtime_checkable
class Schedule(Protocol):
    constant: bool = False
    """Whether every step is η itself."""
    searches: bool = False
    """Whether a step is halved until it descends."""

    def factor(self, t: Array) -> Array:
        """What η is multiplied by."""
        return np.ones_like(t)

    def over(self, updates: int) -> Schedule:
        """For a budget of so many."""
        return self


@dataclass(frozen=True)
class Constant(Schedule):
    constant = True


@dataclass(frozen=True)
class Inverse(Schedule):
    def factor(self, t: Array) -> Array:
        return 1.0 / t


@dataclass(frozen=True)
class InverseSqrt(Schedule):
    def factor(self, t: Array) -> Array:
        return 1.0 / np.sqrt(t)


@dataclass(frozen=True)
class Cosine(Schedule):
    """Up from 0 in a line over the share `warmup` of the budget, and then down to 0."""

    warmup: Annotated[float, Scale("linear", (0.0, 0.9), (0.0, 0.3))] = 0.0
    updates: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.warmup < 1:
            raise UserError(f"schedule.warmup={self.warmup} must be at least 0, and below 1.")

    def over(self, updates: int) -> Schedule:
        return replace(self, updates=updates)

    def factor(self, t: Array) -> Array:
        done, warmup = np.minimum((t - 1) / self.updates, 1.0), self.warmup
        falling = (1 + np.cos(np.pi * (done - warmup) / (1 - warmup))) / 2
        return np.where(done < warmup, done / (warmup or 1), falling)


@dataclass(frozen=True)
class Backtracking(Schedule):
    searches = True
