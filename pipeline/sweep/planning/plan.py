"""Groups trials into batches. The plan is stored, so a rerun repeats the very same arithmetic."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.results.schema import Cell, PlanEntry, Planned, shapes_steps
from pipeline.sweep.axis import rounded
from pipeline.sweep.planning.budget import batch_limit
from pipeline.sweep.planning.study import Study
from pipeline.sweep.planning.window import Trial
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.spec import NONE, Grid


class Plan:
    """The batches so far: `entries` as they are stored, and `batches` as they are run.

    An extension starts in the round `since`.
    """

    def __init__(self, study: Study, stored: Sequence[PlanEntry] = (), since: int = 0) -> None:
        self.study, self._since = study, since
        self.grids: dict[int, Grid] = {}  # by trial
        self._begun: dict[int, int] = {}  # the first round of each window
        self.entries: list[PlanEntry] = []
        self.batches: list[Batch] = []
        self.trials: dict[int, list[Trial]] = defaultdict(list)  # by window
        self._known: set[Hashable] = set()
        self._problems: dict[Hashable, int] = {}
        for entry in stored:
            self._append(entry)
        if not stored:
            self.add_round(study.first_round())

    @property
    def size(self) -> int:
        return sum(len(entry["trial"]) for entry in self.entries)

    @property
    def rounds(self) -> int:
        return self.entries[-1]["round"] + 1 if self.entries else 0

    def age(self, window: int) -> int:
        """The rounds that count against the zoom's limit."""
        return self.rounds - max(self._begun.get(window, self.rounds), self._since)

    def newcomers(self) -> list[Trial]:
        """A start or seed that is new to its window, at every point that the others were tried."""
        study, found = self.study, list[Trial]()
        for window in (window for window in study.windows if window.takes_steps):
            tried = self.trials[window.id]
            old = {(study.grids[t.grid].init, study.grids[t.grid].seed) for t in tried}
            new = [i for i, grid in window.grids.items() if (grid.init, grid.seed) not in old]
            points = dict.fromkeys(trial[1:] for trial in tried)
            found += [Trial(i, *point) for i in new for point in points]
        return found

    def unknown(self, trials: Iterable[Trial]) -> list[Trial]:
        """Those that differ from every planned trial and from each other in what they would do."""
        new: dict[Hashable, Trial] = {}
        for trial in trials:
            new.setdefault(self.study.identity(trial), trial)
        return [trial for identity, trial in new.items() if identity not in self._known]

    def add_round(self, trials: Iterable[Trial]) -> None:
        """Trials that differ only in η, λ, start and objective share a batch. Exact ones lead."""
        study, number = self.study, self.rounds
        alike = [replace(window.setting, objective="") for window in study.windows]
        kinds = [alike.index(setting) for setting in alike]
        groups = defaultdict(list)
        new = sorted(self.unknown(trials), key=lambda trial: trial.eta is not None)
        for trial_id, trial in enumerate(new, self.size):
            window = study.window_of(trial)
            shuffle = study.grids[trial.grid].seed * window.setting.solver.value.stochastic
            groups[kinds[window.id], shuffle, trial.budget].append((trial_id, trial))

        for (kind, _, budget), members in groups.items():
            window = study.windows[kind]
            limit = study.batch_trials or batch_limit(window, budget)
            count = -(-len(members) // limit)
            for i in range(count):
                share = members[i * len(members) // count : (i + 1) * len(members) // count]
                grids = [study.grids[trial.grid] for _, trial in share]
                entry: PlanEntry = {
                    "round": number,
                    "budget": budget,
                    "trial": [trial_id for trial_id, _ in share],
                    "config": [grid.config for grid in grids],
                    "eta": [trial.eta for _, trial in share],
                    "lambda": [trial.lam for _, trial in share],
                }
                if any(grid.values for grid in grids):
                    entry["values"] = [dict(grid.values) for grid in grids]
                self._append(entry)

    def _append(self, entry: PlanEntry) -> None:
        study = self.study
        values = entry.get("values") or [{}] * len(entry["trial"])
        indices = list(map(study.index, entry["config"], values))
        points = zip(indices, entry["eta"], entry["lambda"], strict=True)
        trials = [Trial(*point, entry["budget"]) for point in points]
        grids, window = [study.grids[i] for i in indices], study.window_of(trials[0])
        self.grids.update(zip(entry["trial"], grids, strict=True))
        rows = zip(entry["trial"], trials, strict=True)
        batch = Batch(
            id=len(self.batches),
            workload=study.workloads.index(window.workload),
            loss=window.loss,
            method=window.method(entry["budget"], grids[0].seed),
            metric=study.metric(window),
            rows=tuple(self._row(trial_id, entry["round"], trial) for trial_id, trial in rows),
            labels=tuple(_labels(grid, window.takes_steps) for grid in grids),
            inits=tuple(grid.init.value for grid in grids),
        )
        for trial in trials:
            self._known.add(study.identity(trial))
            self.trials[own := study.window_of(trial).id].append(trial)
            self._begun.setdefault(own, entry["round"])
        self.entries.append(entry)
        self.batches.append(batch)

    def _row(self, trial_id: int, round: int, trial: Trial) -> Planned:
        grid, window = self.study.grids[trial.grid], self.study.window_of(trial)
        setting, lam = window.setting, trial.lam
        penalty = (setting.penalty.config, rounded(lam / window.scale, 10)) if lam else None
        problem = window.workload, window.loss.config, penalty
        return {
            "trial": trial_id,
            "round": round,
            "batch": len(self.batches),
            "window": window.id,
            "problem": self._problems.setdefault(problem, len(self._problems)),
            "dataset": window.dataset,
            "eta": trial.eta,
            "lambda": lam,
            "objective": setting.objective,
            "init": grid.init.name if window.takes_steps else NONE,
            "seed": grid.seed,
            "loss": window.loss.name,
            "penalty": setting.penalty.name,
            "solver": setting.solver.name,
            "schedule": setting.schedule.name,
            "budget": trial.budget,
        }


def _labels(grid: Grid, takes_steps: bool) -> Mapping[str, Cell]:
    return {
        key: value
        if takes_steps or not shapes_steps(key)
        else (math.nan if isinstance(value, int | float) else None)
        for key, value in grid.labels.items()
    }
