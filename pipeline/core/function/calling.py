"""Calls a user's function for a batch of trials, and keeps each trial from spoiling another."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.errors import UserError, own_traceback

Rows = tuple[Array, ...]

_BLOWN_UP = 1e30  # from this weight on, an exception is put down to the size of the weights
_SMALL = 10_000  # numbers that are copied in about the time that a call takes anyway


@dataclass(frozen=True, eq=False)
class Function:
    """`call` gives a value and a gradient, unless there is a separate `gradient`."""

    call: Callable[..., Any]
    gradient: Callable[..., Any] | None = None
    batched: bool = False
    changes_rows: bool = False
    """Whether it writes to X or y."""
    in_jax: bool = False
    """Whether JAX can compile it, which makes a call some hundred times faster."""

    @cached_property
    def both(self) -> Callable[..., Any]:
        call, gradient = self.call, self.gradient
        if gradient is None:
            return self._compiled(call)
        return self._compiled(lambda w, *rows: (call(w.copy(), *rows), gradient(w, *rows)))

    @cached_property
    def slope(self) -> Callable[..., Any]:
        both = self.both
        return self._compiled(self.gradient) if self.gradient else lambda *given: both(*given)[1]

    def _compiled(self, call: Callable[..., Any]) -> Callable[..., Any]:
        if not self.in_jax:
            return call
        import jax

        return jax.jit(call)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what was compiled."""
        return Function, (self.call, self.gradient, self.batched, self.changes_rows, self.in_jax)

    def adapted(self, w: Array, rows: Rows) -> Function:
        """With what one call shows of it."""
        given = [array.copy() for array in rows]
        w = w[None] if self.batched else w
        gradient = self.both(w.copy(), *given)[1]
        found = replace(self, changes_rows=not all(map(np.array_equal, given, rows, strict=True)))
        if (jax := sys.modules.get("jax")) and isinstance(gradient, jax.Array):
            with suppress(Exception):  # such as an `if` on a weight, which JAX cannot trace
                replace(found, in_jax=True).both(w, *rows)
                return replace(found, in_jax=True)
        return found


class FunctionLoss:
    """The function on some rows, as a `Sampler`. `rows` are X and y, or nothing."""

    def __init__(self, function: Function, rows: Rows = (), index: Array | None = None) -> None:
        self.function, self.rows, self._index = function, rows, index

    def _given(self) -> Rows:
        """The rows for one call. Large ones are not copied for a function that only reads them."""
        if not self.rows:
            return ()
        X, y = self.rows
        if self._index is not None:
            return X.take(self._index, 0), y.take(self._index)
        if self.function.changes_rows or X.size < _SMALL:
            return X.copy(), y.copy()
        X.flags.writeable = y.flags.writeable = False
        return X, y

    def evaluate(self, W: Array) -> tuple[Array, Array]:
        values, gradients, both = np.empty(len(W)), np.empty(W.shape), self.function.both
        for trials in self._calls(W):
            try:
                values[trials], gradients[trials] = both(W[trials].copy(), *self._given())
            except Exception as error:
                values[trials] = gradients[trials] = self._blown_up(error, W[trials])
        # Minus infinity is no minimum, and neither is a point without a gradient.
        values[~(np.isfinite(values) & np.isfinite(gradients).all(axis=1))] = np.nan
        return values, gradients

    def gradient(self, W: Array) -> Array:
        gradients, slope = np.empty(W.shape), self.function.slope
        for trials in self._calls(W):
            try:
                gradients[trials] = slope(W[trials].copy(), *self._given())
            except Exception as error:
                gradients[trials] = self._blown_up(error, W[trials])
        return gradients

    def _calls(self, W: Array) -> Iterable[int | slice]:
        return [slice(None)] if self.function.batched else range(len(W))

    def _blown_up(self, error: Exception, W: Array) -> float:
        """NaN, which ends a trial as diverged, if the error comes of weights that ran away."""
        ran_away = isinstance(error, ArithmeticError) or not np.abs(W).max() < _BLOWN_UP
        if ran_away and (len(W) == 1 or not self.function.batched):
            return np.nan
        raise failure(error, W, self._given()) from error

    def sample(self, index: Array) -> FunctionLoss:
        return FunctionLoss(self.function, self.rows, index)

    def derivatives(self, W: Array) -> Array:
        """A function has no predictions, so SAGA and SVRG keep each row's whole gradient."""
        each = np.arange(len(self.rows[1])) if self._index is None else self._index
        return np.stack([self.sample(row).gradient(W) for row in each[:, None]], axis=-1)

    def combined(self, derivatives: Array) -> Array:
        return derivatives.mean(axis=-1)


def failure(error: Exception, w: Array, rows: Rows) -> UserError:
    shapes = ", ".join(f"{name} {a.shape}" for name, a in zip("wXy", (w, *rows), strict=False))
    weights = np.array2string(w, precision=4, threshold=6)
    return UserError(
        f"Your function raised an exception.\n{own_traceback(error)}\n"
        f"It was given the shapes {shapes}, and w = {weights}."
    )
