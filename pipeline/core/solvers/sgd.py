"""Gradient descent on shuffled mini-batches. Each step's expectation is the full-batch step."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.compiled.steps import sgd_steps
from pipeline.core.mean_loss import RowLoss
from pipeline.core.objective import Objective
from pipeline.core.penalties import Penalty
from pipeline.core.problem import Problem
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver, State
from pipeline.errors import UserError


@dataclass(eq=False)
class Shuffling(State):
    rows: RowLoss
    rng: np.random.Generator


@dataclass(frozen=True)
class StochasticGradientDescent(Solver[Shuffling]):
    batch_size: int = 1
    unbiased: bool = True
    """False leaves out the factor n under `total`, a common slip: it then minimises `average`."""
    stochastic = True
    stable_below = 2.0
    safe_eta = 0.01
    caveat = "SGD needs far less"

    def __post_init__(self) -> None:
        if not (isinstance(self.batch_size, int) and self.batch_size >= 1):
            raise UserError(f"solver.batch_size={self.batch_size} must be a whole number from 1.")

    def refusal(self, penalty: Penalty, schedule: Schedule) -> str | None:
        if schedule.searches:
            return "backtracking needs the full gradient. Use solver=gd, or another schedule"
        return super().refusal(penalty, schedule)

    def first_etas(self, problem: Problem) -> tuple[float, ...]:
        return 0.001, 0.01, 0.1, 1.0, 10.0

    def start(self, problem: Problem, state: State, seed: int) -> Shuffling:
        rows = replace(problem.by_rows, design=problem.design.stacked())
        return Shuffling(rows, np.random.default_rng([seed, 1]), **vars(state))

    def step(self, objective: Objective, schedule: Schedule, state: Shuffling, epoch: int) -> None:
        rows, rng = state.rows, state.rng
        order, size = rng.permutation(rows.design.n), min(self.batch_size, rows.design.n)
        updates = -(-len(order) // size)
        factors = schedule.factor((epoch - 1) * updates + np.arange(1.0, updates + 1))
        if not self.unbiased:
            objective = replace(objective, scale=np.ones_like(objective.scale))
        if sgd_steps(objective, rows, state, order, size, factors):
            return
        for update, factor in enumerate(factors):
            index = order[update * size : (update + 1) * size]
            sample = rows.sample(index)
            w, eta = state.weights, state.eta * factor
            state.weights = objective.prox(w - eta * objective.gradient(w, sample), eta)
