"""Compiles a kernel with Numba, from the very methods of the parts that NumPy calls.

A method's `self` becomes a NumPy record of the instance's numeric fields.
"""

import hashlib
import inspect
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from pipeline.core.arrays import Array
from pipeline.core.compiled import intrinsics, kernels, row_kernels
from pipeline.core.compiled.kernels import Code, Kernel
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty, soft_threshold
from pipeline.core.rule import Rule, composed

# Sums may be reordered, but infinities and NaNs keep their meaning: they reveal divergence.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_register = cache(register_jitable(**_OPTIONS))
_register(soft_threshold)
_register(row_kernels.settle)
_PLAIN = Rule()
_kernels: dict[tuple[Callable[..., Kernel], type, type, type], Kernel | None] = {}


def _compile(function: Kernel, arguments: tuple[Any, ...], on_disk: bool, **options: Any) -> Kernel:
    """For arguments like these. A cache that cannot be used costs only the time to compile."""
    try:
        kernel = numba.njit(cache=on_disk, nogil=True, **_OPTIONS | options)(function)
        kernel.compile(tuple(map(numba.typeof, arguments)))
    except Exception:  # an unwritable, full or damaged cache fails in many ways
        if not on_disk:
            raise
        return _compile(function, arguments, on_disk=False, **options)
    return kernel


def njit(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that calls no part's code, compiled at its first call.

    Its sums keep their order. Left free, a large loop rounds in one way when it has just been
    compiled and in another when it comes from the cache, and a first sweep's rerun would differ.
    """
    found: list[Callable[..., Any]] = []

    def call(*arguments: Any) -> Any:
        if not found:
            found.append(_compile(function, arguments, on_disk=True, fastmath=False))
        return found[0](*arguments)

    return call


def compiled(
    factory: Callable[[Code], Kernel],
    loss: Loss,
    penalty: Penalty,
    arguments: tuple[Any, ...],
    rule: Rule = _PLAIN,
) -> Kernel | None:
    """The kernel for these parts, or None and one warning if Numba cannot compile them."""
    rule = _PLAIN if rule.plain else rule
    key = factory, type(loss), type(penalty), type(rule)
    parts = _record(loss), _record(penalty), _record(rule)
    if key not in _kernels:
        try:
            _kernels[key] = _specialised(*key, (parts, *arguments))
        except Exception as error:  # Numba has no one error type for code that it cannot compile
            _kernels[key] = None
            cause = " ".join(str(error).splitlines()[:2])
            update = "" if rule.plain else f" or {key[3].__name__}.update"
            warnings.warn(
                f"Numba cannot compile {key[1].__name__}.derivative{update} or the derivative or "
                f"prox of {key[2].__name__}, so small steps run many times slower: {cause}",
                stacklevel=2,
            )
    found = _kernels[key]
    return found and partial(found, parts)


def _specialised(
    factory: Callable[[Code], Kernel], loss: Any, penalty: Any, rule: Any, given: tuple[Any, ...]
) -> Kernel:
    """Numba keys its disk cache on a kernel's closure, so the parts' source text goes in there.

    A user's part may depend on other files, so it is never cached on disk.
    """
    ours = all(part.__module__.startswith("pipeline.core.") for part in (loss, penalty, rule))
    used = loss, penalty, rule, Penalty, Rule, intrinsics, kernels
    files = [*map(inspect.getfile, used), __file__] if ours else []
    source = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
    step = composed(*map(_register, (rule.estimate, rule.update, penalty.derivative, penalty.prox)))
    functions = _register(loss.derivative), _register(step), _register(rule.clock)
    kernel = factory(
        Code(source, *functions, rule.remembers, rule.recalls, rule.renews, rule is Rule)
    )
    # A file name of its own, so that processes that compile other parts never share an index.
    kernel.__qualname__ = "_".join(each.__name__ for each in (factory, loss, penalty, rule))
    return _compile(kernel, given, on_disk=ours)


def _record(part: Any) -> Array:
    fields = {name: value for name, value in vars(part).items() if isinstance(value, int | float)}
    for name in ("batch_size", "is_elastic_net"):  # these come and go, which would make new kernels
        fields.pop(name, None)
    fields = fields or {"unused": 0.0}
    return np.array([tuple(fields.values())], dtype=[(name, "f8") for name in fields])
