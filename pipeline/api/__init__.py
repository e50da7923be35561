"""The Python interface. Its keys are those of the command line; see docs/python.md.

Each function imports what it needs when it is called, so that the command starts quickly.
"""

from __future__ import annotations  # or inspect.signature would miss the types imported below

import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.errors import UserError
from pipeline.sweep.observer import Observer

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.api.estimators import SweepClassifier, SweepRegressor
    from pipeline.api.results import Results
    from pipeline.config.passed import Passed
    from pipeline.results.schema import Config

__all__ = [
    "Observer",
    "SweepClassifier",
    "SweepRegressor",
    "UserError",
    "delete",
    "extend",
    "load",
    "report",
    "rerun",
    "resume",
    "run",
    "sweeps",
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
    column, or a dense or sparse array with `y`. `function`, `train`, `start`, `args__NAME` and
    parts such as `loss` also take objects.
    """
    from pipeline.config.app import launch
    from pipeline.config.overrides import from_python

    if isinstance(data, str | Path):
        keys["data.path" if isinstance(data, Path) or "." in data else "data"], data = data, None
    if target is not None:
        keys["data.target"] = target
    elif data is not None and y is None and not any("target" in k for k in (*overrides, *keys)):
        raise UserError("Say what to predict: a column as target=, or its values as y=.")
    passed = _passed(data, y)
    words = [
        *overrides,
        *(from_python(key, value) for key, value in passed.named(_spread(keys)).items()),
    ]
    folder = None if config_dir is None else Path(config_dir).expanduser().resolve()

    def job(configs: list[Config]) -> Results:
        from pipeline.config.prepare import prepare

        sweep = prepare(configs, words, folder, config_name, passed)

        from pipeline.api.stages import start

        return start(sweep, observer or Observer())

    return launch(job, words, folder, config_name)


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

    return stored.rerun(sweep, *_apart(changes, data, y), observer or Observer())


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

    return stored.resume(sweep, *_apart(changes, data, y), observer or Observer())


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
    from pipeline.config.passed import CODE_KEYS

    if isinstance(sweep, str) and re.match(r"[\w.]+=", sweep) and not Path(sweep).exists():
        overrides, sweep = (str(sweep), *overrides), None
    passed = _passed(data, y)
    keys = {
        key: value for key, value in passed.named(_spread(keys)).items() if key not in CODE_KEYS
    }
    site = {key: value for key, value in _changes(keys).items() if of_the_site(key)}
    words = [*overrides, *(f"{key}={value}" for key, value in site.items())]
    words += [from_python(k, v) for k, v in keys.items() if k.replace("__", ".") not in site]
    folder = None if config_dir is None else Path(config_dir).expanduser().resolve()
    return stored.extend(sweep, words, folder, passed, observer or Observer())


def report(*sweeps: str | Path, **changes: Any) -> Path:
    """Build a sweep's report again, or one comparison of several. Returns the page."""
    from pipeline.api import stored

    return stored.report(sweeps, _changes(changes))


def sweeps(*filters: str, output_dir: str | Path = "outputs", **keys: Any) -> pd.DataFrame:
    """A row for each stored sweep, oldest first. Filters are as for `etasweep list`.

    `keys` say the same in Python, as in `solver=["gd", "adam"]` or `tags__team="vision"`.
    """
    import pandas as pd

    from pipeline.results import catalog, listing

    wanted = dict(word.partition("=")[::2] for word in filters)
    for key, value in _spread(keys).items():
        values = value if isinstance(value, list | tuple) else [value]
        wanted["lambda" if key == "lam" else key.replace("__", ".")] = ",".join(map(str, values))
    home = catalog.output_dir({"output_dir": str(output_dir)})
    rows = [entry.row() for entry in listing.entries(home, wanted)]
    table = pd.DataFrame(rows, columns=None if rows else [*listing.Entry(home).row()])
    return table.assign(created=pd.to_datetime(table["created"], utc=True, format="ISO8601"))


def delete(*sweeps: str | Path, **changes: Any) -> None:
    """Delete sweeps with their runs, models and views, without asking."""
    from pipeline.api import deleting

    deleting.delete(sweeps, _changes(changes), confirm=lambda what_goes: True)


def _passed(data: Any, y: Any) -> Passed:
    from pipeline.config.passed import Passed
    from pipeline.data.memory import InMemory

    if data is None and y is not None:
        raise UserError("y goes with a table in memory. Pass that as data=.")
    return Passed(None if data is None else InMemory(data, y))


def _spread(keys: dict[str, Any]) -> dict[str, Any]:
    """With a key of its own for each item of `tags={...}`."""
    tags = keys.get("tags") or {}
    if not isinstance(tags, dict):
        raise UserError('tags takes a dict, as in tags={"team": "vision"}.')
    others = {key: value for key, value in keys.items() if key != "tags"}
    return others | {f"tags.{name}": "" if v is None else v for name, v in tags.items()}


def _apart(keys: dict[str, Any], data: Any, y: Any) -> tuple[dict[str, str], Passed]:
    """The changes to a stored sweep, and the objects that are passed again."""
    passed = _passed(data, y)
    named = passed.named(_spread(keys))
    return _changes({key: value for key, value in named.items() if key not in passed.keys}), passed


def _changes(keys: dict[str, Any]) -> dict[str, str]:
    return {key.replace("__", "."): str(value) for key, value in keys.items()}
