"""What a call from Python gives as objects: a table, a function, a loss. A config holds a name.

An object that can be imported or built again is named by its module. Any other gets a name such
as `<loss>`, and has to be passed again to repeat the sweep.
"""

import reprlib
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.config.merging import joined
from pipeline.config.own_code import is_installed, root_of
from pipeline.data.spec import Source
from pipeline.errors import UserError
from pipeline.results.schema import Config

GROUPS = ("loss", "penalty", "solver", "schedule", "init")  # whose numbers may be ranges
CODE_KEYS = ("function", "gradient", "train", "start")
_LISTED = 1000  # first weights, up to which a config holds them


class Passed:
    def __init__(self, table: Source | None = None) -> None:
        self.table = table
        self.folders: list[str] = []
        """From which the objects that have a module's name can be imported."""
        self.keys: set[str] = set()
        """That were given an object."""
        self._objects: dict[str, dict[str, object]] = defaultdict(dict)  # by key and name
        self._parts: dict[str, list[Any]] = defaultdict(list)  # by group: changes to a config
        self._also_named: set[str] = set()  # the groups that have built-in options beside these

    def named(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The keys, with names in place of objects. Parts are left out, for `with_parts` to add."""
        found: dict[str, Any] = {}
        for spelt, value in keys.items():
            key = spelt.replace("__", ".")
            if key in GROUPS:
                found |= self._options(key, _each(value))
            elif key.startswith("args."):
                found[key] = [v if _is_plain(v) else self._keep(key, v) for v in _each(value)]
            elif key in CODE_KEYS and callable(value):
                found[key] = self._importable(value) or self._keep(key, value)
                self.keys.add(key)
            elif key == "start" and np.ndim(value):
                weights = np.asarray(value)
                is_short = weights.ndim == 1 and len(weights) <= _LISTED
                found[key] = [weights.tolist() if is_short else self._keep(key, weights, "weights")]
                self.keys.add(key)
            else:
                found[spelt] = value
        return found

    def _options(self, group: str, values: list[Any]) -> dict[str, list[Any]]:
        names = [value for value in values if value is None or isinstance(value, str)]
        parts = [value for value in values if value not in names]
        for number, part in enumerate(parts, 1):
            if isinstance(part, type):
                raise UserError(f"{group} takes an object, not a class: write {part.__name__}().")
            node = self._node(part) or {"_target_": self._keep(group, part)}
            name = type(part).__name__
            if sum(type(other).__name__ == name for other in parts) > 1:
                name = (
                    repr(part).rpartition("<locals>.")[2]
                    if is_dataclass(part)
                    else f"{name} {number}"
                )
            self._parts[group].append({group: node, "choices": {group: name}})
        if self._parts[group] and not names:
            return {}
        self._also_named.add(group)
        return {group: names}

    def _node(self, part: Any) -> dict[str, object] | None:
        """The config that builds the same part, as its YAML would, if there is one."""
        known = [field for field in fields(part) if field.init] if is_dataclass(part) else []
        numbers = {field.name: getattr(part, field.name) for field in known}
        if not _is_plain([*numbers.values()]) or (vars(part) and not is_dataclass(part)):
            return None
        target = self._importable(type(part))
        return {"_target_": target, **_as_json(numbers)} if target else None

    def _importable(self, thing: Any) -> str | None:
        module, name = getattr(thing, "__module__", ""), getattr(thing, "__name__", "")
        file = getattr(sys.modules.get(module), "__file__", None)
        if module == "__main__" or not file or getattr(sys.modules[module], name, 0) is not thing:
            return None
        if not (module.startswith("pipeline.") or is_installed(Path(file))):
            self.folders += map(str, root_of(module, Path(file)))
        return f"{module}.{name}"

    def _keep(self, key: str, thing: object, label: str | None = None) -> str:
        kind = reprlib.repr(thing) if isinstance(thing, tuple | dict) else type(thing).__name__
        label = label or getattr(thing, "__name__", kind).strip("<>")
        name = f"<{label}>"
        if name in self._objects[key]:
            name = f"<{label} {len(self._objects[key]) + 1}>"
        self._objects[key][name] = thing
        self.keys.add(key)
        return name

    def with_parts(self, configs: list[Config], adding: bool = False) -> list[Config]:
        """Each config under each part that was passed: beside its own option, or in its place."""
        for group, changes in self._parts.items():
            kept = configs if adding or group in self._also_named else []
            configs = joined(kept, configs, changes, whole=True) if changes else configs
        return configs

    @property
    def placeholders(self) -> list[str]:
        """For the parts, in the command that repeats the sweep."""
        changes = ((group, each) for group, own in self._parts.items() for each in own)
        return [f"{group}=<{change['choices'][group]}>" for group, change in changes]

    @property
    def groups(self) -> list[str]:
        """For which a part was passed."""
        return [group for group, changes in self._parts.items() if changes]

    def mark(self, config: Any) -> None:
        """Note in a config which of its values are such names, and where the others' files are."""
        values = {key: config[key] for key in CODE_KEYS}
        values |= {f"args.{name}": value for name, value in config["args"].items()}
        values |= {group: config[group].get("_target_") for group in GROUPS}
        names = {k: v for k, v in values.items() if isinstance(v, str) and v in self._objects[k]}
        earlier = {k: v for k, v in config["passed"].items() if values[k] == v}
        config["passed"] = earlier | names
        config["code_folders"] = list(dict.fromkeys([*config["code_folders"], *self.folders]))

    def find(self, key: str, name: str) -> Any:
        if name not in self._objects[key]:
            raise UserError(
                f"This sweep ran on {key}={name}, an object that is not stored. "
                f"Give it again, as `{key.replace('.', '__')}=` in Python."
            )
        return self._objects[key][name]


def _each(value: Any) -> list[Any]:
    """The values that a key sweeps."""
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1
    return list(value) if is_vector or isinstance(value, list | tuple | range) else [value]


def _is_plain(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.number | Path)


def _as_json(numbers: dict[str, Any]) -> dict[str, Any]:
    plain = {k: v.item() if isinstance(v, np.number) else v for k, v in numbers.items()}
    return {k: str(v) if isinstance(v, Path) else v for k, v in plain.items()}
