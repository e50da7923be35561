"""A solver supplies a start state and a step. The loop does the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.objective import Objective
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.schedules import Schedule


@dataclass(eq=False)
class State:
    """The trials that are still running. Solvers change it in place."""

    weights: Array  # (k, p)
    eta: Array  # (k, 1)
    gradient: Array | None = None
    """Of the smooth part at `weights`, where it is already known."""
    extra: dict[str, Array] = field(default_factory=dict)
    """A solver's own arrays, a row per trial."""
    shared: Any = None
    """What a solver keeps for the whole batch."""

    def select(self, keep: Array) -> "State":
        gradient = None if self.gradient is None else self.gradient[keep]
        extra = {name: rows[keep] for name, rows in self.extra.items()}
        return State(self.weights[keep], self.eta[keep], gradient, extra, self.shared)

    def pop_gradient(self, objective: Objective) -> Array:
        gradient, self.gradient = self.gradient, None
        return objective.gradient(self.weights) if gradient is None else gradient


@runtime_checkable
class Solver(Protocol):
    stochastic: bool = False
    """Whether it samples rows. Otherwise it must treat every direction alike, as GD does."""
    stable_below: float = 2.0
    """The greatest η·L at which it converges on a quadratic."""

    def refusal(self, penalty: Penalty, schedule: Schedule) -> str | None:
        """Why it cannot run with these, if it cannot."""
        if penalty.kink and type(penalty).prox is Penalty.prox:
            return "the penalty has a kink but no proximal map. Give it one, or use subgradient"
        return None

    def start(self, problem: Problem, state: State, seed: int) -> None:
        """Add what it needs to the state."""
        return None

    def step(self, objective: Objective, schedule: Schedule, state: State, epoch: int) -> None:
        """Run one epoch; the first is 1."""

    def advance(
        self, objective: Objective, schedule: Schedule, state: State, start: int, stop: int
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
    while True:
        weights = move(eta)
        change = weights - origin
        bend = eta[:, 0] * row_dots(objective.gradient(weights) - gradient, change)
        accepted = np.isfinite(bend) & (bend <= row_dots(change, change) * (1 + 1e-9))
        accepted |= eta[:, 0] == 0
        if accepted.all():
            state.extra["accepted"] = eta
            return weights
        eta = np.where(accepted[:, None], eta, eta / 2)
