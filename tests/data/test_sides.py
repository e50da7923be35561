"""What must not depend on the split, and what the two sides of one share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import api
from pipeline.data.dataset import load
from pipeline.data.memory import InMemory
from pipeline.data.spec import DataSpec
from pipeline.data.splitting.overlap import Overlap
from pipeline.errors import UserError

QUICK = {"solver": "exact", "tracking": "none", "report": False}


def in_memory(table, **keys):
    return load(DataSpec(source=InMemory(table, None), target="y", **keys))


def visits(n=120, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "patient": [f"{i // 4:03}" for i in range(n)],
            "ward": rng.choice(["a", "b", "c"], n),
            "x": np.where(np.arange(n) % 9, rng.standard_normal(n), np.nan),
            "y": rng.standard_normal(n),
        }
    )


@pytest.fixture
def overlap(loaded, write):
    def overlap(train, test, **keys):
        path = write(test.to_csv(index=False), "test.csv")
        return loaded(train.to_csv(index=False), test_path=path, **keys).overlap

    return overlap


@pytest.mark.parametrize("spelt", [float, "${}".format], ids=["numbers", "text"])
def test_a_third_value_makes_the_target_numbers_on_whichever_side_it_falls(spelt):
    table = pd.DataFrame({"x": np.arange(20.0), "y": [spelt(y) for y in [2, *[0, 1] * 9, 0]]})
    found = [in_memory(table, seed=seed) for seed in range(12)]
    assert {2 in data.test.y for data in found} == {True, False}
    assert all(data.encoder.classes is None for data in found)


def test_with_an_exposure_a_test_file_may_hold_a_count_that_training_lacks(loaded, write):
    train, test = "x,years,y\n1,1,0\n2,1,1\n3,2,0\n", write("x,years,y\n1,1,2\n", "test.csv")
    assert list(loaded(train, test_path=test, exposure="years").test.y) == [2]
    with pytest.raises(UserError, match="just the values '0', '1'"):
        loaded(train, test_path=test)


def test_a_forward_fold_with_only_zeros_to_learn_from_is_left_out(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.standard_normal(120)}, pd.date_range("2020", periods=120))
    y = rng.poisson(np.exp(1 + X["x"].to_numpy() / 2)) * (np.arange(120) >= 25)
    keys = {"loss": "poisson", "penalty": "none", "data__test_fraction": 0, "tol": 1e-10}
    ours = api.run(data=X, y=y, output_dir=tmp_path, **keys, **QUICK).best["val_loss"]
    peer = make_pipeline(StandardScaler(), PoissonRegressor(alpha=0, tol=1e-10))
    theirs = [
        mean_poisson_deviance(y[held], peer.fit(X.iloc[train], y[train]).predict(X.iloc[held]))
        for train, held in list(TimeSeriesSplit(5).split(X))[1:]
    ]
    assert_allclose(ours, np.mean(theirs), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "first", "step", "timed"),
    [
        ("date", 45_292, 1, True),
        ("OrderDate", 45_292.25, 0.5, True),
        ("sale_date", 1.7e9, 3600, True),
        ("date", 1.7e12, 1e6, True),
        ("price", 45_292, 1, False),
        ("candidate_votes", 45_292, 1, False),
        ("accommodates", 1, 1, False),
    ],
)
def test_dates_that_are_saved_as_numbers_split_by_time(name, first, step, timed):
    data = in_memory(visits(50)[["x", "y"]].assign(**{name: first + step * np.arange(50)}))
    assert (list(data.test.lines) == list(range(41, 51))) == timed


def test_the_groups_that_a_test_file_shares_are_counted(overlap):
    train, later = visits(), visits(160, seed=1)
    assert overlap(train, later[100:], group="patient") == Overlap(0, 5, 15)
    assert overlap(train, later[120:], group="patient") == Overlap(0, 0, 10)
    assert overlap(train, later.drop(columns="patient"), group="patient") == Overlap(0, 0, 0)


@pytest.mark.parametrize("levels", [3, 600], ids=["dense", "sparse"])
def test_the_rows_that_a_test_file_shares_are_counted(overlap, levels):
    train, new = (visits(1200, seed).drop(columns="patient") for seed in (0, 1))
    train["ward"] = [f"w{i % levels}" for i in range(1200)]
    assert overlap(train, train[::-1]).rows == 1200
    assert overlap(train, pd.concat([new[:30], train[:7], new[:30]])).rows == 7
    assert overlap(train.dropna(), pd.concat([new.dropna(), train[1:2]])).rows == 1
    assert overlap(train, new).rows == 0


def test_rows_that_repeat_by_nature_are_shared_only_if_the_file_is_the_same(overlap):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.choice([*"abcd"], (600, 3)), columns=[*"uvw"])
    rows["y"] = rng.integers(2, size=600)
    assert overlap(rows[:300], rows[300:]).rows == 0
    assert overlap(rows, rows).rows == 600


def test_the_verdict_opens_with_what_the_test_file_shares(run, write):
    train, keys = visits(), "solver=exact lambda=0.1 data.target=y data.group=patient"

    def verdict(test):
        files = write(train.to_csv(index=False)), write(test.to_csv(index=False), "test.csv")
        return run(keys, data=files[0], data__test_path=files[1]).verdict

    new = visits(160, seed=1)[120:]
    rows, groups, *_ = verdict(pd.concat([train[:10], new])).splitlines()
    assert rows.startswith("Caution: training has a copy of 10 of the test file's 50 rows")
    assert groups.startswith("Caution: training has rows of 3 of the test file's 13 groups")
    assert "test file's" not in (apart := verdict(new)) and "a file of 40 rows." in apart
    assert "whose groups are unknown" in verdict(new.drop(columns="patient"))
