"""The stages that find λ by the validation score, and certify the fits that are chosen."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from pipeline.results.candidates import Candidate, choose, one_standard_error
from pipeline.results.schema import Kind
from pipeline.results.tables import standard_error
from pipeline.sweep.axis import LAMBDA, PARABOLA, adjacent, refine, rounded
from pipeline.sweep.searching.history import History, trusted
from pipeline.sweep.searching.proposal import Proposal, Stop
from pipeline.sweep.task import Window

_COARSE = replace(LAMBDA, resolution=1.5)  # for values of λ that do not decide the winner
_ROUNDED = 0.99  # values are rounded, so one counts as at a mark from this share of the mark
_WEAK = 1e-3  # of the strong λ: above it a flat score is a plateau, not the limit of λ → 0
_LONG_WALK = 12  # values of λ. A longer walk takes three a round, so as not to run out of rounds
_OF_ERROR = 0.02  # of the best score's standard error: a smaller gain is not worth a round of fits
_WIDE = 90.0  # a parabola over two decades may miss a dip, so one side is tried regardless
_OVERFITTED = 0.25  # a score this much above the best will not come down again at a smaller λ
_RISING = 0.05  # one this much above it may soon be, and the fits further down are the slowest


def lambda_by_score(window: Window, history: History) -> Proposal:
    if not window.lambda_moves or history.working_guide(window):
        return Proposal()
    if not window.validated:
        return Proposal(stop=Stop.UNVALIDATED)
    field = history.field(window)
    if not (best := choose(trusted(field))):
        return Proposal()
    profile = Profile(field, best, history.zoom.tol * (abs(best.score) + window.perfect_score))
    lams, stop = _around_the_best(window, profile)
    lams += _beside_the_simplest(window, profile)
    lams += _below_a_plateau(window, profile, min(lams + profile.lams))

    trials = []
    for lam in _neat(window, lams):
        eta = None if best.exact else best.eta * window.eta_unit(lam) / window.eta_unit(best.lam)
        if lam not in profile.lams:
            trials += window.trials(eta, lam, window.epochs, window.kind)
    return Proposal(trials, stop)


def certify(window: Window, history: History) -> Proposal:
    """Rough trials are enough to rank by. Those that may be shipped run again without a budget."""
    field = history.field(window)
    if window.kind != Kind.EXACT or not (best := choose(field)):
        return Proposal()
    chosen = (c for c in (best, one_standard_error(field, best)) if c and c.rough)
    return Proposal([trial for c in chosen for trial in window.trials(None, c.lam, 0, Kind.EXACT)])


def _neat(window: Window, lams: list[float]) -> list[float]:
    """With three digits. Rounding does not carry a value off the grid of a walk."""
    if lams and window.walks:
        top, ratio = window.first_lambdas()[-1], window.lambda_reach[0]
        rungs = [top / ratio ** round(math.log(top / lam, ratio)) for lam in lams]
        pairs = zip(rungs, lams, strict=True)
        lams = [
            rung if math.isclose(rung, lam, rel_tol=1 - _ROUNDED) else lam for rung, lam in pairs
        ]
    unit = window.scale if all(grid.lam.auto for grid in window.grids.values()) else 1.0
    return [rounded(lam / unit, 3) * unit for lam in lams]


class Profile:
    """The score as a function of λ. Scores within `resolution` of each other are level."""

    def __init__(self, field: list[Candidate], best: Candidate, resolution: float) -> None:
        self.best, self.field, self.resolution = best, trusted(field), resolution
        self.lams = sorted({c.lam for c in field if c.lam > 0})
        self.error = float(standard_error(best.folds))
        self._at: dict[float, list[Candidate]] = defaultdict(list)
        for candidate in self.field:
            self._at[candidate.lam].append(candidate)

    def excess(self, lam: float) -> float:
        chosen = choose(self._at[lam])
        return chosen.score - self.best.score if chosen else math.inf

    def as_good_as_best(self, lam: float) -> bool:
        return self.excess(lam) <= self.resolution

    def level(self, one: float, other: float, slack: float = 1.0) -> bool:
        return abs(self.excess(one) - self.excess(other)) <= slack * self.resolution


def _around_the_best(window: Window, profile: Profile) -> tuple[list[float], Stop]:
    lams, best, top = profile.lams, profile.best.lam, window.top_lambda
    if lams[0] > top:  # every value so far gives the same model
        return [top, top / 10], Stop.NO_SIGNAL
    bottomed = _is_flat_at_the_bottom(window, profile)
    flat_to_zero = bottomed and all(profile.level(lam, best) for lam in lams if lam < best)
    if flat_to_zero and best < top and not profile.as_good_as_best(lams[-1]):
        return [], Stop.NO_PENALTY

    def promising(edge: float) -> bool:
        if edge != lams[0]:
            return profile.as_good_as_best(edge)
        if edge >= window.strong_lambda:  # up there, a score says nothing of what lies below
            return True
        return (best == 0 or profile.as_good_as_best(edge)) and not bottomed

    reach = window.lambda_reach
    is_costly = len(reach) == 1  # each fit is, so that a round goes just one value further
    if window.walks and is_costly and len(lams) > _LONG_WALK:
        reach = tuple(reach[0] ** i for i in (1, 2, 3))
    axis = replace(LAMBDA, high=_ROUNDED * top, reach=reach)
    centre, stop = max(best, lams[0]), Stop.LAMBDA_FOUND
    if best >= axis.high:  # all values from there up are alike, so look beside the first of them
        centre, stop = next(lam for lam in lams if lam >= axis.high), Stop.NO_SIGNAL
        axis = replace(axis, resolution=_COARSE.resolution)
    new = refine(axis, lams, centre, promising, lambda lam: profile.level(lam, centre, PARABOLA))
    # A parabola saves fits. Under a kink the score has corners, so only costly fits risk it there.
    is_smooth = math.isnan(window.lambda_max)
    is_inside = bool(new) and all(lams[0] < lam < lams[-1] for lam in (best, *new))
    if window.walks and is_inside and (is_smooth or is_costly):
        return _at_the_vertex(profile), stop
    return new, stop


def _at_the_vertex(profile: Profile) -> list[float]:
    """The lowest point of a parabola through the best λ and its neighbours, if that gains."""
    best = profile.best.lam
    beside = adjacent(profile.lams, best)
    (x, y), (dx, dy) = (math.log(lam / best) for lam in beside), map(profile.excess, beside)
    if not math.isfinite(dx + dy):
        return [lam for other in beside for lam in LAMBDA.between(best, other)]
    bend = (dy / y - dx / x) / (y - x)
    move = (x - dx / x / bend) / 2 if bend > 0 else 0.0
    enough = np.fmax(profile.resolution, _OF_ERROR * profile.error)
    gains = bend * move**2 > enough and abs(move) > math.log(LAMBDA.resolution)
    if not gains and y - x > math.log(_WIDE) and max(dx, dy) > PARABOLA * enough:
        return [best * math.exp(x / 2 if dx < dy else y / 2)]
    return [best * math.exp(move)] if gains else []


def _is_flat_at_the_bottom(window: Window, profile: Profile) -> bool:
    """Whether the lowest decade is level, and so low that λ → 0 would change no more."""
    low = profile.lams[0]
    decade_up = next((lam for lam in profile.lams if lam > _ROUNDED * 10 * low), None)
    is_weak = low <= _WEAK * window.strong_lambda
    return decade_up is not None and is_weak and profile.level(low, decade_up)


def _beside_the_simplest(window: Window, profile: Profile) -> list[float]:
    """The gap above the one-standard-error choice, where a still larger λ may qualify."""
    simplest = one_standard_error(profile.field, profile.best)
    beyond = [lam for lam in profile.lams if simplest and lam > simplest.lam > 0]
    if not (simplest and beyond):
        return []
    low, high = simplest.lam, beyond[0]
    if not (window.walks and math.isfinite(rise := profile.excess(high) - profile.excess(low))):
        return _COARSE.between(low, high)
    # Try where a straight line between the two scores is one standard error above the best. The
    # true score bends below that line, so this λ should still qualify.
    room = profile.error - profile.excess(low)
    lam = low * (high / low) ** (room / rise) if rise > room else low
    return [lam] if lam > _COARSE.resolution * low and profile.best.lam > profile.lams[0] else []


def _below_a_plateau(window: Window, profile: Profile, low: float) -> list[float]:
    """A value in each decade from `low` down to the weak λ, or just the next if the score rises."""
    rise, size = profile.excess(profile.lams[0]), abs(profile.best.score)
    if rise > _OVERFITTED * size:
        return []
    if window.walks and window.epochs and low < profile.lams[0]:
        return []  # a walk of rough fits is still on its way down
    decades = math.floor(math.log10(max(low / window.weak_lambda, 1)))
    if decades and rise > _RISING * size:
        is_short_walk = window.walks and window.epochs and len(profile.lams) <= _LONG_WALK
        return [low / (window.lambda_reach[0] if is_short_walk else 10)]
    return [low / 10**i for i in range(1, decades + 1)]
