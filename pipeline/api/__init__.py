"""The Python interface. Its keys are those of the command line; see docs/python.md.

Each function imports what it needs when it is called, so that the command starts quickly.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.errors import UserError
from pipeline.shell import command_line
from pipeline.sweep.observer import Observer

if TYPE_CHECKING:
    from pipeline.api.estimators import SweepClassifier, SweepRegressor
    from pipeline.api.results import Results
    from pipeline.config.build import Sweep
    from pipeline.data.spec import Source
    from pipeline.results.schema import Config

__all__ = [
    "Observer",
    "SweepClassifier",
    "SweepRegressor",
    "UserError",
    "extend",
    "load",
    "report",
    "rerun",
    "resume",
    "run",
]


def __getattr__(name: str) -> Any:
    """The estimators, since scikit-learn takes a second to import."""
    if name not in ("SweepClassifier", "SweepRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("pipeline.api.estimators"), name)


def run(
    *overrides: str,
    data: Any = None,
    y: Any = None,
    target: str | None = None,
    config_dir: str | Path | None = None,
    config_name: str = "config",
    observer: Observer | None = None,
    **keys: Any,
) -> Results:
    """Run a sweep.

    `overrides` are as on the command line. `keys` say the same in Python: a list sweeps, `lam` is
    `lambda`, and `__` is a dot. `data` is a built-in's name, a `Path`, a DataFrame with a `target`
    column, or a dense or sparse array with `y`.
    """
    from pipeline.config.app import launch
    from pipeline.config.overrides import from_python

    if isinstance(data, str | Path):
        keys["data.path" if isinstance(data, Path) or "." in data else "data"], data = data, None
    if target is not None:
        keys["data.target"] = target
    elif data is not None and y is None and not any("target" in k for k in (*overrides, *keys)):
        raise UserError("Say what to predict: a column as target=, or its values as y=.")
    words = [*overrides, *(from_python(key, value) for key, value in keys.items())]
    folder = None if config_dir is None else Path(config_dir).expanduser().resolve()

    def job(configs: list[Config]) -> Results:
        sweep = prepare(configs, words, folder, config_name, _table(data, y))

        from pipeline.api.stages import start

        return start(sweep, observer or Observer())

    return launch(job, words, folder, config_name)


def prepare(
    configs: list[Config],
    words: Sequence[str],
    folder: Path | None,
    config_name: str,
    table: Source | None = None,
) -> Sweep:
    """Check a sweep's configs. The other arguments make up the command that would repeat it."""
    from pipeline.config.build import anchor, build, retract_claims
    from pipeline.config.credentials import set_apart
    from pipeline.tracking.address import mask_passwords

    anchor(configs, folder)
    retract_claims(configs, [*words, *["data"] * (table is not None)])
    if table is not None:
        for config in configs:
            config["data"] |= {"source": None, "path": None}
    command = ["etasweep", "run", *map(mask_passwords, set_apart(words))]
    command += ["data.path=FILE"] if table else []
    command += ["--config-dir", str(folder)] if folder else []
    command += ["--config-name", config_name] if config_name != "config" else []
    return build(configs, command_line(*command), table)


def load(sweep: str | Path | None = None, **changes: Any) -> Results:
    """Open a stored sweep by its folder, name or MLflow run id; by default the newest."""
    from pipeline.api.results import Results
    from pipeline.api.stored import folder_of
    from pipeline.results.record import read_record

    return Results(**vars(read_record(folder_of(sweep, _changes(changes)))))


def rerun(
    sweep: str | Path | None = None,
    *,
    data: Any = None,
    y: Any = None,
    observer: Observer | None = None,
    **changes: Any,
) -> Results:
    """Replay a stored sweep as a new one. The result's `comparison` says if it was reproduced."""
    from pipeline.api import stored

    return stored.rerun(sweep, _changes(changes), _table(data, y), observer or Observer())


def resume(
    sweep: str | Path | None = None,
    *,
    data: Any = None,
    y: Any = None,
    observer: Observer | None = None,
    **changes: Any,
) -> Results:
    """Finish an interrupted sweep, and log whatever MLflow still lacks."""
    from pipeline.api import stored

    return stored.resume(sweep, _changes(changes), _table(data, y), observer or Observer())


def extend(
    sweep: str | Path | None = None,
    *overrides: str,
    data: Any = None,
    y: Any = None,
    config_dir: str | Path | None = None,
    observer: Observer | None = None,
    **keys: Any,
) -> Results:
    """Run a new sweep with a stored one's trials and these values, given as to `run`."""
    from pipeline.api import stored
    from pipeline.config.extension import of_the_site
    from pipeline.config.overrides import from_python

    if isinstance(sweep, str) and re.match(r"[\w.]+=", sweep) and not Path(sweep).exists():
        overrides, sweep = (str(sweep), *overrides), None
    site = {key: value for key, value in _changes(keys).items() if of_the_site(key)}
    words = [*overrides, *(f"{key}={value}" for key, value in site.items())]
    words += [from_python(k, v) for k, v in keys.items() if k.replace("__", ".") not in site]
    folder = None if config_dir is None else Path(config_dir).expanduser().resolve()
    return stored.extend(sweep, words, folder, _table(data, y), observer or Observer())


def report(*sweeps: str | Path, **changes: Any) -> Path:
    """Build a sweep's report again, or one comparison of several. Returns the page."""
    from pipeline.api import stored

    return stored.report(sweeps, _changes(changes))


def _table(data: Any, y: Any) -> Source | None:
    if data is None:
        if y is not None:
            raise UserError("y goes with a table in memory. Pass that as data=.")
        return None
    from pipeline.data.memory import InMemory

    return InMemory(data, y)


def _changes(keys: dict[str, Any]) -> dict[str, str]:
    return {key.replace("__", "."): str(value) for key, value in keys.items()}
