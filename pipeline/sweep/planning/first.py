"""The trials that a window begins with: what the user typed, and what `auto` stands for."""

import math
from collections.abc import Iterator, Sequence

from pipeline.errors import UserError
from pipeline.results.schema import Kind
from pipeline.sweep.planning.study import Study
from pipeline.sweep.spec import Trial
from pipeline.sweep.task import Window

_LEAST_STEPS = 3  # down from the top, in the first round
_WALKING_ROUNDS = 8  # with fewer, a walk down λ might end before the score has turned


def first_trials(window: Window, study: Study) -> Iterator[Trial]:
    auto, rounds = window.first_lambdas(), study.zoom.rounds
    if window.walks and window.epochs and rounds:
        yield from _rough_start(window, study, auto)
        auto = ()
    for index, grid in window.grids.items():
        for lam in grid.lam.values(window.lambda_max, auto):
            yield from _of_grid(window, index, lam, guided=window.guide is not None)


def _rough_start(window: Window, study: Study, lams: Sequence[float]) -> list[Trial]:
    """The largest few values of λ, or down to the least at which a window that it guides starts."""
    count = 1 + max(2 * len(window.lambda_reach), _LEAST_STEPS)
    low = lams[-count:][0] if study.zoom.rounds >= _WALKING_ROUNDS else 0.0
    guided = (other for other in study.windows if other.guide == window.id)
    low = min([low, *(lam for other in guided for lam in other.first_lambdas())])
    index = next(index for index, grid in window.grids.items() if grid.lam.auto)
    return [Trial(index, Kind.EXACT, None, lam, window.epochs) for lam in lams if lam >= low]


def first_trials_at(window: Window, lam: float, guided: bool) -> list[Trial]:
    return [trial for index in window.grids for trial in _of_grid(window, index, lam, guided)]


def _of_grid(window: Window, index: int, lam: float, guided: bool) -> list[Trial]:
    """Beside a guide, only the values of η that the user typed are scored."""
    if window.kind == Kind.EXACT:
        return [Trial(index, Kind.EXACT, None, lam, 0)]
    given = window.grids[index].eta
    typed = given.values(window.one_over_l(lam), auto=())
    auto = window.first_etas(lam) if given.auto else ()
    kinds = dict.fromkeys(auto, Kind.RACE if guided else Kind.STEPS)
    kinds |= dict.fromkeys(typed, Kind.STEPS)
    if not all(0 < eta < math.inf for eta in kinds):
        raise UserError(f"At lambda={lam:g}, L or eta leaves the range of a float.")
    return [Trial(index, kind, eta, lam, window.epochs) for eta, kind in kinds.items()]
