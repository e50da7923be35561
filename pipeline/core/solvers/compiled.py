"""Hands steps that are too small for NumPy to the compiled kernels.

Each function returns False, having done nothing, where NumPy is faster or where the loss or the
penalty cannot be compiled. Numba is imported only when a kernel is wanted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.mean_loss import QuadraticLoss, RowLoss
from pipeline.core.objective import Objective
from pipeline.core.solvers import State
from pipeline.core.threads import parallel_map

_GROUP = 64  # trials that share one pass over the rows
_NUMPY_CALL = 60_000  # multiplications that a kernel does while NumPy starts on one step
_DENSE_NUMBERS = 1 << 20  # sparse rows are expanded this many numbers at a time


def quadratic_steps(objective: Objective, loss: QuadraticLoss, state: State, steps: int) -> bool:
    """Constant steps of GD. Short runs never get here, so they never wait for Numba."""
    if steps < 100 or loss.hessian.size * len(state.weights) > 2 * _NUMPY_CALL:
        return False
    from pipeline.core.solvers.kernels import quadratic_kernel

    kernel = quadratic_kernel(objective.penalty)
    if kernel is None:
        return False
    hessian = np.ascontiguousarray(loss.hessian)
    _run(kernel, objective, state, steps * hessian.size, hessian, loss.anchor, loss.slope, steps)
    return True


def sgd_steps(
    objective: Objective, rows: RowLoss, state: State, order: Array, size: int, factors: Array
) -> bool:
    """One epoch of SGD over the rows in `order`, `size` at a time."""
    design = rows.design
    if size > 1 and (design.is_sparse or size * state.weights.size > _NUMPY_CALL):
        return False
    from pipeline.core.solvers.kernels import sgd_kernel

    kernel = sgd_kernel(rows.loss, objective.penalty)
    if kernel is None:
        return False
    if not design.is_sparse:
        X = np.ascontiguousarray(design.blocks[0].rows)
        _run(kernel, objective, state, X.size, X, rows.y, order, size, factors)
        return True
    count = max(1, _DENSE_NUMBERS // design.p)
    for start in range(0, len(order), count):
        index, some = order[start : start + count], factors[start : start + count]
        X = design.take(index).densified().blocks[0].rows
        _run(kernel, objective, state, X.size, X, rows.y[index], np.arange(len(index)), 1, some)
    return True


def _run(
    kernel: Callable[..., None], objective: Objective, state: State, work: int, *arguments: Any
) -> None:
    """Run a kernel on groups of trials, in threads where each trial's `work` pays for them."""
    k, penalised = len(state.weights), int(objective.mask.sum())
    columns = np.hstack([state.eta, objective.lam, objective.scale]).T

    def advance(group: slice) -> Array:
        W = state.weights[group].copy()
        kernel(W, *columns[:, group].copy(), penalised, *arguments)
        return W

    size = min(_GROUP, -(-k // 2)) if k * work > 10 * _NUMPY_CALL else k
    groups = [slice(start, start + size) for start in range(0, k, size)]
    state.weights, state.gradient = np.vstack(parallel_map(advance, groups)), None
