"""Makes the object that a config's `_target_` names."""

import inspect
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from pipeline.core.check import check_gradient
from pipeline.core.inits import Init
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.core.schedules import Schedule
from pipeline.core.solvers import Solver
from pipeline.errors import UserError
from pipeline.results.files import Json
from pipeline.sweep.spec import Option

_KINDS: dict[str, tuple[Any, str]] = {
    "loss": (Loss, "derivative"),
    "penalty": (Penalty, "value"),
    "solver": (Solver, "advance"),
    "schedule": (Schedule, "factor"),
    "init": (Init, "weights"),
    "data.source": (object, "load"),
}


@contextmanager
def importing_from(folders: Sequence[str]) -> Iterator[None]:
    """A console script does not look in the working folder by itself."""
    added = [folder for folder in folders if folder not in sys.path]
    sys.path += added
    invalidate_caches()
    try:
        yield
    finally:
        for folder in added:
            sys.path.remove(folder)


def locate(key: str, target: str) -> Any:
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

    def __init__(self) -> None:
        self._built: dict[str, Any] = {}
        self.own_code: dict[Path, None] = {}

    def option(self, config: Json, group: str) -> Option[Any]:
        node = config[group]
        return Option(config["choices"][group], json.dumps(node), self.build(group, node))

    def build(self, key: str, node: Json) -> Any:
        text = json.dumps(node)
        if text not in self._built:
            self._built[text] = self._build(key, node)
        return self._built[text]

    def _build(self, key: str, node: Json) -> Any:
        protocol, method = _KINDS[key]
        target = str(node.get("_target_"))
        factory = locate(key, target)
        unfit = f"{key}: {target} must be a subclass of {protocol.__name__}, with `{method}`."
        if not (inspect.isclass(factory) and hasattr(factory, method)):
            raise UserError(unfit)
        arguments = {name: value for name, value in node.items() if name != "_target_"}
        try:
            part = factory(**arguments)
        except (TypeError, ValueError) as error:
            given = " ".join(f"{key}.{name}={value}" for name, value in arguments.items())
            raise UserError(f"{given or key} does not suit {target}: {error}.") from error
        if not isinstance(part, protocol):
            raise UserError(f"{unfit} A loss also states its `curvature`.")
        if not target.startswith("pipeline."):
            if file := getattr(sys.modules[factory.__module__], "__file__", None):
                self.own_code[Path(file)] = None
            if key in ("loss", "penalty"):
                check_gradient(part)
        return part
