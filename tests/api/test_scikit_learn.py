"""The estimators, the exported pipeline and the verdict's line of code."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pipeline import api
from pipeline.errors import UserError
from tests.options import names
from tests.sweep.test_targets import framed, table

pytestmark = pytest.mark.filterwarnings("ignore:Column '")


def messy(loss):
    """With text, gaps in both kinds of column, and a column to drop."""
    rows = framed(loss).assign(town=np.resize(["Oslo", "Lyon", None, "Rome", "Oslo"], 150), note=7)
    rows.loc[::9, "x1"] = np.nan
    return rows.drop(columns="y"), rows["y"]


def theirs(model, X):
    return model.predict_proba(X)[:, -1] if hasattr(model, "classes_") else model.predict(X)


@parametrize_with_checks([api.SweepRegressor(), api.SweepClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_regressor_is_a_grid_search_of_ridge_with_its_own_folds_and_touches_no_file(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (X, y), groups, lams = table("squared", 60, 30), np.arange(60) // 5, [0.001, 0.3, 30]
    ours = api.SweepRegressor(lam=lams, cv=GroupKFold(4)).fit(X, y, groups=groups)
    grid = {"ridge__alpha": [45 * lam for lam in lams]}
    peer = GridSearchCV(
        make_pipeline(StandardScaler(), Ridge()),
        grid,
        scoring="neg_mean_squared_error",
        cv=GroupKFold(4),
    )
    scores = -peer.fit(X, y, groups=groups).cv_results_["mean_test_score"]
    assert_allclose(ours.results_.trials.sort_values("lambda")["val_loss"], scores, rtol=1e-6)
    assert ours.lambda_ == lams[scores.argmin()] and not list(tmp_path.iterdir())
    assert_allclose(
        X @ ours.coef_ + ours.intercept_,
        make_pipeline(StandardScaler(), Ridge(60 * ours.lambda_)).fit(X, y).predict(X),
        atol=1e-5,
    )
    grouped = api.SweepRegressor().fit(X, y, groups=groups).results_
    assert "split by 'groups'" in grouped.verdict


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_the_classifier_takes_text_and_gaps_in_a_pipeline_on_two_processes(loss):
    X, y = messy(loss)
    y = y.map({0: "b", 1: "NA", 2: "A", 3: "10"}) if loss == "softmax" else y
    model = make_pipeline(FunctionTransformer(), api.SweepClassifier(penalty="l1"))
    scores = cross_val_score(model, X, y, cv=2, n_jobs=2, error_score="raise")
    assert (
        list(scores) == list(cross_val_score(clone(model), X, y, cv=2))
        and scores.mean() > 1.2 / y.nunique()
    )
    fitted = pickle.loads(pickle.dumps(model.fit(X, y)))[-1]
    assert list(fitted.feature_names_in_) == list(X) and fitted.coef_.shape[1] == len(
        fitted.features_
    )
    assert list(fitted.predict(X)) == list(fitted.results_.predict(X)["prediction"].astype(y.dtype))


def test_with_tracking_the_sweep_is_stored_and_logged(tmp_path):
    fitted = api.SweepRegressor(tracking=True, options={"output_dir": tmp_path}).fit(
        *table("squared")
    )
    assert fitted.results_.logged.complete and fitted.results_.report().exists()


@pytest.mark.parametrize("penalty", [name for name in names("penalty") if name != "l_half"])
@pytest.mark.parametrize("loss", [name for name in names("loss") if name != "auto"])
def test_the_verdicts_line_reproduces_the_winner_when_pasted(run, loss, penalty):
    X, y = messy(loss)
    keys = (
        f"solver=exact loss={loss} penalty={penalty} lambda=3 objective=total data.drop=note "
        "tol=1e-8"
    )
    results, scope = run(f"{keys} data.test_fraction=0", data=X, y=y), {}
    summary = results.summary
    exec(f"{summary['scikit_learn_imports']}\nmodel = {summary['scikit_learn']}", scope)
    lacking = loss == "huber" or (
        loss in ("poisson", "gamma", "tweedie") and penalty in ("l1", "elastic_net")
    )
    assert summary["scikit_learn"].startswith("Sweep") == lacking
    assert_allclose(theirs(scope["model"].fit(X, y), X), results.predict(X).iloc[:, -1], 1e-4, 1e-4)


@pytest.mark.parametrize(
    "keys", ["", "data.scale=minmax", "data.intercept=false penalty=l1", "data.weight=x4"]
)
@pytest.mark.parametrize("form", ["sparse", "dates"])
def test_the_line_holds_for_other_tables_and_keys(run, form, keys):
    X, y = table("squared")
    X = (
        sparse.csr_array(abs(X))
        if form == "sparse"
        else pd.DataFrame(abs(X)).add_prefix("x").assign(day=pd.date_range("2020", periods=150))
    )
    results, scope = run(f"solver=exact lambda=0.05 {keys} refit=true", data=X, y=y), {}
    exec(
        f"{results.summary['scikit_learn_imports']}\nmodel = {results.summary['scikit_learn']}",
        scope,
    )
    assert_allclose(
        scope["model"].fit(X, y).predict(X), results.predict(X)["prediction"], atol=1e-4
    )


def test_a_winner_that_is_no_optimum_gets_no_line(run):
    for keys in ("penalty=l_half eta=1/L lambda=1", "eta=0.01/L lambda=1 epochs=3"):
        assert run(keys).summary["scikit_learn"] is None


def sweep_and_new_rows(run, loss):
    X, y = messy(loss)
    X = X.assign(
        day=pd.date_range("2020-01-05", periods=150).strftime("%d/%m/%Y")[::-1][
            np.arange(150) * 7 % 150
        ],
        open=np.arange(150) % 3 == 0,
        zip=np.resize(["01002", "20095", "NA"], 150),
        x2=np.where(np.arange(150) % 11, X["x2"], -999),
    )
    positive = " data.positive=False" * (loss == "logistic")
    results = run(
        f"solver=exact loss={loss} lambda=0.01 data.missing=[-999]{positive}", data=X, y=y
    )
    new = X[::-1].assign(
        town=np.resize([" oslo", "Bern", None], 150), zip=np.resize([1002, np.nan], 150)
    )
    return results, new


def test_the_exported_pipeline_predicts_the_same_without_etasweep(run, tmp_path):
    losses = "squared", "poisson", "logistic", "softmax"
    cases = [sweep_and_new_rows(run, loss) for loss in losses]
    (tmp_path / "kept").write_bytes(pickle.dumps([(r.to_sklearn(), new) for r, new in cases]))
    script = """
