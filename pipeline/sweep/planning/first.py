"""The trials that a window begins with: what the user typed, and what `auto` stands for."""

import math
from collections.abc import Iterator

from pipeline.errors import UserError
from pipeline.results.schema import Kind
from pipeline.sweep.spec import Trial
from pipeline.sweep.task import Window


def first_trials(window: Window) -> Iterator[Trial]:
    auto = window.first_lambdas()
    for index, grid in window.grids.items():
        for lam in grid.lam.values(window.lambda_max, auto):
            yield from _of_grid(window, index, lam, guided=window.guide is not None)


def first_trials_at(window: Window, lam: float, guided: bool) -> list[Trial]:
    return [trial for index in window.grids for trial in _of_grid(window, index, lam, guided)]


def _of_grid(window: Window, index: int, lam: float, guided: bool) -> list[Trial]:
    """Beside a guide, only the values of η that the user typed are scored."""
    if window.kind == Kind.EXACT:
        return [Trial(index, Kind.EXACT, None, lam, 0)]
    given = window.grids[index].eta
    typed = given.values(window.one_over_l(lam), auto=())
    kinds = dict.fromkeys(window.first_etas(lam) if given.auto else (), Kind.RACE)
    if not guided:
        kinds = dict.fromkeys(kinds, Kind.STEPS)
    kinds |= dict.fromkeys(typed, Kind.STEPS)
    if not all(0 < eta < math.inf for eta in kinds):
        raise UserError(f"At lambda={lam:g}, L or eta leaves the range of a float.")
    return [Trial(index, kind, eta, lam, window.epochs) for eta, kind in kinds.items()]
