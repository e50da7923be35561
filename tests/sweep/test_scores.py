"""Scores at their edges: a fold that lacks a class, an overflow, a far-off test cell."""

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.errors import UserError


def with_a_rare_class(classes):
    """The last class has three rows, so two of the five folds lack it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((60, 2)), columns=["a", "b"])
    y = np.r_[[classes - 1] * 3, rng.integers(classes - 1, size=57)]
    return table.assign(y=[f"c{c}" for c in y], fold=np.arange(60) % 5)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_log_loss_as_a_metric_is_the_loss_though_a_fold_lacks_a_class(run, classes):
    keys = "solver=exact lambda=0.1 data.fold=fold metric=neg_log_loss"
    best = run(keys, data=with_a_rare_class(classes), target="y").best
    assert best["score"] == pytest.approx(best["val_loss"], rel=1e-9)


@pytest.mark.parametrize(("classes", "metric"), [(2, "roc_auc"), (4, "roc_auc_ovr")])
def test_a_metric_that_needs_every_class_in_every_fold_says_so(run, classes, metric):
    with pytest.raises(UserError, match=r"a fold (lacks|has too few)"):
        run(f"data.fold=fold metric={metric}", data=with_a_rare_class(classes), target="y")


def test_a_sweep_whose_only_score_overflows_has_a_verdict_and_resumes(run, tmp_path):
    x = np.r_[np.linspace(0, 1, 20), 1000 + np.arange(5)]
    table = pd.DataFrame({"x": x, "y": np.exp(2 * (x % 2)), "fold": np.where(x > 1, 0, -1)})
    table.to_csv(tmp_path / "rows.csv", index=False)
    keys = "loss=poisson solver=exact penalty=none data.fold=fold"
    results = run(keys, data=tmp_path / "rows.csv", target="y")
    assert results.best is None and "finite score" in results.verdict
    assert api.resume(results.folder).verdict == results.verdict


def with_a_typo(y):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": np.arange(100), "a": rng.standard_normal(100)})
    table["y"] = y(table["a"] + 0.3 * rng.standard_normal(100))
    table.loc[90, "a"] = 9999
    return table


LATEST = "data.time=day data.drop=day refit=false solver=exact lambda=0.01"


def test_a_far_off_test_cell_is_scored_as_predict_takes_it_and_is_named(run):
    table = with_a_typo(np.positive)
    results = run(LATEST, data=table, target="y")
    errors = table["y"][80:] - table["a"][80:] * results.coefficients["a"]
    errors -= results.coefficients["(intercept)"]
    assert results.best["test_loss"] == pytest.approx((errors**2).mean())
    assert results.summary["data"]["far_test_cells"] == [{"feature": "a", "row": 91, "value": 9999}]
    assert "'a' is 9999 in row 91" in results.verdict


def test_a_test_loss_that_overflows_is_told_and_has_a_report(run):
    results = run(f"{LATEST} loss=poisson", data=with_a_typo(np.exp), target="y")
    assert results.best["test_loss"] is None and "its loss for 'y' is infinite" in results.verdict
    assert "is infinite" in results.report().read_text(encoding="utf-8")
