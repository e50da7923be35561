"""What scikit-learn's own estimators accept, and how other tools of it use an estimator."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.feature_selection import RFE
from sklearn.linear_model import LassoCV, Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate

from pipeline import api

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 4))
Y = 3 * X[:, 2] + X[:, 3] + RNG.standard_normal(60)
EARLY = np.arange(60) < 40
UNSCALED = {"data.scale": "none", "tol": 1e-10}


def test_a_column_that_is_left_out_has_the_weight_zero_and_shifts_no_other():
    rows = pd.DataFrame(X, columns=["a", "blank", "signal", "d"]).assign(blank=np.nan)
    fitted = api.SweepRegressor(lam=0.1, options=UNSCALED | {"data.drop": ["a"]}).fit(rows, Y)
    assert list(fitted.features_) == list(rows)
    assert_allclose(fitted.coef_, [0, 0, *Ridge(6).fit(X[:, 2:], Y).coef_], atol=1e-8)
    for model, y in (api.SweepRegressor, Y), (api.SweepClassifier, np.digitize(Y, [-1, 1])):
        chosen = RFE(model(lam=0.1), n_features_to_select=1).fit(rows, y)
        assert list(chosen.get_feature_names_out()) == ["signal"]


@pytest.mark.parametrize(
    "fold",
    [
        (EARLY, ~EARLY),
        (list(range(40)), list(range(-20, 0))),
        (np.r_[0:40, 0:15, 0:5], np.r_[40:60, 50:60]),
    ],
    ids=["masks", "from the end", "repeated"],
)
def test_folds_are_read_as_by_lasso_cv(fold):
    ours = api.SweepRegressor(
        loss="half_squared", penalty="l1", lam=0.1, cv=[fold], options=UNSCALED
    ).fit(X, Y)
    theirs = LassoCV(alphas=[0.1], cv=[fold], tol=1e-12).fit(X, Y)
    assert_allclose(2 * ours.results_.best["val_loss"], theirs.mse_path_, rtol=1e-6)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"cv": [(np.arange(40), np.arange(40, 70))]}, "cv cannot split these 60 rows"),
        ({"cv": [(EARLY[:50], ~EARLY[:50])]}, "cv cannot split these 60 rows"),
        ({"cv": []}, "no fold"),
        ({"metric": make_scorer(r2_score)}, "metric takes the name of a scorer"),
        ({"random_state": "1"}, "whole number or a RandomState"),
    ],
)
def test_what_cannot_be_used_is_refused_in_the_users_terms(keys, said):
    with pytest.raises(ValueError, match=said):
        api.SweepRegressor(**keys).fit(X, Y)


@pytest.mark.parametrize(("model", "y"), [(api.SweepRegressor, Y), (api.SweepClassifier, Y > 0)])
def test_one_weight_for_all_rows_changes_nothing(model, y):
    assert_allclose(model(lam=0.1).fit(X, y, 2.5).coef_, model(lam=0.1).fit(X, y).coef_, 1e-5)


def test_a_random_state_draws_the_folds():
    states = map(np.random.RandomState, (1, 1, 2))
    fits = (api.SweepRegressor(lam=0.1, random_state=state).fit(X, Y) for state in states)
    first, same, other = (fit.results_.best["val_loss"] for fit in fits)
    assert first == same != other


def test_under_metadata_routing_the_splitter_gets_its_groups():
    groups, model = np.arange(60) % 12, api.SweepRegressor(lam=0.1, cv=GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            model, X, Y, cv=[(EARLY, ~EARLY)], params={"groups": groups}, return_estimator=True
        )
    direct = model.fit(X[:40], Y[:40], groups=groups[:40])
    assert found["estimator"][0].results_.best["val_loss"] == direct.results_.best["val_loss"]


@pytest.mark.threaded
def test_threads_give_the_scores_of_one_thread():
    grid = {"random_state": [11, 12, 13], "penalty": ["l1", "l2"]}
    search = GridSearchCV(api.SweepRegressor(lam=0.1), grid, cv=2, error_score="raise")
    with joblib.parallel_config(backend="threading", n_jobs=4):
        threaded = search.fit(X, Y).cv_results_["mean_test_score"]
    assert_array_equal(threaded, search.fit(X, Y).cv_results_["mean_test_score"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["frame", "array"])
def test_the_exported_pipeline_is_the_same_under_pandas_output(form):
    rows = pd.DataFrame(X).add_prefix("x").assign(town=np.resize(["a", "b", "c"], 60))
    rows = rows.assign(day=pd.date_range("2020", periods=60)) if form == "frame" else X
    fitted = api.SweepRegressor(lam=0.1).fit(rows, Y)
    before = fitted.results_.to_sklearn()
    with config_context(transform_output="pandas"):
        within = fitted.results_.to_sklearn()
        found = [before.predict(rows), within.predict(rows)]
    assert_allclose([*found, within.predict(rows)], [fitted.predict(rows)] * 3)
