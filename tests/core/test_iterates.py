"""Batched, rotated and compiled steps against a plain loop over one trial."""

from itertools import cycle, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.linear.shortcuts import Kernels
from pipeline.core.losses.squared import Squared
from pipeline.core.objective import Objective, smoothness
from pipeline.core.solvers import State
from pipeline.core.solvers.sgd import StochasticGradientDescent as SGD
from pipeline.core.trials import checkpoints
from tests.core.problems import fit, problem_of, table
from tests.options import LOSSES, PENALTIES, SCHEDULES, SOLVERS


def plain_loop(X, y, loss, penalty, solver, schedule, eta, lam, scale, w, epochs, size=1):
    X = np.c_[X, np.ones(len(y))]
    lam, loss, penalty = np.r_[np.full(len(w) - 1, lam), 0], LOSSES[loss], PENALTIES[penalty]

    def gradient(w, rows):
        pull = X[rows].T @ loss.derivative(X[rows] @ w, y[rows])
        return scale / len(rows) * pull + lam * penalty.derivative(w)

    def move(origin, g, step):
        if solver == "subgradient":
            return origin - step * (g + lam * penalty.subgradient(origin))
        return penalty.prox(origin - step * g, step * lam)

    rng, path, t, ahead, theta, step = np.random.default_rng([0, 1]), [w], 0, w, 1.0, eta
    for _ in range(epochs):
        order = rng.permutation(len(y)) if solver == "sgd" else np.arange(len(y))
        for rows in np.split(order, range(size, len(y), size)) if solver == "sgd" else [order]:
            t += 1
            origin = ahead if solver == "accelerated" else w
            g = gradient(origin, rows)
            steps = {"constant": eta, "inverse": eta / t, "inverse_sqrt": eta / t**0.5}
            step = steps.get(schedule, min(eta, 2 * step))
            new = move(origin, g, step)
            while schedule == "backtracking" and (
                step * (gradient(new, rows) - g) @ (new - origin) > (new - origin) @ (new - origin)
            ):
                step /= 2
                new = move(origin, g, step)
            theta = 1.0 if (ahead - new) @ (new - w) > 0 else theta
            theta, before = (1 + (1 + 4 * theta**2) ** 0.5) / 2, theta
            w, ahead = new, new + (before - 1) / theta * (new - w)
        path.append(w)
    return np.array(path)


def assert_follows_plain_loop(
    X, y, loss, penalty, solver, schedule, c, epochs, size=1, form=np.array
):
    problem = problem_of(form(X), y, loss)
    start = np.r_[np.random.default_rng(1).standard_normal(X.shape[1]), 0]
    scales, lams = np.array([1.0, len(y)]), np.array([0.05, 0.4])
    chosen = SGD(size) if solver == "sgd" else solver
    keys = {"scale": scales, "start": start, "epochs": epochs, "tol": 0}
    found = fit(problem, [c, c], lams, penalty, chosen, schedule, **keys)
    for i, (lam, scale) in enumerate(zip(lams, scales, strict=True)):
        eta = c / smoothness(problem, PENALTIES[penalty], lam, scale)
        path = plain_loop(
            X, y, loss, penalty, solver, schedule, eta, lam, scale, start, epochs, size
        )
        path = path[found.checkpoints]
        np.testing.assert_allclose(found.path[:, i], path, rtol=1e-8, atol=1e-10)
        losses = LOSSES[loss].value(path[:, :-1] @ X.T + path[:, -1:], y).mean(axis=1)
        values = scale * losses + lam * PENALTIES[penalty].value(path[:, :-1]).sum(axis=1)
        np.testing.assert_allclose(found.objective[:, i], values, rtol=1e-8)


