"""The inner loops, compiled by Numba from the very methods of the loss and the penalty.

A method's `self` becomes a NumPy record of the instance's numeric fields.
"""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty

Kernel = Callable[..., None]

# Sums may be reordered, but infinities and NaNs keep their meaning: they reveal divergence.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_register = cache(register_jitable(**_OPTIONS))


def quadratic_kernel(penalty: Penalty) -> Kernel | None:
    one = np.zeros(1)
    return _bind(_quadratic, (penalty,), (np.zeros((1, 1)), one, one, 0))


def sgd_kernel(loss: Loss, penalty: Penalty) -> Kernel | None:
    one = np.zeros(1)
    return _bind(_sgd, (loss, penalty), (np.zeros((1, 1)), one, np.arange(0), 1, one))


def _quadratic(source: str, penalty_type: Any) -> Kernel:
    pull, prox = _register(penalty_type.derivative), _register(penalty_type.prox)

    def kernel(
        penalties: Any,
        W: Array,
        eta: Array,
        lam: Array,
        scale: Array,
        penalised: int,
        hessian: Array,
        anchor: Array,
        slope: Array,
        steps: int,
    ) -> None:
        assert source
        penalty, p = penalties[0], W.shape[1]
        g = np.empty(p)
        for t in range(len(W)):
            w, step = W[t], eta[t]
            for _ in range(steps):
                for j in range(p):
                    total = slope[j]
                    for i in range(p):
                        total += hessian[j, i] * (w[i] - anchor[i])
                    g[j] = scale[t] * total
                for j in range(penalised):
                    v = w[j] - step * (g[j] + lam[t] * pull(penalty, w[j]))
                    w[j] = prox(penalty, v, step * lam[t])
                for j in range(penalised, p):
                    w[j] -= step * g[j]

    return kernel


def _sgd(source: str, loss_type: Any, penalty_type: Any) -> Kernel:
    residual = _register(loss_type.derivative)
    pull, prox = _register(penalty_type.derivative), _register(penalty_type.prox)

    def kernel(
        losses: Any,
        penalties: Any,
        W: Array,
        eta: Array,
        lam: Array,
        scale: Array,
        penalised: int,
        X: Array,
        y: Array,
        order: Array,
        size: int,
        factors: Array,
    ) -> None:
        assert source
        loss, penalty, p = losses[0], penalties[0], W.shape[1]
        g = np.zeros(p)
        for update in range(-(-len(order) // size)):
            first, stop = update * size, min((update + 1) * size, len(order))
            for t in range(len(W)):
                step, strength = eta[t] * factors[update], lam[t]
                for position in range(first, stop):
                    i, prediction = order[position], 0.0
                    for j in range(p):
                        prediction += W[t, j] * X[i, j]
                    r = residual(loss, prediction, y[i]) * (scale[t] / (stop - first))
                    for j in range(p):
                        g[j] += r * X[i, j]
                for j in range(penalised):
                    v = W[t, j] - step * (g[j] + strength * pull(penalty, W[t, j]))
                    W[t, j] = prox(penalty, v, step * strength)
                for j in range(penalised, p):
                    W[t, j] -= step * g[j]
                g[:] = 0.0

    return kernel


def _bind(factory: Callable[..., Kernel], parts: tuple[Any, ...], sample: Any) -> Kernel | None:
    records = [_record(part) for part in parts]
    key = (factory, *map(type, parts), *(record.dtype for record in records))
    if key not in _compiled:
        one = np.zeros(1)
        try:
            kernel = _compile(factory, [type(part) for part in parts])
            kernel(*records, np.zeros((1, 1)), one, one, one, 1, *sample)
            _compiled[key] = kernel
        except Exception:  # Numba has no one error type for code that it cannot compile
            _compiled[key] = None
    found = _compiled[key]
    return None if found is None else lambda *arguments: found(*records, *arguments)


_compiled: dict[Any, Kernel | None] = {}


def _compile(factory: Callable[..., Kernel], types: list[type]) -> Kernel:
    """Numba keys its disk cache on a kernel's closure, so the parts' source text goes in there.

    A user's part may depend on other files, so it is never cached on disk.
    """
    ours = all(part.__module__.startswith("pipeline.core.") for part in types)
    files = [inspect.getfile(part) for part in (*types, Penalty)] if ours else []
    source = hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()
    return numba.njit(cache=ours, nogil=True, **_OPTIONS)(factory(source, *types))


def _record(part: Any) -> Array:
    fields = {name: value for name, value in vars(part).items() if isinstance(value, int | float)}
    fields = fields or {"unused": 0.0}
    return np.array([tuple(fields.values())], dtype=[(name, "f8") for name in fields])
