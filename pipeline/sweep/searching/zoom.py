"""Proposes a window's next round. A pure function of the trials so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from pipeline.core.linear.lambdas import weak_lambda
from pipeline.sweep.axis import ETA, LAMBDA, refine, rounded
from pipeline.sweep.planning import budget
from pipeline.sweep.planning.grids import per_decade, trials_at
from pipeline.sweep.planning.window import Trial, Window
from pipeline.sweep.searching.selection import Candidate, choose, furthest, one_standard_error

_COARSE = replace(LAMBDA, resolution=1.5)  # for values of λ that do not decide the winner
_ENDS = replace(ETA, resolution=2.0)  # for those of η that only bound the good ones
_WEAK = 1e-3  # of the strong λ: above it a flat score is a plateau, not the limit of λ → 0
PARABOLA = 8.0  # between three even points, one dips by at most 1/8 of its rise to an outer one
_OVERFITTED = 0.25  # a score this much above the best will not come down again at a smaller λ


@dataclass(frozen=True, eq=False)
class Tried:
    """A window's trials so far, and those of them that can win."""

    trials: Sequence[Trial]
    field: Sequence[Candidate]


class Proposal(NamedTuple):
    trials: list[Trial]
    """Some may have run already."""
    stop_reason: str
    """Why the zoom ends, if none is new."""


def propose(window: Window, tried: Tried, tol: float) -> Proposal:
    """For a window that is judged by its own scores."""
    if not tried.field:
        return Proposal([], "no setting was free of divergence")
    lams, field = sorted({trial.lam for trial in tried.trials}), _sound(tried.field)
    scored = len(field[0].folds) > 0
    least = min(candidate.lam for candidate in field)
    best = choose(field if scored else [c for c in field if c.lam == least])
    assert best is not None
    etas = _next_etas(window, tried.trials, best)
    if not scored:
        return Proposal(
            _untried(window, tried, etas, lams), "it needs validation to compare values of λ"
        )

    new_lams, reason = list[float](), _without_lambda(window)
    if any(grid.lam.movable for grid in window.grids.values()):
        new_lams, reason = _next_lambdas(window, _Profile(window, field, lams, best, tol))
    trials = _untried(
        window, tried, [_eta_of(window, best.eta, best.lam), *etas], [best.lam, *new_lams]
    )
    if not etas and not new_lams and any(grid.eta.movable for grid in window.grids.values()):
        # The best λ may have come late, and have met only some values of η.
        trials = _untried(window, tried, _etas_of(window, tried.trials), [best.lam])
    return Proposal(trials, reason)


def propose_at(window: Window, tried: Tried, lam: float) -> Proposal:
    """For a window whose guide has found the best λ: only η is left to search."""
    here = [trial for trial in tried.trials if trial.lam == lam]
    trials = [t for i, grid in window.grids.items() for t in trials_at(window, i, grid, [lam])]
    if _spent(window, tried.trials):
        return Proposal(trials, "more values of η would cost too much")
    if here:
        best = furthest([candidate for candidate in tried.field if candidate.lam == lam])
        trials += _untried(window, tried, _next_etas(window, here, best), [lam])
    return Proposal(trials, _without_lambda(window))


def propose_around(
    window: Window, tried: Sequence[Trial], lam: float, best: float, low: float, high: float
) -> list[Trial]:
    """Values of η beside the `best` at this λ, and past both ends of the good ones, if any are."""
    if _spent(window, tried) or not any(grid.eta.movable for grid in window.grids.values()):
        return []
    etas = _etas_of(window, [trial for trial in tried if trial.lam == lam])
    eta = _eta_of(window, best, lam)
    new = refine(ETA, etas, eta, lambda edge: edge == eta)
    for end, side in ((low, -1), (high, 1)) if low > 0 else ():
        i = etas.index(end := _eta_of(window, end, lam)) + side
        new += _ENDS.between(end, etas[i]) if 0 <= i < len(etas) else [end * 10**side]
    return _untried(window, Tried(tried, ()), [rounded(x, 3) for x in new], [lam])


def _spent(window: Window, tried: Sequence[Trial]) -> bool:
    """Whether `eta=auto` has done all the work that it may beside a guide."""
    auto = window.guide is not None and all(grid.eta.auto for grid in window.grids.values())
    return auto and len({(trial.eta, trial.lam) for trial in tried}) >= budget.allowance(window)


def _without_lambda(window: Window) -> str:
    moves = window.takes_steps and any(grid.eta.movable for grid in window.grids.values())
    if not moves and any(grid.spans for grid in window.grids.values()):
        return "its ranges need no more refining"
    return "η needs no more refining" if moves else "only fixed values were given"


def _sound(field: Sequence[Candidate]) -> list[Candidate]:
    """For each λ, the converged candidates, or else the one nearest its optimum.

    A tiny η can score well by stopping early. It may win, but following it would lead the search
    away from the λ that scores best at its optimum. Where none converges, scores are all there is.
    """
    nearest: dict[float, Candidate] = {}
    for candidate in sorted(field, key=lambda c: (not c.converged, c.objective)):
        nearest.setdefault(candidate.lam, candidate)
    some = any(candidate.converged for candidate in field)
    return [c for c in field if c.converged or c is nearest[c.lam] or not some]


def _unit(window: Window, lam: float) -> float:
    """Of η. Where it was given in 1/L, it follows L from one λ to another."""
    if not any(grid.eta.items for grid in window.grids.values()):
        return window.unit(lam)
    relative = all(all(grid.eta.relative) for grid in window.grids.values())
    return 1 / window.L(lam) if relative else 1.0


