"""A grid that has ranges for its parts' numbers, at one value of each."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pipeline.sweep.spec import Grid, Option


def varied(grid: Grid, values: Mapping[str, float]) -> Grid:
    setting, init, labels = grid.setting, grid.init, dict(grid.labels)
    for key, value in values.items():
        group, _, name = key.partition(".")
        old: Any = init if group == "init" else getattr(setting, group)
        node = json.loads(old.config) | {name: value}
        if group == "args":
            part = old.value | {name: value}
        else:
            part = type(old.value)(**{k: v for k, v in node.items() if k != "_target_"})
        new: Any = Option(old.name, json.dumps(node), part)
        setting, init = (
            (setting, new) if group == "init" else (replace(setting, **{group: new}), init)
        )
        labels[key] = str(value) if isinstance(labels[key], str) else value
    return replace(grid, setting=setting, init=init, labels=labels, values=values)
