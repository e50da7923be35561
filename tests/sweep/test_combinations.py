"""Random combinations of keys on small random tables, through the public interface alone.

Each draw ends in a verdict or a refusal, and what it reports is computed again here from the saved
weights and the table. Set `DRAWS=500` in the environment for a longer search.
"""

import os

import numpy as np
import pandas as pd
import pytest
from scipy import special

from pipeline import api

DRAWS = int(os.environ.get("DRAWS", 30))
LOSSES = {
    "numbers": ["squared", "huber", "squared,huber"],
    "counts": ["poisson", "tweedie", "squared,poisson"],
    "amounts": ["gamma", "tweedie"],
    "two classes": ["logistic"],
    "classes": ["softmax"],
}
METRICS = {
    "two classes": ["roc_auc", "average_precision", "f1", "neg_log_loss"],
    "classes": ["accuracy", "neg_log_loss", "roc_auc_ovr"],
}
TWEEDIE_POWER = 1.5


def pick(rng, *options):
    return options[rng.integers(len(options))]


def draw_table(rng, kind):
    """In the order of `day`. Its last rows may bring a level, fill a column or hold a typo."""
    n, d = pick(rng, 30, 45, 120), pick(rng, 1, 3, 8)
    X = rng.standard_normal((n, d))
    shop = rng.integers(pick(rng, 2, 7), size=n)
    signal = X[:, 0] * pick(rng, 0, 1, 3) + 0.3 * shop
    noisy = signal + rng.standard_normal(n)
    table = pd.DataFrame(X * 10.0 ** rng.integers(-2, 3, d)).add_prefix("x")
    table["y"] = {
        "numbers": noisy * pick(rng, 1, 1000),
        "counts": rng.poisson(np.exp(signal / 3 + 0.5)),
        "amounts": np.exp(noisy / 2),
        "two classes": np.where(noisy > np.quantile(noisy, pick(rng, 0.5, 0.8)), "yes", "no"),
        "classes": np.array(list("abc"))[np.searchsorted(np.quantile(noisy, [0.5, 0.85]), noisy)],
    }[kind]
    table["shop"], table["day"] = [f"s{i}" for i in shop], np.arange(n)
    table["amount"] = rng.uniform(0.5, 2, n)
    if rng.random() < 0.4:
        table.loc[n - pick(rng, 1, 4) :, "shop"] = "late"
    if rng.random() < 0.3:
        table["z"] = np.where(table["day"] < n - 4, np.nan, rng.standard_normal(n))
    if rng.random() < 0.2:
        table.loc[pick(rng, 3, n - 2), "x0"] = 9999
    if rng.random() < 0.2:
        table.loc[rng.integers(n, size=3), "x0"] = np.nan
    return table


def draw_keys(rng, kind):
    keys = {
        "loss": pick(rng, *LOSSES[kind]),
        "penalty": pick(rng, "none", "none", "l2", "l1", "elastic_net"),
        "data.scale": pick(rng, "none", "none", "standard", "minmax"),
        "solver": pick(rng, *["exact"] * 5, "gd", "momentum", "adam", "saga", "exact,gd"),
        "data.time": pick(rng, "day", "none"),
        "refit": pick(rng, "true", "true", "false"),
        "validation": pick(rng, "kfold", "kfold", "holdout"),
        "objective": pick(rng, "average", "average", "total"),
        "zoom.rounds": 1,
    }
    if keys["solver"] != "exact" and rng.random() < 0.7:
        keys["epochs"] = pick(rng, 10, 50)
    if rng.random() < 0.3:
        keys["metric"] = pick(rng, *METRICS.get(kind, ["r2", "neg_mean_absolute_error"]))
    if keys["penalty"] != "none" and ("metric" in keys or rng.random() < 0.5):
        keys["lambda"] = "0.001,0.1"
    if rng.random() < 0.3:
        logarithmic = kind in ("counts", "amounts") and "squared" not in keys["loss"]
        keys["data.exposure" if logarithmic else "data.weight"] = "amount"
    return keys


