"""Chooses the winner. Pure functions of the trials table, which holds no test score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.outcome import CONVERGED, UNFINISHED
from pipeline.results.record import standard_error

_SAME = 1e-4  # objectives or scores that differ by this fraction are one optimum, short of `tol`
_NEAR = 1e-3  # the other of the two may then differ by this much, and it is still no coincidence


@dataclass(frozen=True, eq=False)
class Candidate:
    """A setting that diverged nowhere and has finite scores, averaged over its seeds."""

    trial: int
    """The trial of its first seed. Showing the best seed's would overstate the setting."""
    seeds: int
    window: int
    problem: int
    eta: float
    lam: float
    converged: bool
    """Exact, or converged without a stalled fold, whose score depends on where it stopped."""
    unfinished: bool
    cost: float
    """In gradients of all rows."""
    objective: float
    """Under `average`."""
    score: float
    folds: Array

    @property
    def exact(self) -> bool:
        return math.isnan(self.eta)

    @property
    def improves(self) -> bool:
        """Whether its step is small enough to go on towards the optimum."""
        return self.converged or self.unfinished


def candidates(trials: pd.DataFrame) -> list[Candidate]:
    starts = [column for column in trials.columns if column.partition(".")[0] == "init"]
    # As text, since NaN marks an exact trial or a key that does not apply, and equals nothing.
    keys = zip(
        *(map(str, trials[c].tolist()) for c in ("window", "eta", "lambda", "budget", *starts)),
        strict=True,
    )
    ids: dict[tuple[str, ...], int] = {}
    group = np.array([ids.setdefault(key, len(ids)) for key in keys])
    _, first, seeds = np.unique(group, return_index=True, return_counts=True)

    def column(name: str) -> Array:
        return trials[name].to_numpy()

    def mean(values: Array) -> Array:
        return np.bincount(group, values) / seeds

    outcome, per_fold = column("outcome"), np.array(trials["score_folds"].tolist())
    folds = np.array([mean(fold) for fold in per_fold.T]).reshape(-1, len(first)).T
    converged = (outcome == CONVERGED) & (column("stalled_folds") == 0) | np.isnan(column("eta"))
    columns = [
        column("trial")[first],
        seeds,
        *(column(name)[first] for name in ("window", "problem", "eta", "lambda")),
        mean(converged) == 1,
        mean(outcome == UNFINISHED) > 0,
        mean(np.fmax(column("gradients"), column("epochs"))),
        mean(column("final_objective") / column("scale")),
        mean(column("score")),
    ]
    usable = mean(column("diverged") | (column("diverged_folds") > 0)) == 0
    usable &= np.isfinite(folds).all(axis=1)
    rows = zip(*(values[usable].tolist() for values in columns), folds[usable], strict=True)
    return [Candidate(*row) for row in rows]


def beats(one: Candidate, other: Candidate) -> bool:
    """By more than one standard error of their paired difference, and by more than rounding."""
    margin = max(float(standard_error(other.folds - one.folds)), _SAME * abs(other.score))
    return other.score - one.score > margin


def choose(field: Sequence[Candidate]) -> Candidate | None:
    """The winner of candidates that share their validation rows."""
    if not field:
        return None
    if not len(field[0].folds):
        if len({candidate.problem for candidate in field}) > 1:
            return None
        return _fastest(min(field, key=lambda c: (not c.converged, c.objective)), field)
    # Where the optimum is known, it speaks for every trial on the way to it.
    solved = {candidate.problem for candidate in field if candidate.exact}
    ranked = [c for c in field if c.exact or c.problem not in solved]
    ranked.sort(key=lambda c: (c.score, -c.lam))
    best = next((candidate for candidate in ranked if candidate.converged), ranked[0])
    return ranked[0] if beats(ranked[0], best) else _fastest(best, field)


def _fastest(best: Candidate, field: Sequence[Candidate]) -> Candidate:
    """Of those that step to the same optimum or score level with it, the quickest."""
    floor = 1e-9 * max((abs(c.objective) for c in field if c.converged), default=0.0)

    def arrives(c: Candidate) -> bool:
        gap, excess = abs(c.objective - best.objective) - floor, c.score - best.score
        if c.converged:
            return gap <= _SAME * abs(best.objective) and not excess - floor > _NEAR * abs(
                best.score
            )
        level = abs(excess) <= _SAME * abs(best.score) and gap <= _NEAR * abs(best.objective)
        return best.exact and level

    same = [c for c in field if c.problem == best.problem and not c.exact and arrives(c)]
    fastest = min(same, key=lambda c: (not c.converged, c.cost, c.trial), default=best)
    return fastest if best.converged else best


def furthest(field: Sequence[Candidate]) -> Candidate | None:
    """The best step size on one problem: the first to converge, or else the lowest."""
    steps = [candidate for candidate in field if not candidate.exact]
    return min(steps, key=lambda c: (0, c.cost) if c.converged else (1, c.objective), default=None)


def one_standard_error(
    field: Sequence[Candidate], winner: Candidate, guide: int | None = None
) -> Candidate | None:
    """The largest λ of the winner's window or guide that scores within a standard error of it."""
    if len(winner.folds) < 2:
        return None
    limit = winner.score + float(standard_error(winner.folds))
    near = [
        c
        for c in field
        if c.window in (winner.window, guide)
        and c.score <= limit
        and c.converged >= winner.converged
    ]
    largest = max(c.lam for c in near)
    return winner if largest == winner.lam else choose([c for c in near if c.lam == largest])
