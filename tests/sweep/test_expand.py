"""`data.expand`: what each expansion finds, what it may not see, and where it travels."""

import json
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import SplineTransformer

from pipeline import api
from pipeline.data.expansion import learning
from pipeline.data.model import Model
from pipeline.errors import UserError
from pipeline.report.figures import effects, weights
from pipeline.sweep.table import expanding
from pipeline.sweep.table.workload import Workload

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Column")]
ALL = "data.expand=[log,calendar,splines,pairs,unscaled]"


def shops(n=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "money": np.exp(2 * rng.standard_normal(n)),
            "age": rng.uniform(-3, 3, n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "town": rng.choice(["Lyon", "Oslo", "Rome"], n),
            "size": rng.standard_normal(n),
        }
    )
    y = (
        np.log(table["money"])
        + 3 * np.cos(2 * table["age"])
        + 4 * (table["day"].dt.day_of_week == 6)
    )
    y += 3 * table["size"] * (table["town"] == "Oslo")
    return table.assign(y=y + 0.3 * rng.standard_normal(n))


def predicted(results, rows):
    return results.predict(rows)["prediction"].to_numpy()


def test_auto_keeps_what_the_target_is_made_of_and_says_so(run):
    results = run("solver=exact data.expand=auto", data=shops(), target="y")
    tried = results.summary["expansions"]
    assert [each["outcome"] for each in tried[:5]] == ["kept"] * 5
    assert tried[4]["expand"] == ["log", "calendar", "splines", "pairs"]
    assert results.best["test_loss"] < 0.2 < 10 < tried[0]["score"]
    assert_allclose(results.best["score"], expanding.chosen(tried)["score"], rtol=1e-4)
    assert "With data.expand=[log,calendar,splines,pairs" in results.verdict
    assert "data.expand=auto" not in results.verdict
    found = results.coefficients
    assert_allclose(found["day: weekday=Sun"] - found["day: weekday=Sat"], 4, atol=0.3)


def test_auto_adds_nothing_to_a_straight_line(run):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((200, 5))
    keys = {"data": X, "y": X.sum(axis=1) + rng.standard_normal(200)}
    plain = run("solver=exact", **keys)
    assert "`data.expand=auto`" in plain.verdict.splitlines()[-1]
    auto = api.extend(plain.folder, "data.expand=auto", **keys)
    assert auto.coefficients.equals(plain.coefficients) and "No expansion" in auto.verdict
    assert [each["expand"] for each in auto.summary["expansions"]] == [[], ["splines"], ["pairs"]]


def test_a_model_that_loses_to_the_mean_is_offered_auto_at_the_top(run):
    x = np.linspace(-1, 1, 200)[:, None]
    verdict = run("solver=exact", data=x, y=np.cos(6 * x[:, 0])).verdict
    assert "data.expand=auto" in verdict.splitlines()[0]


def test_a_comma_compares_expansions_and_a_list_joins_them(run):
    table = shops()
    both = run("solver=exact data.expand=none,splines,[splines,log]", data=table, target="y")
    best = both.trials.groupby("data.expand")["score"].min()
    assert best["[log,splines]"] < best["splines"] < best["none"]
    assert len(both.summary["winners"]) == 1 and both.best["data.expand"] == "[log,splines]"
    joined = run("solver=exact", data=table, target="y", data__expand=["log", "splines"])
    plain = run("solver=exact", data=table, target="y")
    assert_allclose([joined.best["score"], plain.best["score"]], best[["[log,splines]", "none"]])
    loser = both.trials.query("`data.expand` == 'none'")["score"].idxmin()
    assert_allclose(both.predict(table, trial=loser), plain.predict(table))


def test_splines_without_a_penalty_span_scikit_learns(run):
    table = shops()[["age", "y"]]
    keys = "solver=exact penalty=none data.test_fraction=0 data.expand=splines"
    results = run(keys, data=table, target="y")
    (spline,) = results.fitted().terms
    basis = SplineTransformer(knots=np.array(spline.knots)[:, None]).fit_transform(table[["age"]])
    peer = Ridge(1e-10).fit(basis, table["y"])
    assert_allclose(predicted(results, table), peer.predict(basis), atol=1e-4)


