"""The inner loops that go row by row. `kernels.py` says what they are given."""

from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.compiled.kernels import AHEAD, Code, Kernel, prefetch
from pipeline.core.penalties import soft_threshold

_WIDEST = 1e50  # a factor that weights are stored without


def row_steps(code: Code) -> Kernel:
    """A step per row. One pass updates the weights and predicts the next row."""
    source, residual, step, clock, remembers, recalls, renews, plain = code

    def kernel(
        parts: Any, trials: Any, done: int, factors: Array, X: Array, packed: Array, drawn: Any
    ) -> None:
        assert source
        (W, A, B, kept, eta, lam, scale, d), (order, places, _) = trials, drawn
        loss, own = parts[0][0], (parts[2][0], parts[1][0])
        (k, p), last, share = W.shape, len(order) - 1, 1.0 / len(packed)
        R, P, rates, strengths = np.empty(k), np.zeros(k), np.empty(k), lam.copy()
        for t in range(k):
            for j in range(p):
                P[t] += W[t, j] * X[places[0], j]
        for s in range(-1 if plain else 0, len(order)):  # a plain step of size 0 only predicts
            row, i, following = order[s], places[s], places[min(s + 1, last)]
            coming, factor = places[min(s + AHEAD, last)], factors[s] * (s >= 0)
            prefetch(X, coming, coming + 1)
            target, offset, weight = packed[row, 0], packed[row, 1], packed[row, 2]
            when = clock(own[0], done + s + 1.0), share
            for t in range(k):
                slope, P[t] = residual(loss, P[t] + offset, target), 0.0
                if plain:  # it is linear, so η goes into the two factors once
                    R[t] = eta[t] * (factor * weight) * scale[t] * slope
                    strengths[t] = eta[t] * factor * lam[t]
                    continue
                R[t] = scale[t] * (weight * slope - (kept[row, t] if recalls else 0.0))
                rates[t] = eta[t] * factor
                if renews:
                    kept[row, t] = weight * slope
            for t in range(k):
                r, rate, strength, total = R[t], 1.0 if plain else rates[t], strengths[t], 0.0
                for j in range(d if plain else p):
                    pull, memory = strength if plain or j < d else 0.0, (A[t, j], B[t, j])
                    w, new = step(own, W[t, j], r * X[i, j], rate, pull, memory, when)
                    W[t, j] = w
                    total += w * X[following, j]
                    if remembers > 0:
                        A[t, j] = new[0]
                    if remembers > 1:
                        B[t, j] = new[-1]
                for j in range(d if plain else p, p):
                    W[t, j] -= r * X[i, j]
                    total += W[t, j] * X[following, j]
                P[t] = total

    return kernel


def sparse_steps(code: Code, kinked: bool = False) -> Kernel:
    """Plain steps under an elastic net, at the cost of their rows' non-zeros.

    A row is its sparse part plus a `centre` that all share, and the weights are held as
    `factor · (u + shift · centre)`, so that ridge and centring each change one number. The kink's
    cuts add up in `cut`, and reach a weight when it is next needed, or at the end of the epoch.
    """
    source, residual = code[:2]

    def kernel(
        parts: Any, trials: Any, done: int, factors: Array, X: Any, packed: Array, drawn: Any
    ) -> None:
        assert source
        (W, _, _, _, eta, lam, scale, d), (order, _, size), loss = trials, drawn, parts[0][0]
        (starts, columns, values, centre, along, curvature, kink), n = X, len(packed)
        length, R, paid = (centre * centre).sum(), np.empty(size), np.zeros(d)
        for t in range(len(W)):
            u, factor, shift, cut, at = W[t], 1.0, 0.0, 0.0, 0
            inner, bias = (u[:d] * centre).sum(), u[d] if len(u) > d else 0.0
            for s in range(len(factors)):
                count, rate = min(size, n - at % n), eta[t] * factors[s]
                for i in range(count):
                    row, total = order[at + i], 0.0
                    coming = order[min(at + i + AHEAD, len(order) - 1)]
                    prefetch(values, starts[coming], starts[coming + 1])
                    prefetch(columns, starts[coming], starts[coming + 1])
                    prefetch(packed, coming, coming + 1)
                    prefetch(along, coming, coming + 1)
                    later = order[min(at + i + 3 * AHEAD, len(order) - 1)]
                    prefetch(starts, later, later + 1)
                    for e in range(starts[row], starts[row + 1]):
                        j = columns[e]
                        if kinked:
                            w = u[j] + shift * centre[j]
                            change, paid[j] = soft_threshold(w, cut - paid[j]) - w, cut
                            u[j] += change
                            inner += change * centre[j]
                        total += u[j] * values[e]
                    p = factor * (total + inner + shift * (along[row] + length)) + bias
                    slope = packed[row, 2] * residual(loss, p + packed[row, 1], packed[row, 0])
                    R[i] = rate * scale[t] / count * slope
                factor *= 1.0 - rate * lam[t] * curvature
                if not 1 / _WIDEST < abs(factor) < _WIDEST:
                    settle(u, factor, shift, centre, cut, paid)
                    factor, shift, cut, inner = 1.0, 0.0, 0.0, (u[:d] * centre).sum()
                for i in range(count):
                    row, move = order[at + i], R[i] / factor
                    for e in range(starts[row], starts[row + 1]):
                        u[columns[e]] -= move * values[e]
                    inner, shift = inner - move * along[row], shift - move
                    bias -= R[i] * (len(u) > d)
                cut, at = cut + rate * lam[t] * kink / abs(factor), at + count
                if at % n == 0:
                    settle(u, factor, shift, centre, cut, paid)
                    factor, shift, cut, inner = 1.0, 0.0, 0.0, (u[:d] * centre).sum()
            u[d:] = bias

    return kernel


def kinked_sparse_steps(code: Code) -> Kernel:
    return sparse_steps(code, kinked=True)


def settle(u: Array, factor: float, shift: float, centre: Array, cut: float, paid: Array) -> None:
    """Make u the weights themselves."""
    for j in range(len(centre)):
        u[j], paid[j] = factor * soft_threshold(u[j] + shift * centre[j], cut - paid[j]), 0.0
