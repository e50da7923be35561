"""Splits by time, group and copies, against scikit-learn's splitters and simulated futures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import gmean
from sklearn import model_selection as peers
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import api
from pipeline.data.dataset import load
from pipeline.data.memory import InMemory
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.folds import Folds
from pipeline.data.splitting.splitters import Holdout, KFold, ScikitLearn, divide
from pipeline.data.wording import number
from pipeline.errors import UserError
from pipeline.report import page
from tests.report.reading import figure_names

EXACT = "solver=exact lambda=0.1"


def walk(n=200, seed=0, d=8):
    """Unrelated random walks, which seem to explain one another."""
    steps = np.random.default_rng(seed).standard_normal((n, d + 1)).cumsum(axis=0)
    table = pd.DataFrame(steps, columns=[*(f"x{j}" for j in range(d)), "y"])
    return table.assign(day=pd.date_range("2020-01-01", periods=n).astype(str))


def herds(groups=40, size=6, seed=0, d=30):
    """Features that mostly tell the herd, and a target that mostly depends on it."""
    rng = np.random.default_rng(seed)
    herd = np.repeat(np.arange(groups), size)
    own = rng.standard_normal((groups, d + 1))[herd] + 0.1 * rng.standard_normal((len(herd), d + 1))
    table = pd.DataFrame(own, columns=[*(f"x{j}" for j in range(d)), "y"])
    return table.assign(herd=[f"H{i}" for i in herd])


def loaded(table, y=None, **keys):
    return load(DataSpec(source=InMemory(table, y), target=None if y is not None else "y", **keys))


def sides(data, splitter=KFold(5)):  # noqa: B008
    """The table's positions on both sides of each fold, and then of the test."""
    found = divide(splitter, data.train, data.encoder.classes is not None, 0)
    train = data.train.lines - 1
    folds = [tuple(train[found.rows(side)] for side in fold) for fold in found.folds]
    return folds + [(train, data.test.lines - 1)] * (len(data.test.y) > 0)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("n", [47, 200])
@pytest.mark.parametrize("splitter", [KFold(5), ScikitLearn(peers.TimeSeriesSplit(5))], ids=type)
def test_a_table_in_the_order_of_a_date_is_split_as_by_time_series_split(n, newest_first, splitter):
    table = walk(n)[:: -1 if newest_first else 1]
    *folds, (train, test) = (
        [table.index[side] for side in f] for f in sides(loaded(table), splitter)
    )
    assert list(test) == list(range(n - round(n / 5), n))
    for ours, theirs in zip(folds, peers.TimeSeriesSplit(5).split(train), strict=True):
        assert [list(side) for side in ours] == [list(side) for side in theirs]


@pytest.mark.parametrize("keys", [{"time": "none"}, {}], ids=["switched off", "shuffled"])
def test_other_tables_keep_the_plain_random_draw(keys):
    table = walk() if keys else walk().sample(frac=1, random_state=0)
    expected = np.sort(np.random.default_rng(0).permutation(200)[:40])
    assert_array_equal(loaded(table, **keys).test.lines - 1, expected)


@pytest.mark.parametrize(
    "spelt",
    [lambda t: 1990 + t, lambda t: [f"{1990 + i // 12}M{i % 12 + 1}" for i in t]],
    ids=["years", "periods"],
)
@pytest.mark.parametrize(
    "splitter", [KFold(5), Holdout(0.3), ScikitLearn(peers.TimeSeriesSplit(3))], ids=type
)
def test_rows_of_one_moment_stay_on_one_side_whatever_their_order(spelt, splitter):
    moment = np.random.default_rng(0).integers(23, size=200)
    data = loaded(walk().assign(day=spelt(moment)), time="day", drop=("day",))
    assert all(moment[train].max() < moment[held].min() for train, held in sides(data, splitter))


@pytest.mark.parametrize(
    "splitter",
    [KFold(5), Holdout(0.3), *map(ScikitLearn, [peers.GroupKFold(4), peers.ShuffleSplit(3)])],
    ids=lambda splitter: type(getattr(splitter, "splitter", splitter)).__name__,
)
def test_no_group_is_on_both_sides_however_it_is_typed(splitter):
    table = herds().sample(frac=0.7, random_state=0)
    typed = table.assign(
        herd=np.where(table["x0"] > table["x1"], table["herd"], table["herd"].str.lower() + " ")
    )
    data, herd = loaded(typed, group="herd"), table["herd"].to_numpy()
    assert not any(name.startswith("herd") for name in data.encoder.features)
    assert all(set(herd[train]).isdisjoint(herd[held]) for train, held in sides(data, splitter))


