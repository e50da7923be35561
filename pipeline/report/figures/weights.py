"""The winner's weights by name."""

import numpy as np
import pandas as pd

from pipeline.core.links import LINKS
from pipeline.data.model import Model
from pipeline.data.wording import number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, sentences
from pipeline.results.record import Record

_BARS = 20
_TRUTH: canvas.Style = {"marker": "|", "ms": 12, "mew": 2, "color": canvas.INK, "ls": ""}


def plot(record: Record) -> Plot | None:
    if (model := record.model) is None or not views.spreads(record).any():
        return None
    table = _table(record, model)
    matters = table.filter(["weight", "true_weight"]).any(axis="columns")
    shown = (table[matters] if matters.any() else table).head(_BARS)
    height = max(0.21 * len(shown), 0.6)
    names = [
        f"{name}, not {base.rpartition('=')[2].partition(' →')[0][:12]}" if base else name
        for name, base in zip(distinct(shown["feature"], 34), shown["against"], strict=True)
    ]
    left = canvas.room_for(names, 60)
    figure, (ax,) = canvas.panels(height=height, left=left, right=1.5, top=0.4)
    rows = range(len(shown))
    colours = [canvas.BLUE if weight > 0 else canvas.ORANGE for weight in shown["weight"]]
    ax.barh(rows, shown["weight_per_sd"], color=colours)
    ax.grid(False, axis="y")
    ax.axvline(0, color=canvas.GREY, lw=0.8)
    if "true_weight" in shown:
        ax.plot(shown["true_weight"] * shown["sd"], rows, label="true weight", **_TRUTH)
        canvas.legend(figure)
    canvas.name_rows(ax, names, 60)
    ax.set_xlabel("weight per standard deviation of the feature")
    edge = 1 + 1.25 / (ax.get_position().width * canvas.WIDTH)
    ax.text(edge, 1.0, "weight per unit\n", transform=ax.transAxes, ha="right", color=canvas.GREY)
    beside = ax.get_yaxis_transform()
    for row, weight in enumerate(shown["weight"]):
        ax.text(edge, row, number(weight, 4), transform=beside, ha="right", va="center")
    caption = sentences(
        _caption(record, model, table), views.left_out(len(shown), len(table), "features")
    )
    table = table if table["against"].any() else table.drop(columns="against")
    return Plot("The winner's weights", caption, figure, table, listed=True)


def _table(record: Record, model: Model) -> pd.DataFrame:
    refit, features = record.summary["refit"], views.for_each_class(record, model.encoder.features)
    weights = pd.DataFrame([model.weights.ravel()], columns=features)
    against = views.against(record)
    table = pd.DataFrame({"weight": views.contrasts(weights, against).iloc[0]})
    table.insert(0, "against", pd.Series(against, dtype=str).reindex(table.index, fill_value=""))
    table["sd"] = pd.Series(
        np.resize(np.array((refit or record.data)["spreads"], float), len(features)),
        features,
    )
    table["weight_per_sd"] = table["weight"] * table["sd"]
    if truth := record.data.get("truth"):
        table["true_weight"] = pd.Series(truth).reindex(table.index, fill_value=0.0)
    table = table.sort_values("weight_per_sd", key=abs, ascending=False, kind="stable")
    return table.rename_axis("feature").reset_index()


def _caption(record: Record, model: Model, table: pd.DataFrame) -> str:
    data, top, link = record.data, table.iloc[0], LINKS[model.link]
    bases = set(model.against.values())
    at_bases = model.weights[..., [f in bases for f in model.encoder.features]].sum(axis=-1)
    intercept = model.intercept + at_bases if model.weights.ndim == 1 else 0.0
    subject = data["classes"][-1] if data["classes"] and link.classifies else data["target"]
    subject = "that class" if model.weights.ndim > 1 else subject
    effect = f"{'raises' if top['weight'] > 0 else 'lowers'} {link.quantity.format(subject)}"
    most = (
        f"{top['feature']} {effect} by {number(abs(top['weight']))} against {top['against']}. Per "
        "standard deviation, that is the most of any feature."
        if top["against"]
        else f"One standard deviation more of {top['feature']} {effect} by "
        f"{number(abs(top['weight_per_sd']))}, the most of any feature."
    )
    return sentences(
        "They are those of the saved model, which was fitted on all rows."
        * bool(record.summary["refit"]),
        "A level is shown as its difference from its column's commonest." * bool(bases),
        f"Not zero: {(table['weight'] != 0).sum():,} of {len(table):,}.",
        most if top["weight"] else "",
        f"The intercept{', at those levels,' * bool(bases)} is {number(intercept, 4)}."
        if intercept
        else "",
    )
