"""Polyak's heavy ball: v ← β v + g, w ← w − η v."""

from dataclasses import dataclass
from typing import Annotated

from pipeline.core.arrays import Array
from pipeline.core.problem import Problem
from pipeline.core.rule import Memory
from pipeline.core.scale import DECAY
from pipeline.core.solvers.ruled import Ruled, check_decay


@dataclass(frozen=True)
class Momentum(Ruled):
    beta: Annotated[float, DECAY] = 0.9
    remembers = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_decay("beta", self.beta)

    def update(
        self, w: Array, g: Array, eta: Array, memory: Memory, clock: tuple[float, ...]
    ) -> tuple[Array, Array, Memory]:
        v = self.beta * memory[0] + g
        return w - eta * v, eta / (1 - self.beta), (v,)

    @property
    def rotates(self) -> bool:  # type: ignore[override]
        return not self.stochastic

    @property
    def stable_below(self) -> float:  # type: ignore[override]
        return 2 * (1 + self.beta)

    @property
    def overshoot(self) -> float:  # type: ignore[override]
        """Near the limit, an error first grows to about 1.5 / (1 − β) times its size."""
        return 1 / (1 - self.beta) ** 2

    def first_etas(self, problem: Problem) -> tuple[float, ...]:
        if self.stochastic:
            return 0.0001, 0.001, 0.01, 0.1, 1.0, 10.0
        return (0.01, 0.1, 1.0, 10.0) if problem.quadratic else (0.1, 1.0, 10.0, 100.0)
