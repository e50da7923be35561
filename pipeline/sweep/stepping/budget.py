"""How many epochs `auto` allows, and how many trials share a batch.

All follow from the shape of the problem and never from a clock, so they repeat on any machine.
Work counts in multiplications, of which a core does some 1e10 a second.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from pipeline.core.problem import Problem
from pipeline.core.trials import Method, checkpoints

VALUES_OF_A_RANGE = 8  # about so many windows share an allowance, where a number has a range

_USUAL_EPOCHS, _MOST_EPOCHS = 100, 1_000_000
_FIT_WORK = 3e8  # for a fit that has to find the optimum by itself
_FIRST_HEAT_WORK = 1e7  # for one that the race may give more epochs later
_RACE_WORK = 3e10  # for all of a solver's trials at the best λ
_MAP_WORK = 2e9  # for those at other λ, which only draw the map of outcomes
_FEWEST_EPOCHS, _FEWEST_RUNS = 25, 16  # what even the largest table is allowed
_BATCH_WORK = 2e10  # the most that an interruption loses
_BATCH_NUMBERS = 4_000_000  # in the largest array of a batch; a step holds about ten such
_PATH_NUMBERS = 30_000_000  # in the weights of all fits of an exact batch
_MOST_TRIALS = 1024  # in a batch


@dataclass(frozen=True, eq=False)
class Work:
    """Of a solver that takes steps. `fixed` is the user's own number of epochs, if any."""

    problem: Problem
    method: Method
    fixed: int | None
    guided: bool

    @cached_property
    def per_epoch(self) -> float:
        """Of one fit. 0 where any number of epochs costs about as much as a few."""
        solver, schedule = self.method.solver, self.method.schedule
        if solver.leaps(self.problem, self.method.penalty, schedule):
            return 0.0
        return solver.epoch_work(self.problem, schedule)

    @property
    def first_epochs(self) -> int:
        if self.fixed is not None:
            return self.fixed
        if not self.per_epoch:
            return _MOST_EPOCHS
        work = _FIRST_HEAT_WORK if self.guided else _FIT_WORK
        epochs = 10 ** math.floor(math.log10(work / self.per_epoch))
        if self.method.solver.stochastic or epochs < _USUAL_EPOCHS:
            epochs = _USUAL_EPOCHS
        if self.guided and self.allowance() < _FEWEST_RUNS * epochs:
            return _FEWEST_EPOCHS * max(1, int(self.allowance() / _FEWEST_RUNS / _FEWEST_EPOCHS))
        return min(epochs, _MOST_EPOCHS)

    @property
    def most_epochs(self) -> int:
        """A longer run is worth its cost only if it can converge, and goes on the same way."""
        solver, schedule = self.method.solver, self.method.schedule
        is_noisy = solver.stochastic and not solver.settles
        fits_its_budget = schedule.over(1) != schedule.over(2)
        if self.fixed is not None or is_noisy or fits_its_budget:
            return self.first_epochs
        return _MOST_EPOCHS

    def allowance(self, sharers: int = 1) -> float:
        if self.fixed is not None or not self.per_epoch:
            return math.inf
        return max(_RACE_WORK / self.per_epoch / sharers, _FEWEST_RUNS * _FEWEST_EPOCHS)

    def affords_a_map(self, points: int) -> bool:
        return points * self.first_epochs * self.per_epoch <= _MAP_WORK

    @property
    def too_costly_to_explore(self) -> bool:
        """Whether a trial that only shows a bad η would take seconds, with all its folds."""
        return not self.guided and _USUAL_EPOCHS * self.per_epoch > _FIT_WORK

    def batch_limit(self, epochs: int, predictions: int, least: int = 32) -> int:
        """As many trials as fit in memory, and few enough that an interruption loses little.

        A trial holds so many `predictions` at once, and `least` trials gain from sharing a step.
        """
        problem = self.problem
        marks = len(checkpoints(epochs, self.method.spacing))
        # A solver's state is held about three times over, where a step's arrays are ten.
        state = self.method.solver.state_size(problem) // 3
        by_memory = _BATCH_NUMBERS // max(problem.size, state, marks, predictions)
        by_work = max(least, int(_BATCH_WORK / (epochs * self.per_epoch + 1)))
        return max(1, min(by_memory, by_work, _MOST_TRIALS))


def path_limit(problem: Problem, fits: int) -> int:
    """The exact trials of one batch."""
    numbers = max(fits * problem.size, problem.rows // 4)
    return max(1, min(_MOST_TRIALS, _PATH_NUMBERS // numbers))
