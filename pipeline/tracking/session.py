"""One sweep's runs in one store. Every step can be cut short and repeated."""

import posixpath
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

from pipeline.core.outcome import FAILED, RUNNING
from pipeline.results.files import write_json
from pipeline.results.record import Record
from pipeline.results.schema import Manifest, TestScores, Winner
from pipeline.results.tables import Tables
from pipeline.tracking import parent
from pipeline.tracking.loops import translator_of
from pipeline.tracking.pyfunc import how_to_load, write_model
from pipeline.tracking.receipt import RECEIPT, Receipt
from pipeline.tracking.stores.store import (
    NAME_LIMIT,
    NOTE_TAG,
    PARENT_TAG,
    Run,
    Status,
    Store,
    Stored,
    now,
    valid_text,
)
from pipeline.tracking.ui.marks import marks
from pipeline.tracking.ui.view import model_route, run_route, save_view, view_route

MARKED = ("ranked", "2")
"""The parent's tag once its trials have this release's marks. Earlier ones had other colours."""


class Session:
    """Finds the sweep's parent run, or creates it.

    `store_uri` may be shown, and `known_id` is the run's id in an earlier attempt. Once
    `stopped()`, long steps end early.
    """

    def __init__(
        self,
        store: Store,
        store_uri: str,
        manifest: Manifest,
        experiment: str,
        known_id: str | None,
        stopped: Callable[[], bool],
    ) -> None:
        self._stopped = stopped
        self._store = store
        self._store_uri = store_uri
        self._manifest = manifest
        self._translator = translator_of(manifest)
        found = store.get(known_id or manifest["id"])
        if found and found.active and found.tags.get("sweep_id") == manifest["id"]:
            self.experiment_id = found.experiment_id
        else:
            self.experiment_id = _active_experiment(store, experiment)
            found = self._find_parent(manifest["id"])
        # A parent run that has finished is never reopened or marked as failed.
        self._ended = found.end if found and found.status == "FINISHED" else None
        self._marked = found is not None and MARKED in found.tags.items()
        opening = parent.opening(manifest, self._translator, found.id if found else None)
        self.run_id = found.id if found and self._ended else self._write(opening)
        self._trials: dict[int, str] = {}
        self._whole: set[int] = set()
        if manifest["configs"][0]["train"] and not self._ended:
            self._discard_broken_off()
        self._read_trials()
        if not self._ended:
            save_view(store, self.experiment_id, manifest, None)

    @property
    def route(self) -> str:
        return view_route(self.experiment_id, self._manifest["id"])

    def log(self, *parts: Tables) -> None:
        """Write those of these trials that the store lacks, wholly or in part."""
        runs = self._lacking(parts)
        size = self._store.chunk_size()
        while not self._stopped() and (chunk := list(islice(runs, size))):
            trials = [int(run.tags["trial"]) for run in chunk]
            ids = self._store.write(self.experiment_id, chunk)
            self._trials.update(zip(trials, ids, strict=True))
            self._whole.update(t for t, run in zip(trials, chunk, strict=True) if run.end)

    def _lacking(self, parts: Iterable[Tables]) -> Iterator[Run]:
        seen = set[int]()
        for tables in parts:
            if wanted := set(tables.trials["trial"].tolist()) - self._whole - seen:
                seen |= wanted
                yield from self._translator.runs(tables, wanted, self.run_id, self._trials)

    def conclude(self, record: Record, receipt: Receipt) -> bool:
        """The missing trials, the view, the files and the verdict. False if it was stopped."""
        self.log(record)
        if self._stopped():
            return False
        self._read_trials()
        self.arrange(record)
        try:
            models = [self._log_model(record, w) for w in record.summary["winners"] if w["model"]]
            self._upload(record, receipt)
        except Exception:
            self.abandon("FAILED")
            raise
        if self._stopped():
            return False
        closing = self._closing(record, next(iter(models), None))
        self._write(closing)
        self._ended = closing.end
        return True

    def abandon(self, status: Status) -> None:
        if not self._ended:
            self._write(Run(id=self.run_id, status=status, end=now()))
            for trial in self._trials.keys() - self._whole:
                self._write(Run(id=self._trials[trial], status="KILLED", end=now()))

    def arrange(self, record: Record) -> None:
        """Save the finished sweep's view, and give its trials what the view needs."""
        save_view(self._store, self.experiment_id, self._manifest, record)
        runs = marks(record, self._translator, self._trials, recolour=not self._marked)
        runs.append(Run(id=self.run_id, tags=dict([MARKED])))
        size = self._store.chunk_size()
        for first in range(0, len(runs), size):
            if not self._stopped():
                self._store.write(self.experiment_id, runs[first : first + size])

    def _log_model(self, record: Record, winner: Winner) -> tuple[str, str]:
        """As an output of the parent and of the winner's run, whose metrics are the model's.

        Returns its place in the UI, and how to load it.
        """
        source, best = record.folder / str(winner["model"]), winner["best"]
        assert best is not None
        store, translator, name = self._store, self._translator, source.stem
        params, note = translator.params(best), how_to_load(self._store_uri, self.run_id, name)
        logged = store.model(self.experiment_id, self.run_id, name, params, note)
        model_id, whole = logged or (None, False)
        if not whole:
            self._store_model(source, model_id)
        if model_id:
            self._write(Run(id=self.run_id, model=model_id))
            route = model_route(self.experiment_id, model_id)
        else:
            route = run_route(self.experiment_id, self.run_id, f"/artifacts/{name}")
        if run_id := self._trials.get(best["trial"]):
            metrics = translator.metrics(best, tuple(TestScores.__annotations__))
            tags = {NOTE_TAG: f"[The model]({route}). {note}"}
            self._write(
                Run(run_id, start=translator.start, tags=tags, metrics=metrics, model=model_id)
            )
        return route, note

    def _store_model(self, source: Path, model_id: str | None) -> None:
        """Without a logged model, its files are a folder of the parent's artifacts."""
        with tempfile.TemporaryDirectory() as staged:
            (folder := Path(staged, source.stem)).mkdir()
            write_model(source, folder, self.run_id, model_id)
            if model_id:
                self._store.fill_model(model_id, folder)
            else:
                self._send(_files(Path(staged)))

    def _closing(self, record: Record, model: tuple[str, str] | None) -> Run:
        links, tags = {"Compare the trials": self.route}, {}
        if (record.folder / "report.html").exists():
            links["Report"] = run_route(self.experiment_id, self.run_id, "/artifacts/report.html")
        extends = self._manifest["extends"]
        for tag, link, id in (
            ("rerun_of", "Original sweep", self._manifest["rerun_of"]),
            ("extends", "The sweep that it extends", extends and extends["id"]),
        ):
            if id:
                original = self._store.get(id) or self._find_parent(id)
                tags[tag] = original.id if original else id
                links |= {link: run_route(original.experiment_id, original.id)} if original else {}
        loading = ""
        if model:
            links["Model"], loading = model
        links["All sweeps"] = view_route(self.experiment_id)
        run = parent.closing(record.summary, self._translator, links, loading)
        return replace(run, id=self.run_id, end=self._ended or now(), tags={**run.tags, **tags})

    def _write(self, run: Run) -> str:
        return self._store.write(self.experiment_id, [run])[0]

    def _find_parent(self, sweep_id: str) -> Stored | None:
        runs = self._store.find(self.experiment_id, {"role": "sweep", "sweep_id": sweep_id})
        return self._only([run for run in runs if run.active])

    def _discard_broken_off(self) -> None:
        """A loop's trial that runs again gets a new run, with its own start and curves."""
        tags = {"role": "trial", "sweep_id": self._manifest["id"]}
        for run in self._store.find(self.experiment_id, tags):
            if run.active and run.tags["outcome"] in (RUNNING, FAILED):
                # Without a parent, it is not taken for a trial that the user deleted.
                self._write(Run(id=run.id, tags={PARENT_TAG: "none"}))
                self._store.discard(run.id)

    def _read_trials(self) -> None:
        """A trial that the user deleted counts as logged, unless its parent was deleted too."""
        by_trial: dict[int, list[Stored]] = {}
        tags = {"role": "trial", "sweep_id": self._manifest["id"]}
        found = self._store.find(self.experiment_id, tags)
        orphans = [r.id for r in found if r.active and r.tags.get(PARENT_TAG) != self.run_id]
        if orphans:
            adopted = [Run(id=orphan, tags={PARENT_TAG: self.run_id}) for orphan in orphans]
            self._store.write(self.experiment_id, adopted)
        for run in (r for r in found if r.active or r.tags.get(PARENT_TAG) == self.run_id):
            by_trial.setdefault(int(run.tags["trial"]), []).append(run)
        self._trials, self._whole = {}, set()
        for trial, runs in by_trial.items():
            kept = self._only([run for run in runs if run.active])
            if kept:
                self._trials[trial] = kept.id
            if kept is None or kept.status == "FINISHED":
                self._whole.add(trial)

    def _only(self, runs: Iterable[Stored]) -> Stored | None:
        """The most complete of these twins, which a request that was sent twice leaves behind."""
        ranked = sorted(runs, key=lambda run: (run.status != "FINISHED", run.end is None))
        for twin in ranked[1:]:
            if twin.status == "RUNNING":
                self._store.discard(twin.id)
        return ranked[0] if ranked else None

    def _upload(self, record: Record, receipt: Receipt) -> None:
        with tempfile.TemporaryDirectory() as name:
            staged = Path(name)
            write_json(staged / RECEIPT, receipt)
            files = _files(record.folder) | _files(staged)
            # `fetch` takes a summary to mean that all files are there, so it goes last.
            files["summary.json"] = files.pop("summary.json")
            self._send(files)

    def _send(self, files: dict[str, Path]) -> None:
        for artifact, file in files.items():
            if not self._stopped():
                self._store.upload(self.run_id, file, posixpath.dirname(artifact))


def _active_experiment(store: Store, name: str) -> str:
    """NAME, or NAME-2 and so on if it was deleted: restoring it would bring its runs back."""
    name = valid_text(name, NAME_LIMIT)
    names = (name if n == 1 else f"{name}-{n}" for n in count(1))
    return next(filter(None, map(store.experiment, names)))


def _files(folder: Path) -> dict[str, Path]:
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        path.as_posix(): folder.absolute() / path
        for path in paths
        if path.parts[0] != "batches" and not any(part.startswith(".") for part in path.parts)
    }
