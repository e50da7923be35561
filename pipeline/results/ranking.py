"""The order in which a record's trials are shown, in the report and in MLflow."""

from dataclasses import replace
from typing import Literal, cast

import numpy as np
import pandas as pd

from pipeline.results.record import Record
from pipeline.results.schema import Kind, Summary
from pipeline.results.tables import settings_of


def by_dataset(record: Record) -> list[Record]:
    """A record per data set, with that data set's winner at the top level of its summary."""
    parts = []
    for winner in record.summary["winners"]:
        trials = record.trials[record.trials["dataset"] == winner["dataset"]]
        curves, weights = (rows_of(table, trials) for table in (record.curves, record.weights))
        summary = cast(Summary, {**record.summary, **winner, "winners": [winner]})
        parts.append(
            replace(record, trials=trials, curves=curves, weights=weights, summary=summary)
        )
    return parts


def chosen(
    record: Record, trials: pd.DataFrame, key: Literal["best", "best_1se", "best_eta"] = "best"
) -> pd.DataFrame:
    """The row of the winner, or of another of the summary's choices, if it is among `trials`."""
    choice = record.summary[key]
    return trials[trials["trial"] == (choice["trial"] if choice else -1)]


def over_seeds(trials: pd.DataFrame) -> pd.DataFrame:
    """With each trial's losses as the mean of its setting's seeds, as the winner is chosen."""
    if trials["seed"].nunique() < 2:
        return trials
    groups = trials.groupby(settings_of(trials))
    losses = ("train_loss", "val_loss", "val_se", "score", "score_se")
    return trials.assign(**{key: groups[key].transform("mean", skipna=False) for key in losses})


def ranked(record: Record) -> pd.DataFrame:
    """The trials in the order in which to show them, a repeated point at its largest budget only.

    The winner and the best η are first. Problems follow by the score at their optimum, each with
    its fastest trial first, and then by their own scores the trials whose optimum is not known.
    Without scores the middle λ leads, because the largest would always be the fastest.
    """
    trials, best = record.trials, record.summary["best"]
    score = over_seeds(trials)["score"]
    converged, exact = trials["outcome"] == "converged", trials["kind"] == Kind.EXACT
    solved = exact.groupby(trials["problem"]).transform("any")
    at_optimum = score.where(exact | (converged & ~solved))
    optimum = at_optimum.groupby(trials["problem"]).transform("min")
    lam = trials.groupby("window")["lambda"].rank(method="dense")
    order = pd.DataFrame(
        {
            "loser": ~trials.index.isin(chosen(record, trials).index),
            "other_eta": ~trials.index.isin(chosen(record, trials, "best_eta").index),
            "diverged": trials["diverged"],
            "unscored": score.isna(),
            "pruned": trials["outcome"] == "pruned",
            "unsolved": ~(converged | solved),
            "score": optimum.where(converged | solved, score),
            "other_problem": trials["problem"] != (best["problem"] if best else -1),
            "off_middle": (lam - lam.groupby(trials["window"]).transform("max") // 2 - 1).abs(),
            "gap": (trials["final_objective"] / trials["scale"]).where(~converged, -np.inf),
            "cost": trials["gradients"].fillna(trials["epochs"]).where(~trials["diverged"], 0),
            "eta": trials["eta"] * trials["scale"],
        }
    )
    point = ["window", "eta", "lambda", "init", "seed", *trials.filter(regex=r"^args\.")]
    budget = trials["budget"].mask(exact & (trials["budget"] == 0), np.inf)  # it had no limit
    final = budget == budget.groupby([trials[key] for key in point], dropna=False).transform("max")
    order = order[final | ~order["loser"]]
    return trials.loc[order.sort_values(list(order.columns), kind="stable").index]


def evenly(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """At most `limit` rows, evenly spaced, with the first and the last."""
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, min(limit, len(rows))).round())]


def rows_of(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """The part of the curves or the weights that belongs to `trials`."""
    return table[table["trial"].isin(trials["trial"])]
