"""The regularisation path: each weight against λ, and the order in which columns enter."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, coefficients, views
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, log_axis
from pipeline.report.text import distinct, listing, sentences
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import is_rough
from pipeline.results.weights import columns_of

_ENTERING = 3
_NAMED, _DRAWN, _WINDOWS, _LAMBDAS = 8, 100, 4, 200


def matters(record: Record) -> bool:
    """Under a penalty that drops no column, the path only shows all weights shrink."""
    trials = record.trials[~record.trials["diverged"]]
    return bool((trials.groupby("window")["nonzeros"].nunique() > 1).any())


def plot(record: Record) -> Plot | None:
    found = [window for window in views.lambda_panels(record) if len(window.profile) > 2][:_WINDOWS]
    if not found:
        return None
    points = ranking.evenly(found[0].profile, _LAMBDAS)
    plain = _weights(record, points)
    bases = coefficients.bases(record, plain)
    every = coefficients.differences(record, plain, bases)
    every *= coefficients.spreads(record)[every.columns]
    configs: Any = record.manifest["configs"]
    exempt = {str(name) for each in configs for name in np.ravel(each["data"].get("exempt", []))}
    first = _first_of_each_column(record, every)
    if exempt:  # they are in from the start
        named = _columns(record, every)[first.index].isin(exempt)
        first = first[~named | (first < every.index.max())]
    # The first to enter are named in the caption, so they are named in the legend too.
    order = dict.fromkeys([*first.index[:_ENTERING], *every.abs().mean().nlargest(_DRAWN).index])
    weights = every[list(order)[:_DRAWN]]

    names, compared = distinct(weights.columns[:_NAMED], 30), len(found) > 1
    legend = canvas.room_for([*names, "the winner's λ"], 30) + 0.2
    figure, axes = canvas.panels(
        1 + compared, top=0.35, right=0.25 if compared else legend, gap=legend + 0.6
    )
    canvas.title(axes[0], found[0].label)
    _draw_weights(axes[0], weights, names, _lambda_axis(axes[0], record, points))
    if compared:
        _draw_counts(axes[1], record, found)
    table = weights.melt(ignore_index=False, var_name="feature", value_name="weight_per_sd")
    unconverged = ((points["outcome"] != "converged") & ~is_rough(points)).sum()
    top = points["lambda_max"].iloc[0]
    but = ", except those of exempt columns" if exempt else ""
    caption = sentences(
        f"From λ_max = {number(top)} up, all weights are 0{but}." if top > 0 else "",
        _entering(first) or _shrinking(points),
        "A level without a line is the base that its column's others differ from." if bases else "",
        f"Not converged: {unconverged} of the {len(points)} fits." if unconverged else "",
        views.left_out(weights.shape[1], every.shape[1], "weights"),
    )
    return Plot("The regularisation path", caption, figure, table.reset_index())


def _weights(record: Record, points: pd.DataFrame) -> pd.DataFrame:
    """By λ: those of these trials' window from the dense path, if the record has one."""
    path = record.path
    if path is None or (path := path[path["window"] == points["window"].iloc[0]]).empty:
        return coefficients.weights_of(record, points).set_axis(points["lambda"])
    lams = pd.DataFrame({"trial": sorted({*path["lambda"], points["lambda"].max()})})
    as_trials = replace(record, weights=path.rename(columns={"lambda": "trial"}))
    return coefficients.weights_of(as_trials, lams).rename_axis("lambda")


def _columns(record: Record, weights: pd.DataFrame) -> pd.Series:
    """For each of these weights, the column of the user's table."""
    known = columns_of(record.model) if record.model else {}
    features = record.data["features"]
    columns = [known.get(name, name) for name in features] * (
        len(coefficients.outputs(record)) or 1
    )
    return pd.Series(columns, coefficients.for_each_class(record, features))[weights.columns]


def _first_of_each_column(record: Record, weights: pd.DataFrame) -> pd.Series:
    """By the weight with which a column enters, the largest λ at which it is in. Largest first."""
    if not (weights == 0).any(axis=None):
        return pd.Series(dtype=float)
    size = weights.loc[:, weights.any()].abs().iloc[::-1]
    entry = pd.DataFrame({"lambda": (size > 0).idxmax(), "size": size[size > 0].bfill().iloc[0]})
    entry = entry.sort_values(["lambda", "size"], ascending=False)
    return entry["lambda"][~_columns(record, weights)[entry.index].duplicated()]


def _lambda_axis(ax: Axes, record: Record, points: pd.DataFrame) -> Place:
    lambda_max = points["lambda_max"].iloc[0]
    x = log_axis(ax.xaxis, [*points["lambda"], lambda_max], "penalty λ")
    if lambda_max > 0:
        ax.axvline(float(x(lambda_max)), label="λ_max", **canvas.RULE)
    for lam in ranking.chosen(record, record.trials)["lambda"]:
        ax.axvline(float(x(lam)), color=canvas.INK, lw=1, label="the winner's λ")
    return x


def _draw_weights(ax: Axes, weights: pd.DataFrame, names: list[str], x: Place) -> None:
    at, rest = x(weights.index), weights.iloc[:, _NAMED:]
    for index, name in enumerate(names):
        ax.plot(at, weights.iloc[:, index], color=canvas.COLOURS[index], label=name)
    for _, column in rest.items():
        others = count(rest.shape[1], "other")
        ax.plot(at, column, color=canvas.PALE, lw=0.9, zorder=1, label=others)
    ax.set_ylabel("weight per standard deviation")
    canvas.legend(ax)


def _draw_counts(ax: Axes, record: Record, found: list[views.Panel]) -> None:
    x = _lambda_axis(ax, record, pd.concat(window.profile for window in found))
    lines = []
    for index, window in enumerate(found):
        points = ranking.evenly(window.profile, _LAMBDAS)
        weights = coefficients.weights_of(record, points)
        used = (weights != 0).T.groupby(_columns(record, weights)).any().sum()
        lines += ax.plot(x(points["lambda"]), used, marker="o", ms=3, **canvas.series(index, lw=1))
    ax.legend(lines, distinct(window.label for window in found), loc="lower left", fontsize=8)
    ax.set_ylabel("columns in the model")
    ax.locator_params(axis="y", integer=True)


def _shrinking(points: pd.DataFrame) -> str:
    first, last = points.iloc[0], points.iloc[-1]
    return (
        f"From λ = {number(first['lambda'])} to {number(last['lambda'])}, ‖w‖ goes from "
        f"{number(first['weight_norm'])} to {number(last['weight_norm'])}."
    )


def _entering(first: pd.Series) -> str:
    """Columns that enter between the same two values of λ have no known order."""
    steps = []
    for lam in first.head(_ENTERING).unique():
        names = list(first.index[first == lam])
        who = listing(names) if len(names) <= _ENTERING else count(len(names), "column")
        steps.append(f"{who} by λ = {number(lam)}")
    return f"As λ falls, the first columns to enter: {'; '.join(steps)}." if steps else ""
