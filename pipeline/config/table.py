"""Builds the task of a linear model on a table."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.parts import Parts
from pipeline.config.stepping import grid_of, stepping
from pipeline.config.values import one_of, typed
from pipeline.data.spec import SCALES, TEXT_FIELDS, DataSpec
from pipeline.errors import UserError, nearest
from pipeline.results.schema import Config
from pipeline.sweep.spec import Grid
from pipeline.sweep.table.setting import Setting

if TYPE_CHECKING:
    from pipeline.sweep.task import Task


def task() -> Task:
    from pipeline.sweep.table.task import TableTask  # late, so that a mistake is refused quickly

    return TableTask()


def name(grid: Grid) -> str:
    return grid.setting.data.name


def unused(config: Config) -> Mapping[str, str]:
    own = dict.fromkeys(("gradient", "start", "batched"), "it goes with function=")
    return own | {"args": "it goes with function= or train="}


def grid(config: Config, parts: Parts) -> Grid:
    steps = stepping(config, parts)
    loss = parts.option(config, "loss") if config["loss"].get("_target_") else None
    setting = Setting(
        data=replace(data_spec(config, parts), labels=bool(loss and loss.value.joint)),
        validation=parts.option(config, "validation"),
        loss=loss,
        metric=None if config["metric"] in (None, "loss") else config["metric"],
        **steps,
    )
    return grid_of(setting, config, parts)


def data_spec(config: Config, parts: Parts) -> DataSpec:
    node, refit, table = config["data"], config["refit"], parts.passed.table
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
