"""Adam: each weight moves by η times its gradient's running mean over its root mean square."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.problem import Problem
from pipeline.core.rule import Memory
from pipeline.core.scale import DECAY, Scale
from pipeline.core.solvers.ruled import Ruled, check_decay
from pipeline.errors import UserError


@dataclass(frozen=True)
class Adam(Ruled):
    beta1: Annotated[float, DECAY] = 0.9
    beta2: Annotated[float, Scale("near_one", (0.0, 0.99999), (0.9, 0.9999))] = 0.999
    eps: Annotated[float, Scale("log", (1e-16, 1e4), (1e-8, 1e-2))] = 1e-8
    remembers = 2
    overshoot = math.inf  # its first step moves every weight by η, however large

    def __post_init__(self) -> None:
        super().__post_init__()
        check_decay("beta1", self.beta1)
        check_decay("beta2", self.beta2)
        if not 0 < self.eps < math.inf:
            raise UserError(f"solver.eps={self.eps} must be above 0.")

    def clock(self, t: float) -> tuple[float, ...]:
        """The means start at 0, and these factors undo that."""
        return 1 / (1 - self.beta1**t), 1 / (1 - self.beta2**t)

    def update(
        self, w: Array, g: Array, eta: Array, memory: Memory, clock: tuple[float, ...]
    ) -> tuple[Array, Array, Memory]:
        m = self.beta1 * memory[0] + (1 - self.beta1) * g
        v = self.beta2 * memory[1] + (1 - self.beta2) * g * g
        rate = eta / (np.sqrt(v * clock[1]) + self.eps)
        return w - rate * m * clock[0], rate, (m, v)

    def own_unit(self, problem: Problem) -> float:
        """η is a distance, so it counts in the power of ten nearest to the size of a weight."""
        return 10.0 ** round(math.log10(problem.weight_scale))

    def first_etas(self, problem: Problem) -> tuple[float, ...]:
        return (0.0001, 0.001, 0.01, 0.1, 1.0) if self.stochastic else (0.001, 0.01, 0.1, 1.0, 10.0)
