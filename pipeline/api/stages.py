"""The stages in order: data, rounds, record, report, tracking."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.api.results import Results
from pipeline.config.site import Site
from pipeline.core.threads import serial_blas
from pipeline.errors import UserError
from pipeline.results import catalog
from pipeline.results.files import Json, read_manifest
from pipeline.results.record import read_record
from pipeline.sweep.engine import run_rounds
from pipeline.sweep.executors import Runner, open_runner
from pipeline.sweep.manifest import check_same_data, new_manifest
from pipeline.sweep.observer import Observer
from pipeline.sweep.spec import Sweep
from pipeline.sweep.study import Study
from pipeline.sweep.summary import close
from pipeline.tracking import tracker


def start(sweep: Sweep, observer: Observer, original: Json | None = None) -> Results:
    """Run a new sweep, or replay the plan of an original."""
    site = sweep.site
    if site.tracking:
        tracker.prepare(site.output_dir, site.tracking.address)
    observer.stage("Reading the data")
    with open_runner(sweep, observer) as connect, serial_blas():
        study = Study(sweep)
        manifest = new_manifest(study, original)
        runner = connect(study.workloads)
        with writing(site.output_dir):
            folder = catalog.create(site.output_dir, manifest)
            with _sole_writer(folder):
                return _finish(site, folder, manifest, observer, (study, runner))


def carry_on(folder: Path, site: Site, thaw: Callable[[], Sweep], observer: Observer) -> Results:
    """Do whatever a sweep still lacks. One whose trials are all done needs no data."""
    with writing(folder), _sole_writer(folder):
        manifest = read_manifest(folder)
        if (folder / "summary.json").exists():
            return _finish(site, folder, manifest, observer, None)
        sweep = thaw()
        with open_runner(sweep, observer) as connect, serial_blas():
            study = Study(sweep)
            check_same_data(study, manifest)
            return _finish(site, folder, manifest, observer, (study, connect(study.workloads)))


def _finish(
    site: Site, folder: Path, manifest: Json, observer: Observer, work: tuple[Study, Runner] | None
) -> Results:
    observer.started(folder)
    report = site.report and not (folder / "report.html").exists()
    if report:
        from pipeline.report import page

        page.prepare()
    with ExitStack() as stack:
        log = None
        if site.tracking:
            where = site.tracking.address, site.tracking.experiment
            log = tracker.Tracker(site.output_dir, folder, manifest, *where, observer.warn)
            stack.enter_context(log)
        if work:
            study, runner = work
            on_batch = log.log if log else lambda tables: None
            tables, reasons = run_rounds(study, folder, manifest, runner, observer, on_batch)
            record = close(study, folder, manifest, tables, reasons)
        else:
            record = read_record(folder)
        shutil.rmtree(folder / "batches", ignore_errors=True)
        if report:
            observer.stage("Drawing the report")
            page.build(record, site.figures)
        if log:
            observer.stage("Logging to MLflow")
        return Results(**vars(record), logged=log.finish(record) if log else None)


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"The sweep in {folder} is still running in another process.") from None
    with lock:
        for leftover in folder.rglob(".????????.*"):  # of atomic writes that were cut off
            leftover.unlink()
        yield


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write to {place}: {error.strerror or error}. Earlier sweeps and finished "
            "batches are intact. Free some space or make the folder writable, or choose another "
            "with output_dir=FOLDER."
        ) from error
