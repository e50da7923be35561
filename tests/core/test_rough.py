"""Rough fits against certified ones, and the search that ranks by them."""

import pickle

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from pipeline import api
from pipeline.api import in_memory
from pipeline.core.exact import optima
from pipeline.core.exact.rough import Ladder
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses.softmax import Softmax
from tests.core.test_exact import Berhu, certificates, fits, objective, table
from tests.options import LOSSES, PENALTIES

LAMS = np.array([0.1, 0.017, 1e-3])


@pytest.mark.parametrize(
    ("loss", "penalty", "shape", "size"),
    [
        ("logistic", "l2", "dense", (8000, 50)),  # in float32
        ("logistic", "l1", "dense", (8000, 50)),
        ("logistic", "l2", "dense", (300, 520)),
        ("poisson", "elastic_net", "collinear", None),
        ("huber", "l2", "sparse", None),
        ("squared", "l1", "wide", None),
    ],
)
def test_rough_fits_are_near_the_optimum_and_state_true_certificates(loss, penalty, shape, size):
    loss, penalty = LOSSES[loss], PENALTIES[penalty]
    problems = fits(*table(shape, loss, size=size), loss)
    rough, best = Ladder(problems, penalty).optima(LAMS), optima(problems, penalty, LAMS, 1e-8)
    for problem, *sides in zip(problems, rough.weights, best.weights, strict=True):
        ours, least = (
            [objective(problem, penalty, *at) for at in zip(LAMS, W, strict=True)] for W in sides
        )
        np.testing.assert_allclose(ours, least, rtol=2e-3)
    measured = certificates(problems[0], penalty, LAMS, rough.weights[0])
    np.testing.assert_allclose(rough.certificate[0], measured, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "penalty", "scale"),
    [("squared", PENALTIES["l1"], "standard"), ("gamma", Berhu(), "minmax")],
)
def test_an_unchecked_last_step_does_not_rise_along_a_flat_direction(loss, penalty, scale):
    x, noise = np.random.default_rng(0).uniform(size=(2, 200))
    X, y = (1 + x[:, None]) ** np.arange(1, 8), 2 + np.sin(12 * x) + noise
    problems, lams = fits(X, y, LOSSES[loss], 2, scale), np.geomspace(1e-2, 1e-7, 12)
    rough, best = Ladder(problems, penalty).optima(lams), optima(problems, penalty, lams, 1e-9)
    np.testing.assert_allclose(rough.objective, best.objective, rtol=5e-3)


@pytest.mark.parametrize("folds", [3, 14])
def test_a_rough_fit_depends_on_its_lambda_alone(folds):
    loss, penalty = LOSSES["logistic"], PENALTIES["l2"]
    problems = fits(*table("dense", loss), loss, folds)
    used = Ladder(problems, penalty)
    used.optima(np.array([0.5, 3e-4]))
    for lam in LAMS[:, None]:
        fresh = Ladder(problems, penalty).optima(lam)
        np.testing.assert_array_equal(used.optima(lam).weights, fresh.weights)


def test_no_rough_fold_knows_its_held_out_targets():
    loss, penalty = LOSSES["logistic"], PENALTIES["l2"]
    X, y = table("dense", loss, size=(200, 300))
    fold = LinearProblem(Design.of(X[:150], intercept=True), y[:150], loss)
    wholes = (LinearProblem(Design.of(X, True), np.r_[y[:150], s * y[150:]], loss) for s in (1, -1))
    one, other = (Ladder([whole, fold], penalty).optima(LAMS).weights[1] for whole in wholes)
    np.testing.assert_allclose(one, other, atol=0.01 * abs(one).max())


def test_many_classes_reach_scikit_learns_optimum():
    rng, classes = np.random.default_rng(0), np.arange(12)
    X = rng.standard_normal((600, 40))
    y = (X[:, :12] * 3 + rng.gumbel(size=(600, 12))).argmax(axis=1)
    problem = LinearProblem(Design.of(X, intercept=True), Softmax().coded(y, classes), Softmax())
    found = optima([problem], PENALTIES["l2"], np.array([1e-4]), 1e-9)
    peer = LogisticRegression(alpha=2e-4 * 600, solver="newton-cg", tol=1e-11).fit(X, y)
    expected = np.c_[peer.coef_, peer.intercept_]
    np.testing.assert_allclose(found.weights[0, 0].reshape(12, -1), expected, atol=1e-4)


def test_softmax_gives_scipys_value_and_derivative_in_one_go():
    rng = np.random.default_rng(0)
    P, y = 300 * rng.standard_normal((2, 5, 40)), np.eye(5, dtype=bool)[rng.integers(5, size=40)]
    value, slopes = Softmax().evaluate(given := P.copy(), y)
    np.testing.assert_allclose(value, -(special.log_softmax(P, axis=1) * y.T).sum(axis=1))
    np.testing.assert_allclose(slopes, special.softmax(P, axis=1) - y.T, atol=1e-15)
    np.testing.assert_array_equal(given, P)


@pytest.mark.parametrize("mean", [0.0, 1e9])
@pytest.mark.parametrize("shape", ["dense", "sparse", "unscaled"])
def test_folds_that_share_the_null_models_gradient_each_get_their_own(shape, mean):
    X, y = table(shape, LOSSES["squared"])
    for problem in fits(X, y + mean, LOSSES["squared"]):
        errors = problem.y.mean() - problem.y
        expected = 2 * (errors - errors.mean()) @ problem.design.written_out() / len(errors)
        np.testing.assert_allclose(problem.null_gradient[:-1], expected[:-1], atol=1e-9)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_the_diagonal_of_a_weighted_gram_matrix_is_that_of_the_written_out_table(kind):
    rng, loss = np.random.default_rng(0), LOSSES["squared"]
    X = rng.standard_normal((3000, 120)) * (rng.random((3000, 120)) < 0.03)
    X[rng.random(3000) < 0.1, 0] = np.nan
    design, weights = fits(kind(X), X[:, 1], loss, folds=0)[0].design, rng.random((2, 3000))
    assert design.transform is not None
    np.testing.assert_allclose(design.squares(weights), weights @ design.written_out() ** 2)


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_what_a_search_ships_is_certified_and_scores_as_a_typed_lambda_does(run, penalty):
    X, y = table("dense", LOSSES["logistic"], size=(300, 20))
    results = run(f"solver=exact penalty={penalty}", data=X, y=y)
    assert (results.trials["outcome"] == "unfinished").any()
    for chosen in (results.best, results.summary["best_1se"]):
        typed = run(f"solver=exact penalty={penalty} lambda={chosen['lambda']!r}", data=X, y=y)
        assert chosen["outcome"] == "converged" and chosen["certificate"] <= 1e-6
        assert chosen["train_loss"] == pytest.approx(typed.best["train_loss"], rel=1e-5)
        assert chosen["val_loss"] == pytest.approx(typed.best["val_loss"], rel=1e-3)


def test_an_estimators_verdict_waits_until_it_is_read_and_names_its_model(monkeypatch):
    X, y = table("dense", LOSSES["logistic"])
    with monkeypatch.context() as patch:
        patch.delattr(in_memory, "conclude")
        model = api.SweepClassifier().fit(X, y)
        chances = model.predict_proba(X)[:, 1]
    X_before, X[:] = X.copy(), 0.0
    for results in (pickle.loads(pickle.dumps(model)).results_, model.results_):
        assert results.best["lambda"] == model.lambda_
        np.testing.assert_array_equal(results.fitted().mean(X_before)[0], chances)
    assert results.verdict == api.SweepClassifier().fit(X_before, y).results_.verdict
