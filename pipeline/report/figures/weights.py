"""The winner's weights by name."""

import pandas as pd

from pipeline.core.links import LINKS
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import number, sentences, short
from pipeline.results import ranking
from pipeline.results.record import Record

_BARS = 20
_TRUTH: canvas.Style = {"marker": "|", "ms": 12, "mew": 2, "color": canvas.INK, "ls": ""}


def plot(record: Record) -> Plot | None:
    winner = ranking.chosen(record, record.trials)
    if winner.empty or not views.spreads(record).any():
        return None
    table = _table(record, winner)
    matters = table.filter(["weight", "true_weight"]).any(axis="columns")
    shown = (table[matters] if matters.any() else table).head(_BARS)
    height = max(0.21 * len(shown), 0.6)
    left = canvas.room_for(shown["feature"], 30)
    figure, (ax,) = canvas.panels(height=height, left=left, right=1.5, top=0.4)
    rows = range(len(shown))
    colours = [canvas.BLUE if weight > 0 else canvas.ORANGE for weight in shown["weight"]]
    ax.barh(rows, shown["weight_per_sd"], color=colours)
    ax.grid(False, axis="y")
    ax.axvline(0, color=canvas.GREY, lw=0.8)
    if "true_weight" in shown:
        ax.plot(shown["true_weight"] * shown["sd"], rows, label="true weight", **_TRUTH)
        canvas.legend(figure)
    canvas.name_rows(ax, list(shown["feature"]), 30)
    ax.set_xlabel("weight per standard deviation of the feature")
    edge = 1 + 1.25 / (ax.get_position().width * canvas.WIDTH)
    ax.text(edge, 1.0, "weight per unit\n", transform=ax.transAxes, ha="right", color=canvas.GREY)
    beside = ax.get_yaxis_transform()
    for row, weight in enumerate(shown["weight"]):
        ax.text(edge, row, number(weight, 4), transform=beside, ha="right", va="center")
    caption = sentences(
        _caption(record, winner, table), views.left_out(len(shown), len(table), "features")
    )
    return Plot("The winner's weights", caption, figure, table)


def _table(record: Record, winner: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({"weight": views.weights_of(record, winner).iloc[0]})
    table["sd"] = views.spreads(record)
    table["weight_per_sd"] = table["weight"] * table["sd"]
    if truth := record.summary["data"].get("truth"):
        table["true_weight"] = pd.Series(truth).reindex(table.index, fill_value=0.0)
    table = table.sort_values("weight_per_sd", key=abs, ascending=False, kind="stable")
    return table.rename_axis("feature").reset_index()


def _caption(record: Record, winner: pd.DataFrame, table: pd.DataFrame) -> str:
    data, top = record.summary["data"], table.iloc[0]
    intercept = record.weights_of(winner["trial"].item(), [])[-1]
    link = LINKS[record.summary["link"] or "identity"]
    subject = data["classes"][-1] if data["classes"] and link.classifies else data["target"]
    effect = link.quantity.format(short(str(subject)))
    return sentences(
        f"Not zero: {(table['weight'] != 0).sum():,} of {len(table):,}.",
        f"One standard deviation more of {short(top['feature'])} "
        f"{'raises' if top['weight'] > 0 else 'lowers'} {effect} by "
        f"{number(abs(top['weight_per_sd']))}, the most of any feature."
        if top["weight"]
        else "",
        f"The intercept is {number(intercept, 4)}." if intercept else "",
    )
