"""The stages of a function's search. With validation, η and λ are both judged by the score."""

from dataclasses import replace
from typing import NamedTuple

from pipeline.results.candidates import Candidate, beats, choose
from pipeline.results.step_sizes import best_step
from pipeline.sweep.axis import ETA, LAMBDA, Axis, adjacent, refine, rounded
from pipeline.sweep.function.minima import best_trained
from pipeline.sweep.function.window import FunctionWindow
from pipeline.sweep.searching.etas import eta_by_cost, eta_limits
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.numbers import other_numbers
from pipeline.sweep.searching.proposal import Proposal, Stop
from pipeline.sweep.task import Stage, Window

_RESOLUTION = 2.5  # a decade is split once, into thirds: finer steps are lost in a score's noise
_WORTH_A_ROUND = 1e-3  # of the score: a smaller gain may be certain, but nobody would wait for it


def both_by_score(window: Window, history: History) -> Proposal:
    """A cross through the best trial: other λ at its η, and other η at its λ."""
    if not window.validated:
        return Proposal(stop=Stop.UNVALIDATED if window.lambda_moves else None)
    field, scale = history.field(window), window.scale
    if not (best := best_trained(field)) or not window.is_searched:
        return Proposal()
    if _rests_on_a_saddle(window, history):
        return Proposal(stop=Stop.SADDLE)
    points, is_gaining = list[tuple[float, float]](), _is_gaining(best, field, history)
    if window.lambda_moves:
        tried = sorted({c.lam for c in field if c.lam})
        line = {c.lam: c for c in field if c.eta == best.eta}
        axis = replace(LAMBDA, resolution=_RESOLUTION, high=window.top_lambda)
        lams = _along(axis, tried, Line(line, max(best.lam, tried[0]), best), is_gaining)
        assert isinstance(window, FunctionWindow)
        decades = window.decades if window.lambda_is_auto else []
        eta = best.eta
        if first := [lam for lam in decades if lam not in tried]:
            # A small step may lead by stopping early. Only a fit that gets far shows what λ does.
            lams, eta = first, (best_step(field) or best).eta
        points += [(eta, lam if lam in tried else _neat(lam, 1 / scale)) for lam in lams]
    if window.eta_moves:
        tried = sorted({c.eta for c in field})
        line = {c.eta: c for c in field if c.lam == best.lam}
        axis = replace(ETA, resolution=_RESOLUTION)
        # The best η is compared with its neighbours at least once at the λ that it is named with.
        etas = _along(axis, tried, Line(line, best.eta, best), is_gaining or len(line) == 1)
        points += [(eta if eta in tried else _neat(eta, scale), best.lam) for eta in etas]
    trials = [t for point in points for t in window.trials(*point, window.epochs, window.kind)]
    return Proposal(trials, Stop.LAMBDA_FOUND if window.lambda_moves else Stop.ETA_FOUND)


def _is_gaining(best: Candidate, field: list[Candidate], history: History) -> bool:
    """Whether the window's last round improved its score by more than a standard error."""
    rounds = {c: history.tables[c.trial].trials["round"].iloc[0] for c in field}
    before = choose([c for c in field if rounds[c] < max(rounds.values())])
    return before is None or _is_better(best, before)


def _is_better(one: Candidate, other: Candidate) -> bool:
    return beats(one, other) and other.score - one.score > _WORTH_A_ROUND * abs(other.score)


def _neat(value: float, unit: float) -> float:
    return rounded(value * unit, 2) / unit


class Line(NamedTuple):
    """The trials along one axis, by their value on it, with the other axis at its best."""

    trials: dict[float, Candidate]
    centre: float
    best: Candidate

    def is_level(self, value: float) -> bool:
        other = self.trials.get(value)
        return bool(other and other.usable and not _is_better(self.best, other))


def _along(axis: Axis, tried: list[float], line: Line, is_gaining: bool) -> list[float]:
    """Values past an edge, and while the score `is_gaining` also beside the best."""
    beside = adjacent(tried, line.centre)
    if is_gaining and (missing := [value for value in beside if value not in line.trials]):
        return missing

    def promising(edge: float) -> bool:
        """Scores are flat towards a small λ or η, so only a clear gain leads further down."""
        if edge == tried[-1] and line.is_level(edge) and (edge == line.centre or axis.takes_zero):
            return True
        return edge == line.centre and not any(map(line.is_level, beside))

    return refine(axis, tried, line.centre, promising, lambda x: not is_gaining or line.is_level(x))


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
