"""The commands on stored sweeps, one function each."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from pipeline import api
from pipeline.cli.terminal import Terminal
from pipeline.data.wording import count, number
from pipeline.errors import UserError
from pipeline.results import catalog, listing
from pipeline.results.files import read_manifest, writing

_CELL = 30  # letters of a name or a tag in the list
_NO_RESULT = {
    "unfinished": "unfinished: see `etasweep resume`",
    "unreadable": "unreadable: damaged, or from a newer etasweep",
}


class Arguments(argparse.Namespace):
    """A command's words and its flags."""

    names: list[str]  # of sweeps or files
    changes: dict[str, str]  # the words KEY=VALUE

    @property
    def sweep(self) -> str | None:
        return self.names[0] if self.names else None


def rerun(given: Arguments, terminal: Terminal) -> int:
    from pipeline.api import stored
    from pipeline.config.passed import Passed

    results = stored.rerun(given.sweep, given.changes, Passed(), terminal)
    assert results.comparison is not None
    terminal.summary(results)
    terminal.say(f"\n{results.comparison}", style="bold")
    return 0 if results.comparison.reproduced else 1


def resume(given: Arguments, terminal: Terminal) -> None:
    from pipeline.api import stored
    from pipeline.config.passed import Passed

    results = stored.resume(given.sweep, given.changes, Passed(), terminal)
    terminal.summary(results)
    if results.comparison:
        terminal.say(f"\n{results.comparison}", style="bold")


def extend(given: Arguments, terminal: Terminal) -> None:
    words = (f"{key}={value}" for key, value in given.changes.items())
    results = api.extend(given.sweep, *words, config_dir=given.config_dir, observer=terminal)
    terminal.summary(results)


def report(given: Arguments, terminal: Terminal) -> None:
    terminal.say(f"Report: {api.report(*given.names, **given.changes)}")


def predict(given: Arguments, terminal: Terminal) -> None:
    if not given.names:
        raise UserError("predict needs the file of new rows: etasweep predict [SWEEP] FILE.")
    from pipeline.api import stored
    from pipeline.data.export import write_csv

    table = Path(given.names.pop()).expanduser()
    out = Path(given.out).expanduser() if given.out else None
    folder = stored.folder_of(given.sweep, given.changes)
    if out and (loss := _overwritten(out, table, folder)):
        raise UserError(f"--out {given.out} would overwrite {loss}. Name another file.")
    choices = {key: getattr(given, key) for key in ("winner", "trial", "threshold")}
    predictions = stored.predict(folder, given.changes, table, **choices)
    doubt = catalog.doubt_about(folder)
    terminal.remark(f"Predicted with the sweep {folder.name}{f', {doubt}' if doubt else ''}.")
    if "positive" in predictions.attrs:
        terminal.remark(f"probability is that of the class {predictions.attrs['positive']!r}.")
    if out:
        with writing(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            write_csv(predictions, out)
        terminal.say(f"Wrote {len(predictions):,} predictions to {out}")
        return
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(predictions, Path(scratch, "out.csv"))
        with Path(scratch, "out.csv").open(encoding="utf-8-sig") as file:
            shutil.copyfileobj(file, sys.stdout)


def _overwritten(out: Path, table: Path, folder: Path) -> str | None:
    """What writing to `out` would destroy, among the files that etasweep knows to matter."""
    from pipeline.results.project import as_found
    from pipeline.tracking.address import DATABASE

    if not out.is_file():
        return None
    if holder := catalog.holder_of(out):
        return f"a file of the sweep {holder.name}"
    read = catalog.files_read(as_found(read_manifest(folder), folder))
    known = {Path(file): f"a file that the sweep {folder.name} ran on" for file in read}
    known[catalog.home_of(folder, folder) / DATABASE] = "MLflow's database"
    known[table] = "the input"
    return next(
        (what for file, what in known.items() if file.exists() and out.samefile(file)), None
    )


def ui(given: Arguments, terminal: Terminal) -> None:
    from pipeline.api.stored import folder_of
    from pipeline.tracking.ui.serve import serve

    folder = folder_of(given.sweep, given.changes)
    home = catalog.home_of(folder, catalog.output_dir(given.changes))
    serve(home, folder, given.port, terminal.say, given.changes.get("tracking.uri"))


def delete(given: Arguments, terminal: Terminal) -> None:
    from pipeline.api import deleting

    def confirm(what_goes: str) -> bool:
        terminal.say(f"To delete:\n{what_goes}")
        if given.yes:
            return True
        if not terminal.can_ask():
            raise UserError("Nothing was deleted: there is no terminal to ask at. Add --yes.")
        return terminal.agrees("Delete for good?")

    names = deleting.delete(given.names, given.changes, confirm)
    terminal.say(f"Deleted {count(len(names), 'sweep')}." if names else "Nothing was deleted.")


def list_(given: Arguments, terminal: Terminal) -> None:
    home = catalog.output_dir(given.changes)
    filters = {key: value for key, value in given.changes.items() if key != "output_dir"}
    if rows := [_listed(entry) for entry in listing.entries(home, filters)]:
        terminal.table(("sweep", "task", "solver", "trials", "winner", "score", "tags"), rows)
    elif filters:
        terminal.say(f"No sweep in {home} fits that.")
    else:
        terminal.say(f"No sweeps in {home} yet. Start one with `etasweep run`.")


def _listed(entry: listing.Entry) -> list[str]:
    row, manifest = entry.row(), entry.manifest

    def numbers(values: dict[str, float | None]) -> str:
        return ", ".join(f"{name} {number(v, 4)}" for name, v in values.items() if v is not None)

    is_own_code = entry.values("function") or entry.values("train")  # which seldom has a penalty
    lam = None if is_own_code and not row["lambda"] else row["lambda"]
    winner = _NO_RESULT.get(entry.status) or numbers({"η": row["eta"], "λ": lam})
    is_doubtful = manifest and manifest.rerun_of and not manifest.reproduced
    mark = f" ({doubt})" if is_doubtful and (doubt := catalog.doubt_about(entry.folder)) else ""
    return [
        entry.name,
        *(_cut(row[key] or "") for key in ("task", "solver")),
        "" if entry.trials is None else f"{entry.trials:,}",
        (winner or "none") + mark,
        numbers({row["metric"]: row["score"], "test": row["test_score"]}),
        " ".join(
            f"{key}={_cut(value)}" for key, value in (manifest.tags if manifest else {}).items()
        ),
    ]


def _cut(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _CELL else f"{text[: _CELL - 1]}…"