def _eta_of(window: Window, eta: float | None, lam: float) -> float:
    """In its unit; 0 for an exact trial."""
    return rounded((eta or 0.0) / _unit(window, lam), 9) if window.takes_steps else 0.0


def _etas_of(window: Window, trials: Sequence[Trial]) -> list[float]:
    return sorted({_eta_of(window, trial.eta, trial.lam) for trial in trials})


def _untried(
    window: Window, tried: Tried, etas: Sequence[float], lams: Sequence[float]
) -> list[Trial]:
    """Every start and seed of the window, at each of these points that has no trial yet."""
    known = {(_eta_of(window, trial.eta, trial.lam), trial.lam) for trial in tried.trials}
    epochs = budget.epochs(window)
    return [
        Trial(grid, eta * _unit(window, lam) if eta else None, lam, epochs)
        for lam, eta in product(lams, etas)
        if (eta, lam) not in known
        for grid in window.grids
    ]


def _next_etas(window: Window, tried: Sequence[Trial], best: Candidate | None) -> list[float]:
    if not window.takes_steps or not any(grid.eta.movable for grid in window.grids.values()):
        return []
    etas, solver, floor = _etas_of(window, tried), window.setting.solver.value, 0.0
    eta = _eta_of(window, best.eta, best.lam) if best else etas[0]
    plain = solver.stable_below and solver.overshoot == 1 and not solver.stochastic
    if best and best.improves and plain:
        # No exact gradient step below 1/L does better than 1/L.
        floor = min(eta, 1.01 * _eta_of(window, 1 / window.L(best.lam), best.lam))
    axis = replace(ETA, low=floor, high=math.inf if best else eta)
    return [rounded(x, 3) for x in refine(axis, etas, eta, lambda edge: edge == eta)]


class _Profile:
    """The validation score as a function of λ."""

    def __init__(
        self, window: Window, field: list[Candidate], lams: list[float], best: Candidate, tol: float
    ) -> None:
        self.best, self.field, self.lams = best, field, [lam for lam in lams if lam > 0]
        # A score that counts as perfect ends a search in which it would fall for ever.
        perfect = abs(window.problem.null_loss) * (0.1 if window.loss.value.classifies else 1e-6)
        self._resolution = tol * (abs(best.score) + perfect)
        self._at: dict[float, list[Candidate]] = defaultdict(list)
        for candidate in field:
            self._at[candidate.lam].append(candidate)

    def excess(self, lam: float) -> float:
        chosen = choose(self._at[lam])
        return chosen.score - self.best.score if chosen else math.inf

    def ties(self, lam: float) -> bool:
        return self.excess(lam) <= self._resolution

    def level(self, one: float, other: float, slack: float = 1.0) -> bool:
        return abs(self.excess(one) - self.excess(other)) <= slack * self._resolution


def _next_lambdas(window: Window, profile: _Profile) -> tuple[list[float], str]:
    lams, reason = _around_the_best(window, profile)
    simplest = one_standard_error(profile.field, profile.best)
    if simplest and (beyond := [lam for lam in profile.lams if lam > simplest.lam > 0]):
        lams += _COARSE.between(simplest.lam, beyond[0])
    if not window.takes_steps:
        lams += _below_a_plateau(window, profile, min(lams + profile.lams))
    unit = window.scale if all(grid.lam.auto for grid in window.grids.values()) else 1.0
    return [rounded(lam / unit, 3) * unit for lam in lams], reason


def _around_the_best(window: Window, profile: _Profile) -> tuple[list[float], str]:
    lams, best, top = profile.lams, profile.best.lam, window.top_lambda
    low, strong = lams[0], window.strong_lambda
    decade_up = next((lam for lam in lams if lam > 9.9 * low), None)
    flat = decade_up is not None and low <= _WEAK * strong and profile.level(low, decade_up)
    if low > top:
        return [top, top / 10], ""
    if not best or (flat and all(profile.level(lam, best) for lam in lams if lam < best)):
        within = "" if profile.best.converged else " within this budget of epochs"
        if best < top and not profile.ties(lams[-1]):
            return [], f"the validation score is flat as λ → 0: the penalty does not help{within}"

    def promising(edge: float) -> bool:
        """Above the strong λ, a score that is level says nothing of what lies below."""
        if edge == low and low >= strong:
            return True
        return profile.ties(edge) and not (edge == low and flat)

    density = per_decade(window)
    decades = 3 if window.takes_steps else 1 if window.setting.penalty.value.kink else 2
    reach = tuple(10 ** (i / density) for i in range(1, decades * density + 1))
    axis = replace(_COARSE if best >= top else LAMBDA, high=0.99 * top, reach=reach)
    best = min(best, min((lam for lam in lams if lam >= 0.99 * top), default=best)) or low
    new = refine(axis, lams, best, promising, lambda lam: profile.level(lam, best, PARABOLA))
    if profile.best.lam >= 0.99 * top:
        return new, "no λ scores better than one that leaves next to no weight"
    return new, "the validation score stopped improving around the best λ"


def _below_a_plateau(window: Window, profile: _Profile, low: float) -> list[float]:
    """Decades down to where the penalty frees the last direction, which may hold the signal."""
    if profile.excess(profile.lams[0]) > _OVERFITTED * abs(profile.best.score):
        return []
    weak = window.scale * weak_lambda(window.problem, window.setting.penalty.value)
    return [low / 10**i for i in range(1, 1 + math.floor(math.log10(max(low / weak, 1))))]
