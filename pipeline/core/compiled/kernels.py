"""The inner loops over many rows at a time, for steps too small for NumPy. `jit.py` compiles them.

Each factory takes a `Code`, and returns a kernel that advances its `trials` in place: W (k, p), two
arrays like it for a rule's memory, the derivatives that the rule keeps (n, k · outputs), each
trial's η, λ and scale, and d, from which on the columns of W are not penalised. `done` steps came
before those of `factors`. `packed` is `Targets.packed`. `order` has the rows that were drawn, epoch
after epoch, and `places` says where each stands in X.

Numba keys its disk cache on a kernel's closure, and `assert source` puts the hash of the parts'
code there.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Array, exp
from pipeline.core.rule import Function

Kernel = Callable[..., None]

AHEAD = 4  # rows: about as long as one takes to arrive from memory


class Code(NamedTuple):
    """What the loss, the penalty and the rule give a kernel."""

    source: str
    residual: Function
    """The loss's derivative."""
    step: Function
    """Of `rule.composed`."""
    clock: Function
    remembers: int
    recalls: bool
    renews: bool
    plain: bool


def prefetch(X: Array, start: int, stop: int) -> None:
    """Compiled, it starts to load some rows into the CPU's cache before their shuffled turn."""


def residuals(code: Code) -> Kernel:
    """Not a step: turns predictions (k, rows) into the loss's derivatives, in place."""
    source, residual = code[:2]

    def kernel(parts: Any, P: Array, y: Array) -> None:
        assert source
        loss = parts[0][0]
        for t in range(len(P)):
            for i in range(len(y)):
                P[t, i] = residual(loss, P[t, i], y[i])

    return kernel


def gram_steps(code: Code) -> Kernel:
    """Full-batch steps on a `QuadraticLoss`. A Hessian of one row is a diagonal."""
    source, _, step, clock, remembers = code[:5]

    def kernel(
        parts: Any, trials: Any, done: int, factors: Array, H: Array, anchor: Array, slope: Array
    ) -> None:
        assert source
        (W, A, B, _, eta, lam, scale, d), own = trials, (parts[2][0], parts[1][0])
        k, p = W.shape
        offset, G = np.empty((k, p)), np.empty((k, p))
        for s in range(len(factors)):
            when = clock(own[0], done + s + 1.0), 1.0
            if len(H) > 1:
                for t in range(k):
                    for j in range(p):
                        offset[t, j] = W[t, j] - anchor[j]
                np.dot(offset, H, G)
            for t in range(k):
                rate, strength, times = eta[t] * factors[s], lam[t], scale[t]
                for j in range(p):
                    bend = G[t, j] if len(H) > 1 else (W[t, j] - anchor[j]) * H[0, j]
                    g, memory = times * (bend + slope[j]), (A[t, j], B[t, j])
                    held = strength if j < d else 0.0
                    W[t, j], new = step(own, W[t, j], g, rate, held, memory, when)
                    if remembers > 0:
                        A[t, j] = new[0]
                    if remembers > 1:
                        B[t, j] = new[-1]

    return kernel


def block_steps(code: Code, joint: bool = False) -> Kernel:
    """A step per factor, each on the next `size` rows of `order`; on all rows if that is empty.

    With `joint`, a trial has a row of V for each class, and the loss is softmax.
    """
    source, residual, step, clock, remembers, recalls, renews, plain = code

    def kernel(
        parts: Any, trials: Any, done: int, factors: Array, X: Array, packed: Array, drawn: Any
    ) -> None:
        assert source
        (W, A, B, kept, eta, lam, scale, penalised), (order, places, size) = trials, drawn
        loss, own = parts[0][0], (parts[2][0], parts[1][0])
        k, n, p = len(W), len(packed), X.shape[1]
        outputs = W.shape[1] // p
        V, A, B, d = W.reshape(-1, p), A.reshape(-1, p), B.reshape(-1, p), penalised // outputs
        rows = np.empty((size, p)) if len(order) else X
        known = np.empty((3, size)) if len(order) else packed.T.copy()
        y, offset, weight = known[0], known[1], known[2]
        R, G, at = np.empty((len(V), size)), np.empty(V.shape), 0
        for s in range(len(factors)):
            count = min(size, n - at % n, len(order) - at) if len(order) else size
            for i in range(count if len(order) else 0):
                row, place = order[at + i], places[at + i]
                coming = places[min(at + i + AHEAD, len(order) - 1)]
                prefetch(X, coming, coming + 1)
                y[i], offset[i], weight[i] = packed[row, 0], packed[row, 1], packed[row, 2]
                for j in range(p):
                    rows[i, j] = X[place, j]
            rows[count:] = 0.0
            np.dot(V, rows.T, R)
            for t in range(k):
                for i in range(count):
                    if not joint:
                        R[t, i] = weight[i] * residual(loss, R[t, i] + offset[i], y[i])
                        continue
                    first, top, total = t * outputs, -np.inf, 0.0
                    for c in range(first, first + outputs):
                        top = max(top, R[c, i])
                    for c in range(first, first + outputs):
                        R[c, i] = exp(R[c, i] - top)
                        total += R[c, i]
                    for c in range(first, first + outputs):
                        R[c, i] = weight[i] * (R[c, i] / total - (c - first == y[i]))
            for i in range(count if recalls else 0):
                for c in range(len(V)):
                    R[c, i], now = R[c, i] - kept[order[at + i], c], R[c, i]
                    if renews:
                        kept[order[at + i], c] = now
            np.dot(R, rows, G)
            when, at = (clock(own[0], done + s + 1.0), count / n), at + count
            for c in range(len(V)):
                t = c // outputs
                rate, strength, times = eta[t] * factors[s], lam[t], scale[t] / count
                if plain:  # it is linear, so η goes into the two factors once
                    times, strength, none = rate * scale[t] / count, rate * strength, (0.0, 0.0)
                    for j in range(d):
                        V[c, j] = step(own, V[c, j], times * G[c, j], 1.0, strength, none, when)[0]
                    for j in range(d, p):
                        V[c, j] -= times * G[c, j]
                for j in range(0 if plain else p):
                    g, memory = times * G[c, j], (A[c, j], B[c, j])
                    held = strength if j < d else 0.0
                    V[c, j], new = step(own, V[c, j], g, rate, held, memory, when)
                    if remembers > 0:
                        A[c, j] = new[0]
                    if remembers > 1:
                        B[c, j] = new[-1]

    return kernel


def softmax_steps(code: Code) -> Kernel:
    return block_steps(code, joint=True)
