"""Builds a stored sweep again from its frozen configs. Hydra and `conf/` play no part."""

import shlex
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path

from pipeline.config.build import anchor, build
from pipeline.config.site import Site, build_site
from pipeline.data.spec import Source
from pipeline.errors import UserError
from pipeline.results.files import Json
from pipeline.sweep.spec import Sweep
from pipeline.tracking.address import conceal

_PATHS = ("data.path", "data.test_path")
_GROUPS: dict[str, dict[str, Json]] = {
    "tracking": {"none": {}, "mlflow": {"uri": None, "experiment": None}},
    "executor": {"local": {}, "dask": {"address": None, "workers": None}},
}
_WITH_KEYS = {"tracking": "mlflow", "executor": "dask"}
_KEYS = ("tracking.uri", "tracking.experiment", "executor.address", "executor.workers")


def thaw(manifest: Json, changes: Mapping[str, str], table: Source | None = None) -> Sweep:
    """`changes` may say where the data is now, and where to run and log; nothing else."""
    configs = _changed(manifest, changes)
    for data in (config["data"] for config in configs):
        for key in ("path", "test_path"):
            if data[key] and not Path(data[key]).exists():
                raise UserError(
                    f"{data[key]} is gone. Point to its new place with data.{key}=FILE."
                )
    # Version 0.1.0 left some kinds of credentials in the command.
    words = shlex.split(manifest["command"])
    command = shlex.join(conceal(w) if w.startswith("tracking.uri=") else w for w in words)
    return build(configs, command, table)


def thaw_site(manifest: Json, changes: Mapping[str, str]) -> Site:
    return build_site(_changed(manifest, changes)[0])


def _changed(manifest: Json, changes: Mapping[str, str]) -> list[Json]:
    configs = deepcopy(manifest["configs"])
    for key, value in changes.items():
        if key in _PATHS:
            _move(configs, key.removeprefix("data."), value)
            continue
        for config in configs:
            _change(config, key, value)
    anchor(configs, None)
    return configs


def _move(configs: list[Json], key: str, path: str) -> None:
    """Of several files, the new path replaces the one with its name."""
    several = len({config["data"][key] for config in configs}) > 1
    moved = [
        config["data"]
        for config in configs
        if config["data"][key]
        and (not several or Path(config["data"][key]).name == Path(path).name)
    ]
    if not moved:
        raise UserError(f"data.{key}={path} replaces no file that this sweep read.")
    for data in moved:
        data[key] = path


def _change(config: Json, key: str, value: str) -> None:
    group, _, field = key.partition(".")
    if key == "output_dir":
        config[key] = value
    elif key == "report" and value.lower() in ("true", "false"):
        config[key] = value.lower() == "true"
    elif value in _GROUPS.get(key, ()):
        config[key] = dict(_GROUPS[key][value])
    elif key in _KEYS:
        config[group] = _GROUPS[group][_WITH_KEYS[group]] | config[group]
        config[group][field] = int(value) if field == "workers" and value.isdecimal() else value
    else:
        allowed = ", ".join([*_PATHS, "output_dir", "report", *_GROUPS, *_KEYS])
        raise UserError(
            f"{key}={conceal(value)} cannot be applied to a stored sweep, whose settings are "
            f"frozen. It takes {allowed}. For anything else, start a new sweep with `etasweep run`."
        )
