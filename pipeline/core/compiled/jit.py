"""Compiles a kernel with Numba, from the very methods of the loss and the penalty that NumPy calls.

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
from pipeline.core.compiled import intrinsics
from pipeline.core.compiled.kernels import Kernel, weight_update
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty, soft_threshold

# Sums may be reordered, but infinities and NaNs keep their meaning: they reveal divergence.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_register = cache(register_jitable(**_OPTIONS))
_register(soft_threshold)
_kernels: dict[tuple[Callable[..., Kernel], type, type], Kernel | None] = {}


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
    factory: Callable[..., Kernel], loss: Loss, penalty: Penalty, arguments: tuple[Any, ...]
) -> Kernel | None:
    """The kernel for these parts, or None and one warning if Numba cannot compile them."""
    key, parts = (factory, type(loss), type(penalty)), (_record(loss), _record(penalty))
    if key not in _kernels:
        try:
            _kernels[key] = _specialised(*key, (parts, *arguments))
        except Exception as error:  # Numba has no one error type for code that it cannot compile
            _kernels[key] = None
            cause = " ".join(str(error).splitlines()[:2])
            warnings.warn(
                f"Numba cannot compile {key[1].__name__}.derivative or the derivative or prox of "
                f"{key[2].__name__}, so small steps run many times slower: {cause}",
                stacklevel=2,
            )
    found = _kernels[key]
    return found and partial(found, parts)


def _specialised(
    factory: Callable[..., Kernel], loss: Any, penalty: Any, arguments: tuple[Any, ...]
) -> Kernel:
    """Numba keys its disk cache on a kernel's closure, so the parts' source text goes in there.

    A user's part may depend on other files, so it is never cached on disk.
    """
    ours = all(part.__module__.startswith("pipeline.core.") for part in (loss, penalty))
    files = [*map(inspect.getfile, (loss, penalty, Penalty, intrinsics)), __file__] if ours else []
    source = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
    update = _register(weight_update(_register(penalty.derivative), _register(penalty.prox)))
    kernel = factory(source, _register(loss.derivative), update)
    # A file name of its own, so that processes that compile other parts never share an index.
    kernel.__qualname__ = f"{factory.__name__}_{loss.__name__}_{penalty.__name__}"
    return _compile(kernel, arguments, on_disk=ours)


def _record(part: Any) -> Array:
    fields = {name: value for name, value in vars(part).items() if isinstance(value, int | float)}
    fields = fields or {"unused": 0.0}
    return np.array([tuple(fields.values())], dtype=[(name, "f8") for name in fields])
