"""What a search needs of the work that it tunes. `table/`, `function/` and `loop/` are such tasks.

The defaults suit a task that knows nothing of the scale of its η or its λ.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.core.outcome import OUTCOMES
from pipeline.results.candidates import Candidate, choose
from pipeline.results.schema import Cell, Finding, Kind, Origin
from pipeline.results.tables import Tables
from pipeline.sweep.spec import Grid, Trial, Zoom

if TYPE_CHECKING:
    from pipeline.sweep.concluding.evidence import Addition, Evidence
    from pipeline.sweep.running.batch import Batch
    from pipeline.sweep.searching.history import History
    from pipeline.sweep.searching.proposal import Proposal
    from pipeline.sweep.searching.search import Listener

Job = Callable[[Any], Tables]
"""Runs one batch, given the task's `resident`. It may be sent to another machine."""
Runner = Callable[[Mapping[int, Job]], Iterator[tuple[int, Tables]]]
"""Takes jobs by the id of their batch, and yields each id with its tables, in any order."""
Stage = Callable[["Window", "History"], "Proposal"]


@dataclass(eq=False)
class Window:
    """The trials that zoom together: they differ only in η, λ, their start and their budget."""

    id: int
    grids: dict[int, Grid]
    """By their position in the sweep."""
    kind: Kind = Kind.STEPS
    guide: int | None = None
    """The window of exact trials that searches for λ on its behalf."""
    dataset: int = 0
    """Windows with the same number have scores that compete, and share a winner."""

    # ---- Which windows are compared

    @property
    def function(self) -> Hashable:
        """Equal for windows that minimise the same function at each λ, by whatever steps."""
        return self.id

    def problem_at(self, lam: float) -> Hashable:
        """Equal for trials that have the same optimum."""
        return self.function, lam

    @property
    def validated(self) -> bool:
        """Whether its trials have scores."""
        return True

    # ---- The axis of η

    def first_etas(self, lam: float) -> Sequence[float]:
        """What `eta=auto` starts from."""
        return [10.0**power for power in range(-4, 1)]

    def one_over_l(self, lam: float) -> float:
        """The unit of a typed η such as `2/L`."""
        return math.nan

    def eta_unit(self, lam: float) -> float:
        """A good η keeps about the same ratio to this, from one λ to another."""
        return 1.0

    @property
    def scale(self) -> float:
        """The values that the search chooses are round numbers as λ / scale and η · scale."""
        return 1.0

    # ---- The axis of λ

    def first_lambdas(self) -> Sequence[float]:
        """What `lambda=auto` starts from."""
        return [10.0**power for power in range(-4, 1)]

    @property
    def walks(self) -> bool:
        """Whether its trials are exact, and go down its own even grid of λ from the top."""
        return False

    @property
    def lambda_max(self) -> float:
        """The unit of a typed λ such as `0.5*lambda_max`."""
        return math.nan

    @property
    def lambda_reach(self) -> tuple[float, ...]:
        """The factors by which one round goes past an edge."""
        return 10.0, 100.0, 1000.0

    @property
    def top_lambda(self) -> float:
        """Above it, a larger λ changes next to nothing."""
        return math.inf

    @property
    def strong_lambda(self) -> float:
        """Where the penalty pulls as hard as the loss. Scores are flat above it on any data."""
        return math.inf

    @property
    def weak_lambda(self) -> float:
        """Down to here, a flat score may be a plateau with better values below it."""
        return math.inf

    @property
    def perfect_score(self) -> float:
        """A score of this size is as good as 0, which ends a search that would gain for ever."""
        return 0.0

    # ---- Work

    @property
    def epochs(self) -> int:
        """The budget of a new trial. An exact one is rough with a budget, and certified with 0."""
        return 100

    @property
    def most_epochs(self) -> int:
        """The longest budget that the race may give a trial."""
        return self.epochs

    @property
    def allowance(self) -> float:
        """The epochs that the race may spend at one λ, over all its trials."""
        return math.inf

    def batch_kind(self, grid: Grid) -> Hashable:
        """Equal for trials that can advance together."""
        return self.id

    def batch_limit(self, budget: int) -> int:
        return 1

    def recorded_numbers(self, budget: int) -> int:
        """About how many weights and points of curves a trial adds to the record."""
        return budget

    @property
    def has_noise_floor(self) -> bool:
        """Whether its steps keep a noise that no number of epochs removes."""
        return False

    # ---- One trial

    def uses_seed(self, grid: Grid) -> bool:
        return True

    def columns(self, grid: Grid) -> Mapping[str, Cell]:
        """The task's own settings that have a column in the trials table."""
        return {}

    # ---- What follows from the grids

    @property
    def eta_moves(self) -> bool:
        return self.kind != Kind.EXACT and any(grid.eta.movable for grid in self.grids.values())

    @property
    def lambda_moves(self) -> bool:
        return any(grid.lam.movable for grid in self.grids.values())

    @property
    def lambda_is_auto(self) -> bool:
        return any(grid.lam.auto for grid in self.grids.values())

    @property
    def has_ranges(self) -> bool:
        """Of other numbers than η and λ."""
        return any(grid.spans for grid in self.grids.values())

    @property
    def is_searched(self) -> bool:
        """Otherwise it runs just the trials that were typed."""
        return self.eta_moves or self.lambda_moves

    def trials(self, eta: float | None, lam: float, budget: int, kind: Kind) -> list[Trial]:
        """One for each of its starts and seeds."""
        return [Trial(grid, kind, eta, lam, budget) for grid in self.grids]


