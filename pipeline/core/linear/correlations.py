"""The correlations of a table's columns: their main directions, and one value for all others."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pipeline.core.arrays import Array

if TYPE_CHECKING:
    from pipeline.core.linear.design import Design

_ALL_COLUMNS = 500  # up to which a whole decomposition takes less time than it saves
_DIRECTIONS = 24  # that are kept of more columns
_FLATTEST = 1e-10  # a smaller eigenvalue would only blow up rounding


@dataclass(frozen=True, eq=False)
class Correlations:
    """About zero, and not about the columns' means."""

    squares: Array
    """(p,): each column's mean square."""
    values: Array
    vectors: Array
    """(p, directions)"""
    rest: float = 1.0
    """The mean eigenvalue in all other directions."""

    @classmethod
    def of(cls, design: Design) -> Correlations:
        p, shares = design.p, np.full(design.n, 1 / design.mass)
        shares = shares if design.weights is None else shares * design.weights
        whole = p <= _ALL_COLUMNS
        squares = design.gram.diagonal() / design.mass if whole else design.squares(shares[None])[0]
        roots = np.sqrt(np.where(squares > 0, squares, np.inf))
        if whole:
            values, vectors = np.linalg.eigh(design.gram / design.mass / np.outer(roots, roots))
            return cls(squares, np.maximum(values, _FLATTEST), vectors)
        if design.is_sparse:
            return cls(squares, np.zeros(0), np.zeros((p, 0)))

        def times(V: Array) -> Array:
            return design.pull(V / roots, lambda P, rows: (0.0, P * shares[rows]))[1] / roots

        # Subspace iteration from a random start, which leans towards the largest eigenvalues.
        basis = np.linalg.qr(times(np.random.default_rng(0).standard_normal((_DIRECTIONS, p))).T)[0]
        vectors, values, _ = np.linalg.svd(times(basis.T).T, full_matrices=False)
        rest = max((np.count_nonzero(squares) - values.sum()) / (p - _DIRECTIONS), _FLATTEST)
        return cls(squares, np.maximum(values, rest), vectors, rest)
