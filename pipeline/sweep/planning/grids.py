"""The trials that a window begins with: what the user typed, and what `auto` stands for."""

import math
from collections.abc import Iterator, Sequence

from pipeline.errors import UserError
from pipeline.sweep.axis import rounded
from pipeline.sweep.planning import budget
from pipeline.sweep.planning.window import Trial, Window
from pipeline.sweep.spec import Grid

_CHEAP_PATH = 1e6  # multiplications in a gradient, up to which a denser path costs only moments
_COSTLY_PATH = 1e8  # and from which on every λ costs about a second
_ETA_ROUNDS = 3  # of a guided window's allowance, the map of η and λ takes at most one part


def first_trials(window: Window) -> Iterator[Trial]:
    auto = _auto_lambdas(window)
    if window.guide is not None:
        points = len(auto) * len(_auto_etas(window))
        auto = auto if points <= budget.allowance(window) * (1 - 1 / _ETA_ROUNDS) else []
    for index, grid in window.grids.items():
        yield from trials_at(window, index, grid, grid.lam.values(window.lambda_max, auto))


def trials_at(window: Window, index: int, grid: Grid, lams: Sequence[float]) -> Iterator[Trial]:
    """The grid's first values of η, at each λ."""
    epochs = budget.epochs(window)
    if not window.takes_steps:
        yield from (Trial(index, None, lam, epochs) for lam in lams)
        return
    auto = _auto_etas(window)
    for lam in lams:
        unit = 1 / window.L(lam)
        etas = grid.eta.values(unit, [c * window.unit(lam) for c in auto])
        if not all(0 < value < math.inf for value in (unit, *etas)):
            raise UserError(f"At lambda={lam:g}, L or eta leaves the range of a float.")
        yield from (Trial(index, eta, lam, epochs) for eta in etas)


def per_decade(window: Window) -> int:
    """Values of λ. An exact fit starts from its neighbour's, so a dense path costs little."""
    if window.takes_steps:
        return 1
    problem, corners = window.problem, window.setting.penalty.value.kink > 0
    if problem.gradient_work > _COSTLY_PATH:
        return 3
    cheap = problem.gradient_work < _CHEAP_PATH
    density = 10 if problem.loss.quadratic and (cheap or not corners) else 6 if cheap else 3
    return density * (2 if corners else 1)


def _auto_lambdas(window: Window) -> list[float]:
    """Ascending. A guided window's are among its guide's, so that their optima are known."""
    density, design = per_decade(window), window.problem.design
    strong, alone = window.strong_lambda / window.scale, window.takes_steps and window.guide is None
    if math.isnan(window.lambda_max):
        power = round(math.log10(strong)) + 1
        decades = 6 if alone or window.problem.loss.quadratic else 5
        lams = [rounded(10 ** (power - i / density), 3) for i in range(decades * density + 1)]
    else:
        # With more features than rows, the path fits every row within about two decades.
        decades = 4 if alone else 3 if design.n > design.p else 2
        top = window.top_lambda / window.scale
        decades += round(math.log10(top / strong))
        lams = [top / 10 ** (i / density) for i in range(decades * density + 1)]
    return [window.scale * lam for lam in reversed(lams)]


def _auto_etas(window: Window) -> tuple[float, ...]:
    """In units of 1/L."""
    solver = window.setting.solver.value
    if solver.stable_below and not solver.stochastic and budget.is_costly(window):
        # One quick, safe step. A fold's L exceeds the whole's by at most the ratio of their rows.
        share = window.workload.partition.training_share
        return (rounded(0.95 * solver.stable_below * share, 3),)
    return solver.first_etas(window.problem)
