"""What the figures claim, held against the record."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from pipeline.data.wording import number
from pipeline.report import canvas, views
from pipeline.report.figures import BUILT_IN
from pipeline.report.scales import log_axis
from pipeline.report.text import short
from pipeline.results import ranking


def draw(record, name):
    with canvas.theme():
        return BUILT_IN[name](record)


def test_every_panel_has_labelled_axes_and_every_caption_has_numbers(overview):
    for plot in filter(None, (draw(overview, name) for name in BUILT_IN)):
        assert any(character.isdigit() for character in plot.caption)
        axes = plot.figure.axes
        for ax in axes:
            # A panel with a strip of rounds under it leaves the x label to the strip.
            left = ax.get_position().x0
            assert any(other.get_xlabel() for other in axes if other.get_position().x0 == left)
            assert ax.get_ylabel() or plot.title.endswith(("weights", "seeds")), "rows have names"


def star(ax):
    (line,) = (line for line in ax.lines if line.get_marker() == "*")
    return line


def test_the_zoom_shows_each_exact_trial_once_and_the_winner_on_their_curve(overview):
    plot, trials, best = draw(overview, "zoom"), overview.trials, overview.summary["best"]
    assert sorted(plot.data["trial"]) == list(trials.loc[trials["eta"].isna(), "trial"])
    assert set(trials["lambda"]) == set(plot.data["lambda"])
    whole = plot.figure.axes[0]
    assert_allclose(star(whole).get_xydata(), [[np.log10(best["lambda"]), best["val_loss"]]])
    assert whole.get_title("left").startswith(f"{best['objective']}, ")


def test_solvers_that_share_a_guide_share_its_path_and_compete_at_the_best_lambda(run):
    record = run("solver=gd,sgd")
    (path,) = views.lambda_panels(record)
    assert path.label == "" and set(path.trials["solver"]) == {"exact"}
    assert [window.label for window in views.eta_panels(record)] == ["gd", "sgd"]
    assert list(draw(record, "methods").data["method"]) == ["gd", "sgd"]
    for name in ("methods", "step_size"):
        assert set(draw(record, name).data["lambda"]) == {record.summary["best"]["lambda"]}


def test_when_an_exact_trial_wins_the_figures_of_eta_mark_the_best_one(run):
    record = run("solver=sgd")
    best, step = record.summary["best"], record.summary["best_eta"]
    assert best["eta"] is None
    mark = star(draw(record, "step_size").figure.axes[0])
    assert mark.get_label() == "the best η"
    gap = record.curves.groupby("trial")["relative_gap"].last()[step["trial"]]
    assert_allclose(mark.get_xydata(), np.log10([[step["eta"], gap]]))
    assert step["trial"] in set(draw(record, "convergence").data["trial"])


def test_an_exact_solver_that_was_asked_for_is_named_by_that_alone(run):
    record = run("solver=gd,exact zoom=none")
    assert {window.label for window in views.lambda_panels(record)} == {"gd", "exact"}
    assert draw(record, "methods") is None


def test_the_boundary_parts_the_diverged_trials_from_the_rest(overview):
    plot = draw(overview, "stability")
    assert (
        (plot.data["eta"] > plot.data["boundary"]) == (plot.data["outcome"] == "diverged")
    ).all()
    diverged = overview.summary["outcomes"]["diverged"]
    assert (
        f"Of the {diverged} trials above it, {diverged} diverged and 0 converged." in plot.caption
    )


def test_a_diverged_curve_is_seen_and_does_not_flatten_the_others(run):
    record = run("eta=1/L,3/L,1e300 lambda=1 zoom=none")
    (ax,) = draw(record, "convergence").figure.axes
    bottom, top = ax.get_ylim()  # exponents
    assert bottom < -8 and top < 5
    assert [line.get_marker() for line in ax.lines] == ["o", "X", "X"]


def test_weights_are_ranked_by_their_effect_and_not_by_their_units(run):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) * [1e-3, 1e3]
    record = run("eta=1/L lambda=0", data=X, y=X @ [1000, 0.005] + 0.1 * rng.normal(size=200))
    data = draw(record, "weights").data
    assert_allclose(data["weight"], [0.005, 1000], rtol=0.05)
    assert_allclose(data["weight_per_sd"], [5, 1], rtol=0.15)


def test_steps_lie_on_the_curve_under_both_objectives(run):
    record = run("data=line data.intercept=false penalty=none eta=0.5/L objective=total,average")
    panels = draw(record, "steps").figure.axes
    assert len(panels) == 2
    for ax in panels:
        objective, steps = ax.lines[:2]
        assert_allclose(
            steps.get_ydata(), np.interp(steps.get_xdata(), *objective.get_data()), 1e-3
        )


def test_swept_budgets_are_told_apart(run):
    record = run("eta=1/L lambda=0.1,1 epochs=3,3000")
    assert [window.label for window in views.eta_panels(record)] == ["budget=3000", "budget=3"]


def test_a_point_that_the_zoom_repeats_counts_once_at_its_larger_budget(run):
    record = run("eta=1/L lambda=0.1,1 epochs=3000,3")
    repeated = replace(record, trials=record.trials.assign(window=0))
    assert list(ranking.ranked(repeated)["budget"]) == [3000, 3000]


@pytest.mark.parametrize(
    "values", [[0], [1], [0, 1], [0.5, 0.5001], [2, 30], [0, 1e-5, 1e5], [1e-300, 1.7e308]]
)
def test_a_log_axis_holds_its_values_in_order_and_labels_them_truly(values):
    ax = Figure().add_subplot()
    place = log_axis(ax.xaxis, values, "x")
    low, high = ax.get_xlim()
    assert (np.diff([low, *place(values), high]) > 0).all()
    digits = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
    texts = [label.get_text() for label in ax.get_xticklabels()]
    read = [float(text if text.isascii() else "1e" + text[2:].translate(digits)) for text in texts]
    assert 1 <= len(read) <= 9
    assert_allclose(place(read), ax.get_xticks(), atol=1e-6)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (1e-5, "1e-5"),
        (0.12345, "0.123"),
        (999.7, "1000"),
        (2.5e10, "2.5e10"),
        (None, "–"),
    ],
)
def test_numbers_are_short(value, text):
    assert number(value) == text


def test_a_long_name_keeps_its_level():
    name = short("a very long name of a column of text=Paris")
    assert len(name) == 26 and name.startswith("a very long") and name.endswith("=Paris")