def test_group_folds_are_as_even_as_those_of_group_k_fold():
    table = herds(60).sample(frac=0.5, random_state=1)
    ours = [held for _, held in sides(loaded(table, group="herd", test_fraction=0))]
    theirs = [held for _, held in peers.GroupKFold(5).split(table, groups=table["herd"])]
    assert sorted(np.concatenate(ours)) == list(range(len(table)))
    assert np.ptp([*map(len, ours)]) <= np.ptp([*map(len, theirs)]) + 6


def test_own_folds_score_as_predefined_split_does(run):
    table = walk().drop(columns="day").assign(part=np.arange(200) * 7 % 4 - 1)
    results = run(f"{EXACT} data.fold=part", data=table, target="y")
    X, y, errors = table.drop(columns=["y", "part"]), table["y"], []
    for train, held in peers.PredefinedSplit(table["part"]).split():
        peer = make_pipeline(StandardScaler(), Ridge(0.1 * len(train))).fit(X.iloc[train], y[train])
        errors.append(np.mean((peer.predict(X.iloc[held]) - y[held]) ** 2))
    assert_allclose(results.best["score_folds"], errors, rtol=1e-5)
    assert "split by 'part': none to test on, and 200 in 3 folds." in results.verdict
    stored = pd.read_parquet(results.folder / "split.parquet")
    assert_array_equal(stored["fold"], table["part"][stored["row"] - 1] + 1)


@given(seed=st.integers(0, 10_000), key=st.sampled_from(["time", "group"]), fit=st.integers(0, 5))
def test_a_fit_learns_nothing_from_a_later_row_or_another_sides_group(seed, key, fit):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((90, 3)), columns=["a", "b", "y"])
    table = table.assign(town=rng.choice(["Lyon", "Oslo"], 90), unit=rng.integers(20, size=90))
    table.loc[rng.random(90) < 0.2, "a"] = np.nan

    def learnt(table):
        data = loaded(table, **{key: "unit"})
        folds = Folds(
            data.train.X, data.train.y, KFold(5).partition(data.train, False, 0), "standard", True
        )
        split = [*folds.splits, folds.full][fit]
        used = split.factor != 0
        names = np.array(data.encoder.features)[used].tolist()
        return sides(data)[fit][0], names, split.train.design.written_out()[:, [*used, True]], data

    train, names, X, _ = learnt(table)
    others = ~table["unit"].isin(table["unit"][train])
    assert key == "group" or table["unit"][train].max() < table["unit"][others].min()
    table.loc[others, ["a", "b", "y"]] = 50 + 9 * rng.standard_normal((others.sum(), 3))
    table.loc[others, "town"] = "Rome"
    _, names_now, X_now, data = learnt(table)
    assert names_now == names and ("town=Rome" in data.encoder.features) == (fit < 5)
    assert_allclose(X_now, X, atol=1e-9)


@pytest.mark.parametrize("kind", ["walks", "herds"])
def test_the_reported_loss_holds_for_new_rows_where_a_random_split_is_far_off(run, kind):
    losses = {}
    for seed in range(20):
        table = walk(288, seed) if kind == "walks" else herds(100, seed=seed)
        known, new = table[:240], table[240:]
        ways = ("", "data.time=none") if kind == "walks" else ("data.group=herd", "data.drop=herd")
        for way in ways:
            results = run(f"solver=exact {way}", data=known, target="y")
            error = np.mean((results.predict(new)["prediction"] - new["y"]) ** 2)
            losses.setdefault(way, []).append((error, results.best["test_loss"]))
    # Geometric means, since a random walk's losses have a long tail.
    ours, random = (np.divide(*gmean(losses[way])) for way in ways)
    assert 1 / 1.5 < ours < 1.5 and random > 4


