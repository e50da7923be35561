"""Local quadratic models of J. Each holds the mean loss's Hessian H as a shape allows.

`minimise` returns the z = w + d with the least g·d + ½ dᵀ(H + diag(ridge))d + kink·|z|.
"""

from functools import lru_cache
from typing import Protocol

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.penalties import soft_threshold

MAX_SIDE = 2_000  # of a matrix that every fit of a group holds and factors
MAX_NUMBERS = 8_000_000  # in any other array that every fit of a group holds
_KEPT = 3  # factors, since the fits that share them are not all at one λ
_JITTER = 1e-13  # of its diagonal, added to a matrix that collinear columns make singular


class Model(Protocol):
    price: float
    """The gradients that take as long as building it."""
    columns: Array
    """The only coordinates that it moves."""

    def regularise(self, ridge: Array) -> None:
        """Set the curvature of the penalty's smooth part."""

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array: ...

    def learn(self, s: Array, y: Array) -> None:
        """A step s changed the gradient by y."""
        return None


def jitter(diagonal: Array) -> Array:
    """A column of zeros gets the least of the others'."""
    return _JITTER * np.maximum(diagonal, diagonal[diagonal > 0].min(initial=1.0))


def cholesky(matrix: Array, diagonal: Array | float) -> Array:
    """The lower factor of matrix + diag(diagonal), with more of that if rounding calls for it."""
    from scipy.linalg.lapack import dpotrf

    for extra in (0.0, 1e-11, 1e-8, 1e-5, 1.0):
        shifted = matrix.copy()
        shifted.ravel()[:: len(matrix) + 1] += diagonal + extra * matrix.diagonal()
        factor, failed = dpotrf(shifted.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
    return factor


def solve(factor: Array, b: Array) -> Array:
    from scipy.linalg.blas import dtrsv

    return dtrsv(factor, dtrsv(factor, b, lower=True), lower=True, trans=True)


class Primal(Model):
    """H itself, on a working set of columns."""

    def __init__(self, H: Array, columns: Array, price: float) -> None:
        self.H, self.columns, self.price = H, columns, price
        self._jitter = jitter(H.diagonal())
        self._ridge = np.zeros(len(H))
        self._order, self._size = np.arange(len(H)), 0
        self._factor: Array | None = None

    def regularise(self, ridge: Array) -> None:
        ridge = ridge[self.columns] + self._jitter
        if (ridge != self._ridge).any():
            self._ridge, self._factor = ridge, None

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array:
        H, columns = self.H, self.columns
        if kink is None:
            if self._factor is None or self._size:
                self._factor, self._size = self._factored(), 0
            return w - solve(self._factor, g)
        from pipeline.core.compiled.active_set import lasso

        part, z = w[columns], w.copy()
        if self._factor is None:
            (active,) = part.nonzero()
            self._factor, self._size = np.empty(H.shape), len(active)
            if size := len(active):
                self._order[:size] = active
                inner = H.take(active, 0).take(active, 1)
                self._factor[:size, :size] = cholesky(inner, self._ridge[active]).T
        state = self._ridge, self._factor, self._order, self._size
        self._size = lasso(H, *state, part, g[columns], kink[columns], slack)
        z[columns] = part
        return z

    def _factored(self) -> Array:
        return cholesky(self.H, self._ridge)

    def lent(self) -> "Primal":
        """For another fit. Its price lets the owner renew first."""
        return Primal(self.H, self.columns, 2 * self.price)


class Rough(Primal):
    """For so many columns that a factor costs many steps.

    The ridge is rounded to a power of four, so one factor serves several λ and all who borrow it.
    """

    def __init__(self, H: Array, columns: Array, price: float) -> None:
        super().__init__(H, columns, price)
        self._factors = lru_cache(_KEPT)(lambda ridge: cholesky(H, np.frombuffer(ridge)))

    def regularise(self, ridge: Array) -> None:
        super().regularise(np.ldexp(1.0 * (ridge > 0), np.frexp(ridge)[1] & ~1))

    def _factored(self) -> Array:
        return self._factors(self._ridge.tobytes())

    def lent(self) -> Primal:
        other = Rough(self.H, self.columns, 2 * self.price)
        other._factors = self._factors
        return other


class Diagonal(Model):
    """H's diagonal, scaled to the curvature along the last step."""

    price = 300.0  # more than its cost, since it gains little from being new

    def __init__(self, diagonal: Array) -> None:
        self._diagonal = np.maximum(diagonal, jitter(diagonal))
        self.columns = np.arange(len(diagonal))

    def regularise(self, ridge: Array) -> None:
        self._steps = 1 / (self._diagonal + ridge)

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array:
        v = w - self._steps * g
        return v if kink is None else soft_threshold(v, self._steps * kink)

    def learn(self, s: Array, y: Array) -> None:
        self._steps *= (s @ y) / (y @ (self._steps * y))
