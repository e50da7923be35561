"""Classes, counts, weights, exposures and metrics, against scikit-learn, glum and repeated rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression, TweedieRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import api
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.loop import solve
from pipeline.core.losses.softmax import Softmax
from pipeline.core.losses.tweedie import Poisson
from pipeline.core.solvers.sgd import StochasticGradientDescent
from pipeline.core.trials import Method, Points
from pipeline.errors import UserError
from pipeline.report import page, views
from tests.options import PENALTIES, SCHEDULES, SOLVERS
from tests.report.reading import figure_names
from tests.sweep.studies import details

ALL = "data.test_fraction=0"
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
RATIOS = {"l2": (0, 2), "l1": (1, 1), "elastic_net": (1 / 3, 1.5)}  # as scikit-learn mixes them


def table(loss, n=150, d=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) * (rng.random((n, d)) < 0.7)
    p = X[:, :3] @ [0.5, -0.4, 0.2]
    y = {
        "softmax": (X[:, :4] + rng.gumbel(size=(n, 4))).argmax(axis=1),
        "logistic": 3 * p + rng.logistic(size=n) > 0,
        "poisson": rng.poisson(40 * np.exp(p)),
        "gamma": 1e4 * rng.gamma(3, np.exp(p)),
        "tweedie": rng.poisson(np.exp(p)) * rng.gamma(2, 1, n),
    }.get(loss, 3 * p + rng.standard_normal(n))
    return X, y


def framed(loss, **keys):
    X, y = table(loss, **keys)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("form", ["dense", "sparse", "wide"])
@pytest.mark.parametrize("penalty", RATIOS)
def test_softmax_finds_scikit_learns_optimum(run, penalty, form):
    X, y = table("softmax", *(60, 90) * (form == "wide"))
    data, (ratio, total) = sparse.csr_array(X) if form == "sparse" else X, RATIOS[penalty]
    results = run(
        f"solver=exact loss=softmax penalty={penalty} lambda=0.03 tol=1e-9 {ALL}", data=data, y=y
    )
    model = LogisticRegression(
        alpha=0.03 * total * len(y), l1_ratio=ratio, solver="saga", tol=1e-10, max_iter=10**6
    )
    peer, found = make_pipeline(StandardScaler(), model).fit(X, y), results.predict(data)
    assert list(found) == ["prediction", *(f"probability={c}" for c in range(4))]
    assert_allclose(found.iloc[:, 1:], peer.predict_proba(X), atol=1e-5)
    assert list(found["prediction"]) == list(peer.predict(X))
    assert results.best["train_loss"] == pytest.approx(
        metrics.log_loss(y, peer.predict_proba(X)), abs=1e-5
    )


@pytest.mark.parametrize("penalty", RATIOS)
@pytest.mark.parametrize("loss", POWERS)
def test_a_deviance_with_weights_and_an_exposure_finds_glums_optimum(run, loss, penalty):
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    rng, rows, (ratio, total) = np.random.default_rng(1), framed(loss), RATIOS[penalty]
    X, y, w, e = rows.drop(columns="y"), rows["y"], *rng.uniform(0.3, 3, (2, 150))
    keys = f"solver=exact loss={loss} penalty={penalty} lambda=0.05 tol=1e-9 data.scale=none {ALL}"
    rows = rows.assign(w=w, e=e)
    results = run(f"{keys} data.weight=w data.exposure=e", data=rows, target="y")
    peer = GeneralizedLinearRegressor(
        family=TweedieDistribution(POWERS[loss]),
        link="log",
        alpha=0.05 * total / 2,
        l1_ratio=ratio,
        gradient_tol=1e-10,
    ).fit(X, y, sample_weight=w, offset=np.log(e))
    assert_allclose(results.coefficients, [*peer.coef_, peer.intercept_], atol=1e-6)
    mean = peer.predict(X, offset=np.log(e))
    assert_allclose(results.predict(rows.drop(columns="w"))["prediction"], mean, rtol=1e-5)
    deviance = metrics.mean_tweedie_deviance(y, mean, sample_weight=w, power=POWERS[loss])
    assert results.best["train_loss"] == pytest.approx(deviance)
    with pytest.raises(UserError, match="lacks: 'e'"):
        results.predict(X)


@pytest.mark.parametrize("loss", POWERS)
def test_a_deviance_on_sparse_rows_finds_scikit_learns_optimum(run, loss):
    X, y = table(loss)
    results = run(f"loss={loss} lambda=0.05 tol=1e-9 {ALL}", data=sparse.csr_array(X), y=y)
    model = TweedieRegressor(
        power=POWERS[loss], link="log", alpha=0.05, tol=1e-10, solver="newton-cholesky"
    )
    assert_allclose(
        results.predict(X)["prediction"],
        make_pipeline(StandardScaler(), model).fit(X, y).predict(X),
        1e-6,
    )


@pytest.mark.parametrize("loss", ["softmax", *POWERS])
def test_lambda_max_is_where_the_first_weight_enters_and_total_is_average_rescaled(run, loss):
    keys = (
        f"loss={loss} penalty=l1 lambda=0.99*lambda_max,1.001*lambda_max eta=0.5/L "
        "objective=total,average"
    )
    trials = run(keys, data=framed(loss), target="y").trials
    assert list(trials["nonzeros"] > 0) == [True, False] * 2 and set(trials["outcome"]) == {
        "converged"
    }
    assert_allclose(trials["val_loss"][:2], trials["val_loss"][2:])


@pytest.mark.parametrize("loss", ["softmax", *POWERS])
@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_nears_the_optimum_and_a_huge_step_diverges(run, loss, solver):
    results = run(
        f"loss={loss} solver={solver} lambda=0.1 eta=0.01/L,0.3/L,1e9/L epochs=300",
        validation="holdout",
        data=framed(loss),
        target="y",
    )
    trials = results.trials
    assert list(trials["diverged"].iloc[[0, -1]]) == [False, True]
    assert results.curves.groupby("trial")["relative_gap"].last()[:2].min() < 0.02


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", ["softmax", "poisson"])
def test_sgd_with_weights_takes_the_steps_of_a_plain_loop(name, form, size):
    (X, y), rng = table(name, 30), np.random.default_rng(2)
    weights, offset, A = (
        rng.uniform(0.5, 2, 30),
        rng.normal(size=30) * (name == "poisson"),
        np.c_[X, np.ones(30)],
    )
    Y = np.eye(4, dtype=bool)[y] if name == "softmax" else y / 40
    loss = Softmax() if name == "softmax" else Poisson()
    problem = LinearProblem(
        Design.of(form(X), True, weights), Y, loss, offset if name == "poisson" else None
    )
    method = Method(
        PENALTIES["l1"], StochasticGradientDescent(size), SCHEDULES["inverse_sqrt"], 3, 0
    )
    found = solve(
        problem, method, Points(*np.array([[0.05], [0.02], [1.0]]), np.zeros((1, problem.size)))
    )
    W, shuffler, t = np.zeros((problem.outputs, 6)), np.random.default_rng([0, 1]), 0
    for order in (shuffler.permutation(30) for _ in range(3)):
        for at in np.split(order, range(size, 30, size)):
            t, p = t + 1, W @ A[at].T + offset[at]
            slope = (
                special.softmax(p, axis=0) - Y[at].T
                if name == "softmax"
                else 2 * (np.exp(p) - Y[at])
            )
            W = W - 0.05 / t**0.5 * (slope * weights[at] / weights.mean()) @ A[at] / len(at)
            W[:, :5] = np.sign(W[:, :5]) * np.maximum(abs(W[:, :5]) - 0.05 / t**0.5 * 0.02, 0)
    assert_allclose(found.weights[0], W.ravel(), atol=1e-10)


@pytest.mark.parametrize(
    "keys",
    [
        "solver=exact",
        "solver=exact penalty=l1 objective=total",
        "eta=0.5/L epochs=9 data.scale=minmax",
        "eta=1/L epochs=500",
    ],
)
@pytest.mark.parametrize("loss", ["squared", "huber", "logistic", "softmax", "poisson", "wide"])
def test_a_whole_weight_fits_as_that_many_copies(run, loss, keys):
    rng, rows = np.random.default_rng(3), framed(loss, n=80, d=300 if loss == "wide" else 5)
    rows = rows.assign(
        w=rng.integers(4, size=80), f=np.arange(80) % 3, town=np.resize([*"abcd"], 80)
    )
    rows.loc[rng.random(80) < 0.2, "x0"] = np.nan
    keys += f" loss={loss.replace('wide', 'squared')} lambda=0.3 tol=1e-10 data.fold=f"
    weighed = run(f"{keys} data.weight=w", data=rows, target="y")
    copied = run(keys, data=rows.loc[rows.index.repeat(rows.pop("w"))], target="y")
    stepped = [] if weighed.best["kind"] == "exact" else ["L"]
    for key in (*stepped, "train_loss", "val_loss", "baseline_val_loss", "score_folds"):
        assert weighed.best[key] == pytest.approx(copied.best[key], rel=1e-6)
    with pytest.warns(UserWarning, match="filled"):
        assert_allclose(
            weighed.predict(rows).iloc[:, -1], copied.predict(rows).iloc[:, -1], atol=1e-6
        )


@pytest.mark.parametrize("keys", ["data=wine", "data=wine penalty=l1 solver=sgd"])
def test_a_sweep_on_several_classes_is_reported_logged_and_reproduced(tmp_path, keys):
    results = api.run(*keys.split(), output_dir=tmp_path)
    assert (
        results.logged.complete
        and results.best["loss"] == "softmax"
        and results.best["test_accuracy"] > 0.9
    )
    drawn = set(figure_names(results.report()))
    assert {"weights", "classes"} <= drawn and ("path" in drawn) == ("l1" in keys)
    assert "could not be drawn" not in results.report().read_text(encoding="utf-8")
    assert list(results.coefficients) == ["A", "B", "C"]
    assert api.rerun(results.folder, report=False).comparison.identical


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("loss", ["softmax", "poisson", "logistic"])
def test_a_split_by_time_refits_and_draws_any_target(run, loss):
    rows = framed(loss).assign(
        t=range(150), w=np.arange(150) % 3 + 1, town=np.resize([*"abcd"], 150)
    )
    results = run(f"loss={loss} data.time=t data.weight=w penalty=l1", data=rows, target="y")
    assert "over_time" in figure_names(page.build(results))
    for trial, choice in ((None, "best"), ("1se", "best_1se")):
        keys = (
            f"loss={loss} data.weight=w penalty=l1 solver=exact {ALL} "
            f"lambda={results.summary[choice]['lambda']}"
        )
        expected = run(keys, data=rows, target="y").predict(rows).iloc[:, -1]
        assert_allclose(results.predict(rows, trial=trial).iloc[:, -1], expected, rtol=1e-3)


def test_a_class_with_one_row_is_trained_on_and_named(run):
    rows = framed("softmax").astype({"y": str})
    rows.loc[0, "y"] = "odd"
    results = run("solver=exact data.text=[y]", data=rows, target="y")
    assert "only trained on: the class 'odd'" in " ".join(results.summary["data"]["notes"])
    assert results.best["val_loss"] < results.best["baseline_val_loss"]


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"y": np.arange(150) - 1}, "loss=poisson", "needs a target from 0.* from -1 to 148"),
        ({"y": np.arange(150)}, "loss=gamma", "needs a target above 0"),
        ({"w": [-1, *range(149)]}, "data.weight=w", "row 1 of the table is -1"),
        ({"w": [1, None, *range(148)]}, "data.weight=w", "row 2 of the table is missing"),
        ({"w": 0}, "data.weight=w", "Every weight"),
        ({"e": np.arange(150)}, "data.exposure=e", "needs a number above zero"),
        ({"e": 2}, "data.exposure=e loss=squared", "under a log link"),
        ({"y": [f"id{i // 2}" for i in range(150)]}, "", "too many classes"),
        ({"y": np.arange(150) % 10}, "loss=logistic", "Use loss=softmax"),
        ({"y": np.resize([*"abc"], 150)}, "loss=squared", "has 3 classes. Use loss=softmax"),
        ({"y": np.arange(150) % 2}, "loss=softmax", "three or more"),
        ({"y": np.arange(150) % 2}, "data.positive=2", "must be one of two classes"),
        ({}, "metric=acuracy", "Did you mean 'accuracy'"),
        ({}, "metric=roc_auc", "cannot score this target of numbers"),
        ({}, "loss=tweedie loss.power=3", "between 1 and 2"),
    ],
)
def test_a_target_that_cannot_be_fitted_is_refused_before_any_trial(
    run, tmp_path, change, keys, message
):
    with pytest.raises(UserError, match=message):
        run(keys, data=framed("poisson").assign(**change), target="y")
    assert not list(tmp_path.rglob("manifest.json"))


def test_the_verdict_names_the_choices_that_the_file_leaves_open(run):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "hour, UTC": rng.integers(24, size=600),
            "x": rng.standard_normal(600),
            "die": rng.integers(6, size=600),
        }
    )
    y = rng.poisson(30 * np.exp(rows["x"] / 2 + np.cos(rows["hour, UTC"] / 2)))
    verdict = run("solver=exact", data=rows, y=y).verdict
    assert "use loss=poisson" in verdict and "softmax" not in verdict
    better = run("solver=exact loss=poisson data.expand=auto", data=rows, y=y)
    assert better.best["test_r2"] > 0.9 and " use " not in better.verdict
    assert "The 4 whole values of 'y'" in run(data=framed("softmax"), target="y").verdict
    assert " use " not in run().verdict


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("logistic", "roc_auc"),
        ("logistic", "f1"),
        ("softmax", "balanced_accuracy"),
        ("poisson", "neg_mean_absolute_error"),
    ],
)
def test_a_metric_ranks_trials_as_scikit_learn_scores_them(run, loss, metric):
    (X, y), fold = table(loss), np.arange(150) % 3
    keys = f"solver=exact loss={loss} metric={metric} lambda=0.01,3 tol=1e-9 data.fold=f"
    results, expected = run(keys, data=framed(loss).assign(f=fold), target="y"), {}
    for lam in (0.01, 3):
        model = LogisticRegression(alpha=200 * lam, tol=1e-10)
        model = TweedieRegressor(power=1, alpha=lam, tol=1e-10) if loss == "poisson" else model
        peer = make_pipeline(StandardScaler(), model)
        expected[lam] = cross_val_score(peer, X, y, scoring=metric, cv=PredefinedSplit(fold)).mean()
    assert dict(
        zip(results.trials["lambda"], -results.trials["score"], strict=True)
    ) == pytest.approx(expected)
    assert (
        results.best["lambda"] == max(expected, key=expected.get)
        and f"Its {metric}" in results.verdict
    )


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (False, True)])
def test_the_positive_class_and_the_threshold(run, labels):
    X, y = table("logistic", 400)
    y = np.array(labels)[1 * (y | (np.arange(400) % 3 > 0))]
    usual, turned = (
        run(f"solver=exact lambda=0.01 {key}", data=X, y=y)
        for key in ("", f"data.positive={labels[0]}")
    )
    chance, found = usual.predict(X)["probability"], turned.predict(X, threshold=0.2)
    assert_allclose(found["probability"], 1 - chance, atol=0.05)
    assert found.attrs["positive"] == labels[0]
    assert list(found["prediction"] == labels[0]) == list(found["probability"] > 0.2)
    split = pd.read_parquet(turned.folder / "split.parquet")
    test = split["row"][split["fold"] == 0] - 1
    actual, predicted = y[test] == labels[0], turned.predict(X[test])["probability"] > 0.5
    assert metrics.recall_score(actual, predicted) == 0 and "finds none of" in turned.verdict
    assert f"gets {1 - actual.mean():.0%}." in turned.verdict and "recall" not in usual.verdict
    with pytest.raises(UserError, match="probability from 0 to 1"):
        usual.predict(X, threshold=50)


def test_any_trial_predicts_as_it_would_alone(run):
    rows = framed("poisson")
    results = run(
        "solver=exact penalty=l1 loss=squared,poisson data.drop=[],[x0]", data=rows, target="y"
    )
    used = np.count_nonzero(results.fitted(trial="1se").weights)
    assert f"and keeps {used} column" in details(results)
    for _, trial in results.trials.groupby("window").nth(9).iterrows():
        keys = f"solver=exact penalty=l1 loss={trial['loss']} lambda={trial['lambda']}"
        alone = run(keys + " data.drop=x0" * ("x0" in trial["data.drop"]), data=rows, target="y")
        assert_allclose(
            api.load(results.folder).predict(rows, trial=trial["trial"]),
            alone.predict(rows),
            rtol=1e-4,
        )
    with pytest.raises(UserError, match="There is no trial"):
        results.predict(rows, trial=10**6)


def test_the_commonest_class_is_the_heaviest_and_the_figure_says_that_it_counts_rows(run):
    rows = framed("logistic").assign(y=lambda t: t["x0"] > 0.8, w=lambda t: 1 + 99 * t["y"])
    results = run("solver=exact lambda=0.01 data.weight=w", data=rows, target="y")
    assert results.best["baseline_test_accuracy"] > 0.8
    assert "each counted once" in views.judged_on(results.summary["errors"])


def test_two_values_are_numbers_to_a_metric_of_numbers_and_to_a_loss_for_counts(run):
    rows = framed("logistic").assign(fold=np.arange(150) % 2, e=2.0)
    keys = "solver=exact lambda=0 data.fold=fold metric=neg_mean_absolute_error loss=squared"
    rows["y"], X = 10 + 10 * rows["y"], rows.filter(like="x")
    theirs = cross_val_score(
        LinearRegression(),
        X,
        rows["y"],
        cv=PredefinedSplit(rows["fold"]),
        scoring="neg_mean_absolute_error",
    )
    assert run(keys, data=rows, target="y").best["score"] == pytest.approx(-theirs.mean())
    rows["y"] = 1 * (rows["x0"] + rows["x4"].shift(1) > 1)
    counts = run(
        "solver=exact data.exposure=e metric=neg_mean_poisson_deviance", data=rows, target="y"
    )
    assert counts.best["score"] == pytest.approx(counts.best["val_loss"])
    assert "accuracy" not in counts.verdict and "threshold" not in counts.verdict