def linear(model, rows):
    """Xw + b from the named weights. A missing number takes the model's own filling."""
    weights = pd.DataFrame(model.coefficients)
    features = weights.index[:-1]
    X = pd.get_dummies(rows.drop(columns="y"), prefix_sep="=", dtype=float)
    X = X.reindex(columns=features, fill_value=0.0).fillna(
        dict(zip(features, model.fill, strict=True))
    )
    return X.to_numpy() @ weights.to_numpy()[:-1] + weights.to_numpy()[-1]


def mean_loss(loss, P, rows, keys):
    """By the textbook formulas. P has a column for each output."""
    y, p = rows["y"].to_numpy(), P[:, 0]
    if "data.exposure" in keys:
        p = p + np.log(rows["amount"].to_numpy())
    if loss == "softmax":
        each = -special.log_softmax(P, axis=1)[np.arange(len(y)), np.searchsorted(list("abc"), y)]
    elif loss == "logistic":
        each = np.logaddexp(0, np.where(y == "yes", -p, p))
    elif loss == "squared":
        each = (p - y) ** 2
    elif loss == "huber":
        each = special.huber(1.0, p - y)
    elif loss == "poisson":
        each = 2 * (special.xlogy(y, y) - y * p - y + np.exp(p))
    elif loss == "gamma":
        each = 2 * (p - np.log(y) + y * np.exp(-p) - 1)
    else:
        a, b = 2 - TWEEDIE_POWER, 1 - TWEEDIE_POWER
        each = 2 * (y**a / (a * b) - np.where(y > 0, y * np.exp(b * p), 0) / b + np.exp(a * p) / a)
    return np.average(each, weights=rows["amount"] if "data.weight" in keys else None)


def constant(loss, rows, keys):
    """The P of the mean, or of the class shares. Huber's own constant is at least as good."""
    weights = rows["amount"] if "data.weight" in keys else np.ones(len(rows))
    if loss in ("logistic", "softmax"):
        logs = np.log(pd.Series(weights, rows.index).groupby(rows["y"]).sum().to_numpy())
        p = logs if loss == "softmax" else np.diff(logs)
    else:
        p = np.average(rows["y"], weights=weights)
        if loss not in ("squared", "huber"):
            p = np.log(p / (rows["amount"].mean() if "data.exposure" in keys else 1))
    return np.tile(p, (len(rows), 1))


@pytest.mark.filterwarnings("ignore::UserWarning")  # such as of a level that training did not see
@pytest.mark.parametrize("seed", range(DRAWS))
def test_a_random_sweep_reports_what_its_models_do(run, seed):
    rng = np.random.default_rng(seed)
    kind = pick(rng, *LOSSES)
    table, keys = draw_table(rng, kind), draw_keys(rng, kind)
    words = " ".join(f"{key}={value}" for key, value in keys.items())
    try:
        results = run(words, data=table, target="y")
    except api.UserError as refusal:
        # All keys are valid, so only a fold's own rows can stand in the way.
        assert "fold" in str(refusal), words
        return
    assert results.verdict
    if (best := results.best) is None:
        return
    assert np.isfinite(best["score"]), words

    split = pd.read_parquet(results.folder / "split.parquet")
    test = table.iloc[split["row"][split["fold"] == 0] - 1]
    loss, refit = best["loss"], results.summary["refit"]
    scored, saved = results.fitted(trial=best["trial"]), results.fitted()
    with np.errstate(over="ignore"):
        expected = mean_loss(loss, linear(scored, test), test, keys)
    reported = np.inf if best["test_loss"] is None else best["test_loss"]
    assert reported == pytest.approx(expected, rel=1e-6), words
    if loss in ("squared", "huber"):
        predicted = results.predict(test, trial=best["trial"]).to_numpy()
        assert reported == pytest.approx(mean_loss(loss, predicted, test, keys), rel=1e-6), words

    assert np.isfinite(saved.coefficients.to_numpy()).all(), words
    assert refit or saved.coefficients.equals(scored.coefficients), words
    if "z" not in scored.coefficients.index:
        assert "z" not in saved.coefficients.index, words
    # A tamed cell makes the rows that were fitted other than the table's.
    if best["outcome"] == "converged" and not (refit and refit["tamed_cells"]):
        rows = table if refit else table.drop(index=test.index)
        ours = mean_loss(loss, linear(saved, rows), rows, keys)
        assert ours <= (1 + 1e-4) * mean_loss(loss, constant(loss, rows, keys), rows, keys), words
