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
from types import CodeType, FunctionType
from typing import Any

import numpy as np

_ASSIGNING = ("STORE_GLOBAL", "STORE_DEREF")


def digest_of_object(thing: Any) -> str:
    inner = inspect.unwrap(thing.func if isinstance(thing, partial) else thing)
    module = getattr(inner, "__module__", None)
    words = list(_words(thing, {"__main__", module}, set()))
    if not isinstance(inner, FunctionType | np.ndarray):  # such as a loss, with its numbers
        state = type(inner), *getattr(inner, "__dict__", {}).values()
        words += _words(state, {"__main__", module}, set())
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]


def _words(thing: Any, own: set[str | None], seen: set[int]) -> Iterator[str]:
    """Lists and other objects are left out, since running a function may well change them."""
    if thing is None or isinstance(thing, str | bytes | int | float | np.number):
        yield repr(thing)
    elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        yield f"{thing.shape} {zlib.crc32(thing.tobytes())}"
    else:
        for part in _parts(thing, own, seen):
            yield from _words(part, own, seen)


def _parts(thing: Any, own: set[str | None], seen: set[int]) -> list[Any]:
    if isinstance(thing, tuple):
        return list(thing)
    if isinstance(thing, partial):
        return [thing.func, thing.args, *thing.keywords.items()]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if not callable(thing) or id(thing) in seen:
        return []
    seen.add(id(thing))
    thing = inspect.unwrap(getattr(thing, "__func__", thing))
    if getattr(thing, "__module__", None) not in own:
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
