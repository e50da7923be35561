"""Runs a sweep's rounds. Starting and resuming are one thing: run what is not on disk yet."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from pathlib import Path

import pandas as pd

from pipeline.results.files import Json, write_json
from pipeline.results.record import Tables
from pipeline.sweep.batch import Batch
from pipeline.sweep.executors import Runner
from pipeline.sweep.observer import Observer
from pipeline.sweep.plan import batches_of, plan_round
from pipeline.sweep.study import Study, Trial
from pipeline.sweep.zoom import propose


def run_rounds(
    study: Study,
    folder: Path,
    manifest: Json,
    runner: Runner,
    observer: Observer,
    log: Callable[[Tables], None],
) -> tuple[Tables, list[str]]:
    """Returns the sweep's tables, and why each window's zoom stopped."""
    plan: list[Json] = manifest["plan"]
    done: dict[int, Tables] = {}
    while True:
        missing = []
        for batch in batches_of(study, plan)[len(done) :]:
            if Tables.exist(_place(folder, batch)):
                done[batch.id] = Tables.read(_place(folder, batch))
            else:
                missing.append(batch)
        total = sum(len(entry["trial"]) for entry in plan)
        left = sum(len(batch.members) for batch in missing)
        observer.progress(plan[-1]["round"], total - left, total)
        for batch, tables in _completed(runner, missing):
            tables.write(_place(folder, batch))
            log(tables)
            done[batch.id], left = tables, left - len(batch.members)
            observer.progress(batch.round, total - left, total)

        parts = [done[index] for index in range(len(plan))]
        trials = pd.concat([part.trials for part in parts]).sort_values("trial")
        further, reasons = _next_round(study, trials, plan[-1]["round"])
        if not further or manifest["rerun_of"]:
            return Tables.concat(parts), reasons
        plan += plan_round(study, further, plan[-1]["round"] + 1, total)
        write_json(folder / "manifest.json", manifest)


def _place(folder: Path, batch: Batch) -> Path:
    return folder / "batches" / f"{batch.id:05d}"


def _completed(runner: Runner, batches: Sequence[Batch]) -> Iterator[tuple[Batch, Tables]]:
    queue = iter(batches)
    running: dict[Future[Tables], Batch] = {}
    while True:
        for batch in islice(queue, runner.in_flight - len(running)):
            running[runner.executor.submit(runner.task, batch)] = batch
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _next_round(study: Study, trials: pd.DataFrame, last: int) -> tuple[list[Trial], list[str]]:
    zoom = study.sweep.zoom
    if not zoom.rounds:
        return [], ["it was switched off, and only the first grid ran"] * len(study.windows)
    further: list[Trial] = []
    reasons = []
    for window, (_, rows) in zip(study.windows, trials.groupby("window"), strict=True):
        points, reason = propose(rows, study.freedom(window), zoom.tol)
        if points and last >= zoom.rounds:
            points, reason = [], f"it reached its limit, zoom.rounds={zoom.rounds}"
        further += study.trials_at(window, points)
        reasons.append(reason)
    return study.distinct(further), reasons
