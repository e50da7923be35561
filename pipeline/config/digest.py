"""A digest of an object that has no file of its own, such as a function in a notebook.

It covers the code, and the constants, arrays and functions that the code reads. Unlike a pickle,
it stays the same when a cell is run again or moved.
"""

import dis
import hashlib
import inspect
import zlib
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_ASSIGNING = ("STORE_GLOBAL", "STORE_DEREF")


class Digest:
    def __init__(self, thing: Any) -> None:
        inner = inspect.unwrap(thing.func if isinstance(thing, partial) else thing)
        self._own = {"__main__", getattr(inner, "__module__", None)}
        self._seen: set[int] = set()
        self.modules = self._own - {"__main__", None}
        """Those that it comes from or uses, which have files to take digests of."""
        words = list(self._words(thing))
        if not isinstance(inner, FunctionType | np.ndarray):  # such as a loss, with its numbers
            words += self._words((type(inner), *getattr(inner, "__dict__", {}).values()))
        self.text = hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]

    def _words(self, thing: Any) -> Iterator[str]:
        """Lists and other objects are left out, since running a function may well change them."""
        if thing is None or isinstance(thing, str | bytes | int | float | np.number):
            yield repr(thing)
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            yield f"{thing.shape} {zlib.crc32(thing.tobytes())}"
        elif isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
        else:
            for part in self._parts(thing):
                yield from self._words(part)

    def _parts(self, thing: Any) -> list[Any]:
        if isinstance(thing, tuple):
            return list(thing)
        if isinstance(thing, partial):
            return [thing.func, thing.args, *thing.keywords.items()]
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_names, thing.co_consts]
        if not callable(thing) or id(thing) in self._seen:
            return []
        self._seen.add(id(thing))
        thing = inspect.unwrap(getattr(thing, "__func__", thing))
        if (module := getattr(thing, "__module__", None)) not in self._own:
            self.modules |= {module} - {None}
            return []
        if isinstance(thing, FunctionType):
            return [thing.__code__, thing.__defaults__, *_read_by(thing)]
        members = vars(thing).items() if isinstance(thing, type) else ()
        return [member for name, member in members if callable(member) or name[0] != "_"]


def _read_by(function: FunctionType) -> list[Any]:
    """The values outside it that it names, but for those that it assigns, such as a counter."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    steps = [step for code in codes for step in dis.get_instructions(code)]
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    values = {name: function.__globals__.get(name) for name in names}
    values |= inspect.getclosurevars(function).nonlocals
    assigned = {step.argval for step in steps if step.opname in _ASSIGNING}
    return [value for name, value in values.items() if name not in assigned]
