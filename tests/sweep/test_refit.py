"""What is saved after the test rows join in was checked, and is what the verdict describes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def days(n=100):
    """The last fifth are the test rows of `data.time=day`."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": np.arange(n), "a": rng.standard_normal(n)})
    return table.assign(shop=np.resize(["p", "q"], n), y=table["a"] + rng.standard_normal(n))


BY_TIME = "data.time=day data.drop=day"


@pytest.mark.parametrize("n", [100, 5000])
def test_steps_that_blow_up_on_a_late_level_are_not_saved(run, n):
    table = days(n).assign(y=lambda t: np.exp(t["y"] / 3))
    table.loc[n - 1, ["shop", "y"]] = "new", 25.0
    keys = f"{BY_TIME} loss=gamma solver=momentum epochs=15 eta=1/L lambda=1e-4 tol=1e-12"
    results, plain = (run(f"{keys} refit={r}", data=table, target="y") for r in ("true", "false"))
    assert results.summary["refit_rejected"] == "worse"
    assert results.summary["refit"] is None and "lacks the test rows" in results.verdict
    assert results.coefficients.equals(plain.coefficients)


@pytest.mark.parametrize("early", [np.nan, 3.0, "same"], ids=["empty", "constant", "one level"])
def test_a_column_that_validation_never_saw_gets_no_weight(run, early):
    table = days()
    late = np.where(table["y"] > 0, "up", "down") if early == "same" else table["y"]
    table["z"] = np.where(table["day"] < 80, early, late)
    results = run(f"{BY_TIME} solver=exact lambda=0.1", data=table, target="y")
    X = pd.get_dummies(table[["a", "shop"]])
    peer = make_pipeline(StandardScaler(), Ridge(0.1 * 100)).fit(X, table["y"])
    assert_allclose(results.predict(table)["prediction"], peer.predict(X), atol=1e-6)


def test_the_columns_that_are_counted_are_the_saved_models(run):
    table = days()
    table.loc[90:, "shop"] = np.resize(["r", "s"], 10)
    table["y"] += 5 * (table["shop"] == "r")
    results = run(f"{BY_TIME} solver=exact penalty=l1 lambda=0.05,0.2", data=table, target="y")
    assert results.coefficients["shop=r"] > 0 and results.coefficients["a"] != 0
    assert "keeps 2 of 2 columns" in results.verdict