import pickle, sys
sys.modules["pipeline"] = None
found = []
for model, rows in pickle.loads(open("kept", "rb").read()):
    labels = model.predict(rows)
    last = model.predict_proba(rows)[:, -1] if hasattr(model, "classes_") else labels
    found.append((labels, last))
sys.stdout.buffer.write(pickle.dumps(found))
"""
    found = pickle.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    for loss, (results, new), (labels, last) in zip(losses, cases, found, strict=True):
        ours = results.predict(new).iloc[:, -1]
        assert_allclose(last, 1 - ours if loss == "logistic" else ours, rtol=1e-9, err_msg=loss)
        assert_allclose(labels, results.predict(new)["prediction"], err_msg=loss)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_exported_pipeline_takes_arrays(run, form):
    X, y = table("squared")
    X[3, 1] = np.nan
    results = run("solver=exact data.drop=x2", data=form(X), y=y)
    assert_allclose(results.to_sklearn().predict(form(X)), results.predict(form(X))["prediction"])


@pytest.mark.parametrize(
    ("column", "keys", "named"),
    [
        ([f"{i} kg" for i in range(150)], "", "unit 'kg' of 'c'"),
        (np.resize(["08:30", "17:00"], 150), "", "clock times of 'c'"),
        (2, "data.exposure=c", "the exposure 'c'"),
    ],
)
def test_what_it_cannot_express_is_refused_by_name(run, column, keys, named):
    with pytest.raises(UserError, match=named):
        run(
            f"solver=exact {keys}", data=framed("poisson").assign(c=column), target="y"
        ).to_sklearn()


@pytest.mark.parametrize("trained", ["%d/%m/%Y", "%m-%d-%y", "%Y-%m-%d", "%d-%b-%y"])
def test_the_exported_pipeline_reads_dates_as_predict_does(run, trained):
    X, y = messy("squared")
    days = pd.date_range("1969-01-05", periods=150, freq="170D")[np.arange(150) * 7 % 150]
    results = run("solver=exact lambda=0", data=X.assign(day=days.strftime(trained)), y=y)
    for new in (days.strftime(trained), days.strftime("%Y-%m-%d %H:%M"), days):
        rows = X.assign(day=new)
        assert_allclose(results.to_sklearn().predict(rows), results.predict(rows)["prediction"])
    if "%m-%d-" not in trained and "/" not in trained:
        with pytest.raises(ValueError, match="Day or month first"):
            results.to_sklearn().predict(X.assign(day="03/04/2020"))


@pytest.mark.parametrize("names", [["", "a", "b", "c"], [" a ", "b  c", "d", "d"], [2, 0, 1, 2020]])
@pytest.mark.parametrize("form", ["file", "marks", "frame"])
def test_the_line_and_the_pipeline_take_the_table_as_pandas_reads_it(run, tmp_path, names, form):
    X, y = table("logistic", d=4)
    X[:, 0], y = np.arange(150), y + 0.5
    rows = pd.DataFrame(X, columns=names)
    rows.iloc[::9, 1] = np.nan
    rows.assign(y=y).to_csv(file := tmp_path / "t.csv", index=False, na_rep="?" * (form == "marks"))
    rows = pd.read_csv(file).drop(columns="y") if form != "frame" or "d" in names else rows
    given = {"data": rows, "y": y} if form == "frame" else {"data": file, "target": "y"}
    results = run("solver=exact lambda=0.01 data.test_fraction=0", **given)
    ours = results.predict(given["data"])["probability"]
    assert_allclose(theirs(results.to_sklearn(), rows), ours)
    summary, scope = results.summary, {}
    exec(f"{summary['scikit_learn_imports']}\nmodel = {summary['scikit_learn']}", scope)
    assert_allclose(theirs(scope["model"].fit(rows, y > 1), rows), ours, atol=1e-4)


def test_the_classifiers_metric_is_for_the_second_of_its_classes():
    X, y = table("logistic")
    y, fold = np.where(X[:, 0] + y > 1.5, "a", "B"), [(np.arange(100), np.arange(100, 150))] * 2
    fitted = api.SweepClassifier(metric="recall", lam=0.1, cv=fold).fit(X, y)
    found = api.SweepClassifier(lam=0.1).fit(X[:100], y[:100]).predict(X[100:])
    assert -fitted.results_.best["score"] == pytest.approx(
        recall_score(y[100:], found, pos_label="a")
    )