def test_no_fold_learns_from_the_targets_that_score_it(run):
    """If its predictions stay as they are, its squared error is a parabola in a change of them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((300, 30))).add_prefix("x")
    table["part"] = np.arange(300) % 3
    y = table["x0"] * table["x1"] + table.iloc[:, :8].sum(axis=1)
    change = 50 * table.iloc[:, 20:30].sum(axis=1) * (table["part"] == 0)
    keys = "solver=exact lambda=0.1 tol=1e-10 data.fold=part data.expand=[splines,pairs]"
    less, same, more = (run(keys, data=table, y=y + side * change) for side in (-1, 0, 1))
    assert set(more.coefficients.index) != set(same.coefficients.index)
    scores = [each.best["score_folds"][0] for each in (less, same, more)]
    assert_allclose(scores[0] - 2 * scores[1] + scores[2], 2 * (change**2).sum() / 100, rtol=1e-7)


def test_a_fold_is_scored_as_a_fit_of_its_own_pairs(run, monkeypatch):
    made, fits = [], Workload.fits
    monkeypatch.setattr(Workload, "fits", lambda *each: made.append(each[0]) or fits(*each))
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 20)), rng.standard_normal(200)
    results = run("solver=exact lambda=0.1 data.scale=none data.expand=pairs", data=X, y=y)
    rows, partition, expander = made[0].rows, made[0].partition, made[0].expander
    for fold, score in zip(partition.folds, results.best["score_folds"], strict=True):
        train, held = map(partition.rows, fold)
        own = expander.trained_on(train)
        assert set(own.terms) != set(expander.whole.terms)
        peer = Ridge(0.1 * len(train)).fit(own(rows.X[train]), rows.y[train])
        errors = peer.predict(own(rows.X[held])) - rows.y[held]
        assert_allclose(score, np.mean(errors**2), rtol=1e-5)


def test_the_test_rows_decide_nothing(run, tmp_path):
    found, test = [], shops(seed=1)
    for other in (test, test.assign(y=100 * test["size"] * test["age"], age=9 * test["age"])):
        other.to_csv(tmp_path / "test.csv", index=False)
        keys = f"solver=exact data.expand=auto data.test_path={tmp_path / 'test.csv'}"
        results = run(keys, data=shops(150), target="y")
        found.append((results.summary["expansions"], results.fitted().to_json()))
    assert found[0] == found[1]


@pytest.mark.parametrize("penalty", ["l2", "l1 lambda=1e-3", "none"])
def test_beyond_the_range_a_curve_goes_on_no_steeper_than_it_was(run, penalty):
    table = shops()
    results = run(f"solver=exact penalty={penalty} {ALL}", data=table, target="y")
    far = table.head(6).assign(money=[0, -5, 1e9, 1, 1, 1], age=[0, 0, 0, 6, -6, 0])
    far.loc[5, "day"] = pd.Timestamp("2024-06-01")
    assert np.abs(predicted(results, far)).max() < 2 * table["y"].abs().max()


def test_in_time_a_curve_stays_near_its_last_level(run):
    rng, t = np.random.default_rng(0), np.arange(600)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=600), "count": t**2})
    table["y"] = np.sin(t / 60) + 0.1 * rng.standard_normal(600)
    results = run(f"solver=exact lambda=0.001 {ALL}", data=table.head(500), target="y")
    assert results.split["kind"] == "time" and max(results.best["score_folds"]) < 5
    (knots, *_) = (term.knots for term in results.fitted().terms if hasattr(term, "knots"))
    assert knots[-1] >= (table["day"][499] - pd.Timestamp(0)).days  # the refit's, not training's
    assert np.abs(predicted(results, table[490:]) - table["y"][499]).max() < 1


@pytest.mark.parametrize("target", ["numbers", "counts", "shares", "two", "three"])
def test_the_saved_model_and_scikit_learns_take_raw_rows(run, target):
    table = shops(200)
    y = table.pop("y")
    y, loss = {
        "numbers": (y, "auto"),
        "counts": (np.exp(y / 5).round(), "poisson"),
        "shares": (1 / (1 + np.exp(-y / 3)), "logistic"),
        "two": (np.where(y > 0, "up", "down"), "auto"),
        "three": (pd.qcut(y, 3, ["a", "b", "c"]).astype(str), "auto"),
    }[target]
    table.loc[::7, "money"] = table.loc[::9, "day"] = table.loc[::11, "size"] = None
    results = run(f"solver=exact lambda=0.01 loss={loss} {ALL}", data=table, y=y)
    new = shops(50, seed=1).drop(columns="y")
    new.loc[:4, "age"], new.loc[3:6, "money"], new.loc[5:9, "day"] = None, None, None
    new.loc[10, ["money", "town", "size"]] = 0, "Bern", 40
    ours = results.predict(new)
    saved = Model.from_json(json.loads((results.folder / "model.json").read_text()))
    pd.testing.assert_frame_equal(saved.predict(new), ours)
    pickled = pickle.dumps(results.to_sklearn())
    assert b"pipeline.data" not in pickled
    theirs = pickle.loads(pickled)
    if target in ("two", "three"):
        assert list(theirs.predict(new)) == list(ours["prediction"])
        assert_allclose(theirs.predict_proba(new)[:, -1], ours.iloc[:, -1])
    else:
        assert_allclose(theirs.predict(new), ours["prediction"])


def test_hours_are_those_of_the_clock(run):
    when = pd.date_range("2024-03-01", periods=240, freq="h")
    table = pd.DataFrame({"when": when, "clock": (when + pd.Timedelta("3h")).strftime("%H:%M")})
    for column, hour in (("when", 8), ("clock", 11)):
        keys = "solver=exact lambda=1e-6 loss=squared data.time=none data.copies=none"
        keys += " data.expand=calendar"
        found = run(keys, data=table[[column]], y=5.0 * (when.hour == 8)).coefficients
        assert_allclose(found[f"{column}: hour={hour}"] - found[f"{column}: hour=7"], 5, 0.02)


def test_the_estimators_expand_sparse_and_dense_rows_alike():
    table = shops(200)
    X = table[["money", "age", "size"]].to_numpy() * (np.arange(200) % 4 > 0)[:, None]
    X[::13, 1] = np.nan
    model = api.SweepRegressor(lam=0.01, expand=["log", "splines", "pairs"])
    dense = model.fit(X, table["y"]).predict(X)
    assert len(model.features_) == len(model.coef_) > 20 and model.features_[0].startswith("log(")
    assert_allclose(model.results_.to_sklearn().predict(X), dense)
    rows = sparse.csr_array(X)
    assert_allclose(model.fit(rows, table["y"]).predict(rows), dense, atol=1e-4)


def test_a_stored_sweep_keeps_its_choice(run, monkeypatch):
    class Impatient(api.Observer):
        def progress(self, round, done, total):
            if done:
                raise KeyboardInterrupt

    given = {"data": shops(150).drop(columns="y"), "y": shops(150)["y"]}
    whole = run("solver=exact data.expand=auto", **given)
    with pytest.raises(KeyboardInterrupt):
        run("solver=exact data.expand=auto name=cut", observer=Impatient(), **given)
    monkeypatch.setattr(expanding, "attempts", None)
    resumed = api.resume(output_dir=whole.folder.parents[1], **given)
    pd.testing.assert_frame_equal(resumed.trials, whole.trials)
    assert api.rerun(whole.folder, **given).comparison.identical
    more = api.extend(whole.folder, "solver=gd", "data.expand=none", **given)
    assert more.summary["expansions"] == whole.summary["expansions"]
    assert more.trials["data.expand"].nunique() == 2


def test_auto_holds_one_expanded_table_at_a_time(run, monkeypatch):
    alive, counts, fits = weakref.WeakSet(), [], Workload.fits

    def counting(workload, loss):
        alive.add(workload)
        counts.append(len(alive))
        return fits(workload, loss)

    monkeypatch.setattr(Workload, "fits", counting)
    run("solver=exact lambda=0.1 data.expand=auto", data=shops(100).drop(columns="day"), target="y")
    assert max(counts) == 1


def test_too_many_features_are_refused_and_auto_goes_without_them(run, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_ADDED", 16)
    table = shops().drop(columns="day")
    fewer = run("solver=exact lambda=0.1 data.expand=splines", data=table, target="y")
    assert {len(spline.knots) for spline in fewer.fitted().terms} == {4}
    monkeypatch.setattr(learning, "_MOST_ADDED", 8)
    with pytest.raises(UserError, match="room for 8 more features"):
        run("data.expand=splines", data=table, target="y")
    auto = run("solver=exact lambda=0.1 data.expand=auto", data=table, target="y")
    assert "too large to try splines" in auto.verdict


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("data.expand=spline", "Give none, auto, or some of log"),
        ("data.expand=[auto,log]", r"\[auto,log\] is not understood"),
        ("data.expand=auto validation=none", "chooses by validation"),
    ],
)
def test_what_cannot_be_meant_is_refused(run, keys, message):
    with pytest.raises(UserError, match=message):
        run(keys)


def test_an_expansion_that_no_column_suits_is_named(run):
    assert (
        "No column suits data.expand=calendar" in run("solver=exact data.expand=calendar").verdict
    )


def test_an_effect_is_what_its_column_does_to_the_prediction(run):
    results = run("solver=exact data.expand=[log,calendar,splines]", data=shops(), target="y")
    curves = dict(list(effects.plot(results).data.groupby("column")))
    assert set(curves) == {"money", "age", "size", "day", "day: weekday", "day: month"}
    for name in ("money", "age"):
        values = curves[name]["value"].astype(float).tolist()
        rows = shops().loc[[0] * (len(values) + 1)].assign(**{name: [*values, None]})
        *each, average = predicted(results, rows)
        assert_allclose(curves[name]["effect"], each - average, atol=1e-9)
    assert curves["day: weekday"].set_index("value")["effect"].idxmax() == "Sun"
    assert set(weights.plot(results).data["feature"]) < {"town=Lyon", "town=Oslo", "town=Rome"}
