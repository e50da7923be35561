"""The stages in order: data, search, record, report, tracking."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from pipeline.api.journal import Journal
from pipeline.api.manifest import check_same_data, edited_code, new_manifest, unrecorded_code
from pipeline.api.results import Results
from pipeline.config.build import Sweep
from pipeline.config.parts import importing_from
from pipeline.config.site import Site
from pipeline.core.threads import serial_blas
from pipeline.errors import UserError
from pipeline.results import catalog
from pipeline.results.files import Damaged, read_manifest
from pipeline.results.lock import locked
from pipeline.results.project import git_state
from pipeline.results.record import Record, read_record
from pipeline.results.schema import Cell, Choice, Config, Extended, Manifest
from pipeline.sweep.observer import Observer
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.study import Study
from pipeline.sweep.running.executors import open_runner
from pipeline.sweep.task import Runner
from pipeline.tracking import tracker


def start(sweep: Sweep, observer: Observer, original: Record | None = None) -> Results:
    """Run a new sweep, or replay the plan of an original."""
    site, old = sweep.site, original.manifest if original else None
    if site.tracking:
        tracker.prepare(site.output_dir, site.tracking.address)
    with prepared(sweep, old, observer) as (plan, runner):
        manifest = new_manifest(sweep, plan, old)
        folder = _create(site, manifest)
        with _sole_writer(folder):
            return _finish(site, Journal(folder, manifest, observer, original), (plan, runner))


def extend(
    sweep: Sweep, original: Record, added: Mapping[str, dict[str, list[Cell]]], observer: Observer
) -> Results:
    """Run a sweep whose configs begin with those of `original`, and take over that one's trials.

    `added` holds the keys of `Extended` that say which values were given.
    """
    site, old = sweep.site, original.manifest
    if site.tracking:
        tracker.prepare(site.output_dir, site.tracking.address)
    rounds = int(original.trials["round"].max()) + 1
    extends: Extended = {
        "id": old["id"],
        "name": old["name"],
        "trials": len(original.trials),
        "rounds": rounds,
        "added": added["added"],
        "held": added["held"],
        "chosen": [
            {"best": _trial(winner["best"]), "best_eta": _trial(winner["best_eta"])}
            for winner in original.summary["winners"]
        ],
    }
    with prepared(sweep, old | {"extends": extends}, observer, original.folder) as (plan, runner):
        kept = [batch for batch in plan.batches if plan.study.task.scores_alike(batch, original)]
        plan.begin()
        if len(plan.trials) == len(original.trials) and _asks_the_same(old, sweep):
            raise UserError(
                f"That adds no trial. {old['name']} already holds these values, or they make no "
                "difference, as a seed where nothing is random."
            )
        if files := edited_code(sweep, old) or unrecorded_code(sweep, old):
            kept, changed = [], "may have changed" if old["own_code"] is None else "changed"
            observer.warn(
                f"{', '.join(files)} {changed} since {old['name']} ran, so its trials are "
                "computed again."
            )
        manifest = new_manifest(sweep, plan, None) | {"extends": extends}
        for key, before in old["environment"].items():
            if (after := manifest["environment"].get(key, before)) != before:
                manifest["environment"][key] = f"{before} and then {after}"
        folder = _create(site, manifest)
        with _sole_writer(folder):
            journal = Journal(folder, manifest, observer)
            for batch in kept:
                journal.finished(batch, batch.relabelled(original.of(batch.id)))
            return _finish(site, journal, (plan, runner))


def _trial(choice: Choice | None) -> int | None:
    return choice["trial"] if choice else None


def _create(site: Site, manifest: Manifest) -> Path:
    manifest["git"] = git_state(manifest)
    return catalog.create(site.output_dir, manifest)


def _asks_the_same(old: Manifest, sweep: Sweep) -> bool:
    """Whether an extension that begins with no new trial could not find anything new later."""
    before, was, now = old["configs"], old["configs"][0], sweep.configs[0]
    if now["train"]:  # a loop's search may ask for a new value only once they have a leader
        return [config | {"name": now["name"]} for config in before] == sweep.configs
    # `data.expand=auto` adds no trial where no expansion helps, but that is an answer too.
    same_expansions = _tries_expansions(before) == _tries_expansions(sweep.configs)
    return same_expansions and all(was.get(k) == now.get(k) for k in ("zoom", "gap", "lead"))


def _tries_expansions(configs: list[Config]) -> bool:
    return any(config["data"].get("expand") in ("auto", ["auto"]) for config in configs)


def carry_on(folder: Path, site: Site, thaw: Callable[[], Sweep], observer: Observer) -> Results:
    """Do whatever a sweep still lacks. One whose record is whole needs no data."""
    with _sole_writer(folder), ExitStack() as stack:
        journal = Journal(folder, read_manifest(folder), observer)
        work: Record | tuple[Plan, Runner] | None = None
        if (folder / "summary.json").exists():
            try:
                work = read_record(folder).checked()
            except Damaged as damage:
                observer.warn(f"{damage.fault} Computing it again.")
        if work is None:
            sweep = thaw()
            _check_same_code(sweep, journal.manifest, observer)
            work = stack.enter_context(prepared(sweep, journal.manifest, observer, folder))
            journal.original = _original_of(journal.manifest, site)
        return _finish(site, journal, work)


def _check_same_code(sweep: Sweep, stored: Manifest, observer: Observer) -> None:
    if files := edited_code(sweep, stored):
        raise UserError(
            f"The sweep cannot go on, because {', '.join(files)} changed since it began. "
            "Undo the change, or start a new sweep."
        )
    if files := unrecorded_code(sweep, stored):
        observer.warn(
            f"An earlier etasweep began this sweep, and kept no digest of {', '.join(files)}. "
            "If you have edited that code since, start a new sweep."
        )


def _original_of(manifest: Manifest, site: Site) -> Record | None:
    """The sweep that this one replays, if it can still be read."""
    with suppress(UserError):
        if manifest["rerun_of"] and (folder := catalog.find(manifest["rerun_of"], site.output_dir)):
            return read_record(folder)
    return None


@contextmanager
def prepared(
    sweep: Sweep, stored: Manifest | None, observer: Observer, continuing: Path | None = None
) -> Iterator[tuple[Plan, Runner]]:
    """`continuing` is the stored sweep's folder, if new trials are to join its own."""
    files = [Path(file["path"]) for file in sweep.own_code]
    observer.stage("Starting" if sweep.configs[0]["train"] else "Reading the data")
    task = sweep.task()
    threads = nullcontext() if task.is_threaded else serial_blas()
    with (
        importing_from(sweep.configs[0]["code_folders"]),  # a function may import as it runs
        open_runner(sweep.site.cluster, files, observer.warn) as settle,
        threads,
    ):
        variants = stored["variants"] if stored else ()
        task.recall(stored["datasets"] if stored else ())
        study = Study(task, sweep.grids, sweep.zoom, variants)
        if stored and continuing:
            check_same_data(study, continuing, stored)
        since = stored["extends"]["rounds"] if stored and stored["extends"] else 0
        plan = Plan(study, stored["plan"] if stored else (), since, sweep.batch_trials)
        yield plan, task.runner or settle(task.resident)


def _finish(site: Site, journal: Journal, work: Record | tuple[Plan, Runner]) -> Results:
    folder, observer = journal.folder, journal.observer
    observer.started(folder)
    journal.reported = site.report
    report = site.report and not (folder / "report.html").exists()
    if report:
        from pipeline.report import page

        page.prepare()
    with ExitStack() as stack:
        if site.tracking:
            where = site.tracking.address, site.tracking.experiment
            log = tracker.Tracker(site.output_dir, folder, journal.manifest, *where, observer.warn)
            journal.log = stack.enter_context(log)
        record = work if isinstance(work, Record) else journal.record(*work)
        shutil.rmtree(folder / "batches", ignore_errors=True)
        if report:
            observer.stage("Drawing the report")
            page.build(record, site.figures)
        if journal.log:
            observer.stage("Logging to MLflow")
        logged = journal.log.finish(record) if journal.log else None
        return Results(**vars(record), logged=logged, comparison=journal.comparison)


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    with locked(folder):
        for leftover in folder.rglob(".????????.*"):  # of atomic writes that were cut off
            leftover.unlink()
        yield