@pytest.mark.parametrize("keys", ["", "solver=exact objective=total", "eta=1/L epochs=5000"])
@pytest.mark.parametrize("news", ["none", "a gap", "a level"])
def test_the_saved_model_of_a_split_by_time_is_fitted_on_all_rows(run, keys, news):
    table = walk(d=3).assign(town=np.resize(["Lyon", "Oslo"], 200))
    if news != "none":
        table.loc[190:, "x0" if news == "a gap" else "town"] = np.nan if news == "a gap" else "Rome"
    lam = 16 if "total" in keys else 0.1
    results = run(f"lambda={lam} data.drop=day {keys}", data=table, target="y")
    X = pd.get_dummies(table.drop(columns=["day", "y"]).fillna({"x0": table["x0"].mean()}))
    peer = make_pipeline(StandardScaler(), Ridge(0.1 * 200)).fit(X, table["y"])
    with pytest.warns(UserWarning) if news == "a gap" else np.errstate():
        assert_allclose(results.predict(table)["prediction"], peer.predict(X), atol=1e-3)
    assert "Ridge(alpha=20" in results.summary["scikit_learn"] and "all 200 rows" in results.verdict
    plain = run(f"lambda={lam} data.drop=day refit=false {keys}", data=table, target="y")
    assert plain.best["test_loss"] == results.best["test_loss"] and not plain.summary["refit"]


def test_a_winner_that_stopped_early_is_refitted_by_the_same_steps(run):
    keys = "eta=0.1/L lambda=0.1 epochs=7 init=normal data.time=none"
    refitted = run(f"{keys} refit=true", data=walk(), target="y")
    whole = run(f"{keys} data.test_fraction=0", data=walk(), target="y")
    assert_allclose(refitted.predict(walk()), whole.predict(walk()))


def test_a_wild_test_cell_does_not_decide_the_saved_model(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((200, 2)), walk()["day"].astype("M8[s]"), ["a", "b"])
    table["y"] = table["a"] + 2 * table["b"] + rng.standard_normal(200)
    table.iloc[190, 1] = 9999
    results = run("solver=exact", data=table, target="y")
    slope = np.diff(results.predict(pd.DataFrame({"a": 0, "b": [0, 1]}))["prediction"])
    assert slope == pytest.approx(2, abs=0.3) and "far-off test cells" in results.verdict


@pytest.mark.parametrize(
    "dated",
    [
        lambda t, when: t.set_index(when.tz_localize("Asia/Tokyo")),
        lambda t, when: t.set_index([np.arange(200), when.to_period("Q").rename("quarter")]),
        lambda t, when: t.assign(when=when.to_period("D")),
        lambda t, when: t.assign(when=when.to_period("Q").astype(str)),
        lambda t, when: t.assign(Date=when.strftime("%Y%m%d").astype(int)),
    ],
    ids=["index", "level", "periods", "quarters", "digits"],
)
def test_dates_are_found_as_people_keep_them(dated):
    table = dated(walk().drop(columns="day"), pd.date_range("1970-01-01", periods=200, freq="QS"))
    data = loaded(table)
    assert list(data.test.lines) == list(range(161, 201))
    assert_array_equal(loaded(table, time=data.train.ties.column).test.y, data.test.y)


def test_a_splitter_that_shuffles_the_past_into_the_future_gets_a_caution(run, tmp_path):
    (tmp_path / "validation").mkdir()
    (tmp_path / "validation/mixed.yaml").write_text(
        "_target_: sklearn.model_selection.ShuffleSplit"
    )
    results = run("solver=exact validation=mixed", data=walk(), target="y", config_dir=tmp_path)
    assert results.verdict.splitlines()[0].endswith("run again with validation=kfold.")


def test_a_test_file_is_never_fitted_on(run, tmp_path):
    walk()[:150].to_csv(tmp_path / "a.csv", index=False)
    walk()[150:].to_csv(tmp_path / "b.csv", index=False)
    results = run(
        f"{EXACT} refit=true data.test_path={tmp_path}/b.csv", data=tmp_path / "a.csv", target="y"
    )
    error = np.mean((results.predict(walk()[150:])["prediction"] - walk()["y"][150:]) ** 2)
    assert results.best["test_loss"] == pytest.approx(error) and not results.summary["refit"]
    assert api.rerun(results.folder).comparison.identical


def test_total_scores_folds_of_any_size_as_average_does(run):
    keys = "epochs=30 eta=0.08 lambda=0.1", "epochs=30 objective=total eta=0.0005 lambda=16"
    average, total = (run(each, data=walk(), target="y").best["score_folds"] for each in keys)
    assert_allclose(total, average)


