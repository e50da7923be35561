"""The user's training loop as a task: its lanes, its jobs and its stages."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from pipeline.core.outcome import COMPLETED, FAILED, OF_A_LOOP, PRUNED
from pipeline.core.scale import Scale
from pipeline.errors import UserError
from pipeline.results.schema import Finding, Kind, Origin
from pipeline.results.scores import Metric
from pipeline.results.tables import Tables
from pipeline.sweep.axis import Value, Values
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.loop import stages
from pipeline.sweep.loop.lanes import PROBE, RACED, Key, Lane, Place, Run, listed
from pipeline.sweep.loop.trial import Job, Launcher
from pipeline.sweep.loop.verdict import conclusion
from pipeline.sweep.loop.watching import Watcher
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.proposal import Proposal, Stop
from pipeline.sweep.searching.search import Listener
from pipeline.sweep.spans import Span
from pipeline.sweep.spec import Grid, Option, Trial, Zoom, check_size
from pipeline.sweep.task import Task, Window

_AUTO = {"eta": [10.0**p for p in range(-5, 1)], "lambda": [10.0**p for p in range(-6, 1)]}
_POSITIVE = Span(Scale("log", (1e-30, 1e30), (1.0, 1.0)), None)
_ENDLESS = 1_000_000  # epochs, at which a loop that names no number of them is stopped


@dataclass(frozen=True)
class Setting:
    train: Option[Callable[..., Any]]
    args: Option[dict[str, Any]]
    metric: Metric
    epochs: int | None
    """None where the loop decides."""
    takes: frozenset[str]
    """Those of `eta`, `lam`, `seed` and `epochs` that it is passed."""
    spans: tuple[tuple[str, Span], ...] = ()


class LoopTask(Task):
    outcomes = OF_A_LOOP
    is_threaded = True

    def __init__(self) -> None:
        self.stages = {name: partial(self._ask, stage) for name, stage in stages.STAGES.items()}
        self._settings: dict[int, Setting] = {}  # by window
        self._runs: dict[int, Run] = {}  # by trial
        self._watcher: Watcher | None = None

    @property
    def setting(self) -> Setting:
        """The first, for what all share."""
        return self._settings[0]

    def origins(self) -> list[Origin]:
        name = self.setting.train.name.strip("<>")
        digest = hashlib.sha256(name.encode()).hexdigest()
        return [Origin(dataset=0, name=name, source=name, fingerprint=digest, digests={}, n_rows=0)]

    def settled(self, grid: Grid) -> Grid:
        """Its ranges are searched within one window, since a window for each value costs much."""
        spans = tuple(grid.spans.items())
        return replace(grid, setting=replace(grid.setting, spans=spans), spans={})

    def window(self, blank: Window, setting: Setting) -> Window:
        self._settings[blank.id] = setting
        if isinstance(setting.train.value, Launcher):
            self.runner = partial(self._launch, setting.train.value)
        return blank

    # ---- The search

    def lanes(self, window: Window, zoom: Zoom, history: History | None = None) -> list[Lane]:
        setting, grid = self._settings[window.id], next(iter(window.grids.values()))
        keys, starts = dict[str, Key](), dict[str, list[float]]()
        for name, argument, given in (("eta", "eta", grid.eta), ("lambda", "lam", grid.lam)):
            if argument in setting.takes and given.movable:
                keys[name] = _key(given, _AUTO[name])
                starts[name] = [keys[name].first[0]]
            elif argument in setting.takes:
                starts[name] = given.values(math.nan, auto=())
        for name, span in setting.spans:
            keys[name] = Key(span, first := span.first(), first if span.count else ())
            starts[name] = [first[(len(first) - 1) // 2]]
        seeds = [each.seed for each in window.grids.values()] if "seed" in setting.takes else [0]
        runs = defaultdict(list)
        for run in self._runs_of(window, list(starts), history) if history else ():
            runs[listed(run.place, keys)].append(run)
        places = (tuple(zip(starts, values, strict=True)) for values in product(*starts.values()))
        return [
            Lane(
                window=window.id,
                start=place,
                keys=keys,
                seeds=list(dict.fromkeys(seeds)),
                takes_seed="seed" in setting.takes,
                epochs=setting.epochs,
                budget=zoom.budget,
                tol=zoom.tol,
                runs=runs[listed(place, keys)],
            )
            for place in places
        ]

    def _runs_of(self, window: Window, keys: list[str], history: History) -> list[Run]:
        ids = [id for id in history.tables if history.plan.trials[id].grid in window.grids]
        for id in (id for id in ids if id not in self._runs):
            tables, trial = history.tables[id], history.plan.trials[id]
            scores = self.setting.metric.sign * tables.curves["objective_value"].to_numpy()
            own: Any = dict(trial.own)
            outcome, epochs = (tables.trials[name].item() for name in ("outcome", "epochs"))
            place = _place(trial, keys)
            self._runs[id] = Run(
                id, place, own["seed"], own["purpose"], outcome, epochs, scores.tolist()
            )
        return [self._runs[id] for id in ids]

    def first_trials(self, windows: Iterable[Window], zoom: Zoom) -> list[Trial]:
        trials = list[Trial]()
        for window in windows:
            for lane in self.lanes(window, zoom):
                trials += [_trial(window, lane, w) for w in stages.first(lane, zoom.rounds > 0)]
                check_size(len(trials))
        return trials

    def _ask(self, stage: stages.Stage, window: Window, history: History) -> Proposal:
        _stop_if_all_failed(history)
        trials, stop = list[Trial](), None
        for lane in self.lanes(window, history.zoom, history):
            wishes, is_cut = stages.granted(stage, lane)
            trials += [_trial(window, lane, wish) for wish in wishes]
            if is_cut:
                stop = Stop.BUDGET
            elif stage.ask is stages.more_seeds and lane.keys:
                stop = stop or (Stop.NOISE if lane.leader else Stop.NO_DESCENT)
        return Proposal(trials, stop)

    # ---- Running

    @property
    def resident(self) -> dict[int, Callable[..., Any]]:
        return {id: partial(s.train.value, **s.args.value) for id, s in self._settings.items()}

    def job(self, batch: Batch, history: History) -> Job:
        trial = history.plan.trials[batch.rows[0]["trial"]]
        window, own = history.study.window_of(trial), dict(trial.own)
        setting, pace = self._settings[window.id], None
        if own["purpose"] == RACED:
            lanes = self.lanes(window, history.zoom, history)
            paces = {listed(lane.start, lane.keys): lane.pace for lane in lanes}
            pace = paces[listed(_place(trial, list(dict(lanes[0].start))), lanes[0].keys)]
        known = {"eta": trial.eta, "lam": trial.lam, "seed": own["seed"], "epochs": setting.epochs}
        arguments = {name: known[name] for name in known if name in setting.takes}
        arguments |= {name.removeprefix("args."): own[name] for name, _ in setting.spans}
        is_cut = own["purpose"] == PROBE and trial.budget != setting.epochs
        job = Job(
            batch=batch,
            arguments=arguments,
            metric=setting.metric,
            # A loop that is told its epochs ends by itself, however often it yields in them.
            limit=_ENDLESS if "epochs" in setting.takes and not is_cut else trial.budget,
            at_limit=PRUNED if is_cut else COMPLETED,
            length=setting.epochs or 1,
            pace=pace,
            file=self._watcher.folder / f"{batch.id:05d}.jsonl" if self._watcher else None,
        )
        if self._watcher:
            self._watcher.expect(job)
        return job

    def _launch(self, launcher: Launcher, jobs: Mapping[int, Any]) -> Iterator[tuple[int, Tables]]:
        calls = [(job, self._settings[job.window].args.value) for job in jobs.values()]
        for (id, job), trace in zip(jobs.items(), launcher.launch(calls), strict=True):
            yield id, job.tables(trace)

    def watched(self, folder: Path, listener: Listener) -> AbstractContextManager[Listener]:
        self._watcher = Watcher(folder, listener, self.setting.metric)
        return self._watcher

    def conclude(self, evidence: Evidence) -> Finding:
        history = evidence.history
        _stop_if_all_failed(history)
        lanes = [self.lanes(w, history.zoom, history) for w in evidence.windows.values()]
        every = [lane for some in lanes for lane in some]
        train = self.setting.train.value
        app = train if isinstance(train, Launcher) else None
        return conclusion(evidence, every, self.setting.metric, app)


def _key(given: Values, auto: list[float]) -> Key:
    ranges = tuple(item for item in given.items if not isinstance(item, Value))
    typed = tuple(item for item in given.items if isinstance(item, Value) or item.count)
    first = Values(ranges, given.auto).values(math.nan, auto)
    return Key(_POSITIVE, sorted(first), Values(typed).values(math.nan, auto=()))


def _place(trial: Trial, keys: list[str]) -> Place:
    values: Any = {"eta": trial.eta, "lambda": trial.lam, **dict(trial.own)}
    return tuple((key, values[key]) for key in keys)


def _trial(window: Window, lane: Lane, wish: stages.Wish) -> Trial:
    values = dict(wish.place)
    budget = lane.probe if wish.purpose == PROBE else lane.epochs or _ENDLESS
    eta, lam = values.pop("eta", None), values.pop("lambda", 0.0)
    own: Any = (*values.items(), ("seed", wish.seed), ("purpose", wish.purpose))
    return Trial(min(window.grids), Kind.STEPS, eta, lam, budget, own)


def _stop_if_all_failed(history: History) -> None:
    if all(tables.trials["outcome"].item() == FAILED for tables in history.tables.values()):
        error = history.tables[0].trials["error"].item()
        raise UserError(f"Every trial of the first round failed. The first did so here:\n{error}")
