"""The exact solver against closed forms, scikit-learn and a certificate computed here."""

import math
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor

from pipeline.core import threads
from pipeline.core.compiled.gram import gram_rows
from pipeline.core.exact import curvature, optima
from pipeline.core.linear.design import Design, to_dense
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses import Loss
from pipeline.core.losses.huber import Huber
from pipeline.core.objective import Objective
from pipeline.core.optimality import steepest_slope
from pipeline.core.penalties.l1 import L1
from pipeline.data.spec import SCALES
from pipeline.data.splitting.folds import Folds
from pipeline.data.splitting.splitters import KFold, NoValidation, Rows
from tests.options import LOSSES, PENALTIES

CONVEX = {name: penalty for name, penalty in PENALTIES.items() if penalty.convex}
SHAPES = ("dense", "sparse", "wide", "collinear", "unscaled")
TOL = 1e-6


@dataclass(frozen=True)
class LogCosh(Loss):
    curvature = 1.0

    def value(self, p, y):
        return np.logaddexp(p - y, y - p) - np.log(2)

    def derivative(self, p, y):
        return 2 * special.expit(2 * (p - y)) - 1  # tanh, in a way that Numba cannot compile


@dataclass(frozen=True)
class Poisson(Loss):
    curvature = math.inf

    def value(self, p, y):
        return np.exp(p) - y * p

    def derivative(self, p, y):
        return np.exp(p) - y


class Berhu(L1):
    curvature = 1.0

    def value(self, w):
        return np.abs(w) + 0.5 * np.maximum(np.abs(w) - 1, 0) ** 2

    def derivative(self, w):
        return np.sign(w) * np.maximum(np.abs(w) - 1, 0)


def table(shape, loss, seed=0, size=None):
    rng = np.random.default_rng(seed)
    n, d = size or ((30, 150) if shape == "wide" else (120, 8))
    X = rng.standard_normal((n, d)) + 0.5 * rng.standard_normal((n, 1)) + 0.3
    if shape == "sparse":
        X *= rng.random((n, d)) < 0.3
    signal = X[:, :4] @ [2.0, -1.5, 1.0, 0.5][:d]
    y = signal + rng.standard_normal(n) + 1
    if loss.classifies:
        y = np.where(signal + 2 * rng.logistic(size=n) > 0, 1.0, -1.0)
        y[:4] = -1, -1, 1, 1
    if isinstance(loss, Poisson):
        y = 1.0 * rng.poisson(np.exp(signal / 3 + 1))
    elif loss.link == "log":
        y = np.exp(y / 3)
    if shape == "collinear":
        X = np.c_[X, X[:, 0], X[:, 0] + 1e-4 * X[:, -1], np.eye(3)[np.arange(n) % 3], np.ones(n)]
    if shape == "unscaled":
        X = X * np.geomspace(1e-2, 1e3, d)
    return sparse.csr_array(X) if shape == "sparse" else X, y


def fits(X, y, loss, folds=3, scale="standard", intercept=True):
    splitter = KFold(folds) if folds else NoValidation()
    every = Folds(X, y, splitter.partition(Rows(X, y), loss.classifies, 0), scale, intercept)
    parts = [split.train for split in (every.full, *every.splits)]
    return [LinearProblem(part.design, y[part.rows], loss) for part in parts]


def matrix(problem):
    design = problem.design
    X = np.vstack([to_dense(block.rows) for block in design.blocks])
    return X if design.transform is None else X @ design.transform.toarray()


def certificates(problem, penalty, lams, W):
    """The distance from zero to J's subdifferential, which is an interval for each weight."""
    X, strength = matrix(problem), np.outer(lams, problem.design.mask)
    g = problem.loss.derivative(W @ X.T, problem.y) @ X / len(X) + strength * penalty.derivative(W)
    low = g + strength * penalty.kink * np.where(W > 0, 1, -1)
    high = g + strength * penalty.kink * np.where(W < 0, -1, 1)
    return np.linalg.norm(np.clip(0, low, high), axis=1) / problem.gradient_scale


def certified(problems, penalty, lams, tol=TOL, start=None):
    found = optima(problems, penalty, np.array(lams), tol, start)
    assert found.certificate.max() <= tol
    for problem, W, stated in zip(problems, found.weights, found.certificate, strict=True):
        measured = certificates(problem, penalty, lams, W)
        np.testing.assert_allclose(stated, measured, rtol=0, atol=tol / 20)
    return found


