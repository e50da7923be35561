"""Every figure's caption against values that are computed here, from the table alone."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, lars_path
from sklearn.model_selection import PredefinedSplit, cross_val_score

from pipeline.data.builtin import Line, Synthetic
from pipeline.data.wording import number
from pipeline.report import page
from pipeline.report.figures import BUILT_IN
from pipeline.results.weights import weights_of
from tests.report.reading import page_text
from tests.report.test_figures import draw, star

RNG = np.random.default_rng(0)
X = RNG.standard_normal((100, 5)) + RNG.standard_normal((100, 1))
X = (X - X.mean(axis=0)) / X.std(axis=0)
Y = X @ [3, -2, 1, 0.4, 0] + RNG.standard_normal(100)
SQUARES = "neg_mean_squared_error"
ALL = "data.test_fraction=0"


@cache
def descend(eta, lam, epochs=10_000):
    """Ridge by a plain loop: L, the relative gap at the end, and the first epoch within `tol`."""
    A, ridge = np.c_[X, np.ones(100)], np.diag([lam] * 5 + [0])
    H, b = 2 * (A.T @ A / 100 + ridge), 2 * A.T @ Y / 100
    L, best, w, done = np.linalg.eigvalsh(H)[-1], np.linalg.solve(H, b), np.zeros(6), None
    scale = min(np.linalg.norm(b[:5]), 2 * Y.std())
    for epoch in range(1, epochs + 1):
        w = w - eta / L * (H @ w - b)
        done = done or (np.linalg.norm(H @ w - b) <= 1e-6 * scale and epoch)
    return L, (w - best) @ H @ (w - best) / (best @ H @ best), done


def ridge(lam):
    return Ridge(lam * 100).fit(X, Y)


def caption(run, name, keys, **data):
    return draw(run(keys, **data or {"data": X, "y": Y}), name).caption


def test_every_figure_of_a_table_has_a_test_here():
    elsewhere = {"effects"}  # beside the expansions
    assert all(f"test_{name}" in globals() for name in BUILT_IN.keys() - elsewhere)


def in_l(times, lam=0.1):
    return f"{number(times / descend(1, lam, 1)[0])} ({times}/L)"


def test_zoom(run):
    record = run(f"solver=exact lambda=0.001,0.03,1 {ALL}", data=X, y=Y)
    held = [
        rows - 1
        for _, rows in pd.read_parquet(record.folder / "split.parquet").groupby("fold")["row"]
    ]

    def validation(lam):
        errors = []
        for rows in held:
            A, b = np.delete(X, rows, 0), np.delete(Y, rows)
            fit = Ridge(lam * 80).fit(A / A.std(axis=0), b)
            errors += list(fit.predict(X[rows] / A.std(axis=0)) - Y[rows])
        return np.mean(np.square(errors))

    lam = min((0.001, 0.03, 1), key=validation)
    said = f"the choice is λ = {lam}, where the validation loss is {number(validation(lam), 4)}."
    assert said in draw(record, "zoom").caption


@pytest.mark.parametrize(
    ("keys", "name", "scoring", "sign"),
    [
        ("loss=squared,huber", "mean squared error in validation", SQUARES, -1),
        ("metric=r2", "validation r2", "r2", 1),
    ],
)
def test_the_zoom_draws_the_score_that_chose_the_winner(run, keys, name, scoring, sign):
    rows = pd.DataFrame(X).add_prefix("x").assign(fold=np.arange(100) % 2)
    keys += f" solver=exact lambda=0.001,0.03,1 data.fold=fold data.scale=none {ALL}"
    plot, folds = draw(run(keys, data=rows, y=Y), "zoom"), PredefinedSplit(rows["fold"])
    scores = {
        lam: cross_val_score(Ridge(50 * lam), X, Y, cv=folds, scoring=scoring).mean()
        for lam in (0.001, 0.03, 1)
    }
    lam = max(scores, key=scores.get)
    assert f"is λ = {lam}, where the {name} is {number(sign * scores[lam], 4)}." in plot.caption
    assert star(plot.figure.axes[0]).get_ydata() == pytest.approx(sign * scores[lam])


def test_stability(run):
    said = caption(run, "stability", f"eta=0.5/L,1.9/L,2.1/L lambda=0.1,1 {ALL}")
    assert all(descend(eta, lam)[2] for eta in (0.5, 1.9) for lam in (0.1, 1))
    assert descend(2.1, 0.1, 300)[1] > 1e4 and descend(2.1, 1, 300)[1] > 1e4
    assert (
        "2 trials above it, 2 diverged and 0 converged. Of the 4 trials on or below it, 0 "
        "diverged and 4" in said
    )
    assert "exactly when" not in caption(run, "stability", "penalty=l1 eta=1/L,2.1/L lambda=0.1,1")


def test_convergence(run):
    plot = draw(
        run(f"eta=0.1/L,1/L,2.5/L,3/L lambda=0.1 epochs=20 {ALL}", data=X, y=Y), "convergence"
    )
    gaps = [descend(eta, 0.1, 20)[1] for eta in (0.1, 1)]
    assert gaps[1] < gaps[0] and not descend(1, 0.1, 20)[2]
    assert f"so far is η = {in_l(1)}, but does not converge in 20 epochs." in plot.caption
    assert list(plot.data.query("epoch == 20")["relative_gap"][:2]) == pytest.approx(gaps)
    assert f"diverge: η = {in_l(2.5)} to {in_l(3)}." in plot.caption
    broken = {(line.get_color(), line.get_ls()) for line in plot.figure.axes[0].lines[2:]}
    assert len(broken) == 2


def test_step_size(run):
    said = caption(
        run, "step_size", f"eta=0.5/L,1.5/L,3/L lambda=0.1 curve_spacing=0 epochs=999 {ALL}"
    )
    epochs = descend(1.5, 0.1)[2]
    assert f"is η = {in_l(1.5)}, at λ = 0.1: it converges in {epochs} epochs." in said
    assert descend(0.5, 0.1)[2] > 2 * epochs and "at most twice" not in said
    assert f"diverge between η = {in_l(1.5)} and {in_l(3)}." in said
    said = caption(run, "step_size", f"eta=0.5/L,1/L,1.5/L lambda=0.1 epochs=999 {ALL}")
    assert descend(1, 0.1)[2] < 2 * epochs
    assert f"Each η tried from {in_l(1)} to {in_l(1.5)} takes at most twice as long." in said


def test_each_solver_has_its_own_colour_among_the_step_sizes(run):
    keys = f"eta=0.5/L,1/L lambda=0.1 curve_spacing=0 epochs=999 {ALL}"
    record = run(f"solver=gd,momentum,accelerated {keys}", data=X, y=Y)
    lines = {line.get_label(): line for line in draw(record, "step_size").figure.axes[0].lines}
    assert len({lines[name].get_color() for name in ("gd", "momentum", "accelerated")}) == 3
    costs = 10 ** lines["gd"].get_ydata()
    assert costs == pytest.approx([descend(eta, 0.1)[2] for eta in (0.5, 1)])


def test_a_cost_over_seeds_is_called_a_mean_in_the_verdict_the_card_and_the_caption(run):
    keys = "solver=saga seed=0,1,2 eta=0.002,0.02 lambda=0.1 curve_spacing=0 epochs=99"
    record = run(keys, data=X, y=Y)
    epochs = record.trials.query("eta == 0.02")["epochs"]
    said = f"converges in {round(epochs.mean())} epochs on average over 3 seeds"
    assert epochs.nunique() > 1 and said in record.verdict
    assert said in draw(record, "step_size").caption
    assert f"step size η0.02{said}" in page_text(page.build(record))


@pytest.mark.slow
@pytest.mark.parametrize("lesson", ["step_size", "lasso_path", "sgd_vs_gd", "conditioning"])
def test_a_lesson_names_one_step_size_and_one_cost_on_its_whole_page(run, lesson):
    text = page_text(page.build(run(f"experiment={lesson}")))
    said = re.findall(r"step size is η = (\S+(?: \(\S+/L\))?).*?: it (.*? epochs)", text)
    assert len(said) > (lesson != "lasso_path") and len(set(said)) == 1
    assert lesson == "sgd_vs_gd" or "best step size η{}{}".format(*said[0]) in text


def test_methods(run):
    keys = f"schedule=constant,inverse eta=1/L lambda=0.1 curve_spacing=0 epochs=999 {ALL}"
    said = caption(run, "methods", keys)
    assert f"η = {in_l(1)} with constant: it converges in {descend(1, 0.1)[2]} epochs." in said
    said = caption(run, "methods", f"{keys} gap=1e-6")
    assert f"gap of 1e-06 in {within(1e-6, 1, 0.1)} epochs." in said
    keys = "solver=sgd solver.average=true,false seed=0,1,2 eta=0.01 lambda=0.1 epochs=9"
    record = run(keys, data=X, y=Y)
    plot, ends = draw(record, "methods"), record.curves.query("epoch == 9")["relative_gap"]
    medians = ends.groupby(record.trials["window"].to_numpy()).median()
    assert list(plot.data["relative_gap"]) == list(medians) and "band their range" in plot.caption
    assert len(plot.figure.axes[0].collections) == 2


def within(gap, eta, lam):
    return next(epochs for epochs in range(1, 999) if descend(eta, lam, epochs)[1] <= gap)


def test_keys(run):
    keys = f"solver=momentum solver.beta=0,0.97,0.98,0.99 eta=0.5/L,1/L lambda=0.1 {ALL}"
    said = caption(run, "keys", f"{keys} curve_spacing=0 epochs=99")
    assert f"solver.beta=0, where it is {descend(1, 0.1)[2]}; at 0.9" in said
    assert "it does not get there" in said
    rows = pd.DataFrame(X).add_prefix("x").assign(fold=np.arange(100) % 2)
    keys = "solver=exact lambda=0.01,1 data.fold=fold data.scale=none penalty=l2,none"
    said, folds = caption(run, "keys", keys, data=rows, y=Y), PredefinedSplit(rows["fold"])
    for alphas in ([0], [0.5, 50]):
        losses = (
            -cross_val_score(Ridge(a), X, Y, cv=folds, scoring=SQUARES).mean() for a in alphas
        )
        assert f"it is {number(min(losses), 4)}" in said
    said = caption(run, "keys", f"{keys} metric=r2", data=rows, y=Y)
    best = cross_val_score(Ridge(0), X, Y, cv=folds).mean()
    assert "The validation r2 is" in said and f"it is {number(best, 4)}" in said


def test_objectives(run):
    said = caption(run, "objectives", f"solver=exact objective=total,average lambda=0.001,1 {ALL}")
    average, total = (number(np.linalg.norm(ridge(lam).coef_)) for lam in (1, 0.01))
    assert f"λ = 1 gives ‖w‖ = {average} under average and {total} under total" in said


@pytest.mark.parametrize("lams", ["auto", "0.001*lambda_max..1*lambda_max"])
def test_path(run, lams):
    plot = draw(run(f"solver=exact penalty=l1 lambda={lams} zoom=none {ALL}", data=X, y=Y), "path")
    knots, order, _ = lars_path(X, Y - Y.mean(), method="lasso")
    assert f"λ_max = {number(2 * knots[0])} up" in plot.caption
    told, previous = plot.caption.split("enter: ")[1].removesuffix("."), np.inf
    for step in told.split("; "):
        names, lam = step.split(" by λ = ")
        entered = [
            f"x{j}"
            for j, knot in zip(order, knots, strict=False)
            if float(lam) < 2 * knot < previous
        ]
        assert (
            sorted(names.replace(" and", ",").split(", ")) == sorted(entered)
            or names == f"{len(entered)} columns"
        )
        previous = float(lam)
    assert not any(line.get_marker() == "*" for line in plot.figure.axes[0].lines)


def test_the_path_and_the_weights_name_the_levels_that_the_lasso_takes_and_count_columns(run):
    rng = np.random.default_rng(0)
    kind = rng.choice(["usual", "a", "b", "c"], 100, p=[0.55, 0.15, 0.15, 0.15])
    table = pd.DataFrame({"kind": kind, "x": X[:, 0], "noise": rng.standard_normal(100)})
    y = 4.0 * (kind == "usual") + X[:, 0] + 0.1 * rng.standard_normal(100)
    wide = pd.get_dummies(table, prefix_sep="=", dtype=float)
    scaled = ((wide - wide.mean()) / wide.std(ddof=0)).to_numpy()
    first, second = wide.columns[lars_path(scaled, y - y.mean(), method="lasso")[1][:2]]
    keys = f"solver=exact penalty=l1,l2 lambda=0.2,1,3,9 {ALL}"
    record = run(keys, data=table, y=y)
    plot = draw(record, "path")
    assert (first, second) == ("kind=usual", "x")
    assert f"enter: {first} by λ = 3; {second} by λ = 1." in plot.caption
    counts = next(line for line in plot.figure.axes[1].lines if line.get_marker() == "o")
    for at, drawn in counts.get_xydata():
        kept = wide.columns[Lasso(10**at / 2, tol=1e-10).fit(scaled, y).coef_ != 0]
        assert drawn == len({name.partition("=")[0] for name in kept})
    weights = draw(record, "weights")
    assert "The model keeps 2 of 3 columns." in weights.caption
    assert list(weights.data.query("weight != 0")["feature"]) == [first, second]


def test_weights(run):
    smokes = RNG.random(100) < 0.3
    table = pd.DataFrame({"age": X[:, 0], "smoker": np.where(smokes, "yes", "no")})
    y = 2000 * X[:, 0] + 6000 * smokes + 100 * Y
    plot = draw(run(f"solver=exact penalty=l1 lambda=1e-6 {ALL}", data=table, y=y), "weights")
    peer = LinearRegression().fit(np.c_[X[:, 0], smokes], y)
    assert list(plot.data["feature"]) == ["smoker=yes", "age"]
    assert (
        f"smoker=yes raises the predicted y by {number(peer.coef_[1])} against smoker=no"
        in plot.caption
    )
    assert f"after 'vs', is {number(peer.intercept_, 4)}." in plot.caption


def test_a_weight_that_changes_its_sign_among_equally_good_models_is_called_unsure(run):
    rng = np.random.default_rng(1)
    twins = rng.standard_normal((100, 1)) + 0.1 * rng.standard_normal((100, 3))
    twins = (twins - twins.mean(axis=0)) / twins.std(axis=0)
    y = twins @ [-5, 3.2, 3.2] + 2 * rng.standard_normal(100)
    record = run(f"solver=exact lambda=1e-4,1e-3,0.3,100 {ALL}", data=twins, y=y)
    best = record.best
    close = record.trials[record.trials["val_loss"] <= best["val_loss"] + best["val_se"]]
    peers = [Ridge(100 * lam).fit(twins, y).coef_[0] for lam in close["lambda"]]
    assert min(peers) < 0 < max(peers)
    said = f"changes its sign, from {number(min(peers))} to {number(max(peers))} per"
    assert said in draw(record, "weights").caption and "of x0" in draw(record, "weights").caption
    sure = caption(run, "weights", f"solver=exact lambda=1e-4,1e-3,100 {ALL}")
    assert "The largest is the same in all" in sure and "unsure" not in sure


def test_the_weights_of_several_classes_are_features_by_classes(run):
    y = np.array(["low", "middle", "high"])[pd.qcut(Y, 3, labels=False)]
    plot = draw(run(f"solver=exact lambda=0.05 {ALL}", data=X, y=y), "weights")
    peer, (ax,) = LogisticRegression(alpha=10, tol=1e-10).fit(X, y), plot.figure.axes
    rows = [int(label.get_text()[1:]) for label in ax.get_yticklabels()]
    assert [label.get_text() for label in ax.get_xticklabels()] == list(peer.classes_)
    assert ax.collections[0].get_array().data == pytest.approx(peer.coef_.T[rows], abs=1e-4)
    label, feature = np.unravel_index(np.abs(peer.coef_).argmax(), peer.coef_.shape)
    by = number(np.abs(peer.coef_).max())
    assert re.search(f"x{feature} .* of {peer.classes_[label]} by {by}", plot.caption)


def test_over_time(run):
    table = pd.DataFrame({"x": X[:, 0], "t": np.arange(100)})
    record = run("solver=exact lambda=0 data.time=t data.drop=t", data=table, y=Y)
    plot, split = draw(record, "over_time"), pd.read_parquet(record.folder / "split.parquet")
    starts, losses = sorted(split.groupby("fold")["row"].min() - 1), []
    for start, end in zip(starts, [*starts[1:], 100], strict=True):
        fit = np.polyfit(X[:start, 0], Y[:start], 1)
        errors = np.polyval(fit, X[start:end, 0]) - Y[start:end]
        losses.append([np.mean(part**2) for part in np.array_split(errors, len(errors) // 5)])
    lines = [line for line in plot.figure.axes[0].lines if line.get_label().startswith("predicted")]
    assert [len(line.get_xdata()) for line in lines] == list(map(len, losses)) and len(lines) == 6
    every = np.concatenate(losses)
    assert f": {number(every.max())}, against {number(np.median(every))} in" in plot.caption


def test_recovery(run):
    made = Synthetic().load()
    spread, truth = made.table.std(axis=0), np.array(list(made.truth.values()))
    weights = Ridge(0.001 * 500).fit(made.table / spread, made.y).coef_ / spread
    error = number(100 * np.linalg.norm(weights - truth) / np.linalg.norm(truth), 2)
    said = caption(run, "recovery", f"solver=exact lambda=0.001,1,10 {ALL}", data="synthetic")
    assert (
        f"5 non-zero weights among 20. The fit is closest to them at λ = 0.001, off by {error}%"
        in said
    )


def test_starts(run):
    record = run(f"eta=0.1/L lambda=0 epochs=1 init=zeros,normal {ALL}", data=X, y=Y)
    ends = np.array([weights_of(record, trial, [f"x{j}" for j in range(5)]) for trial in (0, 1)])
    low, high = sorted(np.mean((ends @ np.c_[X, np.ones(100)].T - Y) ** 2, axis=1))
    assert (
        f"objectives from {number(low, 5)} to {number(high, 5)}." in draw(record, "starts").caption
    )


def test_steps(run):
    said = draw(run("experiment=quadratic"), "steps").caption
    assert "minimum is at w = 2, and η = 0.5 reaches it in 1 epoch" in said and "at w = 1," in said


def line():
    made = Line().load()
    return np.polyfit(made.table[:, 0], made.y, 1), made


def test_descent(run):
    slope, intercept = line()[0]
    said = caption(run, "descent", f"eta=1/L penalty=none {ALL}", data="line")
    assert f"at {number(slope)} (weight of x) and {number(intercept)} (intercept)" in said


def test_animation(run):
    fit, made = line()
    least = np.mean((np.polyval(fit, made.table[:, 0]) - made.y) ** 2)
    said = caption(run, "animation", f"eta=0.2/L penalty=none {ALL}", data="line")
    start, end = said.split("goes from ")[1].split(" in ")[0].split(" to ")
    assert start == number(np.mean(made.y**2)) and float(end) == pytest.approx(least, abs=0.02)


def rows_of_the_test(record):
    split = pd.read_parquet(record.folder / "split.parquet")
    return np.isin(np.arange(1, 101), split["row"][split["fold"] == 0])


def test_residuals(run):
    record = run("solver=exact lambda=0 data.test_fraction=0.4", data=X, y=Y)
    test = rows_of_the_test(record)
    errors = Y[test] - LinearRegression().fit(X[~test], Y[~test]).predict(X[test])
    said, kept = draw(record, "residuals").caption, record.summary["errors"]
    assert (
        f"error is {number(np.sqrt(np.mean(errors**2)))}, and the mean error "
        f"{number(errors.mean())}." in said
    )
    assert (
        kept["counts"] == list(np.histogram(errors, kept["edges"])[0]) and sum(kept["counts"]) == 40
    )
    assert min(each["rows"] for each in kept["bins"]) >= 5


def test_classes(run):
    y = Y + 2 * RNG.standard_normal(100) > 1
    record = run("solver=exact lambda=0 data.test_fraction=0.4", data=X, y=y)
    test = rows_of_the_test(record)
    chance = (
        LogisticRegression(alpha=1e-12, tol=1e-10)
        .fit(X[~test], y[~test])
        .predict_proba(X[test])[:, 1]
    )
    (no, false), (missed, found) = metrics.confusion_matrix(y[test], chance > 0.5)
    plot = draw(record, "classes")
    assert (
        f"Of the {missed + found} that are True, it finds {found}, and it takes {false} of the "
        f"{no + false} others" in plot.caption
    )
    precision, recall, _ = metrics.precision_recall_curve(y[test], chance)
    drawn = plot.figure.axes[2].lines[0].get_xydata().round(9).tolist()
    assert all(point in np.c_[recall, precision].round(9).tolist() for point in drawn)
    calibration = plot.figure.axes[1].lines[1].get_xdata()
    assert calibration == pytest.approx(np.sort(chance).reshape(8, 5).mean(axis=1), abs=1e-4)
