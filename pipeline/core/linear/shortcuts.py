"""Faster ways to take a linear model's steps: in closed form, or in the compiled kernels.

A kernel is used only where the steps are too small for NumPy, and Numba is imported only then.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.compiled import kernels, row_kernels
from pipeline.core.linear.mean_loss import QuadraticLoss, RowLoss
from pipeline.core.losses import Loss
from pipeline.core.losses.squared import Squared
from pipeline.core.objective import Objective
from pipeline.core.problem import Shortcuts
from pipeline.core.rule import Rule
from pipeline.core.solvers import State
from pipeline.core.solvers.ruled import RuleState
from pipeline.core.threads import THREAD_WORK, parallel_map, serial_blas

_SHORT_RUN = 400  # epochs that NumPy takes in less time than Numba needs to load
SMALL = 100_000  # numbers in a matrix that stays in the CPU's cache
_GROUP = 32, 128  # the least and most trials that a kernel takes at once, where there are many
_DENSE_NUMBERS = 1 << 20  # sparse rows are expanded this many numbers at a time

Factory = Callable[[kernels.Code], kernels.Kernel]


class Kernels(Shortcuts):
    def constant_steps(self, objective: Objective, state: State, count: int, done: int) -> bool:
        loss = objective.mean_loss
        if not (isinstance(loss, QuadraticLoss) and loss.hessian.ndim == 1):
            return self.full_steps(objective, Rule(), state, np.ones(count), done)
        # Each step multiplies the gradient by 1 − η h, coordinate by coordinate.
        h = objective.scale * loss.hessian + objective.strength * objective.penalty.curvature
        reach = state.eta * _geometric_sum(1.0 - state.eta * h, count)
        state.weights = state.weights - reach * state.pop_gradient(objective)
        return True

    def full_steps(
        self, objective: Objective, rule: Rule, state: State, factors: Array, done: int
    ) -> bool:
        mean, steps = objective.mean_loss, len(factors)
        if done + steps < _SHORT_RUN and not (isinstance(mean, RowLoss) and mean.compiled):
            return False
        if isinstance(mean, QuadraticLoss) and mean.hessian.size <= SMALL:
            H = np.ascontiguousarray(np.atleast_2d(mean.hessian))
            work, arguments = steps * (H.size + 10 * H.shape[1]), (H, mean.anchor, mean.slope)
            return _run(
                kernels.gram_steps,
                Squared(),
                objective,
                rule,
                state,
                work,
                done,
                factors,
                *arguments,
            )
        if isinstance(mean, RowLoss) and not mean.design.is_sparse and mean.design.work <= SMALL:
            drawn = np.arange(0), np.arange(0), mean.design.n
            return _dense_steps(objective, rule, state, mean, _matrix(mean), drawn, factors, done)
        return False

    def sampled_steps(
        self,
        objective: Objective,
        rule: Rule,
        state: State,
        order: Array,
        size: int,
        factors: Array,
        done: int,
    ) -> bool:
        assert isinstance(state, RuleState) and isinstance(state.sampler, RowLoss)
        rows, penalty, drawn = state.sampler, objective.penalty, (order, order, size)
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


def _geometric_sum(ratio: Array, terms: int) -> Array:
    """1 + r + … + r^(terms − 1), by doubling: the closed form cancels digits for r near 1."""
    total, power = np.ones_like(ratio), ratio.copy()
    for bit in f"{terms:b}"[1:]:
        total += total * power
        power *= power
        if bit == "1":
            total += power
            power *= ratio
    return total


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
    loss, p, (order, _, size) = rows.targets.loss, state.weights.shape[1], drawn
    kernel: Factory = kernels.block_steps
    if loss.joint:  # its kernel has a residual of its own
        kernel, loss = kernels.softmax_steps, Squared()
    elif size == 1 and len(order):
        kernel = row_kernels.row_steps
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
    most = int(np.clip(SMALL // 4 // p // 16 * 16, *_GROUP))  # so that their weights stay cached
    size = min(most, -(-k // 2)) if k * work > 2 * THREAD_WORK else k
    memory, kept = np.zeros((k, 0, p)), np.zeros((k, 1, 0))
    if isinstance(state, RuleState):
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
