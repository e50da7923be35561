"""Local quadratic models of J. Each holds the mean loss's Hessian H as a shape allows.

`minimise` returns the z = w + d with the least g·d + ½ dᵀ(H + diag(ridge))d + kink·|z|.
"""

from typing import Protocol

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.correlations import Correlations
from pipeline.core.penalties import soft_threshold

MAX_SIDE = 2_000  # of a matrix that every fit of a group holds and factors
MAX_NUMBERS = 8_000_000  # in any other array that every fit of a group holds
_JITTER = 1e-13  # of its diagonal, added to a matrix that collinear columns make singular


class Model(Protocol):
    price: float
    """The gradients that take as long as building it."""
    columns: Array
    """The only coordinates that it moves."""

    is_partial: bool = False
    """Whether H may be far flatter in some direction than it knows."""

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
                self._factor, self._size = cholesky(H, self._ridge), 0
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


class Outline(Model):
    """H as if all rows of a class bent the loss alike: the columns' correlations, rescaled.

    It costs next to nothing to build, since those are decomposed once for every λ, fit and class.
    `diagonal` is H's, of shape (outputs, p).
    """

    def __init__(self, diagonal: Array, correlations: Correlations, price: float) -> None:
        self._diagonal = np.maximum(diagonal, jitter(diagonal))
        self._correlations, self.price = correlations, price
        self.columns = np.arange(diagonal.size)

    def regularise(self, ridge: Array) -> None:
        ridge, known = ridge.reshape(self._diagonal.shape), self._correlations
        self._roots, self._length = (self._diagonal + ridge) ** -0.5, 1.0
        # Scaled to a diagonal of ones, the model is a blend of the correlations and the identity.
        share = (self._diagonal * self._roots**2).mean(axis=1, keepdims=True)
        self._rest = 1 / (share * known.rest + 1 - share)
        self._gains = 1 / (share * known.values + 1 - share) - self._rest
        self._alike = 1 / np.where(ridge.all(axis=0), ridge.mean(axis=0), np.inf)

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array:
        self._kinked = kink is not None
        self.is_partial = self._kinked or len(self._correlations.values) < self._roots.shape[1]
        v = w - self._length * self._solved(g)
        if kink is None:
            return v
        return soft_threshold(v, self._length * self._roots.ravel() ** 2 * kink)

    def learn(self, s: Array, y: Array) -> None:
        self._length = (s @ y) / (y @ self._solved(y))

    def _solved(self, g: Array) -> Array:
        roots, vectors = self._roots, self._correlations.vectors
        if self._kinked:  # only a diagonal has a proximal map in closed form
            return g * roots.ravel() ** 2
        g = g.reshape(roots.shape)
        # Raising all classes' weights alike changes no loss, so only the ridge bends J that way.
        shared = g.mean(axis=0) if len(g) > 1 else 0.0
        g = (g - shared) * roots
        step = roots * (self._rest * g + (g @ vectors * self._gains) @ vectors.T)
        if len(g) > 1:
            step += shared * self._alike - step.mean(axis=0)
        return step.ravel()
