"""A solver supplies a start and a step. The loop does the rest."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.objective import Objective
from pipeline.core.part import Part
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.schedules import Schedule

NUMPY_OVERHEAD = 100_000  # the calls of one step, counted in multiplications
_OF_A_RULE = ("rotates", "stable_below", "overshoot", "first_etas", "own_unit")


@dataclass(eq=False, kw_only=True)
class State:
    """The trials that are still running. Every array has a row for each.

    A solver changes it in place, and subclasses it for whatever else it remembers.
    """

    weights: Array  # (k, p)
    eta: Array  # (k, 1)
    gradient: Array | None = None
    """Of the smooth part at `weights`, where it is already known."""
    extra: dict[str, Array] = field(default_factory=dict)
    """Arrays by name, for code that works with any solver's state, such as the line search."""

    def select(self, keep: Array) -> Self:
        kept = copy(self)
        vars(kept).update({k: v[keep] for k, v in vars(self).items() if isinstance(v, np.ndarray)})
        kept.extra = {name: rows[keep] for name, rows in self.extra.items()}
        return kept

    def pop_gradient(self, objective: Objective) -> Array:
        gradient, self.gradient = self.gradient, None
        return objective.gradient(self.weights) if gradient is None else gradient


class Solver[S: State](Part):
    """Only `step` is required. The defaults assume nothing, and so take no shortcut."""

    claims: ClassVar = {
        "step": (*_OF_A_RULE, "advance", "leaps", "epoch_work"),
        "update": _OF_A_RULE,
    }

    stochastic: bool = False
    """Whether it samples rows, so that the seed matters."""
    rotates: bool = False
    """Whether it treats every direction alike, so that it may step in the Hessian's eigenbasis."""
    stable_below: float | None = None
    """For steps of about η ∇J: the η·L past which they diverge on any quadratic."""
    overshoot: float = 1.0
    """The factor by which J may rise on a way that converges."""
    settles: bool = False
    """Whether the noise of its sampling dies out, and so sets no floor."""
    passes: float = 1.0
    """The cost of an epoch, in gradients of all rows."""
    safe_eta: float = 1.0
    """The η·L to suggest when every trial diverged."""
    caveat: str = "a fold's own limit can be a little lower"
    """Why it may diverge below `stable_below` too."""

    def refusal(self, penalty: Penalty, schedule: Schedule) -> str | None:
        """Why it cannot run with these, if it cannot."""
        if penalty.kink and not penalty.has_prox:
            return "the penalty has a kink but no proximal map. Give it one, or use subgradient"
        return None

    def own_unit(self, problem: Problem) -> float | None:
        """What its η counts in, unless that is 1/L."""
        return None

    def first_etas(self, problem: Problem) -> tuple[float, ...]:
        """The values that `eta=auto` starts from, in that unit."""
        if self.stable_below is None:
            return 0.001, 0.01, 0.1, 1.0, 10.0, 100.0
        # Slow, safe, and past the edge, which lies further out where L is only a bound.
        return (0.1, 1.0, 10.0) if problem.quadratic else (1.0, 10.0, 100.0)

    def epoch_work(self, problem: Problem, schedule: Schedule) -> float:
        """The cost of one epoch of one trial, in multiplications."""
        if self.stochastic:
            return 10.0 * problem.rows * (problem.size + 10)
        return problem.gradient_work + NUMPY_OVERHEAD

    def updates(self, rows: int) -> int:
        """The steps in an epoch over so many rows, which the schedule counts."""
        return 1

    def state_size(self, problem: Problem) -> int:
        """The numbers that it holds for one trial."""
        return problem.size

    def leaps(self, problem: Problem, penalty: Penalty, schedule: Schedule) -> bool:
        """Whether any number of epochs costs about as much as a few."""
        return False

    def start(self, problem: Problem, state: State, seed: int) -> S | None:
        """A state of its own kind, if it needs more than `state` holds."""
        return None

    def step(self, objective: Objective, schedule: Schedule, state: S, epoch: int) -> None:
        """Run one epoch; the first is 1."""
        raise NotImplementedError

    def advance(
        self, objective: Objective, schedule: Schedule, state: S, start: int, stop: int
    ) -> None:
        """Go from the end of epoch `start` to the end of epoch `stop`."""
        for epoch in range(start + 1, stop + 1):
            self.step(objective, schedule, state, epoch)


def scheduled(
    objective: Objective,
    schedule: Schedule,
    state: State,
    t: int,
    origin: Array,
    gradient: Array,
    move: Callable[[Array], Array],
) -> Array:
    """`move(η)` from `origin`, with the η that the schedule gives update t."""
    if schedule.constant:
        return move(state.eta)
    if not schedule.searches:
        return move(state.eta * schedule.factor(np.array(float(t))))

    # Halve η until it is at most 1 / the curvature along the move. Measuring that with gradients
    # still works near the optimum, where a difference of objective values is lost in rounding.
    eta = np.minimum(state.eta, 2 * state.extra.get("accepted", state.eta))
    accepted = np.zeros(len(eta), bool)
    while True:
        weights = move(eta)
        state.extra["tries"] = state.extra.get("tries", 0) + ~accepted
        change = weights - origin
        bend = eta[:, 0] * row_dots(objective.gradient(weights) - gradient, change)
        accepted = np.isfinite(bend) & (bend <= row_dots(change, change) * (1 + 1e-9))
        accepted |= eta[:, 0] == 0
        if accepted.all():
            state.extra["accepted"] = eta
            return weights
        eta = np.where(accepted[:, None], eta, eta / 2)
