"""Each usual mistake in a function is named before a trial runs, and sound functions pass."""

import numpy as np
import pytest

from pipeline import examples
from pipeline.core.function.calling import Function, FunctionLoss
from pipeline.core.function.check import checked
from pipeline.core.function.problem import Sizes
from pipeline.errors import UserError

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((300, 3)), RNG.standard_normal(300)


def squares(w, X, y):
    error = X @ w - y
    return error @ error / len(y), 2 * X.T @ error / len(y)


def changed(value=lambda v, y: v, gradient=lambda g, y: g):
    return lambda w, X, y: (value(squares(w, X, y)[0], y), gradient(squares(w, X, y)[1], y))


def broken(w, X, y):
    return squares(w[:2], X, y)


MISTAKES = {
    "is half the slope": changed(gradient=lambda g, y: g / 2),
    "is twice the slope": changed(value=lambda v, y: v / 2),
    "wrong sign": changed(gradient=lambda g, y: -g),
    "sums its gradient": changed(gradient=lambda g, y: g * len(y)),
    "sums its value": changed(value=lambda v, y: v * len(y)),
    "returns a sum over the rows": changed(lambda v, y: v * len(y), lambda g, y: g * len(y)),
    "is 3 times": changed(gradient=lambda g, y: 3 * g),
    r"entry 1 is \S+ and should be \S+\.$": changed(gradient=lambda g, y: g * [1, 0.9, 1]),
    "entry 0 is 0 and": changed(gradient=lambda g, y: 0 * g),
    r"shape \(3, 1\), and w has the shape \(3,\)": changed(gradient=lambda g, y: g[:, None]),
    r"value of the shape \(300,\)": changed(value=lambda v, y: v + 0 * y),
    "Return the value first": lambda w, X, y: squares(w, X, y)[::-1],
    "return value, gradient": lambda w, X, y: squares(w, X, y)[1],
    "nan in its value at the start": changed(value=lambda v, y: np.log(-v)),
    "Draw no random numbers": changed(gradient=lambda g, y: g + RNG.standard_normal(3)),
    "same value for any rows": lambda w, *rows: squares(w, X, Y),
    r"in broken\n.*squares\(w\[:2\][\s\S]*w \(3,\), X \(300, 3\)": broken,
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(UserError, match=message) as caught:
        checked(Function(MISTAKES[message]), np.zeros(3), (X, Y), "f")
    assert "pipeline" not in str(caught.value)


def relu_net(kind, factor=1.0):
    def function(w, X, y):
        w, X, y = (array.astype(kind) for array in (w, X, y))
        inner, outer = w[:-20].reshape(3, 20), w[-20:]
        hidden = np.maximum(X @ inner, 0)
        error = hidden @ outer - y
        slope = 2 * error / len(y)
        of_inner = X.T @ (np.outer(slope, outer) * (hidden > 0))
        return float(np.mean(error**2)), np.r_[of_inner.ravel(), factor * hidden.T @ slope]

    return Function(function)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_kinks_and_few_digits_neither_raise_a_false_alarm_nor_hide_a_mistake(kind):
    for seed, (sigma, unit) in enumerate([(0, 1), (0.01, 1), (0.1, 100), (1, 1), (10, 0.01)]):
        start, rows = sigma * np.random.default_rng(seed).standard_normal(80), (X, unit * Y)
        checked(relu_net(kind), start, rows, "f")
        with pytest.raises(UserError, match=r"entry 6[0-9] is"):
            checked(relu_net(kind, factor=0.5), start, rows, "f")


@pytest.mark.parametrize("batched", [False, True])
def test_the_lessons_functions_pass(batched):
    for function, size, rows in (
        (examples.rosenbrock, 2, ()),
        (examples.valleys, 5, ()),
        (examples.net, 21, (X, Y)),
    ):
        for start in (np.zeros(size), np.ones(size), 50 * RNG.standard_normal(size)):
            checked(Function(function, batched=batched), start, rows, "f")


def test_a_batched_function_must_keep_its_trials_apart():
    def mixed(W):
        return np.full(len(W), (W**2).mean()), W

    with pytest.raises(UserError, match="mixes the trials"):
        checked(Function(mixed, batched=True), np.ones(2), (), "f")
    with pytest.raises(UserError, match="one value for each trial"):
        checked(Function(lambda W: ((W**2).sum(), 2 * W), batched=True), np.ones(2), (), "f")


def test_the_curvature_at_the_start_is_the_hessians_largest_eigenvalue():
    hessian = [[2 + 1200 * 1.2**2 - 400, 480], [480, 200]]
    sizes = Sizes.at(FunctionLoss(Function(examples.rosenbrock)), np.array([-1.2, 1]))
    assert sizes.curvature == pytest.approx(np.linalg.eigvalsh(hessian)[-1], rel=1e-4)
