"""Each lesson shows what its description says, in the figure that the docs name."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pipeline.report.canvas import theme
from pipeline.report.figures import built_in

ROOT = Path(__file__).parents[1]


def figure(record, name):
    with theme():
        return built_in(record)[name](record)


def weights(record):
    """A row per trial, with the zeros that the record leaves out."""
    wide = record.weights.pivot(index="trial", columns="feature", values="weight")
    features = record.summary["data"]["features"]
    return wide.reindex(index=record.trials["trial"], columns=features).fillna(0)


def curve(record, trial, column):
    return record.curves[record.curves["trial"] == trial].set_index("epoch")[column]


def the(trials, query):
    (trial,) = trials.query(query)["trial"]
    return trial


def test_every_lesson_is_tested_and_documented():
    docs = (ROOT / "docs/lessons.md").read_text(encoding="utf-8")
    lessons = {path.stem for path in (ROOT / "conf/experiment").glob("*.yaml")} - {"overview"}
    assert lessons
    for lesson in lessons:
        assert f"test_{lesson}" in globals()
        assert f"experiment={lesson}" in docs
        assert f"images/{lesson}.png" in docs
        assert (ROOT / f"docs/images/{lesson}.png").exists()


def test_quadratic(run):
    record = run("experiment=quadratic")
    trials = record.trials.rename(columns={"lambda": "lam"})
    for trial in trials.query("lam == 0").itertuples():
        w = curve(record, trial.trial, "w0")
        assert_allclose(w, 2 - 2 * (1 - 2 * trial.eta) ** w.index.to_numpy(), atol=1e-12)
        assert_allclose(curve(record, trial.trial, "objective_value"), (w - 2) ** 2, atol=1e-12)
    assert list(trials.query("eta > 1").sort_values("lam")["outcome"]) == ["diverged", "stalled"]
    assert list(trials.query("eta == 0.5")["epochs"]) == [1, 1]
    assert_allclose(weights(record).loc[trials.query("lam == 2 and eta < 1")["trial"]], 1, 1e-5)
    caption = figure(record, "steps").caption
    assert "minimum is at w = 2," in caption and "minimum is at w = 1," in caption


def test_line_fit(run):
    record = run("experiment=line_fit")
    points = record.summary["data"]["points"]
    slope, intercept = np.polyfit(points["x"], points["y"], 1)
    ends = record.curves.groupby("trial")[["w0", "w1"]].last()
    assert_allclose(ends, [[slope, intercept]] * len(record.trials), rtol=1e-3)
    assert set(record.trials["outcome"]) == {"converged"}
    assert np.linalg.cond(np.vander(points["x"], 2)) ** 2 > 30, "the valley is narrow"
    assert len(figure(record, "descent").figure.axes) == 2
    assert len(figure(record, "animation").frames) > 20


def test_step_size(run):
    record = run("experiment=step_size")
    fixed = record.trials.query("schedule == 'constant'")
    fixed = fixed.set_index((fixed["eta"] * fixed["L"]).round(6))
    assert fixed["outcome"].to_dict() == {
        **dict.fromkeys([0.01, 0.1], "unfinished"),
        **dict.fromkeys([0.5, 1, 1.5, 1.9, 1.99], "converged"),
        2: "stalled",
        **dict.fromkeys([2.01, 3], "diverged"),
    }
    epochs = fixed["epochs"]
    assert epochs[0.5] > epochs[1] > epochs[1.5] > epochs[1.9] < epochs[1.99]
    (searching,) = record.trials.query("schedule == 'backtracking'").itertuples()
    assert searching.eta * searching.L > 100
    assert searching.outcome == "converged" and searching.epochs < 1.5 * epochs[1.9]
    assert figure(record, "convergence").data["trial"].nunique() == len(fixed)
    assert len(figure(record, "methods").data) == 2


def test_initialization(run):
    record = run("experiment=initialization")
    assert set(record.trials["outcome"]) == {"converged"}
    assert set(record.trials.groupby("penalty").size()) == {9}
    ends = weights(record).groupby(record.trials["penalty"].to_numpy())
    apart = (ends.max() - ends.min()).max(axis="columns") / ends.max().abs().max(axis="columns")
    assert apart["l1"] < 1e-3 and apart["l2"] < 1e-3 and apart["l_half"] > 0.1
    minima = record.trials.query("penalty == 'l_half'")["final_objective"]
    assert minima.round(1).nunique() >= 3
    assert figure(record, "starts").caption.count("end at the same weights") == 2


def test_total_vs_average(run):
    record = run("experiment=total_vs_average")
    n, w = record.summary["data"]["n_train"], weights(record)
    average, total = (
        record.trials[record.trials["objective"] == name].set_index("lambda")
        for name in ("average", "total")
    )
    assert n == 100
    assert_allclose(w.loc[total.at[0, "trial"]], w.loc[average.at[0, "trial"]], atol=1e-9)
    assert (total["weight_norm"] > average["weight_norm"]).drop(0).all()
    for lam in (0.01, 1, 10):
        assert total.at[n * lam, "eta"] == pytest.approx(average.at[lam, "eta"] / n)
        assert_allclose(
            curve(record, total.at[n * lam, "trial"], "objective_value") / n,
            curve(record, average.at[lam, "trial"], "objective_value"),
        )
    assert len(figure(record, "objectives").figure.axes) == 3


def test_sgd_vs_gd(run):
    record = run("experiment=sgd_vs_gd")
    trials = record.trials.rename(columns=lambda name: name.removeprefix("solver."))
    trials["unbiased"] = trials["unbiased"].astype(str).str.lower()
    gd = the(trials, "solver == 'gd' and objective == 'total'")
    by_row, by_batch = (
        the(trials, f"batch_size == {b} and schedule == 'constant'") for b in (1, 16)
    )
    slip = the(trials, "unbiased == 'false'")
    gap = {trial: curve(record, trial, "relative_gap") for trial in trials["trial"]}
    floor = {trial: values.tail(8).median() for trial, values in gap.items()}

    assert gap[by_row][1] < gap[gd][1] / 10
    assert set(trials.set_index("trial").loc[[by_row, by_batch], "outcome"]) == {"stalled"}
    assert floor[by_batch] < floor[by_row] / 10
    for schedule in ("inverse", "inverse_sqrt"):
        shrinking = the(trials, f"schedule == '{schedule}' and unbiased == 'true'")
        assert gap[gd].iloc[-1] < floor[shrinking] < floor[by_batch] / 3

    w = weights(record)
    assert_allclose(w.loc[slip], w.loc[the(trials, "objective == 'average'")], atol=0.01)
    assert np.linalg.norm(w.loc[slip]) < 0.6 * np.linalg.norm(w.loc[gd])
    assert len(figure(record, "methods").data) == len(trials)


def test_ridge_zoom(run):
    tens, twos = run("experiment=ridge_zoom"), run("experiment=ridge_zoom lambda=2**-10..2**10")
    for record, grid in ((tens, 10.0 ** np.arange(-5, 6)), (twos, 2.0 ** np.arange(-10, 11))):
        first = record.trials[record.trials["round"] == 0]
        assert_allclose(np.sort(first["lambda"].unique()), grid)
        assert_allclose(np.sort(first.loc[first["eta"].isna(), "lambda"]), grid)
        assert record.trials["round"].max() >= 1
        assert record.summary["best"]["solver"] == "gd"
        assert record.summary["best"]["val_loss"] <= first["val_loss"].min()
        assert "stopped improving" in record.summary["zoom"]["stop_reason"]
    assert twos.summary["best"]["val_loss"] == pytest.approx(tens.summary["best"]["val_loss"], 1e-4)
    assert figure(tens, "zoom").title == "The zoom on λ"


def test_lasso_path(run):
    record = run("experiment=lasso_path")
    trials = record.trials.assign(share=record.trials["lambda"] / record.trials["lambda_max"])
    gd = trials.query("solver == 'gd'").sort_values("share", ascending=False)
    assert list(gd.query("share > 0.999")["nonzeros"]) == [0, 0]
    assert (gd.query("share < 0.999")["nonzeros"] > 0).all()
    assert gd["nonzeros"].is_monotonic_increasing and gd["nonzeros"].nunique() > 8

    truth = record.summary["data"]["truth"]
    support = weights(record).loc[gd["trial"]] != 0
    assert (support == [truth[name] != 0 for name in support]).all(axis="columns").sum() >= 5
    assert set(trials.query("solver == 'subgradient'")["nonzeros"]) == {len(truth)}
    assert "λ_max" in figure(record, "path").caption
    assert "It has exactly the true features" in figure(record, "recovery").caption


def test_conditioning(run):
    record = run("experiment=conditioning")
    curves = record.curves.merge(record.trials[["trial", "solver"]])
    outside = curves[curves["relative_gap"] > 1e-6].groupby(["solver", "trial"])["epoch"].max()
    arrived = record.trials.query("outcome == 'converged'")["trial"]
    least = outside[outside.index.isin(arrived, level="trial")].groupby("solver").min()
    assert 3 * max(least["momentum"], least["adam"]) < least["gd"]
    costs = figure(record, "methods").data.set_index("method")["gradients_to_gap"]
    assert_allclose(costs[least.index], least, rtol=0.12)  # the next checkpoint
    drawn = figure(record, "descent").data.merge(record.trials[["trial", "solver"]])
    assert drawn.groupby("solver")["trial"].nunique().to_dict() == dict.fromkeys(least.index, 1)
    rises = drawn.groupby("solver")["objective_value"].agg(lambda J: (J.diff() > 1e-9).any())
    assert rises.to_dict() == {"adam": True, "gd": False, "momentum": True}


def test_variance(run):
    record = run("experiment=variance")
    trials = record.trials.assign(gap=record.curves.groupby("trial")["relative_gap"].last())
    averaged, decays = trials["solver.average"] == "true", trials["schedule"] == "cosine"
    reduced = trials["solver"] != "sgd"
    plain = trials[~(averaged | decays | reduced)]
    assert trials["eta"].nunique() == 1 and list(plain["outcome"]) == ["stalled"] * 5
    assert trials["gap"][averaged | decays].max() < plain["gap"].min() / 5
    assert list(trials["outcome"][reduced]) == ["converged"] * 10
    assert len(figure(record, "methods").figure.axes[0].collections) == 5


def test_a_recipes_claim_goes_when_a_setting_that_could_change_it_is_overridden(run):
    assert "at 2.01/L they diverge" in run("experiment=step_size name=mine").summary["description"]
    changed = run("experiment=step_size data=breast_cancer").summary["description"]
    assert changed == "The recipe step_size, with other values of data."
    assert run("experiment=step_size epochs=5 description=Mine").summary["description"] == "Mine"


def test_local_minima(run):
    record = run("experiment=local_minima")
    deep, ridge, shallow = np.sort(np.roots([2, 0, -16, 2.5]))
    paths = record.curves.groupby("trial")[["w0", "w1"]]
    starts, ends = paths.first().to_numpy(), paths.last().to_numpy()
    assert_allclose(ends, np.where(starts < ridge, deep, shallow), rtol=1e-4)
    assert (record.trials["outcome"] == "converged").all()
    lowest = (starts < ridge).all(axis=1).sum()
    assert 0 < lowest < len(starts) / 2
    said = f"The 12 starts reached 4 different minima, and {lowest} found the lowest"
    assert said in record.verdict
    assert said in figure(record, "descent").caption and said in figure(record, "starts").caption


@pytest.mark.slow
def test_curved_valley(run):
    record = run("experiment=curved_valley")
    best = record.trials.loc[[facts["trial"] for facts in record.summary["step_sizes"]]]
    epochs = best.set_index("solver")["epochs"]
    assert epochs["gd"] > 10 * max(epochs["momentum"], epochs["adam"])
    caption = figure(record, "descent").caption
    for trial in best.itertuples():
        assert_allclose(
            [curve(record, trial.trial, w).iloc[-1] for w in ("w0", "w1")], 1, atol=1e-3
        )
        assert f"converged after {trial.epochs:,} epochs ({trial.solver}," in caption


def test_net_starts(run):
    record = run("experiment=net_starts")
    zeros, others = record.trials.iloc[0], record.trials.iloc[1:]
    moved = record.weights[record.weights["trial"] == zeros["trial"]]
    assert moved["feature"].tolist() == ["w256"] and zeros["saddle"]
    share = moved["weight"].item()  # of one class, whose variance is then all that is left
    assert zeros["train_loss"] == pytest.approx(share * (1 - share), rel=1e-3)
    losses = others.groupby("init.sigma")["val_loss"]
    assert 3 * losses.max()[0.1] < zeros["val_loss"] < losses.min()[10]
    assert "With zeros, the one start rests on a saddle." in figure(record, "starts").caption
