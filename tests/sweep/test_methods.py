"""Ranges of any number, and what it costs each solver to reach a gap."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

from pipeline import api
from pipeline.core.penalties.elastic_net import ElasticNet
from pipeline.core.solvers.momentum import Momentum
from pipeline.errors import UserError
from pipeline.sweep.spans import parse_span
from tests.report.test_captions import ALL, X, Y

PARTS = {"solver.beta": Momentum, "solver.batch_size": Momentum, "penalty.l1_ratio": ElasticNet}


def span(key, text, part=None):
    return parse_span(key, text, part or PARTS[key]).fitted(300, lambda: 1.0)


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("solver.beta", "0.9..0.9999", [0.9, 0.99, 0.999, 0.9999]),
        ("solver.batch_size", "2**0..2**4", [1, 2, 4, 8, 16]),
        ("solver.batch_size", "3..3000:3", [3, 30, 300]),
        ("penalty.l1_ratio", "0..1:5", [0, 0.25, 0.5, 0.75, 1]),
    ],
)
def test_a_range_is_even_in_its_own_scale(key, text, values):
    assert span(key, text).first() == values


@pytest.mark.parametrize(
    ("key", "text"),
    [("solver.beta", "0.5..0.9"), ("solver.batch_size", "8..32"), ("penalty.l1_ratio", "0.4..0.6")],
)
@given(share=st.floats(-0.3, 1.3))
def test_refining_ends_near_the_best_value_within_the_bounds(key, text, share):
    found = span(key, text)
    low, high = (np.log(found.warped(end)) for end in found.scale.bounds)

    def miss(value):
        return abs(np.log(found.warped(value)) - low - np.clip(share, 0, 1) * (high - low))

    tried = found.first()
    while new := found.further(tried, min(tried, key=miss), lambda value: False):
        tried += new
    assert len(set(tried)) == len(tried) < 30 and min(map(miss, tried)) < 0.36
    assert found.scale.bounds[0] <= min(tried) and max(tried) <= found.scale.bounds[1]


def test_a_number_of_your_own_stays_within_its_range_and_text_stays_text():
    class Own:
        def __init__(self, tau: float = 0.5, count: int = 3, file: str = ""): ...

    tau, count = span("loss.tau", "0.1..0.8", Own), span("loss.count", "1..8", Own)
    assert count.first() == [1, 2, 4, 8] and parse_span("loss.file", "../a", Own) is None
    assert max(tau.further(tau.first(), 0.8, lambda value: False)) < 0.8


@pytest.mark.parametrize("given", ["0.5..0.99", "0..0.3"])
def test_the_zoom_finds_polyaks_beta_and_tunes_eta_at_each(run, given):
    results = run(f"solver=momentum solver.beta={given} lambda=0.001 data.test_fraction=0")
    curvatures = np.linalg.eigvalsh(2 * np.corrcoef(load_diabetes().data.T)) + 0.002
    root = np.sqrt(curvatures[-1] / curvatures[0])
    best, steps = results.best, results.trials.dropna(subset="eta")
    assert 1 - best["solver.beta"] == pytest.approx(1 - ((root - 1) / (root + 1)) ** 2, rel=0.4)
    assert (steps.groupby("solver.beta")["eta"].nunique() > 4).all()
    assert steps["gradients"][steps["outcome"] == "converged"].min() == best["gradients"]
    assert f"Of {steps['solver.beta'].nunique()} values from" in results.verdict
    assert api.rerun(results.folder).comparison.identical


def wild(seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((300, 20))
    return rows, 1000 * (rows[:, 0] + 0.3 * rng.standard_t(1.5, 300))


@pytest.mark.parametrize(
    ("part", "key", "given", "dense"),
    [
        ("loss=huber metric=neg_mean_absolute_error", "loss.delta", "auto", "1..1e5:26"),
        ("penalty=elastic_net", "penalty.l1_ratio", "0.1..0.5", "0..1:21"),
    ],
)
def test_a_key_of_the_problem_ends_level_with_a_dense_grid(run, part, key, given, dense):
    rows, y = wild()
    y = y / 1000 if "l1" in key else y
    found = run(f"solver=exact {part} {key}={given}", data=rows, y=y)
    grid = run(f"solver=exact {part} {key}={dense} zoom=none", data=rows, y=y)
    assert found.best["score"] <= 1.002 * grid.best["score"]
    assert found.trials[key].nunique() < grid.trials[key].nunique()


@pytest.mark.parametrize(
    "keys",
    [
        "solver=sgd,adam solver.batch_size=16..256 seed=0,1 epochs=5 lambda=0.1 eta=0.01,0.1",
        "solver=sgd solver.batch_size=1..256:2 seed=0,1 epochs=5 lambda=0.1 zoom.rounds=3",
        "solver=momentum solver.beta=0.5..0.9 solver.batch_size=all,8..64 lambda=0.1 eta=0.01,0.1 "
        "epochs=10",
        "solver=momentum solver.beta=0.9..0.99 lambda=0.1",
        "solver=gd,momentum penalty=elastic_net penalty.l1_ratio=0.5..0.9 eta=1/L",
        "init=normal init.sigma=0.1..10 lambda=0.1 validation=none",
        "schedule=cosine schedule.warmup=auto lambda=0.1 epochs=30",
    ],
)
def test_an_interrupted_zoom_resumes_to_the_same_trials(run, keys):
    class Impatient(api.Observer):
        def progress(self, round, done, total):
            if round >= 0.7 * whole.trials["round"].max():
                raise KeyboardInterrupt

    keys += "" if "validation" in keys else " validation=holdout"
    whole = run(keys)
    if "solver.beta" in keys or "adam" in keys:
        assert whole.manifest["variants"]  # the zoom has added values to a range
    with pytest.raises(KeyboardInterrupt):
        run(keys, observer=Impatient())
    pd.testing.assert_frame_equal(
        api.resume(output_dir=whole.folder.parents[1]).trials, whole.trials
    )
    assert "could not be drawn" not in whole.report().read_text("utf-8")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("solver=momentum solver.beta=0.5..1", "below 1"),
        ("solver=momentum solver.beta=0.9..0.5", "must run upwards"),
        ("solver=sgd solver.batch_size=1.5..8", "whole numbers"),
        ("loss=huber loss.delta=0..1", "above 0"),
        ("loss=huber loss.delta=1..x", "not understood"),
        ("solver=adam solver.beta1=0..0.9:200 solver.beta2=0.1..0.9:200", "10,000 combinations"),
    ],
)
def test_a_range_that_cannot_be_used_is_refused(run, keys, said):
    with pytest.raises(UserError, match=said):
        run(keys)


def steps_to(gap, eta, beta):
    """By a plain loop on ridge at λ = 0.1: the first epoch from which the gap is kept."""
    A, ridge = np.c_[X, np.ones(100)], np.diag([0.1] * 5 + [0])
    H, b, model = 2 * (A.T @ A / 100 + ridge), 2 * A.T @ Y / 100, Ridge(10).fit(X, Y)
    best, w, v, last = np.r_[model.coef_, model.intercept_], np.zeros(6), 0, 0
    for epoch in range(1, 2000):
        v = beta * v + H @ w - b
        w = w - eta * v
        last = epoch if (w - best) @ H @ (w - best) > gap * best @ H @ best else last
    return last + 1


def test_the_verdict_gives_each_solvers_cost_and_its_good_step_sizes(run):
    etas = [0.02, 0.05, 0.1, 0.15, 0.2]
    keys = (
        f"solver=gd,momentum solver.beta=0.4 lambda=0.1 curve_spacing=0 epochs=999 gap=1e-4 {ALL}"
    )
    results = run(keys, eta=etas, data=X, y=Y)
    lines = [line for line in results.verdict.splitlines() if "solver=" in line]
    least = {}
    for name, beta in (("gd", 0), ("momentum", 0.4)):
        costs = {eta: steps_to(1e-4, eta, beta) for eta in etas}
        least[name] = costs[best := min(etas, key=costs.get)]
        good = [eta for eta in etas if costs[eta] <= 2 * costs[best]]
        (line,) = (line for line in lines if f"solver={name}" in line)
        assert f"η = {best} " in line and f"gap of 0.0001 in {costs[best]} epochs" in line
        assert f"from {good[0]} to {good[-1]}" in line
    assert f"solver={min(least, key=least.get)}" in lines[0]


def test_the_extra_passes_of_svrg_are_not_free(run):
    results = run("solver=saga,svrg eta=0.01 lambda=0.1", data=X, y=Y)
    trials = results.trials.set_index("solver")
    assert (
        trials.at["svrg", "epochs"] < trials.at["saga", "epochs"] < trials.at["svrg", "gradients"]
    )
    assert results.best["solver"] == "saga" and "with solver=saga: it converges" in results.verdict


def costs_in(results):
    steps, solvers = results.summary["step_sizes"], results.trials["solver"]
    return {solvers[each["trial"]]: [each["cost"], *each["good"]] for each in steps}


def test_each_method_is_tuned_for_the_cost_that_the_verdict_gives(run):
    keys = "solver=gd,adam,momentum lambda=0.01 epochs=150 gap=1e-3"
    zoomed, dense = (
        costs_in(run(f"{keys} {more}")) for more in ("", "eta=1e-3..1e4:141 zoom=none")
    )
    assert len(dense) == 3
    for name, (cost, low, high) in dense.items():
        assert (
            zoomed[name][0] <= 1.3 * cost
            and zoomed[name][1] < 2.5 * low
            and zoomed[name][2] > high / 2.5
        )


def test_noise_that_dies_out_is_no_stall(run):
    keys = (
        "solver=saga,svrg eta=0.1/L..0.5/L:40 epochs=100 tol=0 validation=none zoom=none "
        "lambda=0.01"
    )
    results = run(keys)
    slopes = results.curves.query("epoch >= 25").groupby("trial")["certificate"]
    fell = slopes.agg(
        lambda s: s.min() > 1e-12 and s.tail(8).max() < s.head(8).max() / 3 and (s.diff() > 0).any()
    )
    assert fell.sum() > 10 and set(results.trials["outcome"][fell.index[fell]]) == {"unfinished"}


def test_the_reason_to_stop_is_that_of_the_steps_where_only_they_could_move(run):
    assert "η needs no more" in run("solver=sgd lambda=0.01").summary["zoom"]["stop_reason"]


def test_solvers_that_choose_their_own_lambda_are_compared_at_the_winners(run):
    results = run("solver=gd,adam epochs=10 data=breast_cancer")
    own = results.trials.sort_values("score").drop_duplicates("solver")
    assert own["lambda"].nunique() == 2
    assert [each["lambda"] for each in results.summary["step_sizes"]] == [own["lambda"].iloc[0]] * 2


def test_a_rival_is_named_with_the_value_of_its_range_at_which_its_eta_holds(run):
    results = run("solver=momentum,saga solver.beta=0.5..0.99 lambda=0.002")
    momentum = results.trials.query("solver == 'momentum' and outcome == 'converged'")
    best = momentum.sort_values(["gradients", "window", "eta"]).iloc[0]
    said = f"With solver=momentum, solver.beta={best['solver.beta']:g}, η = {best['eta']:.3g} "
    assert said in results.verdict
