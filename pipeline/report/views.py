"""The slices of a record that figures and tables share. Nothing here draws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np
import pandas as pd

from pipeline.report.text import cell
from pipeline.results.record import INTERCEPT, Record
from pipeline.results.schema import WITHIN_A_WINDOW, Options, Summary

_NAMED_OPTIONS = (*Options.__annotations__, "init")


@dataclass(frozen=True, eq=False)
class Panel:
    """A window as it is drawn: its trials, best first, and its label."""

    label: str
    trials: pd.DataFrame

    @property
    def lead(self) -> pd.Series:
        return self.trials.iloc[0]

    @property
    def aside(self) -> str:
        """The label as it stands inside a sentence."""
        return f" ({self.label})" if self.label else ""


def by_dataset(record: Record) -> list[Record]:
    """A record per data set, with that data set's winner at the top level of its summary."""
    if len(record.summary["winners"]) == 1:
        return [record]
    parts = []
    for winner in record.summary["winners"]:
        trials = record.trials[record.trials["dataset"] == winner["dataset"]]
        curves, weights = (
            table[table["trial"].isin(trials["trial"])] for table in (record.curves, record.weights)
        )
        summary = cast(Summary, {**record.summary, **winner, "winners": [winner]})
        parts.append(
            replace(record, trials=trials, curves=curves, weights=weights, summary=summary)
        )
    return parts


def chosen(
    record: Record, trials: pd.DataFrame, key: Literal["best", "best_1se"] = "best"
) -> pd.DataFrame:
    """The row of the winner, or of `best_1se`, if it is among `trials`."""
    choice = record.summary[key]
    return trials[trials["trial"] == (choice["trial"] if choice else -1)]


def ranked(record: Record) -> pd.DataFrame:
    """The trials in the order in which to show them, a repeated point at its largest budget only.

    The winner is first, then converged trials by score, and at one optimum the fastest.
    Without scores the middle λ leads, because the largest would always be the fastest.
    """
    trials = record.trials
    converged = trials["outcome"] == "converged"
    best_of_problem = trials["score"].groupby([trials["problem"], converged]).transform("min")
    lam = trials.groupby("window")["lambda"].rank(method="dense")
    order = pd.DataFrame(
        {
            "loser": ~trials.index.isin(chosen(record, trials).index),
            "diverged": trials["diverged"].astype(bool),
            "unscored": trials["score"].isna(),
            "unconverged": ~converged,
            "score": best_of_problem.where(converged, trials["score"]),
            "off_middle": (lam - lam.groupby(trials["window"]).transform("max") // 2 - 1).abs(),
            "gap": (trials["final_objective"] / trials["scale"]).where(~converged, 0),
            "epochs": trials["epochs"].where(~trials["diverged"].astype(bool), 0),
            "eta": trials["eta"] * trials["scale"],
        }
    )
    point = ["window", "eta", "lambda", "init", "seed"]
    final = trials["budget"] == trials.groupby(point, dropna=False)["budget"].transform("max")
    order = order[final | ~order["loser"]]
    return trials.loc[order.sort_values(list(order.columns), kind="stable").index]


def settings(record: Record) -> list[str]:
    """The swept columns that can tell one window from another."""
    return [key for key in record.summary["swept"] if key.split(".")[0] not in WITHIN_A_WINDOW]


def method_settings(record: Record) -> list[str]:
    """Those of them that change how a problem is solved."""
    return [key for key in settings(record) if key.startswith(("solver", "schedule"))]


def labels(rows: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """For each row, its values of those `keys` in which the rows differ."""
    varying = [key for key in keys if rows[key].nunique(dropna=False) > 1]
    varying = [key for key in dict.fromkeys([*_NAMED_OPTIONS, *varying]) if key in varying]
    columns = [[_setting(key, value) for value in rows[key]] for key in varying]
    if len(columns) > 1:  # beside other settings, a switch needs a mention only where it is off
        columns = [["" if text.endswith("=true") else text for text in texts] for texts in columns]
    return [", ".join(filter(None, (column[i] for column in columns))) for i in range(len(rows))]


def _setting(key: str, value: object) -> str:
    if pd.isna(value):
        return ""
    name = "λ" if key == "lambda" else key.removeprefix("solver.").removeprefix("data.source.")
    return cell(value) if key in _NAMED_OPTIONS else f"{name}={cell(value)}"


def windows(record: Record) -> list[Panel]:
    """Every window, the winner's first."""
    trials = ranked(record)
    leads = trials.drop_duplicates("window")
    names = labels(leads, settings(record))
    if len(set(names)) < len(names):  # a budget that the user sweeps makes windows too
        names = labels(leads, [*settings(record), "budget"])
    groups = trials.groupby("window", sort=False)
    return [Panel(name, group) for name, (_, group) in zip(names, groups, strict=True)]


def left_out(shown: int, total: int, what: str = "windows") -> str:
    return f"Shown are {shown:,} of {total:,} {what}." if shown < total else ""


def profile(window: Panel) -> pd.DataFrame:
    """The best trial at each λ that has one with weights, by rising λ."""
    usable = window.trials[window.trials["outcome"] != "diverged"]
    return usable.drop_duplicates("lambda").sort_values("lambda")


def error_band(trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The validation loss ± one standard error. A positive one stays so, for log axes."""
    loss, error = trials["val_loss"], trials["val_se"].fillna(0)
    return (loss - error).clip(lower=(loss / 10).where(loss > 0)), loss + error


def eta_slice(window: Panel) -> pd.DataFrame:
    """A trial per η, from one start and at one λ: the best, or the nearest with several η."""
    lead, trials = window.lead, window.trials
    trials = trials[(trials["init"] == lead["init"]) & same(trials["seed"], lead["seed"])]
    several = trials.groupby("lambda")["eta"].nunique() > 1
    distance = np.abs(np.arange(len(several)) - several.index.get_loc(lead["lambda"]))
    lam = several.index[np.lexsort((distance, ~several))[0]]
    return trials[trials["lambda"] == lam].drop_duplicates("eta").sort_values("eta")


def same(column: pd.Series, value: object) -> pd.Series:
    """Equality under which a setting that does not apply equals itself."""
    return column.isna() if pd.isna(value) else (column == value).fillna(False)


def evenly(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """At most `limit` rows, evenly spaced, with the first and the last."""
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, min(limit, len(rows))).round())]


def curves_of(record: Record, trials: pd.DataFrame) -> pd.DataFrame:
    return record.curves[record.curves["trial"].isin(trials["trial"])]


def weights_of(record: Record, trials: pd.DataFrame) -> pd.DataFrame:
    """Weights in the user's units, zeros included: a row per trial, a column per feature."""
    weights = record.weights[record.weights["trial"].isin(trials["trial"])]
    weights = weights[weights["feature"] != INTERCEPT]
    wide = weights.pivot(index="trial", columns="feature", values="weight")
    return wide.reindex(index=trials["trial"], columns=spreads(record).index).fillna(0.0)


def spreads(record: Record) -> pd.Series:
    """Each feature's standard deviation. A weight times it compares across features."""
    data = record.summary["data"]
    return pd.Series(data["spreads"], index=data["features"], dtype=float)
