"""Hands steps that are too small for NumPy to the compiled kernels.

Each function returns False, having done nothing, where NumPy is as fast or where a part cannot be
compiled. Numba is imported only when a kernel is wanted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.compiled import kernels, row_kernels
from pipeline.core.losses import Loss
from pipeline.core.losses.squared import Squared
from pipeline.core.mean_loss import QuadraticLoss, RowLoss
from pipeline.core.objective import Objective
from pipeline.core.rule import Rule
from pipeline.core.solvers import State
from pipeline.core.threads import THREAD_WORK, parallel_map, serial_blas

_SHORT_RUN = 400  # epochs that NumPy takes in less time than Numba needs to load
SMALL = 100_000  # numbers in a matrix that stays in the CPU's cache
_ACROSS = 16  # trials that fill the vector units
_DENSE_NUMBERS = 1 << 20  # sparse rows are expanded this many numbers at a time

Factory = Callable[[kernels.Code], kernels.Kernel]


@dataclass(eq=False)
class Remembering(State):
    memory: Array  # (k, remembers, p)
    kept: Array  # (k, outputs, n): each row's derivative, for a rule that recalls them
    rows: RowLoss
    rng: np.random.Generator


def full_steps(objective: Objective, rule: Rule, state: State, factors: Array, done: int) -> bool:
    mean, steps = objective.mean_loss, len(factors)
    if done + steps < _SHORT_RUN and not (isinstance(mean, RowLoss) and mean.compiled):
        return False
    if isinstance(mean, QuadraticLoss) and mean.hessian.size <= SMALL:
        H = np.ascontiguousarray(np.atleast_2d(mean.hessian))
        work, arguments = steps * (H.size + 10 * H.shape[1]), (H, mean.anchor, mean.slope)
        return _run(
            kernels.gram_steps, Squared(), objective, rule, state, work, done, factors, *arguments
        )
    if isinstance(mean, RowLoss) and not mean.design.is_sparse and mean.design.work <= SMALL:
        drawn = np.arange(0), np.arange(0), mean.design.n
        return _dense_steps(objective, rule, state, mean, _matrix(mean), drawn, factors, done)
    return False


def sampled_steps(
    objective: Objective,
    rule: Rule,
    state: Remembering,
    order: Array,
    size: int,
    factors: Array,
    done: int,
) -> bool:
    """Whole epochs over the rows in `order`, `size` at a time."""
    rows, penalty, drawn = state.rows, objective.penalty, (order, order, size)
    design, loss = rows.design, rows.targets.loss
    if design.is_sparse and rule.plain and penalty.is_elastic_net and not loss.joint:
        part, centre, along = design.parted
        unsigned = (index.view(f"u{index.itemsize}") for index in (part.indptr, part.indices))
        X = *unsigned, part.data, centre, along, float(penalty.curvature), float(penalty.kink)
        kernel = row_kernels.kinked_sparse_steps if penalty.kink else row_kernels.sparse_steps
        work, arguments = design.work * len(order) // design.n, (X, rows.targets.packed, drawn)
        return _run(kernel, loss, objective, rule, state, work, done, factors, *arguments)
    if size > 1 and size * design.p > SMALL:
        return False
    if not design.is_sparse:
        return _dense_steps(objective, rule, state, rows, _matrix(rows), drawn, factors, done)
    count, step = max(1, _DENSE_NUMBERS // design.p // size) * size, 0
    for epoch in order.reshape(-1, design.n):
        for index in np.split(epoch, range(count, design.n, count)):
            X, some = design.take(index).densified().blocks[0].rows, -(-len(index) // size)
            drawn, own = (index, np.arange(len(index)), size), factors[step : step + some]
            if not _dense_steps(objective, rule, state, rows, X, drawn, own, done + step):
                return False
            step += some
    return True


def _matrix(rows: RowLoss) -> Array:
    return np.ascontiguousarray(rows.design.stacked().blocks[0].rows)


def _dense_steps(
    objective: Objective,
    rule: Rule,
    state: State,
    rows: RowLoss,
    X: Array,
    drawn: tuple[Array, Array, int],
    factors: Array,
    done: int,
) -> bool:
    loss, (k, p), (order, _, size) = rows.targets.loss, state.weights.shape, drawn
    kernel: Factory = kernels.block_steps
    if loss.joint:  # its kernel has a residual of its own
        kernel, loss = kernels.softmax_steps, Squared()
    elif size == 1 and len(order):
        kernel = row_kernels.row_steps_across if k >= max(_ACROSS, 2 * p) else row_kernels.row_steps
    work = len(factors) * (2 * size + 2 + 4 * rule.remembers) * (p + 20)
    arguments = X, rows.targets.packed, drawn
    return _run(kernel, loss, objective, rule, state, work, done, factors, *arguments)


def _run(
    factory: Factory,
    loss: Loss,
    objective: Objective,
    rule: Rule,
    state: State,
    work: int,
    *arguments: Any,
) -> bool:
    """Run a kernel on groups of trials, in threads where each trial's `work` pays for them."""
    from pipeline.core.compiled.jit import compiled

    (k, p), penalised = state.weights.shape, int(objective.mask.sum())
    columns = np.hstack([state.eta, objective.lam, objective.scale]).T
    most = int(np.clip(SMALL // 4 // p // _ACROSS, 2, 8)) * _ACROSS
    size = min(most, -(-k // 2)) if k * work > 2 * THREAD_WORK else k
    size = max(size, _ACROSS) if factory is row_kernels.row_steps_across else size
    memory, kept = np.zeros((k, 0, p)), np.zeros((k, 1, 0))
    if isinstance(state, Remembering):
        memory, kept = state.memory, state.kept

    def group(some: slice) -> tuple[Any, ...]:
        W, own = state.weights[some].copy(), kept[some]
        A, B = (memory[some, i].copy() if i < rule.remembers else np.empty_like(W) for i in (0, 1))
        by_row = own.reshape(len(W) * own.shape[1], own.shape[2]).T.copy()
        return W, A, B, by_row, *columns[:, some].copy(), penalised

    cuts = [slice(i, i + size) for i in range(0, k, size)]
    groups = list(map(group, cuts))
    kernel = compiled(factory, loss, objective.penalty, (groups[0], *arguments), rule)
    if kernel is None:
        return False
    with serial_blas():  # again: a kernel's matrix products bring in SciPy's own BLAS
        parallel_map(lambda trials: kernel(trials, *arguments), groups)
    state.weights, state.gradient = np.vstack([trials[0] for trials in groups]), None
    for some, (_, *arrays, by_row) in zip(cuts, (trials[:4] for trials in groups), strict=True):
        kept[some] = by_row.T.reshape(kept[some].shape)
        for i in range(rule.remembers):
            memory[some, i] = arrays[i]
    return True
