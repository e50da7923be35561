"""Whole sweeps, through the Python interface."""

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from pipeline.errors import UserError
from tests.core.problems import in_numpy
from tests.options import LOSSES, names, suitable

ALL_ROWS = "data.test_fraction=0 validation=none zoom=none"


def frame(n=120, seed=0, labels=False):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((n, 3)) * [1, 50, 0.1] + 3, columns=list("abc"))
    y = table["a"] - table["b"] / 50 + rng.standard_normal(n)
    return table.assign(y=np.where(y > 3, "yes", "no") if labels else y)


def test_the_overview_zooms_under_both_objectives_and_both_starts(run):
    results = run("experiment=overview")
    trials = results.trials
    assert trials["round"].max() >= 2
    assert len(trials.dropna(subset="eta").groupby(["objective", "init"])) == 4
    assert {"converged", "diverged"} <= set(trials["outcome"])
    assert trials.loc[trials["diverged"], ["val_loss", "final_objective"]].isna().all(axis=None)


def test_auto_tries_the_same_problems_under_both_objectives(run):
    results = run("objective=average,total init=zeros,normal")
    average, total = (rows for _, rows in results.trials.groupby("objective"))
    np.testing.assert_allclose(total["lambda"], average["lambda"] * 354)
    np.testing.assert_allclose(total["val_loss"], average["val_loss"], rtol=1e-9)


@pytest.mark.parametrize("data", names("data"))
def test_every_built_in_table_runs(run, data):
    assert run(f"data={data} eta=1/L lambda=0.1 validation=none").best["outcome"] == "converged"


def test_the_lasso_takes_in_the_diabetes_features_in_the_published_order(run):
    results = run(f"{ALL_ROWS} penalty=l1 eta=1/L lambda=1e-3*lambda_max..lambda_max:400")
    assert results.trials["lambda_max"].iloc[0] == pytest.approx(90.320060, rel=1e-7)
    entry = results.weights.merge(results.trials).groupby("feature")["lambda"].max()
    order = [name.lower() for name in entry.drop("(intercept)").sort_values(ascending=False).index]
    assert order == ["bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4", "s2", "age"]


