"""Converged solutions and the problem's constants against closed forms and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression

from pipeline.core.linear.lambdas import lambda_max
from pipeline.core.objective import Objective, smoothness
from pipeline.core.optimality import directional_derivative, steepest_slope
from tests.core.problems import fit, problem_of, table
from tests.options import LOSSES, PENALTIES

TIGHT = {"epochs": 100_000, "tol": 1e-10}


@pytest.mark.parametrize("solver", ["gd", "accelerated", "subgradient"])
@pytest.mark.parametrize("schedule", ["constant", "backtracking"])
@pytest.mark.parametrize("shape", [(40, 5), (8, 30)], ids=["tall", "wide"])
def test_ridge_is_its_closed_form_under_both_objectives(solver, schedule, shape):
    X, y = table("squared", *shape)
    n, d = shape
    found = fit(
        problem_of(X, y), 1.0, 0.8, "l2", solver, schedule, scale=[1, n], start=1.0, **TIGHT
    )
    assert list(found.outcome) == ["converged"] * 2
    for weights, ridge in zip(found.weights, (0.8 * n, 0.8), strict=True):
        expected = np.linalg.solve(X.T @ X + ridge * np.eye(d), X.T @ y)
        np.testing.assert_allclose(weights, np.r_[expected, y.mean()], atol=1e-7)


@pytest.mark.parametrize("solver", ["gd", "accelerated"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("loss", "penalty", "peer"),
    [
        ("squared", "l1", Lasso(0.2, tol=1e-13)),
        ("half_squared", "l1", Lasso(0.4, tol=1e-13)),
        ("squared", "elastic_net", ElasticNet(0.3, l1_ratio=1 / 3, tol=1e-13)),
        ("logistic", "l2", LogisticRegression(alpha=2 * 0.4 * 40, solver="newton-cg", tol=1e-12)),
    ],
)
def test_solutions_are_scikit_learns(solver, form, loss, penalty, peer):
    X, y = table(loss, centred=False)
    weights = fit(problem_of(form(X), y, loss), 1.0, 0.4, penalty, solver, **TIGHT).weights[0]
    expected = np.r_[peer.fit(X, y).coef_.ravel(), peer.intercept_]
    np.testing.assert_allclose(weights, expected, atol=1e-7)
    assert np.array_equal(weights == 0, expected == 0)


@pytest.mark.parametrize("shape", [(40, 5), (8, 30)], ids=["tall", "wide"])
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
def test_L_is_the_top_eigenvalue_with_intercept_and_ridge(shape, centred, form):
    X, y = table("squared", *shape, centred=centred)
    ones = np.c_[X, np.ones(len(y))]
    hessian = 2 * ones.T @ ones + np.diag([2 * 3.0] * X.shape[1] + [0])
    found = smoothness(problem_of(form(X), y), PENALTIES["l2"], 3.0, scale=len(y))
    assert found == pytest.approx(np.linalg.eigvalsh(hessian)[-1], rel=1e-8)


def test_lambda_max_of_the_lasso_is_its_closed_form():
    X, y = table(centred=False)
    found = lambda_max(problem_of(X, y), PENALTIES["l1"], scale=len(y))
    assert found == pytest.approx(2 * np.abs(X.T @ (y - y.mean())).max())


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", PENALTIES)
@given(seed=st.integers(0, 1000))
def test_directional_derivative_is_the_one_sided_slope_and_the_certificate_bounds_it(
    loss, penalty, seed
):
    problem, rng = problem_of(*table(loss), loss), np.random.default_rng(seed)
    W = np.tile(
        rng.uniform(0.1, 1, 6) * rng.choice([-1, 1, PENALTIES[penalty].convex - 1], 6), (50, 1)
    )
    V = rng.standard_normal((50, 6))
    V /= np.linalg.norm(V, axis=1, keepdims=True)
    column = np.ones((50, 1))
    objective = Objective(
        problem.by_rows, PENALTIES[penalty], 0.3 * column, column, problem.design.mask
    )
    value, _, gradient = objective.evaluate(W)
    slope = directional_derivative(objective, W, V)
    np.testing.assert_allclose(
        slope, (objective.evaluate(W + 1e-7 * V)[0] - value) / 1e-7, atol=1e-4
    )
    assert np.all(-slope <= steepest_slope(objective, W, gradient) + 1e-12)
