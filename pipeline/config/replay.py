"""Builds a stored sweep again from its frozen configs. Nothing in `conf/` can change a result."""

import shlex
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from pipeline.config import CONF
from pipeline.config.build import Sweep, anchor, build
from pipeline.config.expand import parse
from pipeline.config.overrides import TEXT_KEYS
from pipeline.config.passed import Passed
from pipeline.config.site import Site, build_site
from pipeline.errors import UserError
from pipeline.results.schema import Config, Manifest
from pipeline.tracking.address import conceal

PATHS = ("data.path", "data.test_path")
_GROUPS = ("tracking", "executor")


def thaw(manifest: Manifest, changes: Mapping[str, str], passed: Passed) -> Sweep:
    """`changes` may say where the data is now, and where to run and log; nothing else."""
    command = manifest["command"]
    if "tracking.uri=" in command and manifest["format_version"] == 1:  # it may hold credentials
        words = shlex.split(command)
        command = shlex.join(conceal(w) if w.startswith("tracking.uri=") else w for w in words)
    return build(located(manifest, changes, passed), command, passed)


def located(manifest: Manifest, changes: Mapping[str, str], passed: Passed) -> list[Config]:
    if (app := manifest["configs"][0]["choices"].get("app")) and "train" not in passed.keys:
        raise UserError(
            f"This sweep tuned a Hydra app, so that app has to go on with it: {app} "
            f"hydra.sweeper.resume={manifest['name']} (or .extend= or .rerun=)"
        )
    configs = _changed(manifest, changes)
    for data in (config["data"] for config in configs):
        for key in ("path", "test_path"):
            if data[key] and not Path(str(data[key])).exists():
                raise UserError(
                    f"{data[key]} is gone. Point to its new place with data.{key}=FILE."
                )
    return configs


def thaw_site(manifest: Manifest, changes: Mapping[str, str]) -> Site:
    return build_site(_changed(manifest, changes)[0])


def _changed(manifest: Manifest, changes: Mapping[str, str]) -> list[Config]:
    configs = deepcopy(manifest["configs"])
    for key, value in changes.items():
        if key in PATHS:
            _move(configs, key.removeprefix("data."), value)
        else:
            change = _change(configs[0], key, value)
            configs = [config | deepcopy(change) for config in configs]
    anchor(configs, None)
    return configs


def _move(configs: list[Config], key: str, path: str) -> None:
    """If the sweep read several files, the new path replaces the one with the same file name."""
    several = len({config["data"][key] for config in configs}) > 1
    moved = [
        config["data"]
        for config in configs
        if config["data"][key]
        and (not several or Path(str(config["data"][key])).name == Path(path).name)
    ]
    if not moved:
        raise UserError(f"data.{key}={path} replaces no file that this sweep read.")
    for data in moved:
        data[key] = path


def _change(config: Any, key: str, text: str) -> Any:
    """The top-level key that KEY=TEXT replaces, with its new value."""
    group, _, field = key.partition(".")
    if key in ("output_dir", "report"):
        return {key: _value(key, text)}
    if group == "tags" and field:
        return {group: config.get(group, {}) | {field: None if text == "null" else text}}
    for option in CONF.glob(f"{group}/*.yaml") if group in _GROUPS else ():
        defaults: Any = OmegaConf.to_container(OmegaConf.load(option))
        if (key, text) == (group, option.stem):
            return {group: defaults}
        if field in defaults:  # so executor.workers=2 also chooses executor=dask
            return {group: defaults | config[group] | {field: _value(key, text)}}
    raise UserError(
        f"{key}={conceal(text)} cannot be applied to a stored sweep, whose settings are frozen. "
        f"It takes {', '.join(PATHS)}, output_dir, report, tags.NAME, and the options and keys of "
        f"{' and '.join(_GROUPS)}. For anything else, start a new sweep with `etasweep run`."
    )


def _value(key: str, text: str) -> Any:
    return text if key in TEXT_KEYS else parse(None, [f"{key}={text}"])[0].value()
