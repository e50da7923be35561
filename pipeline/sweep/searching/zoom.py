"""Proposes a window's next round. A pure function of its trials so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from pipeline.sweep.axis import rounded
from pipeline.sweep.searching.selection import (
    Candidate,
    beats,
    candidates,
    choose,
    one_standard_error,
)

_ETA_RATIO = 1.4  # neighbours this close differ little in epochs
_LAMBDA_RATIO = 1.1
_COARSE_RATIO = 1.5
_NEARLY = 1e-4  # a certificate from which more epochs are cheaper than a search for η
_DECADES = (10.0, 100.0, 1000.0)  # how far one round extends λ
_WEAK = 1e-3  # of the strong λ: above it a flat score is a plateau, not the limit of λ → 0


@dataclass(frozen=True)
class Freedom:
    """What the zoom may move in a window."""

    eta: bool
    eta_in_L: bool
    """Whether η counts in 1/L, and so follows λ."""
    full_batch: bool
    """Whether steps are exact, so that none below 1/L can do better than 1/L."""
    thrifty: bool
    """Whether trials cost so much that an η that nearly converges is good enough."""
    lam: bool
    lam_unit: float
    """New values of λ are round multiples of it."""
    strong_lam: float
    most_epochs: int
    negligible: float
    """A score that counts as perfect. It ends a search whose score would fall without end."""


class Point(NamedTuple):
    eta: float
    lam: float
    budget: int


class Proposal(NamedTuple):
    points: list[Point]
    stop_reason: str
    """Why the zoom ends, if there are no points."""


def propose(trials: pd.DataFrame, freedom: Freedom, tol: float) -> Proposal:
    field = candidates(trials)
    if not field:
        return Proposal([], "no setting was free of divergence")
    etas = trials["eta"] * trials["L"] if freedom.eta_in_L else trials["eta"]
    columns = (
        [rounded(eta, 9) for eta in etas],
        trials["lambda"].tolist(),
        trials["budget"].tolist(),
    )
    tried = set(map(Point, *columns))
    tried_lams = sorted({point.lam for point in tried})
    scored = len(field[0].folds) > 0
    least = min(candidate.lam for candidate in field)
    if any(c.converged or c.budget < freedom.most_epochs for c in field):
        field = _furthest(field)
    best = choose(field if scored else [c for c in field if c.lam == least])
    assert best is not None
    eta = rounded(best.eta * best.L if freedom.eta_in_L else best.eta, 9)

    def new(etas: Sequence[float], lams: Sequence[float]) -> list[Point]:
        points = (Point(eta, lam, best.budget) for lam in lams for eta in etas)
        return [point for point in points if point not in tried]

    one_over_L = eta / (best.eta * best.L)
    floor = min(eta, 1.01 * one_over_L) if freedom.full_batch and best.improves else 0.0
    slope = trials.loc[trials["trial"] == best.trial, "certificate"].item()
    search = freedom.eta and not (freedom.thrifty and (best.converged or slope < _NEARLY))
    new_etas = _move_eta(sorted({point.eta for point in tried}), eta, floor) if search else []
    if not scored:
        return Proposal(new(new_etas, tried_lams), "with no validation, only η could be refined")

    if freedom.eta and (safer := _rescue(trials, field, freedom.eta_in_L)):
        return Proposal(safer, "")

    profile = _Profile(field, tried_lams, best, tol * (abs(best.score) + freedom.negligible))
    longer = [Point(eta, lam, budget) for lam, budget in profile.starved(freedom.most_epochs)]
    longer = [point for point in longer if point not in tried]
    if longer:
        # Scores that are short of epochs would mislead the search for λ. A better η comes first,
        # since it is cheaper than ten times the epochs.
        return Proposal(new(new_etas, [best.lam]) or longer, "")

    if freedom.lam:
        lams, reason = _move_lambda(profile, freedom, float(trials["lambda_max"].iloc[0]))
        lams += [] if freedom.thrifty else _move_simplest(profile)
        lams = [rounded(lam / freedom.lam_unit, 3) * freedom.lam_unit for lam in lams]
    else:
        lams = []
        reason = "η needs no more refining" if freedom.eta else "η and λ are fixed values"
    points = new([eta, *new_etas], [best.lam, *lams])
    if search and not points and not freedom.thrifty and best.budget == trials["budget"].min():
        # The best λ came late, and has met only some values of η.
        points = new(sorted({point.eta for point in tried}), [best.lam])
    return Proposal(points, reason)


def _furthest(field: list[Candidate]) -> list[Candidate]:
    """For each λ and budget, the converged candidates, or else the one nearest its optimum.

    A tiny η can score well by stopping early. It may win, but following it would lead the search
    away from the λ that scores best at its optimum.
    """
    nearest: dict[tuple[float, int], Candidate] = {}
    for candidate in sorted(field, key=lambda c: (not c.converged, c.objective)):
        nearest.setdefault((candidate.lam, candidate.budget), candidate)
    return [c for c in field if c.converged or c is nearest[c.lam, c.budget]]


def _rescue(trials: pd.DataFrame, field: list[Candidate], in_L: bool) -> list[Point]:
    """η = 1/L for each added λ at which the η that was best elsewhere proved too large."""
    sound = {c.lam for c in field if c.improves}
    lost = trials[(trials["round"] > 0) & ~trials["lambda"].isin(sound)]
    return [
        Point(1.0 if in_L else rounded(1 / rows["L"].max(), 3), lam, int(rows["budget"].max()))
        for lam, rows in trials[trials["lambda"].isin(lost["lambda"])].groupby("lambda")
        if (rows["eta"] * rows["L"]).min() > 1.01
    ]


def _move_eta(tried: list[float], best: float, floor: float) -> list[float]:
    """Go a decade past an edge, or halve the gaps beside the best η. Nothing below `floor`."""
    i = tried.index(best)
    edges = [best / 10] * (i == 0) + [best * 10] * (i == len(tried) - 1)
    wide = [other for other in tried[max(i - 1, 0) : i + 2] if _apart(best, other, _ETA_RATIO)]
    between = [best * math.sqrt(other / best) for other in wide if other > floor]
    return [rounded(eta, 3) for eta in [eta for eta in edges if eta > floor] or between]


def _apart(a: float, b: float, ratio: float) -> bool:
    return max(a, b) > ratio * min(a, b)


class _Profile:
    """The validation score as a function of λ."""

    def __init__(
        self, field: list[Candidate], lams: list[float], best: Candidate, resolution: float
    ):
        self.best, self.resolution, self.field = best, resolution, field
        self.lams = [lam for lam in lams if lam > 0]
        self._at: dict[float, list[Candidate]] = defaultdict(list)
        for candidate in field:
            self._at[candidate.lam].append(candidate)
        self._leader = min(field, key=lambda c: c.score)
        self.below = [lam for lam in self.lams if lam < best.lam][-1:]
        self.above = [lam for lam in self.lams if lam > best.lam][:1]

    def score(self, lam: float) -> float:
        chosen = choose(self._at[lam])
        return chosen.score if chosen else math.inf

    def ties(self, lam: float) -> bool:
        return self.score(lam) <= self.best.score + self.resolution

    def level(self, one: float, other: float) -> bool:
        return abs(self.score(one) - self.score(other)) <= self.resolution

    def starved(self, most_epochs: int) -> list[tuple[float, int]]:
        """Values of λ that might win with more epochs, and the budget to give them."""
        wanted = []
        for lam in dict.fromkeys([self.best.lam, *self.below, self._leader.lam]):
            here = self._at[lam]
            if not here or any(candidate.converged for candidate in here):
                continue
            longest = min(here, key=lambda c: (-c.budget, c.score))
            before = min((c.score for c in here if c.budget < longest.budget), default=math.inf)
            overfits = beats(self.best, longest) and longest.train_loss < self.best.train_loss
            improving = longest.unfinished and longest.score < before - self.resolution
            if improving and not overfits and longest.budget < most_epochs:
                wanted.append((lam, min(most_epochs, 10 * longest.budget)))
        return wanted


def _move_lambda(profile: _Profile, freedom: Freedom, lambda_max: float) -> tuple[list[float], str]:
    """Extend past an edge that is as good as the best, or else split the gaps beside the best."""
    lams, best, strong = profile.lams, profile.best.lam, freedom.strong_lam
    low, high = lams[0], lams[-1]
    ceiling = strong / _WEAK if math.isnan(lambda_max) else lambda_max
    decade_up = next((lam for lam in lams if lam > 9.9 * low), None)
    flat = decade_up is not None and low <= _WEAK * strong and profile.level(low, decade_up)

    further = []
    if best and (low >= strong or (profile.ties(low) and not flat)):
        further += [min(low, ceiling) / factor for factor in _DECADES]
    if profile.ties(high):
        further += [high * factor for factor in _DECADES if high * factor < 9.9 * ceiling]
    if further:
        return further, "no new value of λ is left beyond the edge"
    if not best or (flat and all(profile.level(lam, best) for lam in lams if lam < best)):
        within = "" if profile.best.converged else " within this budget of epochs"
        return [], f"the validation score is flat as λ → 0: the penalty does not help{within}"
    if best >= ceiling:
        # Every λ up here gives the same model, and a better one may lie just below.
        below = max((lam for lam in lams if lam < 0.99 * ceiling), default=ceiling)
        reason = "the best λ leaves no weight: the features do not help"
        return _thirds(below, ceiling, _COARSE_RATIO), reason

    beside = profile.below + profile.above
    if all(profile.level(lam, best) for lam in beside):
        return [], "the validation score stopped improving: it is level on both sides of the best λ"
    ratio = _COARSE_RATIO if freedom.thrifty else _LAMBDA_RATIO
    between = [lam for other in beside for lam in _thirds(best, other, ratio)]
    within = f"the best λ is known to within {ratio - 1:.0%}"
    return between, f"the validation score stopped improving: {within}"


def _move_simplest(profile: _Profile) -> list[float]:
    """Split the gap in which the score passes one standard error above the best."""
    simplest = one_standard_error(profile.field, profile.best)
    assert simplest is not None
    beyond = [lam for lam in profile.lams if lam > simplest.lam > 0]
    return _thirds(simplest.lam, beyond[0], _COARSE_RATIO) if beyond else []


def _thirds(one: float, other: float, ratio: float) -> list[float]:
    """Two points between them in log space, unless they are within the ratio."""
    return [one * (other / one) ** (i / 3) for i in (1, 2)] if _apart(one, other, ratio) else []
