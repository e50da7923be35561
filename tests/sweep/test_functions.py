"""Sweeps of a user's own function, held to closed forms and plain loops."""

import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Ridge

from pipeline import api
from pipeline.examples import net, rosenbrock, valleys

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(5, 2, (100, 3)), columns=["a", "b", "c"])
TABLE["y"] = np.sin(TABLE["a"]) + TABLE["b"] / 2 + RNG.normal(0, 0.3, 100)
ROWS = {"data": TABLE, "target": "y"}
DEEP, _, SHALLOW = np.sort(np.roots([2, 0, -16, 2.5]))


def loss(w, X, y):
    return np.mean((X @ w - y) ** 2)


def grad(w, X, y):
    return 2 * X.T @ (X @ w - y) / len(y)


def bowl(w, steep=4.0):
    return w[0] ** 2 + steep * w[1] ** 2, 2 * w * [1, steep]


def scored_rows(results, fold):
    split = pd.read_parquet(results.folder / "split.parquet")
    return TABLE.iloc[split["row"][split["fold"] == fold] - 1]


def test_the_best_step_on_a_bowl_is_that_of_theory(run):
    results = run(function=bowl, start=[1, 1])
    assert results.best["L"] == pytest.approx(8)
    assert results.best["eta"] == pytest.approx(2 / (2 + 8), rel=0.15)
    facts = results.summary["step_sizes"][0]
    assert facts["holds_at"] <= 2 / 8 < facts["diverges_at"]
    assert set(results.trials["lambda"]) == {0} and "optim" not in str(results.summary["details"])
    assert_allclose(results.best_weights(), 0, atol=1e-5)


def test_a_steep_start_does_not_pass_for_convergence(run):
    def steep(w):
        return np.cosh(w).sum(), np.sinh(w)

    results = run("schedule=backtracking eta=1 epochs=300", function=steep, start=[25.0])
    assert results.best["outcome"] == "converged" and abs(results.best_weights()[0]) < 1e-5


def test_mini_batches_scores_and_new_rows_are_those_of_a_plain_loop(run):
    keys = "solver=sgd solver.batch_size=16 epochs=5 validation=none init=normal init.sigma=0.5"
    results = run(keys, function=net, start=11, eta=0.05, lam=0.01, **ROWS)
    test = scored_rows(results, 0)
    train = TABLE.drop(test.index)
    X, y = (results.inputs(train), train["y"].to_numpy())
    assert_allclose(X, ((train - train.mean()) / train.std(ddof=0))[["a", "b", "c"]])
    w = results.best_weights()
    assert results.best["train_loss"] == pytest.approx(net(w, X, y)[0])
    assert results.best["test_loss"] == pytest.approx(
        net(w, results.inputs(test), test["y"].values)[0]
    )

    whole = run(keys, function=net, start=11, eta=0.05, lam=0.01, data__test_fraction=0, **ROWS)
    X, y = whole.inputs(TABLE), TABLE["y"].to_numpy()
    w, order = 0.5 * np.random.default_rng(0).standard_normal(11), np.random.default_rng([0, 1])
    for _ in range(5):
        for rows in np.split(order.permutation(100), range(16, 100, 16)):
            w = w - 0.05 * (net(w, X[rows], y[rows])[1] + 2 * 0.01 * w)
    assert_allclose(whole.best_weights(), w)

    summed = {"eta": 0.05 / 100, "lam": 0.01 * 100, "objective": "total"}
    total = run(keys, function=net, start=11, data__test_fraction=0, **summed, **ROWS)
    assert_allclose(total.best_weights(), w)


