"""What the loop and the solvers need of a function to minimise. `linear/` has one such problem."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from pipeline.core.arrays import Array

if TYPE_CHECKING:
    from pipeline.core.objective import Objective
    from pipeline.core.penalties import Penalty
    from pipeline.core.rule import Rule
    from pipeline.core.solvers import State


class MeanLoss(Protocol):
    """The function without its penalty, for the weights W (k, p) of k trials."""

    def gradient(self, W: Array) -> Array: ...

    def evaluate(self, W: Array) -> tuple[Array, Array]:
        """The value (k,) and the gradient (k, p)."""


class Sampler(MeanLoss, Protocol):
    """A mean over rows. Only SAGA and SVRG need the last two methods."""

    def sample(self, index: Array) -> Sampler:
        """Of some rows. Over all samples of one size, its mean is that of the whole."""

    def derivatives(self, W: Array) -> Array:
        """Of each row's loss by its predictions: (k, outputs, rows)."""

    def combined(self, derivatives: Array) -> Array:
        """The gradient that those derivatives make."""


class Shortcuts:
    """Faster ways to take the same steps. A method that returns False has done nothing.

    `factors` multiply η at each step, and `done` steps came before them.
    """

    def constant_steps(self, objective: Objective, state: State, count: int, done: int) -> bool:
        """Plain gradient steps of one size."""
        return False

    def full_steps(
        self, objective: Objective, rule: Rule, state: State, factors: Array, done: int
    ) -> bool:
        return False

    def sampled_steps(
        self,
        objective: Objective,
        rule: Rule,
        state: State,
        order: Array,
        size: int,
        factors: Array,
        done: int,
    ) -> bool:
        """Whole epochs over the rows in `order`, `size` at a time."""
        return False


@dataclass(frozen=True, eq=False)
class Route:
    """How a problem wants a batch to step: in which coordinates, and with which shortcuts."""

    mean_loss: MeanLoss
    start: Array
    mask: Array
    shortcuts: Shortcuts

    def back(self, W: Array) -> Array:
        """From the route's coordinates to the problem's."""
        return W


class Problem(Protocol):
    """Its sizes set the tolerances and the first step sizes, so that units change no outcome."""

    @property
    def mask(self) -> Array:
        """For each parameter, 1 if the penalty applies to it and 0 if not."""

    @property
    def is_weight(self) -> Array:
        """For each parameter, False if it is an intercept."""
        return self.mask > 0

    @property
    def size(self) -> int:
        return len(self.mask)

    @property
    def origin_loss(self) -> float:
        """The loss where a trial starts, but for its `init`. Far above it, a trial has diverged."""

    @property
    def loss_scale(self) -> float:
        """A typical size of the loss, which tells progress from rounding."""

    @property
    def gradient_scale(self) -> float:
        """What a certificate is relative to."""

    @property
    def weight_scale(self) -> float:
        """About how far a weight has to move."""

    @property
    def gradient_work(self) -> float:
        """The cost of one trial's gradient and step, in multiplications."""

    @property
    def quadratic(self) -> bool:
        """Whether the loss is, so that its curvature is the same everywhere."""
        return False

    def top_curvature(self, ridge: float) -> float:
        """The Hessian's largest eigenvalue or a bound on it, with `ridge` added under the mask."""

    def route(self, start: Array, penalty: Penalty, rotates: bool, evaluations: float) -> Route:
        """For about so many `evaluations`, by a solver that `rotates` or not."""

    def leaps(self, penalty: Penalty) -> bool:
        """Whether any number of constant gradient steps costs about as much as a few."""
        return False

    @property
    def rows(self) -> int:
        """How many rows the loss is a mean of. The members below are for solvers that sample."""
        return 1

    @property
    def outputs(self) -> int:
        """The predictions for one row."""
        return 1

    @property
    def row_curvature(self) -> float:
        """The largest curvature of one row's loss."""
        raise NotImplementedError

    def sampler(self) -> Sampler:
        raise NotImplementedError
