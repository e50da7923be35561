"""Groups trials into batches. The plan is stored, so a rerun repeats the very same arithmetic."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from pipeline.results.schema import Cell, Kind, PlanEntry, shapes_steps
from pipeline.sweep.axis import rounded
from pipeline.sweep.planning.first import first_trials
from pipeline.sweep.planning.study import Study
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.spec import NONE, Grid, Trial, check_size

FIRST = "first"  # the stage of a round that only begins windows


class Plan:
    """The batches so far: `entries` as they are stored, and `batches` as they are run.

    An extension starts in the round `since`. `batch_trials` overrides the task's size of a batch.
    """

    def __init__(
        self,
        study: Study,
        stored: Sequence[PlanEntry] = (),
        since: int = 0,
        batch_trials: int | None = None,
    ) -> None:
        self.study, self._since, self._batch_trials = study, since, batch_trials
        self.entries: list[PlanEntry] = []
        self.batches: list[Batch] = []
        self.trials: dict[int, Trial] = {}  # by id
        self._rounds: dict[tuple[int, str], set[int]] = defaultdict(set)  # by window and stage
        self._planned: set[Hashable] = set()
        self._problems: dict[Hashable, int] = {}
        for entry in stored:
            self._append(entry)
        if not stored:
            self.begin()

    @property
    def rounds(self) -> int:
        return self.entries[-1]["round"] + 1 if self.entries else 0

    def grid_of(self, trial: int) -> Grid:
        return self.study.grids[self.trials[trial].grid]

    def rounds_of(self, window: int, stage: str) -> int:
        """Those that count against `zoom.rounds`. An extension counts afresh."""
        return sum(number >= self._since for number in self._rounds[window, stage])

    def begin(self, from_grid: int = 0) -> None:
        """Add a round with whatever the grids from this one on lack to begin with."""
        study, trials, numbers = self.study, list[Trial](), 0
        if (own := study.task.first_trials(study.windows, study.zoom)) is not None:
            return self.add_round(own, FIRST)
        for window in (window for window in study.windows if max(window.grids) >= from_grid):
            for trial in first_trials(window, study):
                trials.append(trial)
                numbers += window.recorded_numbers(trial.budget)
                check_size(len(trials), numbers)
        trials.sort(key=lambda trial: trial.grid)
        self.add_round([*trials, *self._new_starts()], FIRST)

    def _new_starts(self) -> list[Trial]:
        """A start or seed that is new to its window, at every point where the others were tried."""
        study, found, tried = self.study, list[Trial](), defaultdict(list)
        for trial in self.trials.values():
            if trial.kind != Kind.EXACT:
                tried[study.window_of(trial)].append(trial)
        for window, trials in tried.items():
            old = {(study.grids[t.grid].init, study.grids[t.grid].seed) for t in trials}
            new = [i for i, grid in window.grids.items() if (grid.init, grid.seed) not in old]
            found += [trial._replace(grid=index) for index in new for trial in trials]
        return found

    def unplanned(self, trials: Iterable[Trial]) -> list[Trial]:
        """Those that differ from every planned trial and from each other in what they would do."""
        new: dict[Hashable, Trial] = {}
        for trial in trials:
            new.setdefault(self._identity(trial), trial)
        return [trial for identity, trial in new.items() if identity not in self._planned]

    def _identity(self, trial: Trial) -> Hashable:
        """Equal for trials that would do the same, such as two seeds where nothing is random."""
        grid, window = self.study.grids[trial.grid], self.study.window_of(trial)
        if trial.kind == Kind.EXACT:
            return window.id, rounded(trial.lam), trial.budget
        start = grid.init, grid.seed if window.uses_seed(grid) else None
        point = rounded(trial.eta or 0.0), rounded(trial.lam)
        return window.id, trial.kind, start, point, trial.budget, trial.own

    def add_round(self, trials: Iterable[Trial], stage: str) -> None:
        """Exact trials get the first ids and batches, since the others use what they find."""
        study, number, groups = self.study, self.rounds, defaultdict(list)
        new = sorted(self.unplanned(trials), key=lambda trial: trial.kind != Kind.EXACT)
        for id, trial in enumerate(new, len(self.trials)):
            alike = study.window_of(trial).batch_kind(study.grids[trial.grid])
            groups[alike, trial.kind, trial.budget].append((id, trial))

        for (_, kind, budget), members in groups.items():
            limit = self._batch_trials or study.window_of(members[0][1]).batch_limit(budget)
            count = math.ceil(len(members) / limit)
            for i in range(count):
                share = members[i * len(members) // count : (i + 1) * len(members) // count]
                grids = [study.grids[trial.grid] for _, trial in share]
                entry: PlanEntry = {
                    "round": number,
                    "stage": stage,
                    "kind": kind,
                    "budget": budget,
                    "trial": [id for id, _ in share],
                    "config": [grid.config for grid in grids],
                    "eta": [trial.eta for _, trial in share],
                    "lambda": [trial.lam for _, trial in share],
                }
                if any(grid.values for grid in grids):
                    entry["values"] = [dict(grid.values) for grid in grids]
                if any(trial.own for _, trial in share):
                    entry["own"] = [dict(trial.own) for _, trial in share]
                self._append(entry)

    def _append(self, entry: PlanEntry) -> None:
        study, kind, rows = self.study, Kind(entry["kind"]), []
        values = entry.get("values") or [{}] * len(entry["trial"])
        grids = map(study.index, entry["config"], values, strict=True)
        owns = (tuple(own.items()) for own in entry.get("own") or [{}] * len(values))
        for id, grid, eta, lam, own in zip(
            entry["trial"], grids, entry["eta"], entry["lambda"], owns, strict=True
        ):
            self.trials[id] = trial = Trial(grid, kind, eta, lam, entry["budget"], own)
            self._planned.add(self._identity(trial))
            if kind == Kind.STEPS:  # a scored trial makes the same one in the race needless
                self._planned.add(self._identity(trial._replace(kind=Kind.RACE)))
            if kind == Kind.EXACT:  # and a certified trial makes a rough one needless
                rough = trial._replace(budget=study.window_of(trial).epochs)
                self._planned.add(self._identity(rough))
            self._rounds[study.window_of(trial).id, entry["stage"]].add(entry["round"])
            rows.append(self._row(id, entry["round"], trial))
        self.entries.append(entry)
        self.batches.append(Batch(len(self.batches), entry["round"], kind, tuple(rows)))

    def _row(self, id: int, round: int, trial: Trial) -> dict[str, Cell]:
        grid, window = self.study.grids[trial.grid], self.study.window_of(trial)
        labels = dict(grid.labels)
        labels |= {k: str(v) if isinstance(labels.get(k), str) else v for k, v in trial.own}
        if trial.kind == Kind.EXACT:  # it has no value for a key that only shapes steps
            for key in filter(shapes_steps, labels):
                labels[key] = math.nan if isinstance(labels[key], int | float) else None
        return {
            "trial": id,
            "round": round,
            "batch": len(self.batches),
            "window": window.id,
            "problem": self._problems.setdefault(window.problem_at(trial.lam), len(self._problems)),
            "dataset": window.dataset,
            "kind": str(trial.kind),
            "eta": math.nan if trial.eta is None else trial.eta,
            "lambda": trial.lam,
            "init": NONE if trial.kind == Kind.EXACT else grid.init.name,
            "seed": grid.seed,
            **window.columns(grid),
            "budget": trial.budget,
            **labels,
        }
