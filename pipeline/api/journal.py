"""Stores a search as it goes, and writes its record at the end."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.core.outcome import FAILED
from pipeline.results import catalog
from pipeline.results.compare import Comparison, compare
from pipeline.results.files import Damaged, write_json
from pipeline.results.record import Record
from pipeline.results.schema import FORMAT_VERSION, Manifest, Summary
from pipeline.results.tables import Tables, write_table
from pipeline.sweep.concluding.evidence import Commands
from pipeline.sweep.concluding.summary import Conclusion, conclude
from pipeline.sweep.observer import Observer
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.running.batch import Batch
from pipeline.sweep.searching.search import Listener, search
from pipeline.sweep.task import Runner
from pipeline.tracking import tracker


@dataclass
class Journal(Listener):
    """Keeps a search on disk as it goes, so that it can be resumed."""

    folder: Path
    manifest: Manifest
    observer: Observer
    original: Record | None = None
    """The sweep that this one replays."""
    comparison: Comparison | None = None
    log: tracker.Tracker | None = None
    reported: bool = False

    def planned(self, plan: Plan) -> None:
        self.manifest["format_version"], self.manifest["plan"] = FORMAT_VERSION, plan.entries
        self.manifest["variants"] = plan.study.variants
        write_json(self.folder / "manifest.json", self.manifest)

    def finished(self, batch: Batch, tables: Tables) -> None:
        tables.write(self._place(batch), durable=False)  # a damaged batch just runs again
        if self.log:
            self.log.log(tables)

    def running(self, tables: Tables) -> None:
        if self.log:
            self.log.log(tables)

    def status(self, text: str | None, done: int, total: int) -> None:
        self.observer.training(text, done, total)

    def progress(self, round: int, done: int, total: int) -> None:
        self.observer.progress(round, done, total)

    def record(self, plan: Plan, runner: Runner) -> Record:
        """Run what is not on disk, or is damaged there, and write the record."""
        folder, manifest, finished = self.folder, self.manifest, {}
        for batch in plan.batches:
            with suppress(Damaged):
                finished[batch.id] = Tables.read(self._place(batch))
        ended = manifest["rerun_of"] is not None or (folder / "summary.json").exists()
        if all((tables.trials["outcome"] == FAILED).all() for tables in finished.values()):
            finished = {}  # their cause, such as a missing file, may have been mended
        with plan.study.task.watched(folder / "batches", self) as listener:
            searched = search(plan, finished, runner, listener, replay=ended)
        conclusion, tables = conclude(searched, self._commands()), searched.tables
        tables.write(folder)
        for name, model in conclusion.models.items():
            write_json(folder / name, model.to_json())
        for name, frame in conclusion.frames.items():
            write_table(folder / name, frame)
        if manifest["format_version"] < FORMAT_VERSION:
            self.planned(plan)
        record = recorded(folder, manifest, tables, conclusion)
        if self.original:
            self.comparison = compare(self.original, record)
            manifest["reproduced"] = self.comparison.reproduced
            write_json(folder / "manifest.json", manifest)
        write_json(folder / "summary.json", record.summary)
        return record

    def _commands(self) -> Commands:
        config, home = self.manifest["configs"][0], self.folder.parents[1]
        is_stored = config["data"]["path"] or config["data"]["source"]
        had_a_frame = config["choices"]["data"] is not None and not is_stored
        return Commands(
            sweep=self.folder.name,
            where=() if home == catalog.output_dir({}) else (f"output_dir={home}",),
            in_memory=had_a_frame or any(each["passed"] for each in self.manifest["configs"]),
            tracked=self.log is not None,
            reported=self.reported,
            datasets=len(self.manifest["datasets"]),
        )

    def _place(self, batch: Batch) -> Path:
        return self.folder / "batches" / f"{batch.id:05d}"


def recorded(folder: Path, manifest: Manifest, tables: Tables, conclusion: Conclusion) -> Record:
    summary: Summary = {
        "name": manifest["name"],
        "command": manifest["command"],
        "description": manifest["description"],
        **conclusion.findings,
    }
    return Record(
        **vars(tables), folder=folder, summary=summary, manifest=manifest, held=conclusion.models
    )
