"""The default sweep on tables that mislead gradient descent, and what its verdict says."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler

from pipeline import api
from pipeline.errors import UserError

X, Y = load_diabetes(return_X_y=True, scaled=False)


def hidden_signal(n, seed=0):
    """Two columns that differ by a thousandth, and a target that follows that difference."""
    a, b, c, noise = np.random.default_rng(seed).standard_normal((4, n))
    return np.c_[a, a + 1e-4 * b, c], 3 * c + 2 * b + noise


def powers(n, seed=0):
    x, noise = np.random.default_rng(seed).uniform(size=(2, n))
    return (1 + x[:, None]) ** np.arange(1, 10), np.sin(12 * x) + (noise - 0.5)


@pytest.mark.parametrize("keys", ["", "penalty=l1", "penalty=elastic_net", "solver=sgd"])
@pytest.mark.parametrize(("make", "noise"), [(hidden_signal, 1.0), (powers, 1 / 12)])
def test_an_ill_conditioned_table_gets_its_optimum_and_no_false_gain(run, make, noise, keys):
    (rows, y), (new, truth) = make(600), make(4000, seed=1)
    results = run(keys, data=rows, y=y)
    assert np.mean((results.predict(new)["prediction"] - truth) ** 2) < 1.15 * noise
    assert (results.best["solver"], results.best["outcome"]) == ("exact", "converged")
    assert "but does not converge" in results.verdict and "stopping" not in results.verdict
    step, same = results.summary["best_eta"], results.trials["problem"] == results.best["problem"]
    improving = results.trials[same].query("outcome == 'unfinished' and kind != 'exact'")
    assert "sgd" in keys or step["final_objective"] == improving["final_objective"].min()
    assert "zoom.rounds" not in results.summary["zoom"]["stop_reason"]


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6, 1e12])
def test_the_elastic_net_finds_its_lambda_at_any_scale_of_the_target(run, unit):
    results = run("penalty=elastic_net", data=X, y=unit * Y)
    assert results.best["test_r2"] == pytest.approx(run().best["test_r2"], abs=0.02)
    assert results.trials["round"].max() < 10


@pytest.mark.parametrize("form", [np.array, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("row", range(0, 12, 2))
def test_one_wild_cell_costs_no_more_than_its_column(run, form, row):
    typo = X.copy()
    typo[row, 2] = 9999
    found, without = run(data=form(typo), y=Y), run(data=np.delete(X, 2, axis=1), y=Y)
    # A test score is what `predict` gives, so here the model is judged without the typo.
    tested = pd.read_parquet(found.folder / "split.parquet").query("fold == 0")["row"] - 1
    r2 = r2_score(Y[tested], found.predict(form(X[tested]))["prediction"])
    assert r2 > without.best["test_r2"] - 0.03
    assert found.best["test_r2"] == pytest.approx(
        r2_score(Y[tested], found.predict(form(typo[tested]))["prediction"])
    )
    assert found.best["val_loss"] < 1.05 * without.best["val_loss"]
    notes = " ".join(found.summary["data"]["notes"])
    said = found.verdict if row in tested.tolist() else notes  # a test cell gets a caution
    assert re.search(rf"'x2' is 9999 in row {row + 1}\b", said)


@pytest.mark.parametrize("labels", [False, True])
def test_a_column_that_is_tiny_but_for_one_row_does_no_harm(run, labels):
    tiny = np.r_[1.0, 1e-6 * np.random.default_rng(0).standard_normal(441)]
    y = Y > 140 if labels else Y
    found, without = run(data=np.c_[X, tiny], y=y), run(data=X, y=y)
    assert found.best["test_loss"] < 1.02 * without.best["test_loss"]


def test_the_path_is_the_same_wherever_the_zoom_goes_and_is_scikit_learns(run):
    found = [
        run(f"penalty=l1 solver=exact data.test_fraction=0 data.seed={s}", report=not s)
        for s in (0, 1)
    ]
    first, second = (results.trials[results.trials["round"] == 0] for results in found)
    np.testing.assert_allclose(first["lambda"], second["lambda"])
    weights = found[0].path
    weights = weights[weights["feature"] != "(intercept)"]
    size = weights["weight"].abs() * weights["feature"].astype(str).map(
        pd.Series(found[0].summary["data"]["spreads"], found[0].summary["data"]["features"])
    )
    order = weights.assign(size=size).sort_values(["lambda", "size"], ascending=False)["feature"]
    assert list(order.unique())[:8] == ["bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4"]
    peer = Lasso(found[0].best["lambda"] / 2, tol=1e-12, max_iter=10**6)
    Z = StandardScaler().fit_transform(X)
    assert r2_score(peer.fit(Z, Y).predict(Z), found[0].predict(X)["prediction"]) > 1 - 1e-8


def test_a_trial_that_reaches_its_optimum_scores_as_it_would_in_its_own_folds(run):
    best = run("penalty=l1").best
    alone = run(f"penalty=l1 eta=1/L lambda={best['lambda']} tol=1e-9").best
    assert best["solver"] == "gd"
    np.testing.assert_allclose(best["score_folds"], alone["score_folds"], rtol=1e-5)


@pytest.mark.parametrize(
    "keys", ["zoom=none", "epochs=50", "eta=1/L lambda=1,2", "penalty=l_half", "validation=none"]
)
def test_no_exact_trial_is_added_where_the_way_is_fixed_or_no_optimum_decides(run, keys):
    assert run(f"{keys} zoom.rounds=1" if "zoom" not in keys else keys).trials["eta"].notna().all()


def test_exact_has_no_step_start_or_schedule_to_sweep_and_refuses_l_half(run):
    keys = "solver=exact eta=0.1,1 init=zeros,normal seed=0,1 schedule=constant,inverse lambda=1,2"
    results = run(keys)
    assert results.trials["lambda"].tolist() == [1, 2]
    assert results.trials["eta"].isna().all() and results.summary["best_eta"] is None
    with pytest.raises(UserError, match="solver=exact cannot run with penalty=l_half"):
        run("solver=exact penalty=l_half")


def test_solvers_share_their_exact_trials_which_are_not_counted_as_swept(run):
    results = run("solver=gd,accelerated init=zeros,normal")
    exact = results.trials[results.trials["eta"].isna()]
    assert exact["lambda"].is_unique
    assert [window["guide"] for window in results.summary["zoom"]["windows"]] == [1, None, 1]
    assert run("solver=gd,exact").summary["swept"] == ["eta", "lambda", "solver"]
    summary = run().summary
    assert summary["swept"] == ["eta", "lambda"]
    labels = [window["label"] for window in summary["zoom"]["windows"]]
    assert labels == ["objective=average", "objective=average, solver=exact"]
    assert api.rerun(results.folder).comparison.identical


def test_separated_classes_have_no_optimum_without_a_penalty(run):
    results = run("solver=exact penalty=none", data=X, y=X[:, 2] > 27)
    assert results.best is None
    assert "no optimum exists" in results.verdict and "diverged" not in results.verdict


@pytest.mark.parametrize(
    ("keys", "said", "unsaid"),
    [
        ("eta=1/L lambda=10,100,1000", "smallest that was tried", "predict "),
        ("eta=1/L lambda=1e-9,1e-8", "largest that was tried", "predict "),
        ("lambda=0.1 eta=1/L tol=0 epochs=5000", "at the optimum to rounding", "epochs="),
        ("penalty=l1 lambda=2*lambda_max", " lambda=auto ", "predict "),
        ("lambda=1e-3,1 eta=1/L epochs=100", " epochs=1000 ", "stopping"),
        ("lambda=1e-3,0.1 eta=1/L epochs=400", "Every smaller λ ran out of epochs", "stopping"),
        ("eta=100 zoom=none", "which is 1/L at λ = 0.0001", "winner is"),
        ("eta=100", "Every step size that was tried at this λ diverged", "converged"),
        ("solver=sgd eta=0.1/L lambda=1", " schedule=cosine ", "epochs="),
        ("solver=gd,sgd lambda=1", "noise floor, which schedule=cosine removes", "epochs="),
        ("solver=sgd schedule=inverse_sqrt eta=0.1/L lambda=1", " epochs=1000 ", "noise floor"),
        ("eta=1/L,0.1/L lambda=10 epochs=300 validation=none", "it converges", "epochs="),
        ("data=breast_cancer penalty=none", "no optimum exists", "to reach the optimum"),
        ("", "Validation chose", "features"),
    ],
)
def test_the_verdict_names_the_real_cause_and_advises_nothing_that_was_done(
    run, keys, said, unsaid
):
    verdict = run(keys).verdict
    assert said in verdict and unsaid not in verdict


@pytest.mark.parametrize(("data", "near"), [("wine", 40), ("breast_cancer", 11)])
def test_classes_get_a_step_that_converges_in_a_short_verdict(run, data, near):
    results = run(f"data={data}")
    best, (facts,) = results.best, results.summary["step_sizes"]
    assert best["outcome"] == "converged" and best["eta"] == pytest.approx(near, rel=0.2)
    assert facts["eta"] == best["eta"] < facts["holds_at"] < facts["diverges_at"]
    assert facts["diverges_at"] <= 2 * facts["holds_at"]
    lines = results.verdict.splitlines()
    assert len(lines) <= 8 and len(results.verdict.split()) <= 125
    assert "leak" not in results.verdict


def test_the_verdict_gives_the_test_scores_in_the_users_terms(run):
    y = np.where(Y > 200, "high", "low")
    results = run("solver=exact data.positive=high", data=X, y=y)
    split = pd.read_parquet(results.folder / "split.parquet")
    test = split["row"][split["fold"] == 0] - 1
    actual, flagged = y[test] == "high", results.predict(X[test])["prediction"] == "high"
    hits = (actual & flagged).sum()
    assert (
        f"finds {hits / actual.sum():.0%} of the 'high' rows, and {hits / flagged.sum():.0%} of its"
        in results.verdict
    )
    numbers = run("solver=exact", data=X, y=Y)
    split = pd.read_parquet(numbers.folder / "split.parquet")
    test = split["row"][split["fold"] == 0].to_numpy() - 1
    guesses = numbers.predict(X[test])["prediction"], np.delete(Y, test).mean()
    ours, usual = (np.sqrt(np.mean((guess - Y[test]) ** 2)) for guess in guesses)
    assert f"error of {ours:.3g}; always guessing the mean gives {usual:.3g}." in numbers.verdict


def test_the_loss_chooses_among_values_of_lambda_that_rank_the_rows_alike(run):
    x, y = X[:, [2]], Y > 140
    ranked, plain = (run(f"solver=exact {key}", data=x, y=y) for key in ("metric=roc_auc", ""))
    assert ranked.trials["score"].round(12).nunique() == 1
    assert ranked.best["test_loss"] == pytest.approx(plain.best["test_loss"], rel=0.01)
