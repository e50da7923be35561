"""A function from one start, with the sizes that are measured there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.function.calling import FunctionLoss
from pipeline.core.function.shape import curvatures, reach
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem, Route, Shortcuts

_CALL_WORK = 200_000  # what a call of Python costs, in multiplications
_ROWS_PROBED = 10


@dataclass(frozen=True)
class Sizes:
    """Measured once on all training rows, and shared by the folds."""

    value: float
    slope: float
    curvature: float
    weight: float
    digit: float
    """The relative precision of the function's values."""

    @classmethod
    def at(cls, loss: FunctionLoss, start: Array) -> Sizes:
        noise, size = np.random.default_rng(0).standard_normal(len(start)), reach(start)
        values, gradients = loss.evaluate(np.array([start, start + size * noise / 100, noise]))
        here, beside, usual = np.linalg.norm(gradients, axis=1)
        # A tolerance is relative to the slope. A steep, far-off start must not loosen it, and a
        # start where the function is flat must not put it out of reach.
        usual = usual if usual > 0 else np.inf
        slope = float(min(np.fmax(here, beside / 100), usual)) or 1.0
        top = np.abs(curvatures(loss, start, size, np.ones(len(start)))[0]).max()
        curvature = float(top) or slope / size
        weight = max(min(size, here / curvature), size / 10)
        value = max(abs(values[0]), slope * weight)
        return cls(value, slope, curvature, weight, precision(values, gradients))


def precision(*results: Array) -> float:
    """That of float32 if any of the results has no more digits than that."""
    single = any(np.array_equal(r, r.astype(np.float32)) and (r % 2.0**-10).any() for r in results)
    return float(np.finfo(np.float32 if single else np.float64).eps)


@dataclass(frozen=True, eq=False)
class FunctionProblem(Problem):
    loss: FunctionLoss
    start: Array
    sizes: Sizes

    @cached_property
    def mask(self) -> Array:
        return np.ones(len(self.start))

    @property
    def origin_loss(self) -> float:
        return self.sizes.value

    @property
    def loss_scale(self) -> float:
        return self.sizes.value

    @property
    def gradient_scale(self) -> float:
        return self.sizes.slope

    @property
    def weight_scale(self) -> float:
        return self.sizes.weight

    @property
    def gradient_work(self) -> float:
        """A guess: each weight meets each row once going forward, and twice going back."""
        return _CALL_WORK + self.size * (3 * self.rows + 50)

    def top_curvature(self, ridge: float) -> float:
        """At the start. It is no bound elsewhere."""
        return self.sizes.curvature + ridge

    def route(self, start: Array, penalty: Penalty, rotates: bool, evaluations: float) -> Route:
        return Route(self.loss, start.copy(), self.mask, Shortcuts())

    @property
    def rows(self) -> int:
        return len(self.loss.rows[1]) if self.loss.rows else 1

    @property
    def outputs(self) -> int:
        return self.size

    @cached_property
    def row_curvature(self) -> float:
        rows = np.linspace(0, self.rows - 1, _ROWS_PROBED, dtype=int)[:, None]
        return max(Sizes.at(self.loss.sample(row), self.start).curvature for row in rows)

    def sampler(self) -> FunctionLoss:
        return self.loss