def objective(problem, penalty, lam, w):
    loss = problem.loss.value(matrix(problem) @ w, problem.y).mean()
    return loss + lam * penalty.value(w) @ problem.design.mask


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("penalty", CONVEX)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_fit_is_certified(loss, penalty, shape):
    loss, penalty, lams = LOSSES[loss], CONVEX[penalty], np.geomspace(3, 1e-4, 8)
    problems = fits(*table(shape, loss), loss, scale="none" if shape == "unscaled" else "standard")
    found = certified(problems, penalty, lams)
    values = [
        objective(problems[0], penalty, *at) for at in zip(lams, found.weights[0], strict=True)
    ]
    np.testing.assert_allclose(found.objective, values, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scale", SCALES)
def test_ridge_has_its_closed_form(shape, scale, intercept):
    loss, lams = LOSSES["squared"], np.geomspace(10, 1e-2, 7)
    problems = fits(*table(shape, loss), loss, scale=scale, intercept=intercept)
    found = optima(problems, PENALTIES["l2"], lams, 1e-10)
    for problem, W in zip(problems, found.weights, strict=True):
        X, design = matrix(problem), problem.design
        for lam, w in zip(lams, W, strict=True):
            stacked = np.vstack([X, np.diag(np.sqrt(design.n * lam * design.mask))])
            expected = np.linalg.lstsq(stacked, np.r_[problem.y, np.zeros(design.p)])[0]
            np.testing.assert_allclose(w, expected, atol=1e-6)


def test_an_orthogonal_lasso_is_soft_thresholding():
    X = np.linalg.qr(np.random.default_rng(0).standard_normal((50, 6)))[0] * np.sqrt(50)
    truth, lams = np.array([3, -2, 1, 0.5, -0.1, 0]), np.array([4, 1.5, 0.3, 0.01])
    problem = LinearProblem(Design.of(X), X @ truth, LOSSES["half_squared"])
    (W,) = optima([problem], L1(), lams, TOL).weights
    expected = np.sign(truth) * np.maximum(np.abs(truth) - lams[:, None], 0)
    np.testing.assert_allclose(W, expected, atol=1e-9)
    np.testing.assert_array_equal(W == 0, expected == 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("penalty", ["l1", "l2", "elastic_net"])
@pytest.mark.parametrize("loss", ["squared", "half_squared", "logistic"])
def test_it_agrees_with_scikit_learn(loss, penalty, shape):
    loss, penalty, lam = LOSSES[loss], PENALTIES[penalty], 0.05
    (problem,) = fits(*table(shape, loss), loss, folds=0)
    X, total = matrix(problem)[:, :-1], penalty.kink + penalty.curvature
    keys = {"l1_ratio": penalty.kink / total, "tol": 1e-9, "max_iter": 5000, "random_state": 0}
    if loss.classifies:
        peer = LogisticRegression(alpha=len(X) * lam * total, solver="saga", **keys)
    else:
        peer = ElasticNet(lam * total / loss.curvature, **keys)
    peer.fit(X, problem.y)
    found = certified([problem], penalty, [lam], 1e-9)
    theirs = np.r_[peer.coef_.ravel(), peer.intercept_]
    assert found.objective[0] <= objective(problem, penalty, lam, theirs) + 1e-12
    np.testing.assert_allclose(
        *problem.design.predict(np.r_[found.weights[0], [theirs]]), atol=2e-3
    )


def test_a_loss_of_unbounded_curvature_agrees_with_scikit_learn():
    X, y = table("dense", Poisson())
    problem = LinearProblem(Design.of(X, intercept=True), y, Poisson())
    peer = PoissonRegressor(alpha=0.02, solver="newton-cholesky", tol=1e-12).fit(X, y)
    found = certified([problem], PENALTIES["l2"], [0.01], 1e-9)
    np.testing.assert_allclose(found.weights[0, 0], np.r_[peer.coef_, peer.intercept_], atol=1e-7)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_huber_copes_with_a_delta_far_below_the_errors(penalty):
    X, y = table("collinear", Huber(), size=(300, 12))
    certified(fits(X, 1e5 * y, Huber()), PENALTIES[penalty], np.geomspace(0.1, 1e-9, 9))


@settings(max_examples=80)
@given(
    st.sampled_from([*LOSSES.values(), LogCosh(), Poisson(), Huber(0.01)]),
    st.sampled_from([*CONVEX.values(), Berhu()]),
    st.sampled_from(SHAPES),
    st.tuples(st.integers(12, 80), st.integers(1, 40)),
    st.tuples(st.sampled_from([0, 2, 4]), st.sampled_from(SCALES), st.booleans()),
    st.lists(st.floats(-5, 2), min_size=1, max_size=8),
    st.integers(0, 1000),
)
def test_the_certificate_holds_on_any_problem(loss, penalty, shape, size, split, exponents, seed):
    problems = fits(*table(shape, loss, seed, size), loss, *split)
    certified(problems, penalty, 10 ** -np.sort(-np.array(exponents)))


def test_the_certificate_is_the_loops():
    loss, penalty, lams = LOSSES["logistic"], PENALTIES["elastic_net"], np.array([0.1, 0.01])
    (problem,) = fits(*table("dense", loss), loss, folds=0)
    found = optima([problem], penalty, lams, 1e-2)
    J = Objective(problem.by_rows, penalty, lams[:, None], np.ones((2, 1)), problem.design.mask)
    value, mean_loss, gradient = J.evaluate(found.weights[0])
    slope = steepest_slope(J, found.weights[0], gradient) / problem.gradient_scale
    np.testing.assert_allclose(found.certificate[0], slope, rtol=1e-8)
    np.testing.assert_allclose([found.objective, found.loss], [value, mean_loss])


@pytest.mark.parametrize("penalty", ["l1", "l2", "elastic_net"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_it_needs_no_matrix_of_p_by_p(loss, penalty, monkeypatch):
    monkeypatch.setattr(curvature, "MAX_SIDE", 20)
    rng, loss = np.random.default_rng(0), LOSSES[loss]
    X = sparse.random_array((1500, 400), density=0.01, rng=rng, format="csr")
    y = X @ rng.standard_normal(400) + rng.standard_normal(1500)
    problems = fits(X, np.sign(y) if loss.classifies else y, loss, folds=2)
    assert all(problem.design.is_sparse for problem in problems)
    certified(problems, PENALTIES[penalty], np.geomspace(0.1, 3e-3, 6))


def test_many_folds_of_shared_blocks():
    loss = LOSSES["logistic"]
    problems = fits(*table("dense", loss, size=(9000, 30)), loss, folds=24)
    assert len(problems[-1].design.blocks) == 23
    certified(problems, L1(), [0.1, 0.01])


def test_separated_classes_have_no_optimum_without_a_penalty():
    loss, lams = LOSSES["logistic"], np.array([1e-2, 1e-6, 0])
    X, overlapping = table("dense", loss)
    found = optima(fits(X, np.sign(X[:, 0]), loss), PENALTIES["l2"], lams, TOL)
    assert found.exists.tolist() == [True, True, False]
    assert found.steps[-1] < 50 and np.isfinite(found.weights).all()
    assert certified(fits(X, overlapping, loss), PENALTIES["l2"], lams).exists.all()


@pytest.mark.parametrize("penalty", CONVEX)
@pytest.mark.parametrize("loss", LOSSES)
def test_no_tolerance_ends_soon_at_rounding(loss, penalty):
    problems = fits(*table("collinear", LOSSES[loss]), LOSSES[loss])
    found = optima(problems, CONVEX[penalty], np.array([0.1, 0.01]), 0.0)
    assert found.certificate.max() < 1e-11
    assert found.steps.max() < 100


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_a_fold_drops_a_start_on_a_column_that_it_never_sees(loss):
    X, y = table("dense", LOSSES[loss])
    problems = fits(np.c_[X, np.arange(len(y)) == 0], y, LOSSES[loss])
    found = certified(problems, L1(), [1e-5], start=np.r_[np.zeros(8), 5.0, 0.0])
    assert np.count_nonzero(found.weights[1:, 0, 8]) == 2


@pytest.mark.parametrize("penalty", CONVEX)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("d", [3, 40])
def test_with_nothing_to_learn_the_weights_stay_zero(loss, penalty, d):
    loss, lams = LOSSES[loss], [1, 0.1, 0.01, 1e-3, 1e-4, 0]
    X, y = table("dense", loss, size=(20, d))
    cases = [(np.ones_like(X), y), *([] if loss.classifies else [(X, np.full(20, 3.0))])]
    for case in cases:
        found = certified(fits(*case, loss), CONVEX[penalty], lams)
        np.testing.assert_allclose(found.weights[..., :-1], 0, atol=1e-9)


def test_a_smooth_problem_does_not_load_numba():
    script = """
import sys, numpy as np
from pipeline.core.linear.design import Design
from pipeline.core.exact import optima
from pipeline.core.losses.logistic import Logistic
from pipeline.core.penalties.l2 import L2
from pipeline.core.linear.problem import LinearProblem
optima([LinearProblem(Design.of(np.eye(2)), np.array([1.0, -1.0]), Logistic())], L2(), [0.1], 1e-6)
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_a_start_saves_the_walk_down():
    loss = LOSSES["logistic"]
    problems = fits(*table("dense", loss), loss)
    cold = certified(problems, L1(), [1e-4])
    warm = certified(problems, L1(), [0.9e-4], start=cold.weights[0, 0])
    assert warm.steps[0] < cold.steps[0] / 2


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.threaded
def test_threads_change_no_bit(loss, penalty, monkeypatch):
    X, y = table("dense", LOSSES[loss], size=(30_000, 70))
    weights = []
    for count in (1, 2):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        with threads.serial_blas():
            problems = fits(X, y, LOSSES[loss])
        weights.append(optima(problems, PENALTIES[penalty], np.geomspace(1, 1e-3, 6), TOL).weights)
    np.testing.assert_array_equal(*weights)


@pytest.mark.parametrize("size", [(500, 320), (400, 600), (380, 330)])
def test_fits_with_many_columns_share_a_rough_factor_and_still_reach_the_optimum(size):
    loss, lams = LOSSES["logistic"], np.geomspace(1, 1e-3, 8)
    problems = fits(*table("dense", loss, size=size), loss)
    found = optima(problems, PENALTIES["l2"], lams, 1e-9)
    for problem, W in zip(problems, found.weights, strict=True):
        assert certificates(problem, PENALTIES["l2"], lams, W).max() < 2e-9
    X, y = matrix(problems[-1])[:, :-1], problems[-1].y
    peer = LogisticRegression(alpha=2 * lams[-1] * len(y), solver="newton-cholesky", tol=1e-12)
    np.testing.assert_allclose(found.weights[-1, -1, :-1], peer.fit(X, y).coef_[0], atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_rows_of_a_sparse_gram_matrix_are_those_of_the_dense_one(seed):
    rng, wanted = np.random.default_rng(seed), np.array([0, 3, 4, 11])
    X, weights = rng.standard_normal((60, 12)) * (rng.random((60, 12)) < 0.2), rng.random(60)
    rows, diagonal = gram_rows(sparse.csr_array(X), weights, wanted)
    np.testing.assert_allclose(rows, ((X.T * weights) @ X)[wanted], atol=1e-14)
    np.testing.assert_allclose(diagonal, weights @ X**2)


def test_thousands_of_levels_take_few_newton_steps_to_the_optimum():
    rng, loss, lams = np.random.default_rng(0), Poisson(), np.geomspace(0.1, 1e-4, 4)
    town, shop = rng.integers(6, size=6000), rng.integers(2100, size=6000)
    size = np.where(rng.random(6000) < 0.1, np.nan, 100 + town + 0.01 * rng.standard_normal(6000))
    X = sparse.hstack([size[:, None], np.eye(6)[town], sparse.eye_array(2100, format="csr")[shop]])
    problems = fits(sparse.csr_array(X), 1.0 * rng.poisson(3 + town), loss, folds=2)
    assert certified(problems, PENALTIES["l2"], lams).steps.max() < 25


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("loss", ["logistic", "huber", "gamma", "poisson"])
def test_a_start_far_out_where_the_loss_is_straight_leads_to_the_same_optimum(loss, seed):
    loss, none = LOSSES[loss], PENALTIES["none"]
    X, y = table("dense", loss, seed, size=(60, 4))
    (problem,) = fits(np.c_[X, np.eye(3)[np.arange(60) % 3]], y, loss, folds=0, scale="none")
    start = 300 * np.random.default_rng(seed).standard_normal(problem.size)
    cold, far = (certified([problem], none, [0.0], start=w).objective for w in (None, start))
    assert far == pytest.approx(cold, rel=1e-8)


@pytest.mark.parametrize("depth", [25, 60, 200])
def test_a_step_across_a_straight_stretch_is_cut_short(depth):
    """Most rows of a rare level start far on their wrong side, where Newton's step is endless."""
    loss = LOSSES["logistic"]
    X, y = table("dense", loss, size=(4000, 4))
    rare = np.zeros(4000)
    rare[[0, 2, 3, *np.flatnonzero(y > 0)[2:8]]] = 1
    (problem,) = fits(np.c_[X, rare], y, loss, folds=0, scale="none")
    cold = certified([problem], PENALTIES["none"], [0.0])
    start = cold.weights[0, 0] - depth * np.eye(6)[4]
    found = certified([problem], PENALTIES["none"], [0.0], start=start)
    np.testing.assert_allclose(found.weights, cold.weights, atol=1e-3)
    assert found.steps[0] < 100
