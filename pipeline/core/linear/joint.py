"""The Hessian of the softmax loss, which ties the classes' weights together."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.links import softmax
from pipeline.core.threads import parallel_map

_ROWS = 1024
_ENOUGH = 12  # rows for each weight: more would hardly improve a step


def joint_hessian(problem: LinearProblem, w: Array, columns: Array, rough: bool = False) -> Array:
    """For some rising `columns` of w: diag(π) − ππᵀ in each row, times xxᵀ.

    A `rough` one takes an even sample of the rows.
    """
    design = problem.design
    (shares,) = softmax(problem.targets.shaped(problem.predict(w[None])))
    owner, feature = np.divmod(columns, design.p)
    used, place = np.unique(feature, return_inverse=True)
    ends = np.searchsorted(owner, np.arange(problem.outputs + 1))
    step = max(design.n // max(_ENOUGH * len(columns), 10 * _ROWS), 1) if rough else 1
    counts = np.ones(design.n) if design.weights is None else design.weights

    def share(pieces: list[tuple[Array, slice]]) -> tuple[Array, float]:
        H, mass = np.zeros((len(columns),) * 2), 0.0
        for rows, span in pieces:
            X = design.columns(rows[::step], used).T * np.sqrt(counts[span][::step])
            chance, X = shares[:, span][:, ::step], X[place]
            Z, mass = X * chance[owner], mass + counts[span][::step].sum()
            H -= Z @ Z.T
            for block in map(slice, ends[:-1], ends[1:]):
                H[block, block] += Z[block] @ X[block].T
        return H, mass

    pieces = list(design.pieces(_ROWS * step))
    (one, mass), (other, more) = parallel_map(share, [pieces[::2], pieces[1::2]])
    H = (one + other) / (mass + more)
    # Raising all intercepts alike changes nothing. A curvature that way keeps steps from drifting.
    (free,) = np.nonzero(problem.mask[columns] == 0)
    H[np.ix_(free, free)] += 1 / problem.outputs**2
    return H