@pytest.mark.parametrize("solver", ["gd", "accelerated", "subgradient", "sgd"])
@pytest.mark.parametrize("schedule", ["constant", "inverse", "inverse_sqrt", "backtracking"])
def test_these_solvers_and_schedules_take_the_steps_of_a_plain_loop(solver, schedule):
    # Each pair of loss and penalty is a kernel to compile, so SGD takes a diagonal of them.
    pairs = (
        list(zip(cycle(LOSSES), [*PENALTIES] * (1 + len(LOSSES) // (len(PENALTIES) + 1))))
        if solver == "sgd"
        else product(LOSSES, PENALTIES)
    )
    c = 0.05 if solver == "sgd" else 7.3 if schedule == "backtracking" else 0.9
    for loss, penalty in pairs:
        if SOLVERS[solver].refusal(PENALTIES[penalty], SCHEDULES[schedule]):
            assert (solver, schedule) == ("sgd", "backtracking") or not PENALTIES[penalty].convex
        else:
            step = c if LOSSES[loss].curvature < np.inf else c / 100  # L then holds only nearby
            assert_follows_plain_loop(*table(loss), loss, penalty, solver, schedule, step, 8)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("shape", [(40, 5), (8, 30)], ids=["tall", "wide"])
def test_many_steps_at_once_are_the_steps_one_by_one(penalty, centred, shape):
    X, y = table("squared", *shape, centred=centred)
    assert_follows_plain_loop(X, y, "squared", penalty, "gd", "constant", 0.004, 1500)


def test_many_logistic_steps_at_once_are_the_steps_one_by_one():
    assert_follows_plain_loop(*table("logistic"), "logistic", "l1", "gd", "constant", 0.01, 600)


@pytest.mark.parametrize(("size", "d"), [(1, 5), (7, 5), (33, 4000), (1000, 5)])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
def test_mini_batches_with_a_short_last_one(size, d, form):
    assert_follows_plain_loop(
        *table(d=d), "squared", "l1", "sgd", "inverse_sqrt", 0.02, 3, size, form
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@given(seed=st.integers(0, 100), others=st.sampled_from([3, 90]))
def test_a_trial_is_the_same_alone_as_among_others_that_stop_and_diverge(
    solver, penalty, seed, others
):
    problem, rng = problem_of(*table(seed=seed)), np.random.default_rng(seed)
    c, lam = np.r_[0.05, 10 ** rng.uniform(-2, 1, others)], 10 ** rng.uniform(-3, 1, others + 1)
    together = fit(problem, c, lam, penalty, solver, epochs=40)
    alone = fit(problem, c[:1], lam[:1], penalty, solver, epochs=40)
    assert (alone.outcome[0], alone.epochs[0]) == (together.outcome[0], together.epochs[0])
    np.testing.assert_allclose(alone.path[:, 0], together.path[:, 0], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("solver", [name for name in SOLVERS if SOLVERS[name].stable_below])
def test_total_takes_the_steps_of_average_once_eta_and_lambda_are_rescaled(solver):
    found = fit(
        problem_of(*table()), 0.05, np.array([0.1, 4.0]), "l1", solver, scale=[1, 40], epochs=20
    )
    np.testing.assert_allclose(found.path[:, 0], found.path[:, 1], atol=1e-12)
    np.testing.assert_allclose(40 * found.objective[:, 0], found.objective[:, 1])


@pytest.mark.parametrize("size", [1, 8])
def test_an_sgd_epoch_of_tiny_steps_adds_up_to_gd_steps(size):
    problem, keys = problem_of(*table()), {"scale": 40.0, "start": 1.0, "epochs": 1}
    sampled = fit(problem, 1e-8, 3.0, solver=SGD(size), **keys).weights - 1
    full = fit(problem, 1e-8, 3.0, **keys).weights - 1
    np.testing.assert_allclose(sampled, 40 / size * full, rtol=1e-4)


def test_a_loss_that_cannot_be_compiled_still_runs_with_one_warning():
    calls = []

    class Interpreted(Squared):
        def derivative(self, p, y):
            calls.append(p)
            return Squared.derivative(self, p, y)

    X, y = table()
    with pytest.warns(UserWarning, match="cannot compile Interpreted.derivative") as warned:
        slow = fit(
            LinearProblem(Design.of(X, True), y, Interpreted()), 0.02, 0.1, solver="sgd", epochs=3
        )
    assert len(warned) == 1
    fast = fit(problem_of(X, y), 0.02, 0.1, solver="sgd", epochs=3)
    np.testing.assert_allclose(slow.weights, fast.weights, rtol=1e-10)
    assert len(calls) > 3 * len(y)


def test_a_loss_of_plain_arithmetic_is_compiled():
    class Own(Squared):
        def derivative(self, p, y):
            return 2.0 * (p - y)

    def epoch(loss):
        objective = Objective(None, PENALTIES["l2"], *np.ones((2, 1, 1)), np.ones(5))
        state = State(weights=np.ones((1, 5)), eta=np.full((1, 1), 0.01))
        state = SGD().start(LinearProblem(Design.of(X), y, loss), state, 0)
        assert Kernels().sampled_steps(
            objective, SGD(), state, np.arange(len(y)), 1, np.ones(len(y)), 0
        )
        return state.weights

    X, y = table()
    assert np.array_equal(epoch(Own()), epoch(Squared()))


def test_checkpoints_keep_both_ends_and_both_phases_of_an_oscillation():
    marks = np.array(checkpoints(1_000_000, 0.1))
    assert (marks[0], marks[-1]) == (0, 1_000_000)
    assert len(marks) < 200
    assert np.all(np.diff(marks[:-1]) % 2 == 1)
    assert checkpoints(50, 0.0) == tuple(range(51))
