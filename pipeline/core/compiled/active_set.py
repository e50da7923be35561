"""The lasso on a quadratic, by an active set. It knows nothing of losses and penalties.

The active coordinates are `order[:size]`, and U is the upper Cholesky factor of their part of
H + diag(ridge). Both outlive a call, so a path pays only for the coordinates that come and go.
Indices are unsigned where a loop should use the vector units: Numba then skips its test for
negative ones.
"""

import numpy as np
from numba.extending import register_jitable

from pipeline.core.arrays import Array
from pipeline.core.compiled.jit import njit

_JOINING = 0.3  # of the worst violation; milder ones often vanish once the worst have joined
_WORK = 1e9  # multiplications in a call, which Ctrl-C cannot interrupt


@register_jitable
def _forward(U: Array, size: int, x: Array) -> None:
    """x ← U⁻ᵀ x"""
    for i in range(size):
        x[i] = known = x[i] / U[i, i]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            x[j] -= known * U[i, j]


@register_jitable
def _backward(U: Array, size: int, x: Array) -> None:
    """x ← U⁻¹ x"""
    for i in range(size - 1, -1, -1):
        known = 0.0
        for j in range(np.uint64(i + 1), np.uint64(size)):
            known += U[i, j] * x[j]
        x[i] = (x[i] - known) / U[i, i]


@register_jitable
def _join(H: Array, ridge: Array, U: Array, order: Array, size: int, new: int) -> int:
    column, pivot = np.empty(size), H[new, new]
    for i in range(size):
        column[i] = H[new, order[i]]
    _forward(U, size, column)
    for i in range(size):
        U[i, size] = column[i]
        pivot -= column[i] ** 2
    U[size, size], order[size] = np.sqrt(max(pivot, 0.0) + ridge[new]), new
    return size + 1


@register_jitable
def _leave(U: Array, order: Array, size: int, place: int) -> int:
    """Drop a column of U, and make it triangular again by Givens rotations."""
    size, one = size - 1, np.uint64(1)
    for i in range(size + 1):
        for j in range(np.uint64(max(place, i - 1)), np.uint64(size)):
            U[i, j] = U[i, j + one]
    for i in range(place, size):
        order[i] = order[i + 1]
        length = np.hypot(U[i, i], U[i + 1, i])
        cos, sin = U[i, i] / length, U[i + 1, i] / length
        upper, lower = U[i], U[i + 1]
        for j in range(np.uint64(i), np.uint64(size)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
    return size


@njit
def lasso(
    H: Array, ridge: Array, U: Array, order: Array, size: int,
    w: Array, g: Array, kink: Array, slack: float,
) -> int:  # fmt: skip
    """Move w by the d that minimises g·d + ½ dᵀ(H + diag(ridge))d + kink·|w + d|.

    A zero stays while its slope is within `slack` of its kink. Overwrites g; returns the new size.
    """
    m = len(w)
    sign, slope, step, before = np.zeros(m), np.empty(m), np.empty(m), w.copy()
    for i in range(size - 1, -1, -1):
        if w[order[i]] == 0 and kink[order[i]] > 0:
            size = _leave(U, order, size, i)
        else:
            sign[order[i]] = np.copysign(1.0, w[order[i]])
    for j in range(m):
        if sign[j] == 0 and (w[j] != 0 or kink[j] == 0):
            size, sign[j] = _join(H, ridge, U, order, size, j), np.copysign(1.0, w[j])

    work = 0.0
    for _ in range(10 * m):
        for j in range(m):
            slope[j] = g[j] + kink[j] * sign[j]
        # Newton's step for these signs, cut short wherever a weight reaches zero.
        share = 0.0
        while share < 1 and work < _WORK:
            for i in range(size):
                step[i] = -slope[order[i]]
            _forward(U, size, step)
            _backward(U, size, step)
            share, blocked, work = 1.0, -1, work + 2.0 * size**2
            for i in range(size):
                j = order[i]
                if kink[j] > 0 and sign[j] * step[i] < 0 and -w[j] / step[i] <= share:
                    share, blocked = -w[j] / step[i], i
            for i in range(size):
                w[order[i]] += share * step[i]
                slope[order[i]] *= 1 - share
            if blocked >= 0:
                w[order[blocked]] = sign[order[blocked]] = 0.0
                size = _leave(U, order, size, blocked)

        worst = 0.0
        for j in range(m):
            move, before[j] = w[j] - before[j], w[j]
            if move != 0:
                g[j] += move * ridge[j]
                for i in range(m):
                    g[i] += move * H[j, i]
        for j in range(m):
            if sign[j] == 0:
                worst = max(worst, abs(g[j]) - kink[j])
        if not worst > slack or work >= _WORK:
            break
        for j in range(m):
            if sign[j] == 0 and abs(g[j]) - kink[j] > _JOINING * worst and work < _WORK:
                size, sign[j] = _join(H, ridge, U, order, size, j), -np.sign(g[j])
                work += size**2 / 2
    return size
