"""The commands on stored sweeps, one function each. Each returns the exit status."""

import argparse
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from pipeline import api
from pipeline.cli.terminal import Terminal
from pipeline.errors import UserError
from pipeline.results import catalog
from pipeline.results.files import read_json

_CHANGE = re.compile(r"[a-z_.]+=.*", re.DOTALL)


def _split(options: argparse.Namespace, most: int | None) -> tuple[list[str], dict[str, str]]:
    """Part the words into names of sweeps or files, at most `most` of them, and KEY=VALUE."""
    changes = [w for w in options.words if _CHANGE.fullmatch(w) and not Path(w).is_file()]
    names = [word for word in options.words if word not in changes]
    if most is not None and len(names) > most:
        raise UserError(f"{names[most]!r} is one argument too many. See --help.")
    return names, dict(word.split("=", 1) for word in changes)


def rerun_(options: argparse.Namespace, terminal: Terminal) -> int:
    names, changes = _split(options, 1)
    from pipeline.api import stored

    results = stored.rerun(next(iter(names), None), changes, None, terminal)
    assert results.comparison is not None
    terminal.summary(results)
    terminal.say(f"\n{results.comparison}", style="bold")
    return 0 if results.comparison.reproduced else 1


def resume_(options: argparse.Namespace, terminal: Terminal) -> int:
    names, changes = _split(options, 1)
    from pipeline.api import stored

    terminal.summary(stored.resume(next(iter(names), None), changes, None, terminal))
    return 0


def report_(options: argparse.Namespace, terminal: Terminal) -> int:
    names, changes = _split(options, None)
    terminal.say(f"Report: {api.report(*names, **changes)}")
    return 0


def predict_(options: argparse.Namespace, terminal: Terminal) -> int:
    names, changes = _split(options, 2)
    if not names:
        raise UserError("predict needs the file of new rows: etasweep predict [SWEEP] FILE.")
    from pipeline.api.stored import predict
    from pipeline.data.export import write_csv
    from pipeline.results.files import writing

    table = Path(names[-1]).expanduser()
    out = Path(options.out).expanduser() if options.out else None
    if out and out.exists() and table.exists() and out.samefile(table):
        raise UserError(f"--out {options.out} would overwrite the input. Name another file.")
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        predictions = predict(names[0] if len(names) > 1 else None, changes, table, options.winner)
    for warning in caught:
        terminal.warn(str(warning.message))
    if out:
        with writing(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            write_csv(predictions, out)
        terminal.say(f"Wrote {len(predictions):,} predictions to {out}")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(predictions, Path(scratch, "out.csv"))
        with Path(scratch, "out.csv").open(encoding="utf-8-sig") as file:
            shutil.copyfileobj(file, sys.stdout)
    return 0


def ui_(options: argparse.Namespace, terminal: Terminal) -> int:
    names, changes = _split(options, 1)
    from pipeline.api.stored import folder_of
    from pipeline.tracking.ui.serve import serve

    folder = folder_of(next(iter(names), None), changes)
    home = catalog.home_of(folder, catalog.output_dir(changes))
    serve(home, folder, options.port, terminal.say, changes.get("tracking.uri"))
    return 0


def list_(options: argparse.Namespace, terminal: Terminal) -> int:
    home = catalog.output_dir(_split(options, 0)[1])
    rows = [(folder.name, *_describe(folder)) for folder in catalog.sweeps(home)]
    if rows:
        terminal.table(("sweep", "trials", "winner"), rows)
    else:
        terminal.say(f"No sweeps in {home} yet. Start one with `etasweep run`.")
    return 0


def _describe(folder: Path) -> tuple[str, str]:
    if not (folder / "summary.json").exists():
        return "", "unfinished: see `etasweep resume`"
    try:
        summary = read_json(folder / "summary.json")
        best, trials = summary["best"], f"{sum(summary['outcomes'].values()):,}"
    except (UserError, KeyError):
        return "", "unreadable: damaged, or from a newer etasweep"
    if best is None:
        return trials, "none"
    shown = {"η": "eta", "λ": "lambda", "validation": "val_loss", "test": "test_loss"}
    known = (f"{name} {best[key]:.4g}" for name, key in shown.items() if best[key] is not None)
    return trials, ", ".join(known)
