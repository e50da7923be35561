"""Where the weights start. The intercept always starts at 0."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array
from pipeline.errors import UserError


@runtime_checkable
class Init(Protocol):
    random: bool = True
    """Whether the seed matters."""

    def weights(self, features: int, seed: int) -> Array: ...


@dataclass(frozen=True)
class Zeros(Init):
    random = False

    def weights(self, features: int, seed: int) -> Array:
        return np.zeros(features)


@dataclass(frozen=True)
class Normal(Init):
    sigma: float = 1.0

    def __post_init__(self) -> None:
        if not 0 <= self.sigma <= 1e100:
            raise UserError(f"init.sigma={self.sigma} must lie between 0 and 1e100.")

    def weights(self, features: int, seed: int) -> Array:
        return self.sigma * np.random.default_rng(seed).standard_normal(features)
