"""What goes into the loop, and what comes out."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from pipeline.core import outcome
from pipeline.core.arrays import Array
from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Constant, Schedule
from pipeline.core.solvers import Solver


@dataclass(frozen=True)
class Method:
    """What the trials of a batch share."""

    penalty: Penalty
    solver: Solver
    schedule: Schedule = field(default_factory=Constant)
    epochs: int = 1000
    tol: float = 1e-6
    seed: int = 0
    """Of the shuffling."""
    spacing: float = 0.1
    """The gap between checkpoints, as a fraction of the epochs so far."""
    counterparts: bool = False
    """Whether to find `Solution.counterpart`, which takes two more steps."""


@dataclass(frozen=True, eq=False)
class Points:
    """What tells the k trials of a batch apart."""

    eta: Array
    lam: Array
    scale: Array
    start: Array  # (k, p)

    def select(self, keep: Array) -> Points:
        return Points(self.eta[keep], self.lam[keep], self.scale[keep], self.start[keep])


@dataclass(frozen=True, eq=False)
class Solution:
    """Curves have shape (checkpoints, k), and are NaN after a trial's end."""

    weights: Array
    """(k, p); NaN for a diverged trial."""
    counterpart: Array
    """The weights an epoch later for a full-batch trial that ends swinging to and fro, else NaN."""
    outcome: Array
    epochs: Array
    last: Array
    """The index of the checkpoint at which each trial ended."""
    checkpoints: Array
    """Empty for exact trials, which have their last values and no curve."""
    objective: Array
    loss: Array
    certificate: Array
    gradients: Array
    """The cost so far, in gradients of all rows."""
    path: Array | None
    """(checkpoints, k, p), if it was asked for."""

    def final(self, curve: Array) -> Array:
        """Each trial's last value of a curve; NaN for a diverged one."""
        values = curve[self.last, np.arange(len(self.last))]
        return np.where(self.outcome == outcome.DIVERGED, np.nan, values)


@cache
def checkpoints(epochs: int, spacing: float) -> tuple[int, ...]:
    """Geometrically spaced epochs. Gaps are odd, so both phases of an oscillation are seen."""
    marks = [0]
    while marks[-1] < epochs:
        gap = max(1, int(marks[-1] * spacing))
        marks.append(min(epochs, marks[-1] + gap - 1 + gap % 2))
    return tuple(marks)
