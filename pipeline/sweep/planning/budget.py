"""How many epochs `epochs=auto` allows, and how many trials share a batch.

Both follow from the shape of the problem and never from a clock, so they repeat on any machine.
"""

import math

from pipeline.core.loop import checkpoints
from pipeline.core.problem import Problem
from pipeline.sweep.spec import Setting

_MOST_EPOCHS = 1_000_000
_SGD_EPOCHS = 100
# In units of about one multiplication, of which a core does some 1e10 a second.
_FIRST_WORK = 3e8
_MOST_WORK = 3e10
_BATCH_WORK = 2e10
_BATCH_NUMBERS = 4_000_000  # in the largest array of a batch; a step holds about ten such


def leaps(problem: Problem, setting: Setting) -> bool:
    return setting.solver.value.leaps(problem, setting.penalty.value, setting.schedule.value)


def epoch_work(problem: Problem, setting: Setting) -> float:
    return setting.solver.value.epoch_work(problem, setting.schedule.value)


def is_costly(problem: Problem, setting: Setting) -> bool:
    """Whether a trial that is only there to show a bad η would take seconds."""
    return not leaps(problem, setting) and 100 * epoch_work(problem, setting) > _FIRST_WORK


def budgets(problem: Problem, setting: Setting) -> tuple[int, int]:
    """The epochs of the first round, and the most that the zoom may raise them to."""
    if setting.epochs is not None:
        return setting.epochs, setting.epochs
    if setting.solver.value.stochastic:
        return _SGD_EPOCHS, _SGD_EPOCHS
    if leaps(problem, setting):
        return _MOST_EPOCHS, _MOST_EPOCHS

    def affordable(work: float, least: int) -> int:
        decades = math.floor(math.log10(work / epoch_work(problem, setting)))
        return int(min(max(10**decades, least), _MOST_EPOCHS))

    first, schedule = affordable(_FIRST_WORK, 100), setting.schedule.value
    decays = not (schedule.constant or schedule.searches)  # then more epochs bring little
    return first, first if decays else affordable(_MOST_WORK, 1000)


def batch_limit(problem: Problem, setting: Setting, budget: int) -> int:
    """As many trials as fit in memory, and few enough that an interruption loses little."""
    design = problem.design
    marks = len(checkpoints(budget, setting.spacing))
    by_memory = _BATCH_NUMBERS // max(design.p, marks, design.n * design.is_sparse)
    work = 0.0 if leaps(problem, setting) else budget * epoch_work(problem, setting)
    return max(1, min(by_memory, 1024, max(32, int(_BATCH_WORK / (work + 1)))))
