"""Makes the object that a config's `_target_` names."""

import inspect
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from pipeline.config.digest import Digest
from pipeline.config.own_code import digest_of, files_of, is_installed
from pipeline.config.passed import GROUPS, Passed
from pipeline.core.check import check_gradient
from pipeline.core.inits import Init
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver
from pipeline.core.solvers.exact import Exact
from pipeline.data.splitting import splitters
from pipeline.data.splitting.splitters import Splitter
from pipeline.errors import UserError
from pipeline.results.schema import Config, Node, OwnFile
from pipeline.sweep.spans import Span, is_range, parse_span
from pipeline.sweep.spec import Option
from pipeline.tracking.address import mask_passwords

Group = Literal["loss", "penalty", "solver", "schedule", "init", "validation"]

# The class of each kind of part, and the methods that it must supply itself.
_KINDS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "loss": (Loss, ("value", "derivative")),
    "penalty": (Penalty, ("value",)),
    "solver": (Solver, ("step",)),
    "schedule": (Schedule, ()),
    "init": (Init, ("weights",)),
    "validation": (Splitter, ("partition",)),
    "data.source": (object, ("load",)),
}


@contextmanager
def importing_from(folders: Sequence[str]) -> Iterator[None]:
    """A console script does not look in the working folder by itself."""
    added = [folder for folder in folders if folder not in sys.path]
    sys.path += added
    for folder in folders:  # Python may hold a listing from before a file was written
        sys.path_importer_cache.pop(folder, None)
    try:
        yield
    finally:
        for folder in added:
            sys.path.remove(folder)


def code_folders(config_dir: Path | None) -> list[str]:
    """Where a user's own code is looked for."""
    return [str(folder) for folder in (Path.cwd(), config_dir) if folder]


def imported(key: str, target: str) -> Any:
    module, _, name = target.rpartition(".")
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"{key}: {target} cannot be imported ({error}). "
            "Put its file in the working folder or in the config folder."
        ) from error


class Parts:
    """Builds each distinct config once. Values are passed as they are, never interpolated again."""

    def __init__(self, folders: Sequence[str], passed: Passed) -> None:
        self._folders, self.passed = folders, passed
        self._built: dict[str, Any] = {}
        self.own_code: dict[str, OwnFile] = {}

    def option(self, config: Config, group: Group) -> Option[Any]:
        node, name = config[group], str(config["choices"].get(group))
        if group == "validation" and "_target_" not in node:  # its keys tell which is meant
            kind = "KFold" if "folds" in node else "Holdout" if node else "NoValidation"
            node = {"_target_": f"{splitters.__name__}.{kind}", **node}
        if group in config["passed"]:
            part = self._checked(group, self._passed(config, group), name)
            return Option(name, json.dumps(node), part)
        return Option(name, json.dumps(node), self.build(group, node))

    def code(self, config: Any, key: str) -> Option[Any]:
        """The user's function that a key such as `train` names."""
        name = str(config[key])
        if key in config["passed"]:
            return Option(name, name, self._passed(config, key))
        if name not in self._built:
            self._built[name] = imported(key, name)
            if not callable(self._built[name]):
                raise UserError(f"{key}: {name} must be a function.")
            self._note_files(key, name, self._built[name])
        return Option(name, name, self._built[name])

    def arguments(self, config: Config) -> Option[dict[str, Any]]:
        """The values of `args`, by name."""
        values = {
            name: self._passed(config, key) if (key := f"args.{name}") in config["passed"] else v
            for name, v in config["args"].items()
        }
        return Option("args", json.dumps(config["args"], sort_keys=True), values)

    def _passed(self, config: Config, key: str) -> Any:
        name = config["passed"][key]
        thing, entry = self.passed.find(key, name), f"{key}={name}"
        if entry not in self.own_code:
            kind, digest = key.partition(".")[0], Digest(thing)
            self.own_code[entry] = OwnFile(
                module=entry, path=entry, digest=digest.text, parts=[kind]
            )
            for module in sorted(map(str, digest.modules)):
                self._note_files(kind, f"{module}.", None, installed=False)
        return thing

    def spans(self, config: Any) -> dict[str, Span]:
        """The ranges among the numbers of a config's parts."""
        found = {
            key: parse_span(key, value, imported(group, config[group]["_target_"]))
            for group in GROUPS
            for name, value in config[group].items()
            if name != "_target_" and is_range(value) and (key := f"{group}.{name}")
        }
        found |= {
            f"args.{name}": parse_span(f"args.{name}", value, self.code(config, key).value)
            for key in ("function", "train")
            for name, value in config["args"].items()
            if config[key] and is_range(value)
        }
        return {key: span for key, span in found.items() if span}

    def at_an_end(self, config: Any, spans: dict[str, Span]) -> Config:
        """With each range as its upper end, once the parts have accepted both."""
        for end in (0, 1):
            for key, span in spans.items():
                (group, _, name), value = key.partition("."), (span.ends or span.scale.auto)[end]
                number = round(value) if span.scale.whole else value
                config = config | {group: config[group] | {name: number}}
            for group in {key.partition(".")[0] for key in spans} - {"args"}:
                self.build(group, config[group])
        return config

    def build(self, key: str, node: Node) -> Any:
        text = json.dumps(node)
        if text not in self._built:
            self._built[text] = self._build(key, node)
        return self._built[text]

    def _build(self, key: str, node: Node) -> Any:
        target = str(node.get("_target_"))
        factory = imported(key, target)
        if not inspect.isclass(factory):
            raise UserError(f"{key}: {target} must be a class.")
        arguments = {name: value for name, value in node.items() if name != "_target_"}
        try:
            part = factory(**arguments)
        except (TypeError, ValueError, OSError) as error:
            words = (mask_passwords(f"{key}.{name}={value}") for name, value in arguments.items())
            given, cause = " ".join(words) or key, mask_passwords(str(error))
            raise UserError(f"{given} does not suit {target}: {cause}.") from error
        part = self._checked(key, part, target)
        if not target.startswith("pipeline."):
            # What a library's splitter or source decides is in the data's fingerprint.
            self._note_files(key, target, factory, installed=key in GROUPS)
        return part

    def _checked(self, key: str, part: Any, target: str) -> Any:
        kind, methods = _KINDS[key]
        if kind is Splitter and hasattr(part, "split"):
            part = splitters.ScikitLearn(part)
        lacking = [m for m in methods if getattr(type(part), m, None) in (None, vars(kind).get(m))]
        if isinstance(part, Exact):
            lacking = []
        if lacking or not isinstance(part, kind):
            needs = "".join(f", with its own `{method}`" for method in lacking)
            raise UserError(f"{key}: {target} must be a subclass of {kind.__name__}{needs}.")
        if key in ("loss", "penalty") and not target.startswith("pipeline."):
            check_gradient(part)
        return part

    def _note_files(self, key: str, target: str, factory: object, installed: bool = True) -> None:
        for name, file in files_of(target, factory, self._folders).items():
            if is_installed(file) and not installed:
                continue
            noted = self.own_code.setdefault(
                name,
                {"module": name, "path": str(file), "digest": digest_of(name, file), "parts": []},
            )
            noted["parts"] = sorted({*noted["parts"], key})
