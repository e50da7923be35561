"""Follows running trials through their files, so that their epochs are logged and shown at once."""

import math
import threading
from pathlib import Path
from typing import Self

from pipeline.core.outcome import DIVERGED, FAILED, RUNNING
from pipeline.data.wording import count, number
from pipeline.results.files import writing
from pipeline.results.scores import Metric
from pipeline.results.tables import Tables
from pipeline.sweep.loop.trial import Job, Trace
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.searching.search import Listener

_POLL_SECONDS = 1.0


class Watcher(Listener):
    """A context manager. It passes on what it hears, and adds what it reads."""

    def __init__(self, folder: Path, listener: Listener, metric: Metric) -> None:
        self.folder, self._listener, self._metric = folder, listener, metric
        self._running: dict[int, tuple[Job, Trace]] = {}  # by batch
        self._done = self._total = self._epochs = 0
        self._best = math.inf
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)

    def __enter__(self) -> Self:
        with writing(self.folder):
            self.folder.mkdir(exist_ok=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._thread.join()
        self._listener.status(None, self._done, self._total)

    def expect(self, job: Job) -> None:
        if not ((trace := Trace()).catch_up(job.file) and trace.is_kept) and job.file:
            job.file.unlink(missing_ok=True)  # the worker of a killed sweep may still write to it
        with self._lock:
            self._running[job.batch.id] = job, Trace()

    def planned(self, plan: Plan) -> None:
        self._listener.planned(plan)

    def kept(self, tables: Tables) -> None:
        self._epochs += tables.trials["epochs"].item()
        self._best = min(self._best, tables.trials["score"].item())  # NaN is never the less

    def finished(self, batch: Batch, tables: Tables) -> None:
        with self._lock:
            del self._running[batch.id]
            self.kept(tables)
        self._listener.finished(batch, tables)

    def progress(self, round: int, done: int, total: int) -> None:
        with self._lock:
            self._done, self._total = done, total
            self._show()

    def _watch(self) -> None:
        while not self._ended.wait(_POLL_SECONDS):
            with self._lock:
                for job, trace in self._running.values():
                    seen = len(trace.numbers)
                    if trace.outcome == RUNNING and trace.catch_up(job.file):
                        # A launcher returns no result until its whole round has ended.
                        since = seen if trace.outcome == RUNNING else 0
                        self._listener.running(job.tables(trace, since))
                        self._show()

    def _show(self) -> None:
        name, sign = self._metric.name, self._metric.sign
        traces = [trace for _, trace in self._running.values()]
        sound = (trace for trace in traces if trace.outcome not in (DIVERGED, FAILED))
        best = min([self._best, *(sign * n[self._metric.column] for t in sound for n in t.numbers)])
        epochs = self._epochs + sum(len(trace.numbers) for trace in traces)
        text = f"{self._done:,} of {count(self._total, 'trial')}, {count(epochs, 'epoch')}"
        if math.isfinite(best):
            text += f", best {name} {number(sign * best, 4)}"
        self._listener.status(text, self._done, self._total)