def test_homework_is_validated_like_ridge_and_the_test_rows_decide_nothing(run):
    keys = {"function": loss, "gradient": grad, "eta": 0.2, "lam": 0.1, "target": "y"}
    results = run(data=TABLE, **keys)
    train, losses = TABLE.drop(scored_rows(results, 0).index), []
    for fold in range(1, 6):
        held = scored_rows(results, fold)
        own = train.drop(held.index)
        X, new = (((rows - own.mean()) / own.std(ddof=0))[["a", "b", "c"]] for rows in (own, held))
        model = Ridge(0.1 * len(own), fit_intercept=False).fit(X, own["y"])
        losses.append(np.mean((model.predict(new) - held["y"]) ** 2))
    assert_allclose(results.best["score_folds"], losses, rtol=1e-5)
    assert "seems to lack a bias" in results.verdict

    other = TABLE.assign(y=TABLE["y"].where(TABLE.index.isin(train.index), 99.5))
    assert run(data=other, **keys).trials.equals(results.trials)


def test_the_zoom_finds_the_penalty_that_a_dense_grid_finds(run):
    X = RNG.standard_normal((60, 40))
    keys = {"function": loss, "gradient": grad, "data": X, "y": X[:, 0] + RNG.standard_normal(60)}
    zoomed = run("epochs=60 validation=holdout", **keys)
    dense = run("epochs=60 validation=holdout eta=0.05 lambda=1e-4..100:25 zoom=none", **keys)
    assert zoomed.best["score"] <= dense.best["score"] + dense.best["score_se"] / 2
    assert zoomed.best["lambda"] >= 0.1 and len(zoomed.trials) < 50


def test_a_step_that_only_stops_early_does_not_steer_the_search(run):
    def logistic(w, X, y):
        p = X @ w[1:] + w[0]
        slope = (np.exp(-np.logaddexp(0, -p)) - y) / len(y)
        return np.mean(np.logaddexp(0, p) - y * p), np.append(slope.sum(), slope @ X)

    X, y = load_breast_cancer(return_X_y=True)
    results = run("start=9 epochs=600", function=logistic, data=X[:, :8], y=y)
    assert results.best["outcome"] == "converged" and "bias" not in results.verdict


def test_the_minima_are_counted_and_the_lowest_start_wins(run):
    results = run("start=2 init=normal init.sigma=2 seed=range(10)", function=valleys, batched=True)
    starts = results.starts.merge(
        results.weights.pivot(index="trial", columns="feature", values="weight"), on="trial"
    )
    corners = [tuple(w < 0) for w in starts[["w0", "w1"]].to_numpy()]
    lowest = corners.count((True, True))
    assert len(corners) == 10 and 0 < lowest < 10
    assert len({*zip(corners, starts["minimum"], strict=True)}) == len({*corners})
    assert f"reached {len({*corners})} different minima, and {lowest} found the" in results.verdict
    assert_allclose(results.best_weights(), DEEP, rtol=1e-5)
    compared = results.trials.loc[results.summary["step_sizes"][0]["trials"]]
    assert set(compared["seed"]) == {0} != {results.best["seed"]}
    ends = results.curves.groupby("trial")["relative_gap"].last()
    assert (
        ends[results.trials["trial"][results.trials["eta"] == results.best["eta"]]].median() < 1e-6
    )


def test_one_minimum_is_not_counted_twice_and_a_lost_start_voids_no_other(run):
    keys = "start=2 init=normal seed=range(6) epochs=3000 solver=accelerated"
    results = run(keys, function=rosenbrock, batched=True, schedule="backtracking", eta=1)
    assert "The 6 starts all reached the same minimum." in results.verdict
    risky = run("start=2 init=normal init.sigma=6 seed=range(6) eta=0.02", function=valleys)
    lost = risky.trials["diverged"].sum()
    assert 0 < lost < 6 and f"; {lost} diverged" in risky.verdict and risky.best


