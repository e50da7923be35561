"""Hands steps that are too small for NumPy to the compiled kernels.

Each function returns False, having done nothing, where NumPy is as fast or where the loss or the
penalty cannot be compiled. Numba is imported only when a kernel is wanted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.compiled import kernels
from pipeline.core.losses import Loss
from pipeline.core.losses.squared import Squared
from pipeline.core.mean_loss import QuadraticLoss, RowLoss
from pipeline.core.objective import Objective
from pipeline.core.solvers import State
from pipeline.core.threads import THREAD_WORK, parallel_map, serial_blas

_SHORT_RUN = 400  # epochs that NumPy takes in less time than Numba needs to load
_SMALL = 100_000  # numbers in a matrix that stays in the CPU's cache
_ACROSS = 16  # trials that fill the vector units
_DENSE_NUMBERS = 1 << 20  # sparse rows are expanded this many numbers at a time


def gd_steps(objective: Objective, state: State, start: int, stop: int) -> bool:
    """Constant full-batch steps."""
    mean, steps = objective.mean_loss, stop - start
    if stop < _SHORT_RUN and not (isinstance(mean, RowLoss) and mean.compiled):
        return False
    if isinstance(mean, QuadraticLoss) and mean.hessian.size <= _SMALL:
        arguments = np.ascontiguousarray(mean.hessian), mean.anchor, mean.slope, steps
        work = steps * mean.hessian.size
        return _run(kernels.gram_steps, Squared(), objective, state, work, *arguments)
    if isinstance(mean, RowLoss) and not mean.design.is_sparse and mean.design.work <= _SMALL:
        return _block_steps(objective, mean, state, np.arange(0), mean.design.n, np.ones(steps))
    return False


def sgd_steps(
    objective: Objective, rows: RowLoss, state: State, order: Array, size: int, factors: Array
) -> bool:
    """One epoch of SGD over the rows in `order`, `size` at a time."""
    design = rows.design
    if size > 1 or rows.targets.loss.joint:
        small = not design.is_sparse and size * design.p <= _SMALL
        return small and _block_steps(objective, rows, state, order, size, factors)
    across = len(state.weights) >= max(_ACROSS, 2 * design.p)
    kernel = kernels.row_steps_across if across else kernels.row_steps

    def run(X: Array, *arguments: Array) -> bool:
        return _run(kernel, rows.targets.loss, objective, state, 4 * X.size, X, *arguments)

    if not design.is_sparse:
        return run(_matrix(rows), rows.targets.packed, order, factors)
    count = max(1, _DENSE_NUMBERS // design.p)
    for start in range(0, len(order), count):
        index, some = order[start : start + count], factors[start : start + count]
        X = design.take(index).densified().blocks[0].rows
        if not run(X, rows.targets.packed[index], np.arange(len(index)), some):
            return False
    return True


def _matrix(rows: RowLoss) -> Array:
    return np.ascontiguousarray(rows.design.stacked().blocks[0].rows)


def _block_steps(
    objective: Objective, rows: RowLoss, state: State, order: Array, size: int, factors: Array
) -> bool:
    joint = rows.targets.loss.joint  # its kernel has a residual of its own
    loss = Squared() if joint else rows.targets.loss
    work = 2 * len(factors) * size * (len(objective.mask) + 20)
    arguments = _matrix(rows), rows.targets.packed, order, size, factors
    kernel = kernels.softmax_steps if joint else kernels.block_steps
    return _run(kernel, loss, objective, state, work, *arguments)


def _run(
    factory: Callable[..., kernels.Kernel],
    loss: Loss,
    objective: Objective,
    state: State,
    work: int,
    *arguments: Any,
) -> bool:
    """Run a kernel on groups of trials, in threads where each trial's `work` pays for them."""
    from pipeline.core.compiled.jit import compiled

    k, penalised = len(state.weights), int(objective.mask.sum())
    columns = np.hstack([state.eta, objective.lam, objective.scale]).T
    most = int(np.clip(_SMALL // 4 // len(objective.mask) // _ACROSS, 2, 8)) * _ACROSS
    size = min(most, -(-k // 2)) if k * work > 2 * THREAD_WORK else k
    size = max(size, _ACROSS) if factory is kernels.row_steps_across else size
    groups = [
        (state.weights[i : i + size].copy(), *columns[:, i : i + size].copy(), penalised)
        for i in range(0, k, size)
    ]
    kernel = compiled(factory, loss, objective.penalty, (groups[0], *arguments))
    if kernel is None:
        return False
    with serial_blas():  # again: a kernel's matrix products bring in SciPy's own BLAS
        parallel_map(lambda trials: kernel(trials, *arguments), groups)
    state.weights, state.gradient = np.vstack([trials[0] for trials in groups]), None
    return True
