"""The stages of a function's search. With validation, η and λ are both judged by the score."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from pipeline.results.candidates import Candidate, beats, choose
from pipeline.sweep.axis import ETA, LAMBDA, Axis, refine, rounded
from pipeline.sweep.function.window import FunctionWindow
from pipeline.sweep.searching.etas import eta_by_cost, eta_limits
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.numbers import other_numbers
from pipeline.sweep.searching.proposal import Proposal, Stop
from pipeline.sweep.task import Window

Stage = Callable[[Window, History], Proposal]

_RESOLUTION = 2.5  # a decade is split once, into thirds: finer steps are lost in a score's noise


def both_by_score(window: Window, history: History) -> Proposal:
    """A cross through the best trial: other λ at its η, and other η at its λ."""
    if not window.validated:
        return Proposal(stop=Stop.UNVALIDATED if window.lambda_moves else None)
    field, own = history.field(window), cast(FunctionWindow, window)
    if not (best := choose(field)) or not window.is_searched:
        return Proposal()
    if _rests_on_a_saddle(window, history):
        return Proposal(stop=Stop.SADDLE)
    points, scale = list[tuple[float, float]](), window.scale
    if window.lambda_moves:
        line = {c.lam: c for c in field if c.eta == best.eta and c.lam}
        is_auto = any(grid.lam.auto for grid in window.grids.values())
        first = own.decades if is_auto and len({c.lam for c in field if c.lam}) < 2 else []
        axis = replace(LAMBDA, resolution=_RESOLUTION, high=window.top_lambda)
        tried = [c.lam for c in field if c.lam]
        lams = first or _along(axis, tried, line, max(best.lam, min(tried)), best, 1 / scale)
        points += [(best.eta, lam) for lam in lams]
    if window.eta_moves:
        line = {c.eta: c for c in field if c.lam == best.lam}
        axis = replace(ETA, resolution=_RESOLUTION)
        etas = _along(axis, [c.eta for c in field], line, best.eta, best, scale)
        points += [(eta, best.lam) for eta in etas]
    trials = [t for point in points for t in window.trials(*point, window.epochs, window.kind)]
    return Proposal(trials, Stop.LAMBDA_FOUND if window.lambda_moves else Stop.ETA_FOUND)


def _along(
    axis: Axis,
    tried: Sequence[float],
    line: dict[float, Candidate],
    centre: float,
    best: Candidate,
    unit: float,
) -> Iterator[float]:
    """New values for one axis. `line` has those that ran with the other axis at its best."""
    values = sorted({*tried})
    place = values.index(centre)
    beside = values[max(place - 1, 0) : place + 2]
    if missing := [value for value in beside if value not in line]:
        return iter(missing)

    def level(value: float) -> bool:
        return value in line and line[value].usable and not beats(best, line[value])

    def promising(edge: float) -> bool:
        """Scores are flat towards a small λ or η, so only a clear gain leads further down."""
        if edge == values[-1] and level(edge) and (edge == centre or axis.takes_zero):
            return True
        return edge == centre and not any(level(value) for value in beside if value != edge)

    return (rounded(x * unit, 2) / unit for x in refine(axis, values, centre, promising, level))


def _rests_on_a_saddle(window: Window, history: History) -> bool:
    """Whether its best trial does. No other step size would then help."""
    if best := choose(history.field(window)):
        trials = history.tables[best.trial].trials
        return trials["saddle"][trials["trial"] == best.trial].item()
    return False


def _by_cost(stage: Stage) -> Stage:
    """Under validation, the cost judges η only where the best trial converges."""

    def applied(window: Window, history: History) -> Proposal:
        if _rests_on_a_saddle(window, history):
            return Proposal(stop=Stop.SADDLE)
        best = choose(history.field(window)) if window.validated else None
        return Proposal() if best and not best.converged else stage(window, history)

    return applied


STAGES: dict[str, Stage] = {
    "score": both_by_score,
    "eta": _by_cost(eta_by_cost),
    "numbers": other_numbers,
    "limits": _by_cost(eta_limits),
}
