"""Every figure's caption against values that are computed here, from the table alone."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, lars_path
from sklearn.model_selection import PredefinedSplit, cross_val_score

from pipeline.data.builtin import Line, Synthetic
from pipeline.data.wording import number
from pipeline.report.figures import BUILT_IN
from pipeline.results.weights import weights_of
from tests.report.test_figures import draw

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


def test_every_figure_has_a_test_here_or_among_those_of_splits():
    assert all(f"test_{name}" in globals() for name in BUILT_IN.keys() - {"split", "over_time"})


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
    train = metrics.mean_squared_error(Y, ridge(lam).predict(X))
    said = (
        f"least at λ = {lam}, where it is {number(validation(lam), 5)} and the training loss is "
        f"{number(train, 5)}."
    )
    assert said in draw(record, "zoom").caption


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
    assert "η = 1/L is the best for 20 epochs, which are too few to converge." in plot.caption
    assert list(plot.data.query("epoch == 20")["relative_gap"][:2]) == pytest.approx(gaps)
    assert "diverge (η = 2.5/L to 3/L)" in plot.caption
    broken = {(line.get_color(), line.get_ls()) for line in plot.figure.axes[0].lines[2:]}
    assert len(broken) == 2


def test_step_size(run):
    said = caption(
        run, "step_size", f"eta=0.5/L,1.5/L,3/L lambda=0.1 curve_spacing=0 epochs=999 {ALL}"
    )
    L, _, epochs = descend(1.5, 0.1)
    assert f"the best step size is η = 1.5/L: it takes {epochs} epochs to converge." in said
    assert descend(0.5, 0.1)[2] > 2 * epochs and "at most twice" not in said
    assert f"diverge within η = 1.5/L to 3/L. Here 2/L = {number(2 / L)}." in said
    said = caption(run, "step_size", f"eta=0.5/L,1/L,1.5/L lambda=0.1 epochs=999 {ALL}")
    assert descend(1, 0.1)[2] < 2 * epochs
    assert "Each η tried from 1/L to 1.5/L takes at most twice as long." in said


def test_methods(run):
    keys = f"schedule=constant,inverse eta=1/L lambda=0.1 curve_spacing=0 epochs=999 {ALL}"
    said = caption(run, "methods", keys)
    assert f"η = 1/L (constant). To converge cost {descend(1, 0.1)[2]} (constant)." in said
    said = caption(run, "methods", f"{keys} gap=1e-6")
    assert f"gap of 1e-06 cost {within(1e-6, 1, 0.1)} (constant)." in said
    keys = "solver=sgd solver.average=true,false seed=0,1,2 eta=0.01 lambda=0.1 epochs=9"
    record = run(keys, data=X, y=Y)
    plot, ends = draw(record, "methods"), record.curves.query("epoch == 9")["relative_gap"]
    medians = ends.groupby(record.trials["window"].to_numpy()).median()
    assert list(plot.data["relative_gap"]) == list(medians) and "band their range" in plot.caption
    assert len(plot.figure.axes[0].collections) == 2


def within(gap, eta, lam):
    return next(epochs for epochs in range(1, 999) if descend(eta, lam, epochs)[1] <= gap)


def test_keys(run):
    keys = f"solver=momentum solver.beta=0,0.99 eta=0.5/L,1/L lambda=0.1 curve_spacing=0 {ALL}"
    said = caption(run, "keys", f"{keys} epochs=99")
    assert f"solver.beta=0, where it is {descend(1, 0.1)[2]}; at 0.99 it does not get there" in said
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
    assert "The r2 is" in said and f"it is {number(best, 4)}" in said


def test_objectives(run):
    said = caption(run, "objectives", f"solver=exact objective=total,average lambda=0.001,1 {ALL}")
    average, total = (number(np.linalg.norm(ridge(lam).coef_)) for lam in (1, 0.01))
    assert f"λ = 1 gives ‖w‖ = {average} under average and {total} under total" in said


@pytest.mark.parametrize("lams", ["auto", "0.001*lambda_max..1*lambda_max"])
def test_path(run, lams):
    plot = draw(run(f"solver=exact penalty=l1 lambda={lams} zoom=none {ALL}", data=X, y=Y), "path")
    knots, order, _ = lars_path(X, Y - Y.mean(), method="lasso")
    assert f"λ_max = {number(2 * knots[0])} up" in plot.caption
    told, previous = plot.caption.split("enter: ")[1].split(". At")[0], np.inf
    for step in told.split("; "):
        names, lam = step.split(" by λ = ")
        entered = [
            f"x{j}"
            for j, knot in zip(order, knots, strict=False)
            if float(lam) < 2 * knot < previous
        ]
        assert (
            sorted(names.replace(" and", ",").split(", ")) == sorted(entered)
            or names == f"{len(entered)} features"
        )
        previous = float(lam)
    (counts,) = (line for line in plot.figure.axes[1].lines if line.get_marker() == "o")
    for at, drawn in counts.get_xydata()[:-1]:
        assert drawn == np.count_nonzero(Lasso(10**at / 2, tol=1e-10).fit(X, Y).coef_)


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
    assert f"at those levels, is {number(peer.intercept_, 4)}." in plot.caption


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
        LogisticRegression(C=1e12, tol=1e-10).fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
    )
    (no, false), (missed, found) = metrics.confusion_matrix(y[test], chance > 0.5)
    plot = draw(record, "classes")
    assert (
        f"Of the {missed + found} that are True, it finds {found}, and it takes {false} of the "
        f"{no + false} others" in plot.caption
    )
    precision, recall, _ = metrics.precision_recall_curve(y[test], chance)
    drawn = plot.figure.axes[1].lines[0].get_xydata().round(9).tolist()
    assert all(point in np.c_[recall, precision].round(9).tolist() for point in drawn)
    calibration = plot.figure.axes[0].lines[1].get_xdata()
    assert calibration == pytest.approx(np.sort(chance).reshape(8, 5).mean(axis=1), abs=1e-4)
