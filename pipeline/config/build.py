"""Checks resolved configs and turns them into a `Sweep`. Nothing runs unless all of them pass."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pipeline.config import function, loop, table
from pipeline.config.expand import dotted
from pipeline.config.parts import Parts, code_folders, importing_from
from pipeline.config.passed import CODE_KEYS, Passed
from pipeline.config.site import SITE_KEYS, Site, build_site, storable
from pipeline.config.values import typed
from pipeline.errors import UserError
from pipeline.results.schema import OPTIONS, SETTINGS, Cell, Config, OwnFile
from pipeline.sweep.spans import Span
from pipeline.sweep.spec import Grid, Zoom, check_size

if TYPE_CHECKING:
    from pipeline.sweep.task import Task

_SWEEP_KEYS = (
    *SITE_KEYS,
    *CODE_KEYS,
    "zoom",
    "batch_trials",
    "refit",
    "metric",
    "maximise",
    "gap",
    "name",
    "description",
    "lead",
)


class TaskKind(Protocol):
    """What `table.py` and its siblings each have."""

    def task(self) -> Task: ...

    def grid(self, config: Config, parts: Parts) -> Grid:
        """Without its labels and ranges."""

    def name(self, grid: Grid) -> str:
        """For the sweep's folder."""

    def unused(self, config: Config) -> Mapping[str, str]:
        """The top-level keys that mean nothing to it, each with the reason."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """What to search, where, and what to store of it."""

    task: Callable[[], Task]
    """Makes the task. It may then read its data."""
    grids: tuple[Grid, ...]
    zoom: Zoom
    batch_trials: int | None
    site: Site
    name: str
    description: str | None
    command: str
    configs: list[Config]
    """The frozen config of each grid. It is only stored, to build this sweep again."""
    constants: dict[str, Cell]
    """The settings that all grids share, by dotted key, to be shown."""
    own_code: list[OwnFile]
    """The files of the user's own functions, losses and the like, and the objects passed."""


def build(configs: Sequence[Config], command: str, passed: Passed) -> Sweep:
    checked = [typed(config, Config) for config in configs]
    first, kind = checked[0], kind_of(checked[0])
    parts = Parts(first["code_folders"], passed)
    for key in _SWEEP_KEYS:
        if any(config.get(key) != first.get(key) for config in checked):
            raise UserError(f"{key} cannot be swept: it holds for the whole sweep. Give one value.")
    with importing_from(first["code_folders"]):
        spans = [parts.spans(config) for config in checked]
        labels, constants = _labels(configs, spans)
        grids = [
            replace(kind.grid(parts.at_an_end(config, ranged), parts), labels=own, spans=ranged)
            for config, own, ranged in zip(checked, labels, spans, strict=True)
        ]
    check_size(sum(grid.eta.least_size() * grid.lam.least_size() for grid in grids))
    zoom, site = first["zoom"], build_site(first)
    return Sweep(
        task=kind.task,
        grids=tuple(grids),
        zoom=Zoom(
            zoom["rounds"],
            tol=zoom.get("tol", 0.0),
            work=zoom.get("work", 1.0),
            budget=zoom.get("budget", Zoom.budget),
            gap=first["gap"],
            guided=zoom.get("guided", False),
        ),
        batch_trials=first["batch_trials"],
        site=site,
        name=str(first["name"] or first["choices"].get("experiment") or kind.name(grids[0])),
        description=first["description"],
        command=command,
        configs=deepcopy([storable(config, site) for config in configs]),
        constants=constants,
        own_code=list(parts.own_code.values()),
    )


def kind_of(config: Config) -> TaskKind:
    """The module that builds its task."""
    if config["function"] and config["train"]:
        raise UserError("Give either function= or train=, not both.")
    return function if config["function"] else loop if config["train"] else table


def check_keys(config: Config, words: Sequence[str]) -> None:
    """Refuse a key that was typed and would change nothing."""
    for key in (word.partition("=")[0].lstrip("+~") for word in words):
        if key in ("maximise", "zoom.budget") and not config["train"]:
            raise UserError(f"{key} does not apply here: it goes with train=.")
        if reason := kind_of(config).unused(config).get(key.partition(".")[0]):
            raise UserError(f"{key} does not apply here: {reason}.")


def retract_claims(configs: Sequence[Config], words: Sequence[str]) -> None:
    """A recipe's description says what its own settings show, so it goes once one is changed."""
    keys = dict.fromkeys(word.partition("=")[0].lstrip("+~") for word in words)
    harmless = (*SITE_KEYS, "experiment", "name", "lead", "hydra")
    changed = [key for key in keys if re.split(r"[./]", key)[0] not in harmless]
    for config in configs if changed and "description" not in keys else ():
        if recipe := config["description"] and config["choices"].get("experiment"):
            config["description"] = (
                f"The recipe {recipe}, with other values of {', '.join(changed)}."
            )


def anchor(configs: Sequence[Config], config_dir: Path | None) -> None:
    """Make every path absolute, so that the configs mean the same from any working folder."""
    folders = code_folders(config_dir)
    for config in configs:
        config["code_folders"] = list(dict.fromkeys([*config.get("code_folders", []), *folders]))
        config["output_dir"] = _absolute(config["output_dir"])
        for key in ("path", "test_path"):
            config["data"][key] = config["data"][key] and _absolute(config["data"][key])


def _absolute(path: object) -> str:
    return str(Path(os.path.expanduser(str(path))).resolve())  # noqa: PTH111 - leaves "~x" alone


def _labels(
    configs: Sequence[Config], spans: Sequence[dict[str, Span]]
) -> tuple[list[dict[str, Cell]], dict[str, Cell]]:
    """Each config's values of the keys that vary, and the values of those that do not.

    A range stands as NaN, or as text in a column of text, until the study chooses its values.
    """
    rows: list[dict[str, Any]] = []
    for config, ranged in zip(configs, spans, strict=True):
        unused = kind_of(config).unused(config)
        nodes = dotted(config, *_SWEEP_KEYS, *unused, "choices", "cases", "code_folders", "passed")
        nodes |= {key: config.get(key) for key in ("function", "train")}
        nodes |= dict.fromkeys(ranged, math.nan)
        nodes |= {key: config["choices"][key] for key in ("data", "validation") if key in nodes}
        unshown = [*SETTINGS, *OPTIONS, "epochs", "data.name"]
        if config["data"]["path"] or not config["data"]["source"]:
            unshown += ("data", *(key for key in nodes if key.startswith("data.source")))
        rows.append(
            {
                key: json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
                for key, value in nodes.items()
                if not isinstance(value, dict) and key not in unshown and "_target_" not in key
            }
        )
    seen: dict[str, set[Any]] = {}
    for row in rows:
        for key, value in row.items():
            seen.setdefault(key, set()).add(value)
    labels: list[dict[str, Cell]] = [{} for _ in rows]
    varying = [key for key in seen if len(seen[key]) > 1 or any(key in each for each in spans)]
    for key in varying:
        column = [row.get(key) for row in rows]
        numeric = all(type(value) in (int, float) for value in seen[key] - {None})
        for label, value in zip(labels, column, strict=True):
            absent = math.nan if numeric else None
            label[key] = absent if value is None else value if numeric else _spelling(value)
    constants = {key: value for key, (value, *_) in seen.items() if key not in varying}
    return labels, {key: value for key, value in constants.items() if value not in (None, "[]")}


def _spelling(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
