"""Momentum, Adam, averaging, SAGA and SVRG against plain loops, optax and the exact optimum."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from pipeline.core.exact import optima
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.loop import solve
from pipeline.core.losses.softmax import Softmax
from pipeline.core.objective import smoothness
from pipeline.core.schedules import Constant, Cosine
from pipeline.core.solvers.adam import Adam
from pipeline.core.solvers.momentum import Momentum
from pipeline.core.solvers.saga import Saga
from pipeline.core.solvers.sgd import StochasticGradientDescent as SGD
from pipeline.core.solvers.svrg import Svrg
from pipeline.core.trials import Method, Points
from tests.core.problems import fit, in_numpy, problem_of, table
from tests.core.with_optax import CASES, EPOCHS, ETA, LAMBDA
from tests.options import LOSSES, PENALTIES, SCHEDULES, SOLVERS

pytestmark = pytest.mark.filterwarnings("error:Numba cannot compile")

RULED = [
    *(Momentum(size, 0.8) for size in ("all", 7, 1)),
    *(Adam(size, 0.8, 0.99, 1e-3) for size in ("all", 7, 1)),
    *(SGD(size, average=True) for size in (7, 1)),
    Saga(),
    Svrg(),
]


def run(problem, solver, eta, lam, penalty="l2", schedule=None, **keys):
    eta = np.atleast_1d(eta) * 1.0
    points = Points(eta, lam + 0 * eta, 1 + 0 * eta, np.zeros((len(eta), problem.size)))
    method = Method(PENALTIES[penalty], solver, schedule or Constant(), **keys)
    return solve(problem, method, points)


def plain_loop(X, y, solver, eta, lam, epochs):
    """Logistic loss, an elastic net of ½ ‖w‖₁ + ½ ‖w‖₂², and steps of η / √t."""
    X, n, rng = np.c_[X, np.ones(len(y))], len(y), np.random.default_rng([0, 1])
    w, m, v, t, path, kept = *np.zeros((3, X.shape[1])), 0, [], np.zeros(X.shape)
    lam, size = np.r_[np.full(len(w) - 1, lam), 0], solver.batch_size

    def gradients(w):
        return X * (-y / (1 + np.exp(y * (X @ w))))[:, None]

    for _ in range(epochs):
        order = rng.integers(n, size=n) if isinstance(solver, Saga) else rng.permutation(n)
        kept = gradients(w) if isinstance(solver, Svrg) else kept
        for rows in [order] if size == "all" else np.split(order, range(size, n, size)):
            t, now = t + 1, gradients(w)[rows]
            g = (now - kept[rows]).mean(axis=0) + kept.mean(axis=0) + lam * w
            rate = eta / t**0.5
            if isinstance(solver, Momentum):
                v = 0.8 * v + g
                w, rate = w - rate * v, rate / 0.2
            elif isinstance(solver, Adam):
                m, v = 0.8 * m + 0.2 * g, 0.99 * v + 0.01 * g**2
                rate = rate / (np.sqrt(v / (1 - 0.99**t)) + 1e-3)
                w = w - rate * m / (1 - 0.8**t)
            else:
                w = w - rate * g
            if type(solver) is Saga:
                kept[rows] = now
            path.append(w := np.sign(w) * np.maximum(abs(w) - rate * lam / 2, 0))
    return np.mean(path, axis=0) if isinstance(solver, SGD) else w


@pytest.mark.parametrize("solver", RULED, ids=repr)
@pytest.mark.parametrize("route", ["numpy", "compiled", "sparse", "many"])
def test_a_rule_takes_the_steps_of_a_plain_loop(solver, route, monkeypatch):
    X, y = table("logistic")
    if route == "numpy":
        in_numpy(monkeypatch)
    problem = problem_of(sparse.csr_array(X) if route == "sparse" else X, y, "logistic")
    epochs, etas = (
        4 if solver.stochastic else 450,
        np.geomspace(0.01, 0.1, 2 + 18 * (route == "many")),
    )
    keys = {"epochs": epochs, "tol": 0, "spacing": 3}
    found = run(problem, solver, etas, 0.08, "elastic_net", SCHEDULES["inverse_sqrt"], **keys)
    for i in (0, -1):
        assert_allclose(
            found.weights[i], plain_loop(X, y, solver, etas[i], 0.08, epochs), atol=1e-9
        )
    assert (found.final(found.gradients) == epochs * (1 + isinstance(solver, Svrg))).all()


def test_momentum_adam_and_the_cosine_are_those_of_optax():
    command = [sys.executable, "-m", "tests.core.with_optax"]
    ends = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    X, y = table()
    problem = LinearProblem(Design.of(X), y, LOSSES["squared"])
    for (name, size, warmup), theirs in zip(CASES, ends, strict=True):
        solver = replace(SOLVERS[name], batch_size="all" if size == 40 else size)
        schedule = None if warmup is None else Cosine(warmup)
        found = run(problem, solver, ETA, LAMBDA, "l2", schedule, epochs=EPOCHS, tol=0)
        assert_allclose(found.weights[0], theirs, atol=1e-7)  # its schedules are in float32


def weighted(kind):
    X, y = table("logistic" if kind == "logistic" else "squared", 60, centred=False)
    design = Design.of(X, True, np.resize([1.0, 3.0, 0.5], 60))
    if kind == "softmax":
        return LinearProblem(
            design, np.eye(3)[np.digitize(y, np.quantile(y, [0.3, 0.6]))], Softmax()
        )
    return LinearProblem(design, y, LOSSES[kind])


@pytest.mark.parametrize("solver", [Saga(), Svrg(), Momentum(), Adam()], ids=repr)
@pytest.mark.parametrize(
    ("kind", "penalty"), [("squared", "l1"), ("logistic", "elastic_net"), ("softmax", "l2")]
)
def test_they_end_at_the_exact_optimum_with_its_zeros(solver, kind, penalty):
    problem, lam = weighted(kind), 0.9 if kind == "squared" else 0.1
    unit = solver.own_unit(problem) or 1 / smoothness(problem, PENALTIES[penalty], lam)
    eta = unit * solver.first_etas(problem)[1]
    found = run(problem, solver, eta, lam, penalty, epochs=20_000, tol=1e-8)
    (best,) = (
        optima([problem], PENALTIES[penalty], np.array([lam]), 1e-10).weights[0] * problem.mask
    )
    assert found.outcome[0] == "converged" and (penalty == "l2" or (best == 0).sum() > 1)
    assert_allclose(found.weights[0] * problem.mask, best, atol=1e-6)
    assert np.array_equal(found.weights[0] * problem.mask == 0, best == 0)


@pytest.mark.parametrize("beta", [0, 0.5, 0.9, 0.995])
@pytest.mark.parametrize("epochs", [30, 300, 100_000])
def test_momentum_diverges_just_past_its_limit_and_not_on_its_way_to_converging(beta, epochs):
    shares = np.array([0.01, 0.5, 0.99, 0.9999, 1.0001, 1.5])
    found = fit(
        problem_of(*table()), 2 * (1 + beta) * shares, solver=Momentum(beta=beta), epochs=epochs
    )
    assert list(found.outcome == "diverged") == list(shares > 1)
    assert epochs < 100_000 or set(found.outcome[:3]) == {"converged"}


@pytest.mark.parametrize("beta1", [0.0, 0.9])
def test_an_adam_that_circles_its_optimum_has_stalled(beta1):
    problem = problem_of(*table())
    found = run(problem, Adam(beta1=beta1, beta2=0.9), [1e-6, 0.1, 1.0], 0.1, epochs=5000)
    assert list(found.outcome) == ["unfinished", "stalled", "stalled"]


def test_an_adam_whose_first_step_is_huge_may_still_converge():
    found = run(problem_of(*table()), Adam(), 1e4, 0.1, epochs=5000)
    assert found.outcome[0] == "converged" and found.objective[1, 0] > 1e7 * found.objective[0, 0]


def test_a_line_search_pays_for_each_step_that_it_tries():
    X, y = np.ones((1, 1)), np.ones(1)  # J = (w − 1)², so that ½ is the longest step accepted
    problem = LinearProblem(Design.of(X), y, LOSSES["squared"])
    solver, schedule = SOLVERS["gd"], SCHEDULES["backtracking"]
    found = run(problem, solver, [0.4, 3.2], 0, "l2", schedule, epochs=3, tol=0)
    assert list(found.gradients[-1]) == [3 * 2, 5 + 3 + 3]


def centred(X):
    """As a fold holds it: sparse rows, and a transform that scales and centres."""
    d, scales = X.shape[1], 1 / X.std(axis=0)
    T = np.eye(d + 1) * np.r_[scales, 1]
    T[d, :d] = -X.mean(axis=0) * scales
    return replace(Design.of(sparse.csr_array(X), True), transform=sparse.csr_array(T))


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("lam", [0.01, 5, 8])  # ridge then scales the weights by 0, or turns them
@pytest.mark.parametrize("penalty", ["l2", "elastic_net"])
def test_steps_on_sparse_rows_are_those_on_dense_ones(penalty, lam, size):
    X, y = table("logistic", 200, 30)
    X *= np.random.default_rng(0).random(X.shape) < 0.1
    design = centred(X) if penalty == "l2" else Design.of(sparse.csr_array(X), True)
    lazy, dense = (
        run(
            LinearProblem(each, y, LOSSES["logistic"]),
            SGD(size),
            [0.02, 0.1],
            lam,
            penalty,
            epochs=40,
            tol=0,
        )
        for each in (design, design.densified())
    )
    assert_allclose(lazy.weights, dense.weights, atol=1e-10)
    assert np.array_equal(lazy.weights == 0, dense.weights == 0)


def test_a_kink_that_reaches_centred_sparse_columns_late_does_as_well():
    X, y = table("logistic", 400, 30)
    design = centred(abs(X) * (np.random.default_rng(0).random(X.shape) < 0.1))
    problems = [LinearProblem(each, y, LOSSES["logistic"]) for each in (design, design.densified())]
    least = optima(problems[:1], PENALTIES["l1"], np.array([0.01]), 1e-9).objective[0]
    found = [
        run(p, SGD(), 0.02, 0.01, "l1", Cosine(), epochs=200).objective[[0, -1], 0]
        for p in problems
    ]
    lazy, dense = ((end - least) / (start - least) for start, end in found)
    assert 0 <= lazy < max(2 * dense, 1e-4)