@pytest.mark.parametrize("start", [[0, 0], [1, 0]])
def test_a_saddle_is_named_and_a_minimum_is_not(run, start):
    def saddle(w):
        x, y = w
        return x * x + (y * y - 1) ** 2, np.array([2 * x, 4 * y * (y * y - 1)])

    results = run(function=saddle, start=start)
    assert results.verdict.startswith("Caution: it rests on a saddle")
    assert "converged" not in set(results.trials["outcome"]) and len(results.trials) < 10
    both = run(function=saddle, start=start, init=["zeros", "normal"])
    assert both.best["final_objective"] < 1e-9 and "With init=zeros, it rests on" in both.verdict
    at_rest = run(function=saddle, start=[0, 1], eta=0.1)
    assert at_rest.best["outcome"] == "converged" and "saddle" not in at_rest.verdict


def test_the_flat_floor_of_a_factorisation_is_no_saddle(run):
    M = RNG.standard_normal((6, 2)) @ RNG.standard_normal((2, 5))

    def misfit(w):
        U, V = w[:12].reshape(6, 2), w[12:].reshape(2, 5)
        R = U @ V - M
        return (R**2).sum(), 2 * np.append(R @ V.T, U.T @ R)

    keys = "start=22 init=normal seed=range(6) solver=momentum solver.beta=0.67 eta=0.01,0.02,0.04"
    trials = run(f"{keys} epochs=500", function=misfit).trials
    assert (trials["outcome"] == "converged").sum() > 9 and not trials["saddle"].any()


def test_a_function_without_a_least_value_gets_no_green_run(run):
    results = run("epochs=2000", function=lambda w: (-w @ w, -2 * w), start=[1.0])
    assert "converged" not in set(results.trials["outcome"])
    assert "check the function's sign" in results.verdict.lower()


def test_a_function_that_changes_its_arguments_spoils_nothing(run):
    def careless(w, X, y):
        found = loss(w, X, y), grad(w, X, y)
        w *= 0
        X += 1
        y[:] = 0
        return found

    X = RNG.standard_normal((3000, 5))  # too large to be copied for every function
    for solver in ("solver=gd", "solver=adam solver.batch_size=500"):
        keys = {"data": X, "y": X[:, 0] + 0.5, "eta": [0.1, 0.2], "lam": 0, "epochs": 3}
        tidy = run(solver, function=loss, gradient=grad, **keys)
        assert run(solver, function=careless, **keys).trials["score"].equals(tidy.trials["score"])


def test_an_overflow_is_divergence_and_any_other_exception_shows_the_users_line(run):
    def overflowing(w):
        return math.exp(w[0] ** 2), 2 * w * math.exp(w[0] ** 2)

    def fragile(w):
        assert w[0] > 0.5, "too far"
        return w @ w, 2 * w

    outcomes = run(function=overflowing, start=[1.0], eta=[0.1, 10]).trials["outcome"]
    assert outcomes.tolist() == ["converged", "diverged"]
    with pytest.raises(api.UserError, match=r"in fragile\n *assert w\[0\] > 0.5"):
        run(function=fragile, start=[9.0], eta=0.1)


def test_arguments_sweep_and_zoom_and_size_the_start(run):
    apart = run(function=bowl, start=[1, 1], args__steep=[1.0, 9.0])
    assert [winner["best"]["L"] for winner in apart.summary["winners"]] == pytest.approx([2, 18])

    def shifted(w, X, y, shift=0.0):
        return loss(w, X, y - shift), grad(w, X, y - shift)

    def start(features, rng):
        return rng.standard_normal(features)

    keys = "eta=0.3 lambda=0 epochs=20 args.shift=0..10"
    zoomed = run(keys, function=shifted, start=start, **ROWS)
    assert zoomed.best["args.shift"] == pytest.approx(TABLE["y"].mean(), abs=0.35)


