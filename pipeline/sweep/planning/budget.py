"""How many epochs and trials `auto` allows, and how many trials share a batch.

All follow from the shape of the problem and never from a clock, so they repeat on any machine.
Work counts in multiplications, of which a core does some 1e10 a second.
"""

import math

from pipeline.core.trials import checkpoints
from pipeline.sweep.planning.window import Window

_LEAST_EPOCHS, _MOST_EPOCHS = 100, 1_000_000
_FIT_WORK = 3e8  # for a fit that has to find the optimum by itself
_GUIDED_FIT_WORK = 1e7  # for one that has only to show how good its η is
_GUIDED_WORK = 3e9  # for all such fits of a window
_BATCH_WORK = 2e10  # the most that an interruption loses
_BATCH_NUMBERS = 4_000_000  # in the largest array of a batch; a step holds about ten such
_PATH_NUMBERS = 30_000_000  # in the weights of all fits of an exact batch


def epochs(window: Window) -> int:
    setting, solver = window.setting, window.setting.solver.value
    if not solver.takes_steps:
        return 0
    if setting.epochs is not None:
        return setting.epochs
    if solver.stochastic:
        return _LEAST_EPOCHS
    if not window.epoch_work:
        return _MOST_EPOCHS
    work = _FIT_WORK if window.guide is None else _GUIDED_FIT_WORK
    decades = math.floor(math.log10(work / window.epoch_work))
    return int(min(max(10**decades, _LEAST_EPOCHS), _MOST_EPOCHS))


def is_costly(window: Window) -> bool:
    """Whether a trial that is only there to show a bad η would take seconds."""
    return _LEAST_EPOCHS * window.epoch_work > _FIT_WORK


def allowance(window: Window) -> float:
    """How many points of its own choosing the zoom may try in a window whose λ a guide finds."""
    work = epochs(window) * window.epoch_work * window.fits
    return _GUIDED_WORK / work if work else math.inf


def batch_limit(window: Window, budget: int) -> int:
    """As many trials as fit in memory, and few enough that an interruption loses little."""
    design, size = window.problem.design, window.problem.size
    if not window.takes_steps:
        return max(1, min(1024, _PATH_NUMBERS // max(window.fits * size, design.n // 4)))
    marks = len(checkpoints(budget, window.setting.spacing))
    # A solver's state is held about three times over, where a step's arrays are ten.
    state = window.setting.solver.value.state_size(window.problem) // 3
    predictions = design.n * design.is_sparse * window.problem.outputs
    by_memory = _BATCH_NUMBERS // max(size, state, marks, predictions)
    by_work = max(32, int(_BATCH_WORK / (budget * window.epoch_work + 1)))
    return max(1, min(by_memory, 1024, by_work))