class Task:
    """Only `run` and `origins` are required."""

    columns: tuple[str, ...] = ()
    """The keys of `Window.columns`."""
    outcomes: tuple[str, ...] = OUTCOMES
    stages: Mapping[str, Stage] | None = None
    """By name and in order, if the usual `STAGES` of `search.py` do not suit the task."""
    runner: Runner | None = None
    """If the task starts its jobs itself, whatever the executor."""
    is_threaded = False
    """Whether the BLAS keeps its threads, which our own solvers switch off."""

    def run(self, batch: Batch) -> Tables:
        """Run the batch's trials, and return `batch.tables(…)`."""
        raise NotImplementedError

    def origins(self) -> list[Origin]:
        """For each data set: a name, and a fingerprint of all that decides its scores."""
        raise NotImplementedError

    def recall(self, origins: Sequence[Origin]) -> None:
        """Hears the stored origins, first of all, if this sweep repeats or continues another."""

    def settled(self, grid: Grid) -> Grid:
        """With whatever was left to the data filled in, such as `loss=auto`."""
        return grid

    def settings(self, grid: Grid, may_guide: bool) -> dict[Kind, Hashable]:
        """The key of the grid's window. A second key, under `Kind.EXACT`, is that of its guide."""
        return {Kind.STEPS: grid.setting}

    def window(self, blank: Window, setting: Any) -> Window:
        """The task's own kind of window, with the fields of `blank`."""
        return blank

    def first_trials(self, windows: Iterable[Window], zoom: Zoom) -> list[Trial] | None:
        """The first round, if that is not to be each window's whole first grid."""
        return None

    def watched(self, folder: Path, listener: Listener) -> AbstractContextManager[Listener]:
        """Lasts while a stored sweep is searched. Running jobs may keep files in `folder`."""
        return nullcontext(listener)

    @property
    def resident(self) -> Any:
        """What all jobs share, such as the data. It travels to each worker once."""
        return self

    def job(self, batch: Batch, history: History) -> Job:
        """`history` holds earlier rounds, and the exact trials of this one."""
        return partial(type(self).run, batch=batch)

    def scores_alike(self, batch: Batch, stored: Tables) -> bool:
        """Whether a batch of the `stored` sweep, which this one extends, would score the same."""
        return True

    def completed(self, tables: Tables) -> Tables:
        """The whole sweep's tables, with whatever only all its trials together can tell."""
        return tables

    def winner(self, windows: Sequence[Window], history: History) -> Candidate | None:
        """Among the windows of one data set. The usual verdict is about this candidate."""
        return choose([c for window in windows for c in history.field(window)])

    def conclude(self, evidence: Evidence) -> Addition | Finding | None:
        """On one data set: what it adds to the usual verdict, or a whole finding of its own."""
        return None
