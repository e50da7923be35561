"""A loop's finished trials as plain values, by combination of listed values, and who leads."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from pipeline.core.outcome import COMPLETED, DIVERGED, FAILED
from pipeline.sweep.axis import PARABOLA
from pipeline.sweep.loop.race import Pace, jitter
from pipeline.sweep.spans import Span

PROBE, RACED, WHOLE = "probe", "raced", "whole"
"""A trial's purpose: a few epochs; as many as it may still win in; or all, whatever it scores."""
FINALISTS = 2
_PROBE, _PROBE_SHARE = 2, 1 / 15  # a probe's epochs: so many, or this share of all
_STEADY = 3  # best epochs, whose mean steers the search: the very best may be luck

Place = tuple[tuple[str, float], ...]
"""A value for η, for λ and for each range. A loop that takes no η or no λ lacks that key."""


def moved(place: Place, key: str, value: float) -> Place:
    return tuple((name, value if name == key else old) for name, old in place)


def listed(place: Place, searched: Container[str]) -> Place:
    """The values that all trials of its lane share."""
    return tuple((key, value) for key, value in place if key not in searched)


@dataclass(frozen=True, eq=False)
class Run:
    trial: int
    place: Place
    seed: int
    purpose: str
    outcome: str
    epochs: int
    scores: Sequence[float]
    """By epoch. Lower is better."""

    def at(self, key: str) -> float:
        return dict(self.place)[key]

    @property
    def broke(self) -> bool:
        return self.outcome in (DIVERGED, FAILED)

    @cached_property
    def score(self) -> float:
        return math.inf if self.broke else min(self.scores)

    @cached_property
    def steady(self) -> float:
        return math.inf if self.broke else fmean(sorted(self.scores)[:_STEADY])


@dataclass(frozen=True)
class Key:
    """One that the search moves."""

    span: Span
    first: Sequence[float]
    """Ascending."""
    typed: Sequence[float] = ()
    """The values that were listed or counted out beside a range. They always run."""


@dataclass(frozen=True, eq=False)
class Lane:
    """One combination of listed values. It has a search, a race and a budget of its own."""

    window: int
    start: Place
    keys: Mapping[str, Key]
    seeds: Sequence[int]
    """Those that were typed. The search runs on the first."""
    takes_seed: bool
    epochs: int | None
    """Of a whole trial, if the user has said."""
    budget: float
    """In whole trials."""
    tol: float
    runs: Sequence[Run] = ()

    @cached_property
    def length(self) -> int:
        """How often a whole trial yields; 0 until that is known."""
        whole = (run.epochs for run in self.runs if run.outcome == COMPLETED)
        return max(whole, default=self.epochs or 0)

    @property
    def probe(self) -> int:
        """Its epochs."""
        return min(max(_PROBE, round(_PROBE_SHARE * (self.epochs or 0))), self.epochs or _PROBE)

    @cached_property
    def spent(self) -> int:
        return sum(run.epochs for run in self.runs)

    @cached_property
    def tried(self) -> dict[Place, Run]:
        """The latest run at each place on the first seed, without probes that were cut off."""
        own = [run for run in self.runs if run.seed == self.seeds[0]]
        telling = (r for r in own if r.purpose != PROBE or r.broke or r.outcome == COMPLETED)
        return {run.place: run for run in telling}

    def line(self, through: Run, key: str) -> dict[float, Run]:
        """The runs that differ from this one in that key alone, by ascending value."""
        value = through.at(key)
        found = (r for r in self.tried.values() if moved(r.place, key, value) == through.place)
        return dict(sorted((run.at(key), run) for run in found))

    @cached_property
    def ranking(self) -> list[Run]:
        """The completed runs, best first. A place where any seed broke down is out."""
        out = {run.place for run in self.runs if run.broke}
        whole = [r for r in self.tried.values() if r.outcome == COMPLETED and r.place not in out]
        return sorted(whole, key=lambda run: run.steady)

    @property
    def leader(self) -> Run | None:
        return self.ranking[0] if self.ranking else None

    @cached_property
    def pace(self) -> Pace | None:
        if not (leader := self.leader):
            return None
        floor = PARABOLA * self.tol * abs(leader.score)
        return Pace.of(leader.scores, max(jitter(leader.scores), floor))

    def behind(self, run: Run) -> float:
        """By how much it trailed the leader when it ended."""
        assert self.leader
        return run.score - min(self.leader.scores[: len(run.scores) or 1])

    def repeats(self, run: Run) -> list[Run]:
        """The completed runs at its place, one for each seed, beginning with itself."""
        same = (r for r in self.runs if r.place == run.place and r.outcome == COMPLETED)
        return list(({run.seed: run} | {r.seed: r for r in same if r.seed != run.seed}).values())

    @cached_property
    def winner(self) -> Run | None:
        """Of the places that ran on the most seeds, the best on average."""
        seeds = {run: self.repeats(run) for run in self.ranking}
        return min(seeds, key=lambda run: (-len(seeds[run]), mean(seeds[run])), default=None)

    @property
    def noise(self) -> float:
        """Scores that differ by less do as well: the winner's spread over seeds, or its jitter."""
        assert self.winner and self.pace
        scores = [run.score for run in self.repeats(self.winner)]
        return max(stdev(scores) if scores[1:] else 0.0, self.pace.noise)


def mean(runs: Sequence[Run]) -> float:
    return fmean(run.score for run in runs)
