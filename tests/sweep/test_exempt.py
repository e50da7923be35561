"""`data.exempt`, against glum's per-feature penalties and the conditions of an optimum."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pipeline import api
from pipeline.core.exact import optima
from pipeline.core.exact.exempt import ExemptProblem
from pipeline.core.exact.rough import Ladder
from pipeline.core.linear.design import Design
from pipeline.core.linear.lambdas import lambda_max
from pipeline.core.losses.softmax import Softmax
from pipeline.core.losses.squared import Squared
from pipeline.core.objective import smoothness
from pipeline.core.penalties.l1 import L1
from pipeline.core.penalties.l2 import L2
from pipeline.errors import UserError

N = 120
FAMILIES = {"squared": "normal", "logistic": "binomial", "poisson": "poisson"}
ALL_ROWS = "data.target=y data.test_fraction=0 validation=none data.exempt=[dose,site]"


def table(loss="squared"):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 4)), columns=["a", "dose", "b", "c"])
    X["dose"] += 0.5 * X["a"]
    X.insert(2, "site", rng.choice(["east", "north", "west"], N, p=[0.25, 0.5, 0.25]))
    p = 0.5 * X["a"] + 0.4 * X["dose"] - 0.3 * X["b"] + 0.5 * (X["site"] == "west")
    y = {
        "squared": p + rng.normal(size=N),
        "logistic": 1 * (p + rng.logistic(size=N) > 0),
        "poisson": rng.poisson(np.exp(p)),
    }
    return X.assign(y=y[loss])


def by_glum(frame, loss, penalty, lam, weights=None):
    """Its predictions, with the penalty on the standardised a, b and c."""
    from glum import GeneralizedLinearRegressor

    X = frame[["a", "b", "c", "dose"]].to_numpy()
    X = X / np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    X = np.c_[X, pd.get_dummies(frame["site"], drop_first=True)].astype(float)
    held = np.array([1.0, 1, 1, 0, 0, 0]) * (1 if loss == "logistic" else 0.5)  # of a deviance
    kink, curvature = {"l1": (1, 0), "l2": (0, 2), "elastic_net": (0.5, 1)}[penalty]
    model = GeneralizedLinearRegressor(
        family=FAMILIES[loss],
        alpha=2 * lam,
        l1_ratio=0.5,
        P1=kink * held,
        P2=curvature * held,
        solver="irls-cd",
        gradient_tol=1e-9,
    )
    return model.fit(X, frame["y"], sample_weight=weights).predict(X)


def means(model, frame):
    return model.mean(frame)[0].ravel()


@pytest.mark.parametrize(
    ("loss", "penalty", "keys"),
    [
        ("squared", "l2", "solver=exact"),
        ("logistic", "l1", "solver=exact"),
        ("poisson", "elastic_net", "solver=exact data.weight=n"),
        ("squared", "l2", "solver=gd eta=1/L epochs=2000 tol=1e-8"),
        ("logistic", "l1", "solver=accelerated eta=1/L epochs=2000 tol=1e-8"),
    ],
)
def test_the_optimum_is_glums(run, loss, penalty, keys):
    frame, weights = table(loss), 1.0 + np.arange(N) % 3 if "weight" in keys else None
    frame = frame if weights is None else frame.assign(n=weights)
    found = run(f"{ALL_ROWS} loss={loss} penalty={penalty} lambda=0.05 {keys}", data=frame)
    expected = by_glum(frame, loss, penalty, 0.05, weights)
    np.testing.assert_allclose(means(found.model, frame), expected, atol=1e-4)


def test_from_lambda_max_up_the_model_is_that_of_the_exempt_columns(run):
    frame = table()
    found = run(f"{ALL_ROWS} solver=exact penalty=l1 lambda=1*lambda_max", data=frame)
    X = np.c_[frame["dose"], frame["site"] == "east", frame["site"] == "west", np.ones(N)]
    dose, east, west, _ = np.linalg.lstsq(X, frame["y"])[0]
    np.testing.assert_allclose(found.model.weights, [0, dose, east, 0, west, 0, 0], rtol=1e-7)
    assert found.trials["nonzeros"].tolist() == [3]
    below = run(f"{ALL_ROWS} solver=exact penalty=l1 lambda=0.99*lambda_max", data=frame)
    assert below.trials["nonzeros"].tolist() == [4]


def test_the_refit_and_the_pasted_line_leave_them_alone(run):
    frame = table()
    found = run(
        "data.target=y data.exempt=[dose,site] solver=exact penalty=l1 refit=true", data=frame
    )
    expected = by_glum(frame, "squared", "l1", found.summary["best"]["lambda"])
    np.testing.assert_allclose(means(found.model, frame), expected, atol=1e-4)
    assert "all columns but dose, site" in found.summary["formula"]
    pasted, X = (
        eval(found.summary["scikit_learn"], {"SweepRegressor": api.SweepRegressor}),
        frame.drop(columns="y"),
    )
    np.testing.assert_allclose(pasted.fit(X, frame["y"]).predict(X), expected, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("penalty", [L1(), L2()])
def test_softmax_balances_only_the_penalised_weights(form, penalty):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(N, 5))
    y = np.eye(3, dtype=bool)[(X[:, :3] + rng.gumbel(size=(N, 3))).argmax(axis=1)]
    problem = ExemptProblem(Design.of(form(X), True), y, Softmax(), unpenalised=(1,))
    lam = np.array([0.3 * lambda_max(problem, L1())])
    W = optima([problem], penalty, lam, 1e-9).weights[0, 0].reshape(3, 6)
    chances = np.exp(X @ W[:, :5].T + W[:, 5])
    G = (chances / chances.sum(axis=1, keepdims=True) - y).T @ np.c_[X, np.ones(N)] / N
    held = lam * [1, 0, 1, 1, 1, 0]
    left = G + held * (penalty.curvature * W + penalty.kink * np.sign(W))
    assert (abs(left) <= 1e-7 + held * penalty.kink * (W == 0)).all()
    np.testing.assert_allclose(W[:, 1].sum(), 0, atol=1e-6)
    rough = Ladder([problem], penalty).optima(lam).weights[0, 0]
    np.testing.assert_allclose(rough, W.ravel(), atol=0.03)


def test_smoothness_counts_the_ridge_only_where_it_applies():
    X = np.random.default_rng(2).normal(size=(N, 3)) * [1, 3, 1]
    X -= X.mean(axis=0)
    problem = ExemptProblem(Design.of(X, True), X[:, 0], Squared(), unpenalised=(1,))
    top = np.linalg.eigvalsh(2 * X.T @ X / N + 2 * np.diag([1, 0, 1]))[-1]
    assert smoothness(problem, L2(), 1.0) == pytest.approx(top)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("data.exempt=[dos]", "no column 'dos'.*dose"),
        ("data.exempt=[y]", "is the target"),
        ("data.exempt=[a] data.drop=[a]", "is in data.drop"),
        ("data.exempt=[a,b,c,dose,site]", "penalty=none"),
        ("data.exempt=[site]", "no best fit"),
    ],
)
def test_refusals(run, keys, message):
    frame = table("logistic")
    frame.loc[frame["site"] == "east", "y"] = 0
    with pytest.raises(UserError, match=message):
        run(f"data.target=y {keys}", data=frame)


def test_an_estimator_takes_no_positions():
    with pytest.raises(ValueError, match="names of columns"):
        api.SweepRegressor(exempt=[1]).fit(np.eye(9), np.arange(9.0))
