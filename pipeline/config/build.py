"""Checks resolved configs and turns them into a `Sweep`. Nothing runs unless all of them pass."""

import json
import math
import os
import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.expand import dotted
from pipeline.config.parts import Parts, code_folders, importing_from
from pipeline.config.site import SITE_KEYS, Site, build_site, storable
from pipeline.config.values import one_of, typed
from pipeline.core.check import overlooked
from pipeline.core.objective import OBJECTIVES
from pipeline.core.solvers.exact import Exact
from pipeline.data.spec import TEXT_FIELDS, DataSpec, Source
from pipeline.data.splitting.folds import SCALES
from pipeline.errors import UserError, nearest
from pipeline.results.schema import OPTIONS, SETTINGS, Cell, Config, Node, OwnFile
from pipeline.sweep.axis import ETA, LAMBDA, Value, Values, parse_values
from pipeline.sweep.spans import Span
from pipeline.sweep.spec import Grid, Zoom, check_size
from pipeline.sweep.table.setting import Setting

if TYPE_CHECKING:
    from pipeline.sweep.task import Task

_SWEEP_KEYS = (
    *SITE_KEYS,
    "zoom",
    "batch_trials",
    "refit",
    "metric",
    "gap",
    "name",
    "description",
    "lead",
)
_MAX_CURVE = 100_000  # points


@dataclass(frozen=True, eq=False)
class Sweep:
    """What to search, where, and what to store of it."""

    task: Callable[[], "Task"]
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
    """The files of the user's own losses, penalties and the like."""


def build(configs: Sequence[Config], command: str, table: Source | None = None) -> Sweep:
    """`table` stands in for the configured data, for a sweep on a table in memory."""
    checked = [typed(config, Config) for config in configs]
    first = checked[0]
    parts = Parts(first["code_folders"])
    for key in _SWEEP_KEYS:
        if any(config.get(key) != first.get(key) for config in checked):
            raise UserError(f"{key} cannot be swept: it holds for the whole sweep. Give one value.")
    with importing_from(first["code_folders"]):
        spans = [parts.spans(config) for config in checked]
        labels, constants = _labels(configs, spans)
        grids = [_grid(*each, parts, table) for each in zip(checked, labels, spans, strict=True)]
    check_size(sum(grid.eta.least_size() * grid.lam.least_size() for grid in grids))
    zoom, data = first["zoom"], grids[0].setting.data
    site = build_site(first)
    return Sweep(
        task=_table_task,
        grids=tuple(grids),
        zoom=Zoom(
            zoom["rounds"],
            tol=zoom.get("tol", 0.0),
            work=zoom.get("work", 1.0),
            gap=first["gap"],
            guided=zoom.get("guided", False),
        ),
        batch_trials=first["batch_trials"],
        site=site,
        name=str(first["name"] or first["choices"].get("experiment") or data.name),
        description=first["description"],
        command=command,
        configs=deepcopy([storable(config, site) for config in configs]),
        constants=constants,
        own_code=list(parts.own_code.values()),
    )


def _table_task() -> "Task":
    from pipeline.sweep.table.task import TableTask  # late, so that a mistake is refused quickly

    return TableTask()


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


def _grid(
    config: Config,
    labels: dict[str, Cell],
    spans: dict[str, Span],
    parts: Parts,
    table: Source | None,
) -> Grid:
    config = parts.at_an_end(config, spans)
    penalty, solver = parts.option(config, "penalty"), parts.option(config, "solver")
    schedule = parts.option(config, "schedule")
    reason = solver.value.refusal(penalty.value, schedule.value)
    if not reason and parts.own_code and not isinstance(solver.value, Exact):
        reason = overlooked(solver.value, penalty.value, schedule.value)
    if reason:
        raise UserError(
            f"solver={solver.name} cannot run with penalty={penalty.name} and "
            f"schedule={schedule.name}: {reason}."
        )
    eta, lam = parse_values(ETA, config["eta"]), parse_values(LAMBDA, config["lambda"])
    if penalty.value.quadratic and not penalty.value.curvature:
        lam = Values((Value(0.0),))
    if any(lam.relative) and not 0 < penalty.value.kink < math.inf:
        raise UserError(
            f"penalty={penalty.name} has no lambda_max: no λ is the least that gives all zeros. "
            "Give lambda as a number, or use penalty=l1 or penalty=elastic_net."
        )
    epochs = None if config["epochs"] == "auto" else config["epochs"]
    spacing = config["curve_spacing"]
    if min(3 / (spacing or 1e-300), epochs or math.inf) > _MAX_CURVE:
        raise UserError(
            f"curve_spacing={spacing:g} records too many points. Give epochs of at most "
            f"{_MAX_CURVE:,}, or a larger spacing."
        )
    loss = parts.option(config, "loss") if config["loss"].get("_target_") else None
    data = _data(config["data"], config["refit"], parts, table)
    setting = Setting(
        data=replace(data, labels=bool(loss and loss.value.joint)),
        validation=parts.option(config, "validation"),
        loss=loss,
        penalty=penalty,
        solver=solver,
        schedule=schedule,
        objective=one_of("objective", config["objective"], OBJECTIVES),
        epochs=epochs,
        tol=config["tol"],
        spacing=spacing,
        metric=None if config["metric"] in (None, "loss") else config["metric"],
    )
    return Grid(setting, parts.option(config, "init"), config["seed"], eta, lam, labels, spans)


def _data(node: Node, refit: object, parts: Parts, table: Source | None) -> DataSpec:
    defaults = {
        field.name: field.default
        for field in fields(DataSpec)
        if field.name not in ("refit", "labels")
    }
    keys: dict[str, Any] = dict(node)
    for key, value in node.items():
        if key not in defaults:
            raise UserError(f"There is no key 'data.{key}'. {nearest(key, defaults)}")
        if isinstance(defaults[key], tuple):
            keys[key] = tuple(map(str, value if isinstance(value, list) else [value]))
    if table is not None:
        keys |= {"source": table, "path": None, "name": "table"}
    elif node["path"]:
        keys |= {"source": None, "name": Path(keys["path"]).stem}
    elif node.get("source"):
        keys["source"] = parts.build("data.source", keys["source"])
    else:
        raise UserError(
            "This sweep ran on a table in memory, which is not stored. "
            "Give it again, as `data=` in Python."
        )
    for key in TEXT_FIELDS:
        keys[key] = None if node[key] is None else str(node[key])
    keys["time"] = keys["time"] or "none"
    keys["refit"] = None if refit == "auto" else typed(refit, bool, "refit")
    one_of("data.copies", node["copies"], ("auto", "none"))
    one_of("data.scale", node["scale"], SCALES)
    keys |= {key: typed(node[key], bool, f"data.{key}") for key in ("intercept", "stratify")}
    return DataSpec(**keys)


def _labels(
    configs: Sequence[Config], spans: Sequence[dict[str, Span]]
) -> tuple[list[dict[str, Cell]], dict[str, Cell]]:
    """Each config's values of the keys that vary, and the values of those that do not.

    A range stands as NaN, or as text in a column of text, until the study chooses its values.
    """
    rows: list[dict[str, Any]] = []
    for config, ranged in zip(configs, spans, strict=True):
        nodes = dotted(config, *_SWEEP_KEYS, "choices", "cases", "code_folders")
        nodes |= dict.fromkeys(ranged, math.nan)
        nodes |= {group: config["choices"][group] for group in ("data", "validation")}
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
