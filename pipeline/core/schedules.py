"""How the step size changes with t, the number of the update, from 1."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array


@runtime_checkable
class Schedule(Protocol):
    constant: bool = False
    """Whether every step is η itself."""
    searches: bool = False
    """Whether a step is halved until it descends."""

    def factor(self, t: Array) -> Array:
        """What η is multiplied by."""
        return np.ones_like(t)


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
class Backtracking(Schedule):
    searches = True
