"""Solvers that apply a `Rule` to each weight, after the gradient of all rows or of a mini-batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.objective import Objective
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.rule import Rule, composed
from pipeline.core.scale import BATCH
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State
from pipeline.errors import UserError

_DRAWN = 1 << 20  # rows whose order is drawn at once


@dataclass(eq=False)
class RuleState(State):
    memory: Array  # (k, remembers, p)
    kept: Array  # (k, outputs, rows): each row's derivative, for a rule that recalls them
    rows: int
    sampler: Any  # the problem's `Sampler`, if the solver samples
    rng: np.random.Generator


@dataclass(frozen=True)
class Ruled(Solver[RuleState], Rule):
    """A solver that is just a `Rule`: a subclass writes `update`, and this class does the rest."""

    batch_size: Annotated[int | str, BATCH] = "all"

    def __post_init__(self) -> None:
        size = self.batch_size
        if size != "all" and not (isinstance(size, int) and size >= 1):
            raise UserError(f"solver.batch_size={size} must be a whole number from 1, or all.")

    @property
    def stochastic(self) -> bool:  # type: ignore[override]
        return self.batch_size != "all"

    @property
    def rule(self) -> Rule:
        return self

    def refusal(self, penalty: Penalty, schedule: Schedule) -> str | None:
        if schedule.searches:
            why = "the full gradient" if self.stochastic else "steps along the gradient"
            return f"backtracking needs {why}. Use solver=gd, or another schedule"
        return super().refusal(penalty, schedule)

    def updates(self, rows: int) -> int:
        return -(-rows // self._size(rows))

    def state_size(self, problem: Problem) -> int:
        kept = problem.rows * problem.outputs * self.rule.recalls
        return problem.size * (1 + self.rule.remembers) + kept

    def epoch_work(self, problem: Problem, schedule: Schedule) -> float:
        moves = 20 * self.rule.remembers * problem.size * self.updates(problem.rows)
        full = super().epoch_work(problem, schedule) if self.stochastic else problem.gradient_work
        return self.passes * full + moves

    def start(self, problem: Problem, state: State, seed: int) -> RuleState:
        (k, p), rule = state.weights.shape, self.rule
        return RuleState(
            memory=np.zeros((k, rule.remembers, p)),
            kept=np.zeros((k, problem.outputs, problem.rows if rule.recalls else 0)),
            rows=problem.rows,
            sampler=problem.sampler() if self.stochastic else None,
            rng=np.random.default_rng([seed, 1]),
            **vars(state),
        )

    def draw(self, rng: np.random.Generator, n: int) -> Array:
        """The rows of one epoch."""
        return rng.permutation(n)

    def step(self, objective: Objective, schedule: Schedule, state: RuleState, epoch: int) -> None:
        self.take(objective, schedule, state, epoch - 1, epoch)

    def advance(
        self, objective: Objective, schedule: Schedule, state: RuleState, start: int, stop: int
    ) -> None:
        most = max(_DRAWN // state.rows, 1) if self.stochastic else _DRAWN
        for first in range(start, stop, most):
            self.take(objective, schedule, state, first, min(first + most, stop))

    def take(
        self, objective: Objective, schedule: Schedule, state: RuleState, start: int, stop: int
    ) -> None:
        """The epochs after `start` up to `stop`: compiled where that pays, or in NumPy."""
        n, rule = state.rows, self.rule
        size, done = self._size(n), start * self.updates(n)
        factors = schedule.factor(np.arange(done + 1.0, stop * self.updates(n) + 1))
        if self.stochastic:
            order = np.concatenate([self.draw(state.rng, n) for _ in range(start, stop)])
            if objective.shortcuts.sampled_steps(
                objective, rule, state, order, size, factors, done
            ):
                return
            batches: Iterable[Array | None] = (
                e[i : i + size] for e in order.reshape(-1, n) for i in range(0, n, size)
            )
        elif objective.shortcuts.full_steps(objective, rule, state, factors, done):
            return
        else:
            batches = [None] * len(factors)
        own, kind = type(rule), type(objective.penalty)
        move = composed(own.estimate, own.update, kind.derivative, kind.prox)
        memory = tuple(state.memory.transpose(1, 0, 2))
        for t, (factor, index) in enumerate(zip(factors.tolist(), batches, strict=True), done + 1):
            g = objective.scaled(self._gradient(objective, state, index))
            when = rule.clock(float(t)), 1.0 if index is None else len(index) / n
            eta = state.eta if factor == 1 else state.eta * factor
            step = state.weights, g, eta, objective.strength, memory, when
            state.weights, memory = move((rule, objective.penalty), *step)
        state.gradient = None
        if rule.remembers:
            state.memory = np.stack(memory, axis=1)

    def _gradient(self, objective: Objective, state: RuleState, index: Array | None) -> Array:
        """Of the mean loss."""
        if index is None:
            return objective.mean_loss.gradient(state.weights)
        sample, rule = state.sampler.sample(index), self.rule
        if not rule.recalls:
            return sample.gradient(state.weights)
        now = sample.derivatives(state.weights)
        change = now - state.kept[:, :, index]
        if rule.renews:
            state.kept[:, :, index] = now
        return sample.combined(change)

    def _size(self, n: int) -> int:
        return min(self.batch_size, n) if isinstance(self.batch_size, int) else n


def check_decay(key: str, value: float) -> None:
    if not 0 <= value < 1:
        raise UserError(f"solver.{key}={value} must be at least 0, and below 1.")
