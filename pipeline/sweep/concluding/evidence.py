"""The facts that a verdict is made from, and what a task adds to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from pipeline.results.candidates import Candidate, one_standard_error
from pipeline.results.files import as_stored
from pipeline.results.schema import NO_FACTS, Choice, Kind, TaskFacts, TestScores
from pipeline.results.step_sizes import StepSizes, in_order
from pipeline.results.tables import Tables
from pipeline.shell import command_line
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.proposal import Stop
from pipeline.sweep.task import Window


@dataclass(frozen=True)
class Commands:
    """Writes whole commands for this sweep. By default it is not stored, and has none."""

    sweep: str | None = None
    where: tuple[str, ...] = ()
    """The words that find it, if it is not in the usual folder."""
    in_memory: bool = False
    """Whether its data or its code would have to be passed again, which no command can do."""
    tracked: bool = False
    reported: bool = False
    datasets: int = 1

    def line(self, command: str, *words: str) -> str:
        return f"`{command_line('etasweep', command, str(self.sweep), *words, *self.where)}`"

    def extend(self, *words: str) -> str:
        if self.sweep and not self.in_memory:
            return self.line("extend", *words)
        return f"`{' '.join(words)}`"


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one data set's trials showed."""

    windows: Mapping[int, Window]
    tables: Tables
    history: History
    stops: Mapping[int, Stop]
    swept: Sequence[str]
    commands: Commands

    @property
    def ranged(self) -> list[str]:
        """The keys besides η and λ that were given a range."""
        return self.history.study.ranged

    @property
    def other_keys(self) -> list[str]:
        """The swept keys that make one setting differ from another at the same η and λ."""
        return [key for key in self.swept if key not in ("eta", "lambda", "seed", "budget")]

    @cached_property
    def trials(self) -> pd.DataFrame:
        trials = self.tables.trials
        return trials[trials["window"].isin(self.windows)]

    @cached_property
    def field(self) -> list[Candidate]:
        return [c for window in self.windows.values() for c in self.history.field(window)]

    @cached_property
    def winner(self) -> Candidate | None:
        return self.history.study.task.winner([*self.windows.values()], self.history)

    @cached_property
    def peers(self) -> list[Candidate]:
        """The candidates of the winner's window and of its guide."""
        own = (self.winner.window, self.windows[self.winner.window].guide) if self.winner else ()
        return [c for c in self.field if c.window in own]

    @cached_property
    def simplest(self) -> Candidate | None:
        return one_standard_error(self.peers, self.winner) if self.winner else None

    @cached_property
    def step_sizes(self) -> list[StepSizes]:
        """Of each window that takes steps. That of the best η is first."""
        history, winner, found = self.history, self.winner, []
        # Under a `gap` the cost alone names the best η. Otherwise a winner's own η is the best.
        steps_down = winner and not winner.exact and (winner.lowered or winner.arrived)
        named = winner if steps_down and not history.zoom.gap else None
        # Step sizes are compared from one seed, which need not be that of a task's own winner.
        alike = (c for c in self.field if named and c.usable and c.setting == named.setting)
        named = next(alike, named)
        for window in (w for w in self.windows.values() if w.kind != Kind.EXACT):
            if named and named.window == window.id:
                found.append(history.step_sizes(window, named.lam, named))
            else:
                found.append(history.step_sizes(window, history.shared_lambda(window)))
        each = [steps for steps in found if steps]
        problems = [steps.runs[0].problem for steps in each]
        problem = winner.problem if winner else max(problems, key=problems.count, default=None)
        by_score = all(map(history.by_score, self.windows.values()))
        return sorted(
            in_order(each, problem, by_score), key=lambda s: not (named and s.best is named)
        )

    @property
    def best_step(self) -> Candidate | None:
        """The best η on the winner's problem."""
        best = self.step_sizes[0].best if self.step_sizes else None
        return best if best and self.winner and best.problem == self.winner.problem else None

    def row(self, candidate: Candidate) -> Choice:
        row = self.tables.trials.loc[candidate.trial].to_dict()
        return as_stored({**row, "seeds": candidate.seeds, "mean_score": candidate.score})


@dataclass
class Addition:
    """A task's own part of a finding. Its sentences stand in the order of these fields."""

    facts: TaskFacts = field(default_factory=NO_FACTS.copy)
    scores: TestScores = field(default_factory=TestScores)
    model: str | None = None
    files: dict[str, Any] = field(default_factory=dict)
    """By name: a DataFrame, or an object with `to_json`."""
    cautions: list[str] = field(default_factory=list)
    result: list[str] = field(default_factory=list)
    """How well the winner does, or why there is none."""
    with_lambda: list[str] = field(default_factory=list)
    """Sentences that go on the line about λ."""
    remarks: list[str] = field(default_factory=list)
    first_step: str | None = None
    """Advice for a winner that is unsound. It replaces all other advice, and the lines on η."""
    next_step: str | None = None
    details: list[str] = field(default_factory=list)
    """These are not in the verdict, but in the record and lower on the page."""
