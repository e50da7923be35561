"""`loss=logistic` on shares of trials."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pipeline.errors import UserError


def batches(most=12):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(1, 1, 80), "trials": rng.integers(1, most, 80)})
    hits = rng.binomial(table["trials"], 1 / (1 + np.exp(2 - 1.5 * table["dose"])))
    return table.assign(y=hits / table["trials"], part=np.arange(80) % 4)


@pytest.mark.parametrize(
    "keys", ["solver=exact penalty=none", "solver=exact penalty=l1", "eta=1/L epochs=2000"]
)
@pytest.mark.parametrize("halves", [False, True])
def test_proportions_equal_their_trials_written_out(run, keys, halves):
    table = batches()
    if halves:  # just two values, which are still no classes
        table = table.assign(trials=2, y=0.5 * (table["y"] > 0.3))
    single = table.loc[table.index.repeat(table["trials"])]
    single["y"] = 1 * (
        single.groupby(level=0).cumcount() < (single["y"] * single["trials"]).round()
    )
    keys += " loss=logistic lambda=0.01 tol=1e-9 data.fold=part"
    shares = run(f"{keys} data.weight=trials", data=table, target="y")
    rows = run(keys, data=single.drop(columns="trials"), target="y")
    assert_allclose(shares.coefficients, rows.coefficients, rtol=1e-5)
    for key in ("val_loss", "final_objective"):
        assert_allclose(shares.best[key], rows.best[key], rtol=1e-5)
    assert_allclose(shares.predict(table)["prediction"], rows.predict(table)["probability"], 1e-5)


def test_the_verdict_names_the_loss_for_a_proportion(run):
    verdict = run("solver=exact data.weight=trials", data=batches(), target="y").verdict
    assert "If it is a proportion, use loss=logistic" in verdict


def test_percentages_are_refused(run):
    with pytest.raises(UserError, match="or proportions from 0 to 1"):
        run("loss=logistic", data=batches().assign(y=lambda t: 99.5 * t["y"]), target="y")
