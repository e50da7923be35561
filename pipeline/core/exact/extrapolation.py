"""Guesses the next point of a path from the last few."""

from collections import deque
from functools import lru_cache

import numpy as np

from pipeline.core.arrays import Array

_NODES = 5
_KINKED_NODES = 3  # fewer, since such a path has a corner wherever a weight comes or goes
_AMPLIFICATION = 40.0  # of the nodes' errors, beyond which fewer of them guess better


class Extrapolation:
    """By a polynomial in log λ."""

    def __init__(self, kinked: bool) -> None:
        self._known: deque[tuple[float, Array]] = deque(maxlen=_KINKED_NODES if kinked else _NODES)

    def add(self, lam: float, w: Array, g: Array) -> None:
        self._known.append((lam, np.array([w, g])))

    def at(self, lam: float) -> Array | None:
        """The weights and their gradient, (2, p)."""
        if len(self._known) < 2 or not 0 < lam < self._known[-1][0]:
            return None
        weights = _lagrange(tuple(round(node / lam, 9) for node, _ in self._known))
        return np.einsum("i,ijk->jk", weights, np.array([point for _, point in self._known]))


@lru_cache(256)
def _lagrange(ratios: tuple[float, ...]) -> Array:
    """The weights of values at these multiples of λ in the value at λ."""
    x = np.log(ratios)
    weights = np.array([np.prod(np.delete(x / (x - at), i)) for i, at in enumerate(x)])
    return weights if np.abs(weights).sum() <= _AMPLIFICATION else np.r_[0, _lagrange(ratios[1:])]
