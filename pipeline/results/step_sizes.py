"""What one window's trials at one λ say of η. The search and every sentence use this one answer."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pipeline.core.outcome import DIVERGED
from pipeline.results.candidates import Candidate, by_cost, of_each_trial, over_seeds
from pipeline.results.schema import StepFacts, Winner
from pipeline.results.tables import Tables

GOOD = 2.0
"""Times the least cost, up to which a step size counts as good."""
LEVEL = 1.1
"""Costs within this factor are not told apart: it is the usual gap between checkpoints."""
_MARGIN = 2.0  # a step that is this much smaller than one that bounced may still hold


def best_step(field: Sequence[Candidate], by_score: bool = False) -> Candidate | None:
    """The cheapest to arrive. If none did, the one that scores best, or else that got lowest.

    A step that bounces comes last, however low it got: a longer run would not improve on it.
    """
    steps = [c for c in field if c.usable and not c.exact]
    if arrived := [c for c in steps if c.arrived]:
        return min(arrived, key=by_cost)
    lowered = [c for c in steps if c.lowered]
    steady = [] if by_score else _steady(lowered)
    return min(steady or lowered, key=lambda c: (_end(c, by_score), c.eta), default=None)


def _steady(steps: list[Candidate]) -> list[Candidate]:
    """A short run is not trusted if a longer one has bounced at less than twice its η."""
    bounced = sorted(((c.budget, c.eta) for c in steps if not c.steady), reverse=True)
    least = dict(bounced)  # for each budget, the smallest η that bounced

    def is_doubtful(c: Candidate) -> bool:
        return any(budget > c.budget and eta < _MARGIN * c.eta for budget, eta in least.items())

    return [c for c in steps if c.steady and not is_doubtful(c)]


def _end(candidate: Candidate, by_score: bool) -> float:
    return candidate.score if by_score else candidate.late_high


@dataclass(frozen=True, eq=False)
class StepSizes:
    runs: list[Candidate]
    """By rising η: the longest run of each, from the start of the best."""
    best: Candidate | None

    @classmethod
    def of(
        cls, field: Sequence[Candidate], by_score: bool = False, best: Candidate | None = None
    ) -> Self:
        """`best` is given where something else than these rules has chosen it."""
        # A longer run replaces a shorter one, which may have led only until it began to bounce.
        by_length = sorted(field, key=lambda c: (c.arrived, c.budget, -c.trial))
        longest = list({(c.start, c.eta): c for c in by_length}.values())
        best = best or best_step(longest, by_score)
        start = (best or longest[0]).start
        runs = {c.eta: c for c in (*longest, *filter(None, [best])) if c.start == start}
        return cls([runs[eta] for eta in sorted(runs)], best)

    @property
    def etas(self) -> list[float]:
        return [run.eta for run in self.runs]

    def beside(self, run: Candidate, side: int) -> Candidate | None:
        """The next smaller η for the side −1, and the next larger for 1."""
        place = self.runs.index(run) + side
        return self.runs[place] if 0 <= place < len(self.runs) else None

    def good_end(self, side: int) -> Candidate:
        """The last good step size on one side of a best that has arrived."""
        assert self.best
        end, limit = self.best, GOOD * self.best.cost
        while (other := self.beside(end, side)) and other.usable and other.cost <= limit:
            end = other
        return end

    @property
    def first_diverged(self) -> Candidate | None:
        """The least η above the best that diverged on all the training rows."""
        least = self.best.eta if self.best else 0.0
        return next((r for r in self.runs if r.eta > least and r.outcome == DIVERGED), None)

    def facts(self) -> StepFacts:
        best, diverged = self.best, self.first_diverged
        arrived = best if best and best.arrived else None
        holds = self.beside(diverged, -1) if diverged else self.runs[-1]
        return {
            "window": self.runs[0].window,
            "lambda": self.runs[0].lam,
            "trials": [run.trial for run in self.runs],
            "trial": best.trial if best else None,
            "eta": best.eta if best else None,
            "cost": arrived.cost if arrived else None,
            "good": [self.good_end(-1).eta, self.good_end(1).eta] if arrived else None,
            "holds_at": holds.eta if holds else None,
            "diverges_at": diverged.eta if diverged else None,
        }


def in_order(found: Sequence[StepSizes], problem: int | None, by_score: bool) -> list[StepSizes]:
    """Those on the winner's `problem` first, and among them the one with the best step size."""

    def rank(steps: StepSizes) -> tuple[bool, float, float]:
        best, elsewhere = steps.best, steps.runs[0].problem != problem
        if not best:
            return elsewhere, math.inf, math.inf
        return elsewhere, best.cost, 0.0 if best.arrived else _end(best, by_score)

    return sorted(found, key=rank)


def recovered(tables: Tables, winner: Winner, gap: float | None) -> list[StepFacts]:
    """For a sweep of format 1 or 2, which stored only its one best η."""
    own = set(tables.trials["window"][tables.trials["dataset"] == winner["dataset"]])
    fields, found, named = defaultdict(list), [], winner["best_eta"]
    for candidate in over_seeds(of_each_trial(tables, gap)):
        if candidate.window in own and not candidate.exact:
            fields[candidate.window].append(candidate)
    for field in fields.values():
        tried = Counter(c.lam for c in field)
        lam = named["lambda"] if named and named["lambda"] in tried else tried.most_common(1)[0][0]
        best = next((c for c in field if named and c.trial == named["trial"]), None)
        found.append(StepSizes.of([c for c in field if c.lam == lam], best=best))
    facts = [steps.facts() for steps in in_order(found, named and named["problem"], False)]
    return sorted(facts, key=lambda each: not (named and each["trial"] == named["trial"]))
