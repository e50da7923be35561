"""SAGA: g = ∇ᵢ(w) − ∇ᵢ(when row i was last drawn) + the mean of those kept gradients."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.problem import Problem
from pipeline.core.rule import Memory
from pipeline.core.solvers.ruled import Ruled


@dataclass(frozen=True)
class Saga(Ruled):
    """A row's gradient is its derivative times the row, so one number a row is kept."""

    batch_size: int | str = field(default=1, init=False)
    remembers = 1
    recalls = renews = settles = True
    stable_below = 2.0
    safe_eta = 0.01
    caveat = "steps on single rows need far less"

    def estimate(self, g: Array, memory: Memory, share: float) -> tuple[Array, Memory]:
        mean = memory[0]
        return g + mean, (mean + share * g,)

    def draw(self, rng: np.random.Generator, n: int) -> Array:
        """With replacement, as its theory has it."""
        return rng.integers(n, size=n)

    def first_etas(self, problem: Problem) -> tuple[float, ...]:
        """From the step that is proven to converge: a third of 1 / the largest L of one row."""
        proven = problem.top_curvature(0.0) / (3 * problem.row_curvature)
        return tuple(float(f"{proven * factor:.2g}") for factor in (0.1, 1, 10, 100))
