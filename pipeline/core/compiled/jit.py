"""Compiles a kernel with Numba, from the very methods of the loss and the penalty that NumPy calls.

A method's `self` becomes a NumPy record of the instance's numeric fields.
"""

import hashlib
import inspect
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
from pipeline.core.penalties import Penalty

# Sums may be reordered, but infinities and NaNs keep their meaning: they reveal divergence.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_register = cache(register_jitable(**_OPTIONS))
_refused: set[Any] = set()


def compiled(
    factory: Callable[..., Kernel], loss: Loss, penalty: Penalty, arguments: tuple[Any, ...]
) -> Kernel | None:
    """The kernel for these parts and arguments like these; None if Numba cannot compile them."""
    key = factory, type(loss), type(penalty)
    if key in _refused:
        return None
    parts = _record(loss), _record(penalty)
    try:
        kernel = _dispatcher(*key)
        if not kernel.signatures:
            kernel.compile(tuple(map(numba.typeof, (parts, *arguments))))
    except Exception:  # Numba has no one error type for code that it cannot compile
        _refused.add(key)
        return None
    return partial(kernel, parts)


@cache
def _dispatcher(factory: Callable[..., Kernel], loss: Any, penalty: Any) -> Any:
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
    return numba.njit(cache=ours, nogil=True, **_OPTIONS)(kernel)


def _record(part: Any) -> Array:
    fields = {name: value for name, value in vars(part).items() if isinstance(value, int | float)}
    fields = fields or {"unused": 0.0}
    return np.array([tuple(fields.values())], dtype=[(name, "f8") for name in fields])
