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
        factor, failed = dpotrf(shifted.T, lower=True, overwrite_a=True)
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


class ByClass(Model):
    """Leaves out how the classes' weights depend on each other, but for one direction.

    Raising them all alike changes no loss, so only the ridge bends J that way.
    """

    _shape: tuple[int, ...]

    def regularise(self, ridge: Array) -> None:
        ridge, self._length = ridge.reshape(self._shape), 1.0
        self._alike = 1 / np.where(ridge.all(axis=0), ridge.mean(axis=0), np.inf)
        self._prepare(ridge)

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array:
        return w - self._length * self._solved(g)

    def learn(self, s: Array, y: Array) -> None:
        self._length = (s @ y) / (y @ self._solved(y))

    def _solved(self, g: Array) -> Array:
        g = g.reshape(self._shape)
        if len(g) == 1:
            return self._each_solved(g).ravel()
        shared = g.sum(axis=0) / len(g)
        step = self._each_solved(g - shared)
        return (step + (shared * self._alike - step.sum(axis=0) / len(g))).ravel()

    def _prepare(self, ridge: Array) -> None:
        raise NotImplementedError

    def _each_solved(self, g: Array) -> Array:
        raise NotImplementedError


class Blocks(ByClass):
    """Each class's own block of H."""

    def __init__(self, blocks: list[Array], price: float) -> None:
        self._blocks, self.price, self._shape = blocks, price, (len(blocks), len(blocks[0]))
        self.columns = np.arange(len(blocks) * len(blocks[0]))
        self._jitter = jitter(np.array([H.diagonal() for H in blocks]))

    def _prepare(self, ridge: Array) -> None:
        from scipy.linalg.lapack import dtrtri

        # With the inverses of the factors, two products solve for all classes at once.
        factors = map(cholesky, self._blocks, ridge + self._jitter, strict=True)
        self._roots = np.array([dtrtri(factor, lower=True)[0] for factor in factors])

    def _each_solved(self, g: Array) -> Array:
        return (g[:, None] @ self._roots.transpose(0, 2, 1) @ self._roots)[:, 0]


class Outline(ByClass):
    """H as if all rows bent the loss alike: the columns' correlations, scaled to H's `diagonal`.

    It costs next to nothing, since those are decomposed once for every λ, fit and class.
    """

    def __init__(self, diagonal: Array, correlations: Correlations, price: float) -> None:
        self._diagonal, self._shape = np.maximum(diagonal, jitter(diagonal)), diagonal.shape
        self._known, self.price, self.columns = correlations, price, np.arange(diagonal.size)
        self.is_partial = len(correlations.values) < diagonal.shape[1]

    def _prepare(self, ridge: Array) -> None:
        self._roots = (self._diagonal + ridge) ** -0.5
        # Scaled to a diagonal of ones, the model is a blend of the correlations and the identity.
        share = (self._diagonal * self._roots**2).mean(axis=1, keepdims=True)
        self._rest = 1 / (share * self._known.rest + 1 - share)
        self._gains = 1 / (share * self._known.values + 1 - share) - self._rest

    def _each_solved(self, g: Array) -> Array:
        g, vectors = g * self._roots, self._known.vectors
        return self._roots * (self._rest * g + (g @ vectors * self._gains) @ vectors.T)


class Diagonal(Model):
    """H's diagonal, scaled to the curvature along the last step. It can take a kink."""

    is_partial = True

    def __init__(self, diagonal: Array, price: float) -> None:
        self._diagonal = np.maximum(diagonal, jitter(diagonal)).ravel()
        self.price, self.columns = price, np.arange(diagonal.size)

    def regularise(self, ridge: Array) -> None:
        self._steps = 1 / (self._diagonal + ridge)

    def minimise(self, w: Array, g: Array, kink: Array | None, slack: float) -> Array:
        v = w - self._steps * g
        return v if kink is None else soft_threshold(v, self._steps * kink)

    def learn(self, s: Array, y: Array) -> None:
        self._steps *= (s @ y) / (y @ (self._steps * y))
