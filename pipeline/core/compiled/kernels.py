"""The inner loops, for steps too small for NumPy. `jit.py` compiles them.

Each factory takes `residual`, a loss's derivative, and `update`, one weight's step, and returns a
kernel that advances W (k, p) in place. `eta`, `lam` and `scale` have an entry per trial, and the
columns of W from `d` on are not penalised. `packed` is `Targets.packed`.
Numba keys its disk cache on a kernel's closure, and
`assert source` puts the hash of the parts' code there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.core.arrays import Array, exp

Kernel = Callable[..., None]
Function = Callable[..., Any]

_AHEAD = 4  # rows: about as long as one takes to arrive from memory


def prefetch(X: Array, row: int) -> None:
    """Compiled, it starts to load a row into the CPU's cache before its shuffled turn."""


def weight_update(pull: Function, prox: Function) -> Function:
    def update(penalty: Any, w: float, move: float, shrink: float) -> float:
        """`move` is η times the loss's gradient, and `shrink` is η λ."""
        return prox(penalty, w - move - shrink * pull(penalty, w), shrink)

    return update


def residuals(source: str, residual: Function, update: Function) -> Kernel:
    """Not a step: turns predictions (k, rows) into the loss's derivatives, in place."""

    def kernel(parts: Any, P: Array, y: Array) -> None:
        assert source
        loss = parts[0][0]
        for t in range(len(P)):
            for i in range(len(y)):
                P[t, i] = residual(loss, P[t, i], y[i])

    return kernel


def gram_steps(source: str, residual: Function, update: Function) -> Kernel:
    """Constant full-batch steps on a `QuadraticLoss`."""

    def kernel(
        parts: Any, trials: Any, hessian: Array, anchor: Array, slope: Array, steps: int
    ) -> None:
        assert source
        (W, eta, lam, scale, d), penalty = trials, parts[1][0]
        k, p = W.shape
        offset, G = np.empty((k, p)), np.empty((k, p))
        for _ in range(steps):
            for t in range(k):
                for j in range(p):
                    offset[t, j] = W[t, j] - anchor[j]
            np.dot(offset, hessian, G)
            for t in range(k):
                step, shrink = eta[t] * scale[t], eta[t] * lam[t]
                for j in range(d):
                    W[t, j] = update(penalty, W[t, j], step * (G[t, j] + slope[j]), shrink)
                for j in range(d, p):
                    W[t, j] -= step * (G[t, j] + slope[j])

    return kernel


def block_steps(source: str, residual: Function, update: Function, joint: bool = False) -> Kernel:
    """A step per factor, each on the next `size` rows of `order`; on all rows if that is empty.

    With `joint`, a trial has a row of V for each class, and the loss is softmax.
    """

    def kernel(
        parts: Any, trials: Any, X: Array, packed: Array, order: Array, size: int, factors: Array
    ) -> None:
        assert source
        (W, eta, lam, scale, penalised), loss, penalty = trials, parts[0][0], parts[1][0]
        k, p = len(W), X.shape[1]
        outputs = W.shape[1] // p
        V, d = W.reshape(k * outputs, p), penalised // outputs
        rows, own = (
            (np.empty((size, p)), np.empty((3, size))) if len(order) else (X, packed.T.copy())
        )
        y, offset, weight = own[0], own[1], own[2]
        R, G = np.empty((len(V), size)), np.empty(V.shape)
        for s in range(len(factors)):
            count = size
            if len(order):
                count = min(size, len(order) - s * size)
                for i in range(count):
                    row = order[s * size + i]
                    prefetch(X, order[min(s * size + i + _AHEAD, len(order) - 1)])
                    y[i], offset[i], weight[i] = packed[row, 0], packed[row, 1], packed[row, 2]
                    for j in range(p):
                        rows[i, j] = X[row, j]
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
            np.dot(R, rows, G)
            for c in range(len(V)):
                t = c // outputs
                step, shrink = eta[t] * factors[s] * scale[t] / count, eta[t] * factors[s] * lam[t]
                for j in range(d):
                    V[c, j] = update(penalty, V[c, j], step * G[c, j], shrink)
                for j in range(d, p):
                    V[c, j] -= step * G[c, j]

    return kernel


def softmax_steps(source: str, residual: Function, update: Function) -> Kernel:
    return block_steps(source, residual, update, joint=True)


def row_steps(source: str, residual: Function, update: Function, across: bool = False) -> Kernel:
    """A step per row of `order`. One pass updates the weights and predicts the next row.

    With `across`, the vector units run across the trials, four weights at a time.
    """

    def kernel(
        parts: Any, trials: Any, X: Array, packed: Array, order: Array, factors: Array
    ) -> None:
        assert source
        (W, eta, lam, scale, d), loss, penalty = trials, parts[0][0], parts[1][0]
        k, p = W.shape
        V = W.T.copy() if across else W
        predictions, r, shrink = np.zeros(k), np.empty(k), np.empty(k)
        for s in range(-1, len(order)):  # a first step of size 0 only predicts
            i, following = order[s], order[min(s + 1, len(order) - 1)]
            prefetch(X, order[min(s + _AHEAD, len(order) - 1)])
            target, offset, factor = packed[i, 0], packed[i, 1], factors[s] * (s >= 0)
            pull = factor * packed[i, 2]
            for t in range(k):
                r[t] = eta[t] * pull * scale[t] * residual(loss, predictions[t] + offset, target)
                shrink[t], predictions[t] = eta[t] * factor * lam[t], 0.0
            if not across:
                for t in range(k):
                    rt, st, total = r[t], shrink[t], 0.0
                    for j in range(d):
                        w = update(penalty, W[t, j], rt * X[i, j], st)
                        W[t, j] = w
                        total += w * X[following, j]
                    for j in range(d, p):
                        W[t, j] -= rt * X[i, j]
                        total += W[t, j] * X[following, j]
                    predictions[t] = total
                continue
            x, ahead = X[i], X[following]
            for j in range(0, d - 3, 4):
                now = x[j], x[j + 1], x[j + 2], x[j + 3]
                then = ahead[j], ahead[j + 1], ahead[j + 2], ahead[j + 3]
                v0, v1, v2, v3 = V[j], V[j + 1], V[j + 2], V[j + 3]
                for t in range(k):
                    rt, st = r[t], shrink[t]
                    w0 = update(penalty, v0[t], rt * now[0], st)
                    w1 = update(penalty, v1[t], rt * now[1], st)
                    w2 = update(penalty, v2[t], rt * now[2], st)
                    w3 = update(penalty, v3[t], rt * now[3], st)
                    v0[t], v1[t], v2[t], v3[t] = w0, w1, w2, w3
                    predictions[t] += w0 * then[0] + w1 * then[1] + w2 * then[2] + w3 * then[3]
            for j in range(d - d % 4, p):
                value, next_value, penalised = x[j], ahead[j], 1.0 * (j < d)
                for t in range(k):
                    w = update(penalty, V[j, t], r[t] * value, shrink[t] * penalised)
                    V[j, t] = w
                    predictions[t] += w * next_value
        if across:
            for t in range(k):
                for j in range(p):
                    W[t, j] = V[j, t]

    return kernel


def row_steps_across(source: str, residual: Function, update: Function) -> Kernel:
    return row_steps(source, residual, update, across=True)