def test_a_panel_is_cut_at_one_moment_for_all_its_groups(run):
    table = herds(25, 12, d=2).assign(
        year=np.tile(np.arange(12), 25), herd=np.repeat(np.arange(25), 12)
    )
    data = loaded(table, time="year", group="herd")
    for train, held in sides(data):
        assert table["year"][train].max() < table["year"][held].min()
        assert table["herd"][train].nunique() == table["herd"][held].nunique() == 25
    assert "herd=24" in data.encoder.features
    verdict = run("solver=exact data.time=year data.group=herd", data=table, target="y").verdict
    assert verdict.splitlines()[0].endswith("data.group=herd data.time=none.")


@pytest.mark.parametrize(
    ("table", "keys", "advice"),
    [
        (herds(), "", "data.group=herd"),
        (herds(), "data.drop=herd", "data.group=herd"),
        (herds().assign(herd=np.repeat(np.arange(40) * 17 % 41, 6)), "", "data.group=herd"),
        (herds().rename(columns={"herd": "my farm"}), "", "'data.group=my farm'"),
        (walk().sample(frac=1, random_state=0), "", "data.time=day"),
        (walk(), "data.time=none data.drop=day", "data.time=day"),
        (walk().assign(f=np.arange(200) % 4), "data.fold=f", "data.time=day data.fold=null"),
    ],
    ids=[
        "labels",
        "dropped",
        "numbers",
        "quoted",
        "shuffled dates",
        "time switched off",
        "own folds",
    ],
)
def test_the_verdict_opens_with_a_split_under_which_the_winner_is_much_worse(
    run, table, keys, advice
):
    results = run(f"solver=exact {keys}", data=table, target="y")
    first, (other,) = results.verdict.splitlines()[0], results.summary["other_splits"]
    assert first.startswith("Caution") and first.endswith(f"{advice}.")
    assert number(results.best["val_loss"], 4) in first and number(other["val_loss"], 4) in first


def test_the_second_score_is_that_of_the_winner_under_the_other_split(run):
    other = run(f"{EXACT} data.drop=herd data.test_fraction=0", data=herds(), target="y")
    grouped = run(f"{EXACT} data.group=herd data.test_fraction=0", data=herds(), target="y")
    assert other.summary["other_splits"][0]["val_loss"] == pytest.approx(
        grouped.best["val_loss"], rel=0.3
    )
    assert not grouped.summary["other_splits"]


@pytest.mark.parametrize("seed", range(5))
def test_harmless_identifiers_and_dates_raise_no_alarm(run, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((150, 5)), columns=[*"abcde"])
    table["y"] = table["a"] + rng.standard_normal(150)
    table = table.assign(user_id=rng.integers(30, size=150), born=rng.permutation(walk(150)["day"]))
    results = run("solver=exact", data=table, target="y")
    assert len(results.summary["other_splits"]) == 2 and "Caution" not in results.verdict


