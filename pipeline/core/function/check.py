"""Finds the usual mistakes in a user's function before any trial runs, and names the cure."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.function.calling import Function, FunctionLoss, failure
from pipeline.core.function.problem import precision
from pipeline.core.function.shape import reach
from pipeline.errors import UserError

_ROWS = 200  # are enough to show a mistake, and keep the check quick on any table
_DIRECTIONS = 4
_ENTRIES, _NAMED = 200, 3  # of a wrong gradient: those that are tried, and those that are shown
_STEPS = 10.0 ** -np.arange(1, 8)  # long ones outlast rounding, and short ones avoid a kink
_TOLERANCE, _OF_FLOAT32 = 1e-4, 2e-2
_SAME_RATIO = 0.05


def checked(function: Function, start: Array, rows: tuple[Array, ...], name: str) -> Function:
    """The function, adapted to what its calls show. Raises `UserError` at its first fault."""

    def refuse(faults: Iterator[str]) -> None:
        for fault in faults:
            raise UserError(f"{name} {fault}.")

    with np.errstate(all="ignore"):
        refuse(_of_the_result(function, start, rows))
        few = tuple(array[:: -(-len(array) // _ROWS)].copy() for array in rows)
        function = function.adapted(start, few)
        loss, w = FunctionLoss(function, few), _beside(FunctionLoss(function, few), start)
        refuse(_of_repeating(loss, w))
        refuse(_of_the_gradient(loss, w))
        refuse(_of_the_rows(loss, w))
    return function


def _of_the_result(function: Function, start: Array, rows: tuple[Array, ...]) -> Iterator[str]:
    # Three trials, or four where three could be mistaken for the number of weights.
    w = np.tile(start, (3 + (len(start) == 3), 1)) if function.batched else start
    try:
        result = function.both(w.copy(), *(array.copy() for array in rows))
    except Exception as error:
        raise failure(error, w, rows) from error
    if not isinstance(result, tuple) or len(result) != 2:
        yield (
            "must return two things, as in `return value, gradient`. If a second function gives "
            "the gradient, name that one with gradient="
        )
    value, gradient = (_numbers(part) for part in result)
    if value is None or gradient is None:
        yield (
            f"returns {' and '.join(type(part).__name__ for part in result)}, which NumPy cannot "
            "read as numbers. Of PyTorch's tensors, return loss.item() and w.grad.numpy()"
        )
        return
    if value.shape != w.shape[:-1]:
        wanted = (
            f"one value for each trial, the shape {w.shape[:1]}" if w.ndim > 1 else "one number"
        )
        swapped = ". Return the value first" if gradient.shape == w.shape[:-1] else ""
        yield f"returns a value of the shape {value.shape}, and must return {wanted}{swapped}"
    if gradient.shape != w.shape:
        yield f"returns a gradient of the shape {gradient.shape}, and w has the shape {w.shape}"
    for what, numbers in (("value", value), ("gradient", gradient)):
        for wrong in numbers[~np.isfinite(numbers)]:
            yield (
                f"gives {wrong} in its {what} at the start. Look for a logarithm of 0, a division "
                "by 0 or an overflow, or give another start"
            )


def _numbers(part: Any) -> Array | None:
    try:
        return None if part is None else np.asarray(part).astype(float)
    except TypeError, ValueError, RuntimeError:
        return None


def _beside(loss: FunctionLoss, start: Array) -> Array:
    """A point near the start, which itself may lie on a kink or hide a term that is 0 there."""
    noise = reach(start) * np.random.default_rng(1).standard_normal(len(start))
    points = start + np.outer([0.1, 1e-3, 0.0], noise)
    return points[np.isfinite(loss.evaluate(points)[0]).argmax()]


def _of_repeating(loss: FunctionLoss, w: Array) -> Iterator[str]:
    def agree(one: tuple[Array, Array], other: tuple[Array, Array]) -> bool:
        pairs = ((a[0], b[0]) for a, b in zip(one, other, strict=True))
        return all(np.linalg.norm(a - b) <= _TOLERANCE * np.linalg.norm(a) for a, b in pairs)

    first = loss.evaluate(w[None])
    if not agree(first, loss.evaluate(w[None])):
        yield (
            "gives two results for the same weights. Draw no random numbers in it: etasweep draws "
            "the starts and the mini-batches. For dropout and the like, use train="
        )
    if loss.function.batched and not agree(first, loss.evaluate(np.array([w, 1.01 * w]))):
        yield "mixes the trials: one's result changes with the others. Sum over no axis of trials"


def _measured(loss: FunctionLoss, w: Array, direction: Array, stated: float, slack: float) -> float:
    """The slope by central differences. It is `stated` if they bear that out, or settle on none."""
    steps = _STEPS * reach(w)
    ends = [loss.evaluate(np.array([w + h * direction, w - h * direction]))[0] for h in steps]
    slopes = np.array([ahead - behind for ahead, behind in ends]) / (2 * steps)
    settled = np.flatnonzero((np.abs(np.diff(slopes)) <= slack) & (slopes[1:] != 0))
    if (np.abs(slopes - stated) <= slack).any():
        return stated
    return float(slopes[settled[0] + 1]) if len(settled) else stated * slopes.any()


def _of_the_gradient(loss: FunctionLoss, w: Array) -> Iterator[str]:
    values, (gradient, _) = loss.evaluate(np.array([w, 1.01 * w]))
    tolerance = _OF_FLOAT32 if precision(values, gradient) > 1e-10 else _TOLERANCE
    # Signs alone give every weight the same say, so the slopes along them are all of one size.
    directions = np.random.default_rng(2).choice([-1.0, 1.0], (_DIRECTIONS, len(w)))
    directions[0] = np.where(gradient < 0, -1.0, 1.0)
    stated = directions @ gradient
    size = np.linalg.norm(gradient) or abs(values[0]) / reach(w)
    slack = tolerance * np.maximum(size, np.abs(stated))
    measured = np.array(
        [_measured(loss, w, *each) for each in zip(directions, stated, slack, strict=True)]
    )
    if np.array_equal(stated, measured):
        return
    ratio = stated[0] / measured[0]
    alike = np.abs(stated - ratio * measured) <= _SAME_RATIO * np.abs(stated) + slack
    if ratio and alike.all() and abs(ratio - 1) > _SAME_RATIO:
        yield _of_a_factor(ratio, len(loss.rows[1]) if loss.rows else 1)
    wrong = []
    for j in np.unique(np.linspace(0, len(w) - 1, _ENTRIES, dtype=int)):
        along, slack = np.arange(len(w)) == j, tolerance * size
        if (slope := _measured(loss, w, along, gradient[j], slack)) != gradient[j]:
            wrong.append(f"entry {j} is {gradient[j] + 0:.4g} and should be {slope:.4g}")
        if len(wrong) > _NAMED:
            break
    # One weight at a time crosses fewer kinks, so it has the last word where all were tried.
    if wrong or len(w) > _ENTRIES:
        more = "; and more" if len(wrong) > _NAMED else ""
        found = "; ".join(wrong[:_NAMED]) or f"a slope is {stated[0]:.4g}, not {measured[0]:.4g}"
        at = np.array2string(w, precision=4, threshold=6)
        yield f"has a gradient that does not match its value. At w = {at}, {found}{more}"


def _of_a_factor(ratio: float, rows: int) -> str:
    def near(factor: float) -> bool:
        return abs(ratio / factor - 1) <= _SAME_RATIO

    if near(-1):
        return "has a gradient with the wrong sign. Return the way up: the solver adds the minus"
    if near(2) or near(0.5):
        return (
            f"has a gradient that is {'twice' if near(2) else 'half'} the slope of its value. A "
            "factor of 2 is off: the derivative of r² is 2r, and that of ½r² is r"
        )
    if rows > 2 and (near(rows) or near(1 / rows)):
        total, mean = ("gradient", "value") if near(rows) else ("value", "gradient")
        return (
            f"sums its {total} over the rows, but averages its {mean}. Divide the {total} by len(y)"
        )
    return f"has a gradient that is {ratio:.3g} times the slope of its value"


def _of_the_rows(loss: FunctionLoss, w: Array) -> Iterator[str]:
    """Mini-batches, folds and the test all rest on the value being a mean of the rows given."""
    if not loss.rows or (n := len(loss.rows[1])) < 4:
        return
    every = np.arange(n)
    whole, twice, *halves = (
        loss.sample(index).evaluate(w[None])[0][0]
        for index in (every, np.r_[every, every], every[: n // 2], every[n // 2 :])
    )
    if whole and abs(twice / whole - 2) <= _SAME_RATIO:
        yield (
            "returns a sum over the rows. Return their mean: divide the value and the gradient "
            "by len(y). objective=total then minimises the sum"
        )
    if whole == halves[0] == halves[1]:
        yield "gives the same value for any rows. Compute it from the X and y that it is given"