def test_many_weights_are_stored_once(run):
    aim = np.linspace(1, 2, 200_000)
    results = run(
        "eta=0.1,0.3,0.5 epochs=30",
        function=lambda w: ((w - aim) @ (w - aim), 2 * (w - aim)),
        start=len(aim),
    )
    assert len(results.weights) == 3 * 1000
    assert_allclose(api.load(results.folder).best_weights(), aim)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("start=2 solver=exact", "solver=exact is for linear models"),
        ("start=2 solver=sgd", "solver=sgd takes some rows at a time"),
        ("start=2 loss=huber", "loss does not apply here"),
        ("start=2 gap=0.1", "gap does not apply here"),
        ("start=2 validation=holdout", "the function has no data"),
        ("start=2 penalty=l1", "nothing can choose λ"),
        ("start=2 data=wine", r"called as f\(w, X, y\)"),
        ("start=2 args.step=3", "no argument 'step'. Did you mean 'steep'"),
        ("start=2,3", "start cannot be swept"),
        ("start=0", "gives no first weights"),
        ("", "Say where to start"),
    ],
)
def test_what_cannot_apply_is_refused_by_name_and_leaves_no_sweep(
    run, tmp_path, overrides, message
):
    with pytest.raises(api.UserError, match=message):
        run(overrides, function=bowl)
    assert not list(tmp_path.rglob("manifest.json"))


def test_a_notebooks_function_is_passed_again_and_must_be_the_same(run):
    def made(steep):
        return lambda w: bowl(w, steep)

    results = run("start=[1,1] eta=0.1", function=made(4.0))
    with pytest.raises(api.UserError, match="`predict` is for linear models"):
        results.predict(TABLE)
    with pytest.raises(api.UserError, match="Give it again, as `function=`"):
        api.rerun(results.folder)
    assert api.rerun(results.folder, function=made(4.0)).comparison.identical
    assert "is not the version" in str(api.rerun(results.folder, function=made(5.0)).comparison)
    with pytest.raises(api.UserError, match="That adds no trial"):
        api.extend(results.folder, "seed=1", function=made(4.0))
    more = api.extend(results.folder, "init=normal", "seed=1,2", function=made(4.0))
    assert len(more.trials) == 4 and more.trials["epochs"][0] == results.trials["epochs"][0]


class Interrupting(api.Observer):
    def progress(self, round, done, total):
        if round == 1 and done == total:
            raise KeyboardInterrupt


@pytest.mark.slow
def test_a_function_in_a_file_is_resumed_logged_reported_and_guarded(run, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    file = tmp_path / "my_bowl.py"
    file.write_text("def loss(w):\n    return w[0] ** 2 + 4 * w[1] ** 2, 2 * w * [1, 4]\n")
    monkeypatch.chdir(tmp_path)
    words = "function=my_bowl.loss", "start=2", "init=normal", "seed=0,1"
    with pytest.raises(KeyboardInterrupt):
        api.run(*words, observer=Interrupting())
    results = api.resume()
    assert results.trials.equals(run(" ".join(words)).trials)

    client = MlflowClient(f"sqlite:///{tmp_path}/outputs/mlflow.db")
    parent = client.get_run(results.logged.run_id)
    runs = client.search_runs([parent.info.experiment_id], "tags.role = 'trial'")
    assert (parent.info.status, len(runs)) == ("FINISHED", len(results.trials))
    assert (
        parent.data.params["function"] == "my_bowl.loss" and "data.seed" not in parent.data.params
    )
    drawn = {path.stem for path in (results.folder / "figures").iterdir()}
    assert drawn == {"descent", "starts", "convergence", "step_size"}

    file.write_text(file.read_text().replace("4", "5"))
    del sys.modules["my_bowl"]
    assert "my_bowl.py is not the version" in str(
        api.rerun(results.folder, report=False, tracking="none").comparison
    )


@pytest.mark.slow
def test_a_function_of_jax_takes_the_steps_of_optax(tmp_path):
    ends = subprocess.check_output([sys.executable, "-m", "tests.sweep.with_jax", tmp_path])
    for ours, theirs in json.loads(ends):
        assert_allclose(ours, theirs, atol=1e-4)
