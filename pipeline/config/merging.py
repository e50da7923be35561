"""Changes to resolved configs, without composing them again."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from pipeline.results.schema import Config
from pipeline.sweep.spec import check_configs


def merged(config: Any, change: Mapping[str, Any], whole: bool = False) -> Config:
    """A `whole` node takes the place of the old one, and any other changes some of its keys."""
    found = deepcopy(config)
    for key, value in change.items():
        inner = isinstance(value, dict) and (key == "choices" or not whole)
        found[key] = found[key] | value if inner else deepcopy(value)
    return found


def joined(
    configs: list[Config], bases: list[Config], changes: Sequence[Any], whole: bool = False
) -> list[Config]:
    """The `configs`, and then each of the `bases` under each change, unless that repeats one."""
    check_configs(len(configs) + len(bases) * len(changes))
    known, new = {json.dumps(config, sort_keys=True) for config in configs}, {}
    for config in (merged(base, change, whole) for base in bases for change in changes):
        new[json.dumps(config, sort_keys=True)] = config
    return [*configs, *(config for text, config in new.items() if text not in known)]