def test_least_squares_weights_are_in_the_users_units(run):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    weights = run(f"{ALL_ROWS} penalty=none eta=1/L tol=1e-11").weights["weight"]
    np.testing.assert_allclose(weights, np.linalg.lstsq(np.c_[X, np.ones(442)], y)[0], rtol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("keys", ["penalty=l1", "penalty=elastic_net data.scale=minmax"])
def test_lambda_max_is_where_the_weights_vanish(run, loss, keys, monkeypatch):
    in_numpy(monkeypatch)  # each pair of loss and penalty would be a kernel to compile
    table = frame().assign(y=lambda rows: suitable(LOSSES[loss], rows["y"] - 3))
    lams = "lambda=1.001*lambda_max,0.999*lambda_max objective=average,total init=zeros,normal"
    trials = run(f"{ALL_ROWS} loss={loss} {keys} eta=1/L {lams}", data=table, target="y").trials
    assert list(trials["nonzeros"] > 0) == list(trials["lambda"] < trials["lambda_max"])
    assert len(trials) == 8


def test_the_edge_of_stability_is_flagged_by_the_fit_on_all_rows(run):
    results = run("eta=1.99/L,2.01/L lambda=0.01 objective=average,total")
    assert list(results.trials["diverged"]) == [False, True] * 2
    assert results.trials["diverged_folds"].iloc[0] > 0
    assert "diverged in a validation fold" in results.verdict


def test_test_rows_change_nothing_but_the_test_score(run, tmp_path):
    frame().to_csv(tmp_path / "train.csv", index=False)
    found = []
    for seed in (1, 2):
        (frame(30, seed) * seed).to_csv(tmp_path / "test.csv", index=False)
        files = f"data.path={tmp_path}/train.csv data.test_path={tmp_path}/test.csv"
        found.append(run(f"{files} data.target=y"))
    pd.testing.assert_frame_equal(found[0].trials, found[1].trials, check_exact=True)
    assert found[0].best["trial"] == found[1].best["trial"]
    assert found[0].best["test_loss"] != found[1].best["test_loss"]


@pytest.mark.parametrize("labels", [False, True])
def test_test_scores_are_scikit_learns(run, tmp_path, labels):
    frame(labels=labels).to_csv(tmp_path / "train.csv", index=False)
    test = frame(50, 1, labels)
    test.to_csv(tmp_path / "test.csv", index=False)
    files = f"data.path={tmp_path}/train.csv data.test_path={tmp_path}/test.csv"
    results = run(f"{files} data.target=y eta=1/L lambda=0.01")
    best, predicted = results.best, results.predict(test)
    if labels:
        assert best["test_accuracy"] == accuracy_score(test["y"], predicted["prediction"])
        assert best["test_auc"] == pytest.approx(roc_auc_score(test["y"], predicted["probability"]))
    else:
        assert best["test_r2"] == pytest.approx(r2_score(test["y"], predicted["prediction"]))


@pytest.mark.parametrize(
    "keys",
    [
        "lambda=0.2",
        "lambda=9 objective=total loss=half_squared data.scale=minmax",
        "lambda=0.2 penalty=l1",
        "lambda=9 objective=total penalty=elastic_net penalty.l1_ratio=0.3",
        "lambda=0.2 data.intercept=false",
        "penalty=none",
        "lambda=0.02 loss=logistic",
        "lambda=0.02 loss=logistic penalty=elastic_net",
    ],
)
def test_the_stated_scikit_learn_estimator_gives_the_winners_predictions(run, keys):
    table = frame(labels="logistic" in keys)
    results = run(f"{ALL_ROWS} eta=1/L tol=1e-9 {keys}", data=table, target="y")
    scope = {f.__name__: f for f in (make_pipeline, MinMaxScaler, StandardScaler)}
    peer = eval(results.summary["scikit_learn"], vars(sklearn.linear_model) | scope)
    X, ours = table[list("abc")], results.predict(table).iloc[:, -1]
    peer.fit(X, table["y"])
    theirs = peer.predict_proba(X)[:, 1] if "logistic" in keys else peer.predict(X)
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_an_axis_that_cannot_matter_makes_no_extra_trials(run):
    assert len(run("penalty=none lambda=1,2,3,4,5 eta=0.1").trials) == 1
    assert len(run("eta=0.1 lambda=1 init=zeros,normal seed=0,1,2").trials) == 4
    trials = run("eta=1e-3 lambda=1 epochs=2 solver=gd,sgd solver.batch_size=1,8").trials
    assert trials["solver.batch_size"].fillna(0).tolist() == [0, 1, 8]


def test_a_setting_with_one_diverged_seed_does_not_win(run):
    keys = "solver=sgd epochs=3 lambda=1e-3 seed=0,1,2,3,4 validation=holdout zoom=none"
    results = run(f"{keys} eta=0.03..0.2:30")
    lost = (
        results.trials.assign(lost=results.trials["val_loss"].isna()).groupby("eta")["lost"].sum()
    )
    assert lost.between(1, 4).any()
    assert lost[results.best["eta"]] == 0


def test_different_losses_are_ranked_by_squared_error(run):
    trials = run("loss=squared,half_squared,huber eta=1/L lambda=0 epochs=5000").trials.set_index(
        "loss"
    )
    assert trials.loc["half_squared", "val_loss"] == pytest.approx(
        trials.loc["squared", "val_loss"] / 2
    )
    assert trials.loc["half_squared", "score"] == pytest.approx(trials.loc["squared", "val_loss"])
    assert trials.loc["huber", "score"] > 10 * trials.loc["huber", "val_loss"]


def test_each_data_set_gets_its_own_winner(run):
    results = run("data=diabetes,breast_cancer eta=1/L lambda=0.1,1")
    assert [entry["best"]["loss"] for entry in results.summary["winners"]] == [
        "squared",
        "logistic",
    ]
    with pytest.raises(UserError, match="--winner"):
        results.predict(np.ones((1, 10)))


def test_without_validation_nothing_chooses_between_lambdas(run):
    assert run("validation=none eta=1/L lambda=0.1,1").best is None
    assert run("validation=none eta=0.1/L,1/L lambda=0.1").best["trial"] == 1


@pytest.mark.parametrize("keys", ["penalty=l2", "penalty=l1", "solver=sgd eta=0.002/L epochs=3"])
def test_a_sparse_table_gives_the_result_of_its_dense_copy(run, keys):
    X = sparse.random_array((300, 400), density=0.02, rng=0, format="csr")
    y = X @ np.arange(400.0) % 7
    found = [
        run(f"eta=1/L epochs=50 lambda=0.1 {keys}", data=form, y=y) for form in (X, X.toarray())
    ]
    np.testing.assert_allclose(*(results.trials["val_loss"] for results in found), rtol=1e-6)


def test_one_huge_unscaled_column_does_not_pass_for_convergence(run):
    table = frame().assign(b=lambda t: (t["b"] - t["b"].mean()) * 1e7)
    results = run(
        f"{ALL_ROWS} data.scale=none eta=1/L lambda=0 epochs=1000", data=table, target="y"
    )
    assert results.best["outcome"] == "unfinished"


@pytest.mark.parametrize("keys", ["penalty=l2 solver=sgd", "penalty=l1 solver=subgradient"])
def test_the_gap_is_to_the_true_optimum_even_if_no_trial_reaches_it(run, keys):
    rough = run(f"{ALL_ROWS} {keys} eta=0.001/L lambda=1 epochs=5").trials
    exact = run(f"{ALL_ROWS} {keys} solver=gd eta=1/L lambda=1 tol=1e-10").trials
    assert rough["optimum"].item() == pytest.approx(exact["final_objective"].item(), rel=1e-8)


def test_the_parity_of_the_epochs_does_not_rank_an_oscillating_trial(run):
    keys = "data=breast_cancer eta=56/L lambda=0.005 epochs=300,301"
    trials = run(keys).trials
    assert set(trials["outcome"]) == {"stalled"}
    assert np.all(trials["score"] > 1.02 * trials["val_loss"].min())
    assert np.all(trials["score"] >= trials["val_loss"])


def test_separable_classes_and_a_missing_value_marker_are_pointed_out(run):
    table = frame()
    apart = table[(table["a"] - 3).abs() > 0.3].assign(y=lambda t: t["a"] > 3)
    assert "separate the classes" in run("eta=1/L lambda=1e-3", data=apart, target="y").verdict
    marked = table.assign(y=table["y"].mask(table.index < 9, -200))
    notes = run("eta=1/L lambda=1", data=marked, target="y").summary["data"]["notes"]
    assert any("data.missing=[-200]" in note for note in notes)


def test_a_dictionary_is_one_row_to_predict(run):
    table = frame()
    results = run("eta=1/L lambda=1", data=table, target="y")
    assert results.predict(table.iloc[0].to_dict()).equals(results.predict(table.head(1)))