@pytest.mark.parametrize("form", ["plain", "counted", "numbered", "named", "sparse", "classes"])
def test_copies_stay_on_one_side(form):
    rng = np.random.default_rng(0)
    X, origin = rng.standard_normal((60, 12)), rng.permutation(np.arange(180) // 3)
    y = (rng.standard_normal(60) if form != "classes" else rng.random(60) < 0.4)[origin]
    table = sparse.csr_array((X > 0.3)[origin]) if form == "sparse" else pd.DataFrame(X[origin])
    if form == "sparse":
        table = sparse.hstack([table, sparse.csr_array((rng.random((60, 200)) < 0.05)[origin])])
    if form in ("counted", "named"):
        table.insert(0, "id", [i if form == "counted" else f"r{i}" for i in range(180)])
    if form == "numbered":
        table["id"] = 7 * rng.permutation(180)
    for splitter in (KFold(5), Holdout(0.3), ScikitLearn(peers.ShuffleSplit(2))):
        found = sides(loaded(table, y), splitter)
        assert all(set(origin[train]).isdisjoint(origin[held]) for train, held in found)
    assert loaded(table, y, copies="none").train.ties.kind == "none"


@pytest.mark.parametrize("kind", ["few labels", "attributes of a level", "mostly zeros"])
def test_rows_that_repeat_by_chance_are_no_copies(kind):
    rng = np.random.default_rng(0)
    X = {
        "few labels": rng.integers(3, size=(2000, 6)),
        "attributes of a level": rng.standard_normal((100, 20))[rng.integers(100, size=2000)],
        "mostly zeros": rng.random((2000, 40)) < 0.03,
    }[kind]
    assert loaded(1.0 * X, rng.random(2000) < 0.4).train.ties.kind == "none"


@pytest.mark.parametrize("seed", range(6))
def test_the_test_rows_have_the_classes_shares(seed):
    y = np.arange(200) < 6 + 20 * (seed % 2)
    data = loaded(walk().drop(columns=["day", "y"]), y, seed=seed)
    assert (data.test.y.sum(), len(data.test.y)) == (round(y.sum() / 5), 40)


def test_a_class_that_is_too_rare_gets_a_message(run):
    X = walk().drop(columns=["day", "y"])
    results = run(EXACT, data=X, y=np.arange(200) % 100 == 0)
    notes = " ".join(results.summary["data"]["notes"])
    assert "No test row is of the class 'True'" in notes and "In 3 of 5 folds" in notes
    with pytest.raises(UserError, match="too rare to be both learnt and validated"):
        run(EXACT, data=X, y=np.arange(200) == 0)


def test_folds_before_the_first_row_of_a_class_are_left_out(run):
    table = walk(d=2).assign(y=(np.arange(200) > 60) & (np.arange(200) % 3 == 0))
    results = run(f"{EXACT} data.drop=day", data=table, target="y")
    X, y = table[["x0", "x1"]], table["y"]
    assert "in 3 folds" in results.verdict
    peer = make_pipeline(StandardScaler(), LogisticRegression(alpha=0.2 * 134, tol=1e-10))
    chance = peer.fit(X[:134], y[:134]).predict_proba(X[134:160])[np.arange(26), 1 * y[134:160]]
    assert results.best["score_folds"][-1] == pytest.approx(-np.log(chance).mean(), rel=1e-4)


def test_a_missing_date_goes_with_the_row_above_it():
    table = walk()
    table.loc[[5, 170], "day"] = None
    data = loaded(table)
    assert list(data.test.lines) == list(range(161, 201))
    assert any("'day' is missing in 2 rows, first in row 6" in note for note in data.notes)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"t": [None, *np.arange(239) * 37 % 50]}, "data.time=t", "row 1 .* has no time"),
        ({"t": 2020}, "data.time=t", "all rows have the same 't'"),
        ({"t": np.arange(240) // 200}, "data.time=t", r"Too few moments of 't' in training \(1\)"),
        ({}, "data.time=herd", "holds text with no order, such as 'H0'"),
        ({}, "data.time=y", "names the target"),
        ({}, "data.group=hred", "data.group: .* Did you mean 'herd'"),
        ({"herd": "A"}, "data.group=herd", "one group cannot be split"),
        ({"herd": np.arange(240) % 4}, "data.group=herd", r"groups of 'herd' in training \(3\)"),
        ({"herd": [None, *range(239)]}, "data.group=herd", "row 1 .* has no group"),
        ({}, "data.fold=herd validation=holdout", "goes with validation=kfold"),
        ({}, "data.fold=herd data.group=herd", "already says which rows stay together"),
        (
            {"y": np.arange(240) > 220, "t": range(240)},
            "data.time=t",
            "one class .* no training row",
        ),
        ({}, "refit=maybe", "refit=maybe is not allowed"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused_with_its_cause(run, change, keys, message):
    with pytest.raises(UserError, match=message):
        run(keys, data=herds(d=2).assign(**change), target="y")


def test_the_report_draws_a_split_by_time_and_its_errors(run):
    table = walk()
    results = run(f"{EXACT} data.drop=day refit=false", data=table, target="y")
    assert "split by time ('day'): the latest 40, from 2020-06-09, to test on" in results.verdict
    assert "over_time" in figure_names(page.build(results))
    periods = pd.read_csv(results.folder / "tables/over_time.csv")
    errors = (results.predict(table)["prediction"] - table["y"]).to_numpy()[160:] ** 2
    assert_allclose(periods["loss"][periods["part"] == "test"], errors.reshape(8, 5).mean(axis=1))
    folds = periods[periods["part"] == "validation"]
    assert np.average(folds["loss"], weights=folds["rows"]) == pytest.approx(
        results.best["val_loss"]
    )


def test_an_estimators_caution_is_of_the_table_as_it_was_fitted():
    table = herds().assign(herd=np.repeat(np.arange(40) * 17 % 41, 6)).astype(float)
    y = table.pop("y")
    X = table.to_numpy(copy=True)
    model = api.SweepRegressor().fit(pd.DataFrame(X, columns=table.columns, copy=False), y)
    X[:] = 0.0
    assert model.results_.verdict == api.SweepRegressor().fit(table, y).results_.verdict
    assert model.results_.verdict.startswith("Caution")
