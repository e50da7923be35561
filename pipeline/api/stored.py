"""What can be done with a sweep that is already stored."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.api import stages
from pipeline.api.results import Results
from pipeline.config.passed import Passed
from pipeline.data.spec import typed_keys
from pipeline.errors import UserError
from pipeline.results import catalog
from pipeline.results.files import read_manifest
from pipeline.results.project import as_found
from pipeline.results.record import read_record
from pipeline.sweep.observer import Observer
from pipeline.tracking import tracker
from pipeline.tracking.address import find
from pipeline.tracking.receipt import read_receipt

Changes = Mapping[str, str]
Name = str | Path | None


def folder_of(sweep: Name, changes: Changes) -> Path:
    """A sweep's folder. One that only MLflow knows is downloaded into the output folder."""
    home = catalog.output_dir(changes)
    if folder := catalog.find(sweep, home):
        return folder
    from pipeline.tracking.fetch import fetch

    address = find(changes.get("tracking.uri"), home)
    return catalog.adopt(home, lambda into: fetch(str(sweep), home, address, into))


def _here(folder: Path, changes: Changes) -> dict[str, str]:
    """The changes, plus where the sweep now lies and where it was logged."""
    here = {"output_dir": str(catalog.home_of(folder, catalog.output_dir(changes)))}
    if uri := read_receipt(folder).get("uri"):
        here["tracking.uri"] = uri
    return here | dict(changes)


def rerun(sweep: Name, changes: Changes, passed: Passed, observer: Observer) -> Results:
    from pipeline.config.replay import thaw

    folder = folder_of(sweep, changes)
    original = read_record(folder)
    manifest = as_found(original.manifest, folder)
    frozen = thaw(manifest, {"executor": "local"} | _here(folder, changes), passed)
    replay = replace(frozen, name=f"{frozen.name}-rerun")
    return stages.start(replay, observer, original)


def resume(sweep: Name, changes: Changes, passed: Passed, observer: Observer) -> Results:
    from pipeline.config.replay import thaw, thaw_site

    folder = folder_of(sweep, changes)
    manifest, here = as_found(read_manifest(folder), folder), _here(folder, changes)
    if any(key.startswith("tags.") for key in changes):
        raise UserError(
            "A sweep keeps the tags that it began with. `rerun` and `extend` take new ones."
        )
    site = thaw_site(manifest, here)
    return stages.carry_on(folder, site, lambda: thaw(manifest, here, passed), observer)


def extend(
    sweep: Name, words: Sequence[str], folder: Path | None, passed: Passed, observer: Observer
) -> Results:
    from pipeline.config.extension import added, extended, of_the_site

    pairs = {word: word.partition("=")[::2] for word in words}
    changes = {key: value for key, value in pairs.values() if of_the_site(key)}
    new = [word for word, (key, _) in pairs.items() if key not in changes]
    if not (new or passed.groups):
        raise UserError("Say what to add, as in `etasweep extend lambda=0.02..0.05:10 seed=3,4`.")
    original = read_record(found := folder_of(sweep, changes))
    site = {"executor": "local"} | _here(found, changes)
    wider = extended(as_found(original.manifest, found), new, site, folder, passed)
    return stages.extend(wider, original, added(new, original.manifest["configs"], wider), observer)


def report(sweeps: Sequence[Name], changes: Changes) -> Path:
    from pipeline.report import page

    page.prepare()
    records = [read_record(folder_of(sweep, changes)) for sweep in sweeps or [None]]
    first = records[0]
    if len(records) > 1:
        home = catalog.home_of(first.folder, catalog.output_dir(changes))
        return page.compare(records, home / "comparisons" / f"{datetime.now():%Y-%m-%d_%H%M%S}")
    figures: Sequence[str] = first.config["figures"]
    if figures:
        from pipeline.config.replay import thaw_site

        figures = thaw_site(as_found(first.manifest, first.folder), {}).figures
    path = page.build(first, figures)
    home = catalog.home_of(first.folder, catalog.output_dir(changes))
    if changes.get("tracking") != "none":
        tracker.update(home, first, changes.get("tracking.uri"), warnings.warn)
    return path


def predict(folder: Path, changes: Changes, table: Path, **choices: Any) -> pd.DataFrame:
    reading = {k.removeprefix("data."): v for k, v in changes.items() if k.startswith("data.")}
    results = Results(**vars(read_record(folder)))
    return results.predict(table, **choices, **typed_keys(reading))
