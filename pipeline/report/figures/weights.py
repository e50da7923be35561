"""The winner's weights by name, and how far they move among models that score as well."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.core.links import LINKS
from pipeline.data.model import Model
from pipeline.data.wording import count, number
from pipeline.report import canvas, coefficients, views
from pipeline.report.figures import effects
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, listing, sentences, short, span, width
from pipeline.results.record import Record
from pipeline.results.weights import columns_used

_FEATURES, _CLASSES, _UNSURE = 20, 12, 4  # that are drawn, or named
_FADES = 0.25  # of its size: a weight that can shrink so far is as unsure as one that changes sign
_NAME = 52  # letters
_BARS, _CELL, _ROW = 2.5, 0.58, 0.2  # inches
_RANGE = ["least_per_sd", "greatest_per_sd"]
_TRUTH: canvas.Style = {"marker": "|", "ms": 12, "mew": 2, "color": canvas.GREEN, "ls": ""}


def plot(record: Record) -> Plot | None:
    if (model := record.model) is None or not coefficients.spreads(record).any():
        return None
    table, curved = _saved(record, model), effects.curved(model)
    if (table := table[~table["feature"].isin(curved)]).empty:
        return None
    others = _as_good(record, table)
    table = table.assign(least_per_sd=others.min(), greatest_per_sd=others.max())
    drawn = table[table.filter(["weight", "true_weight"]).any(axis="columns")]
    features = (drawn if len(drawn) else table).drop_duplicates("feature")
    shown, classes = features.head(_FEATURES), coefficients.outputs(record)
    figure = _draw_grid(table, shown, classes[:_CLASSES]) if classes else _draw_bars(shown)
    caption = sentences(
        *_caption(record, model, table),
        *_doubts(table[table["feature"].isin(shown["feature"])], others, bool(classes)),
        "Splines and calendars are left to the figure of effects."
        if curved
        else _intercept(model, table),
        views.left_out(len(shown), len(features), "features with a weight"),
        views.left_out(_CLASSES, len(classes), "classes"),
    )
    data = table.replace({"against": {"": None}}).dropna(axis="columns", how="all")
    return Plot("The winner's weights", caption, figure, data.reset_index(drop=True), listed=True)


def _saved(record: Record, model: Model) -> pd.DataFrame:
    """A row for each weight of the saved model, the largest first."""
    features, classes = model.features, coefficients.outputs(record)
    names = coefficients.for_each_class(record, features)
    weights = pd.DataFrame(model.weights.reshape(1, -1), columns=names)
    bases, times = coefficients.bases(record, weights), len(classes) or 1
    spreads = np.array((record.summary["refit"] or record.data)["spreads"], float)
    table = pd.DataFrame(
        {
            "feature": features * times,
            "class": np.repeat(classes, len(features)) if classes else None,
            "against": [bases.get(name, "") for name in features] * times,
            "weight": coefficients.differences(record, weights, bases).iloc[0].reindex(names),
            "sd": np.resize(spreads, len(names)),
        },
        names,
    ).dropna(subset="weight")
    table["weight_per_sd"] = table["weight"] * table["sd"]
    if truth := record.data.get("truth"):
        table["true_weight"] = pd.Series(truth).reindex(table.index, fill_value=0.0)
    return table.sort_values("weight_per_sd", key=abs, ascending=False, kind="stable")


def _as_good(record: Record, table: pd.DataFrame) -> pd.DataFrame:
    """The weights per standard deviation, at each λ that scores as well as the winner."""
    points = views.as_good(record, views.lambda_panels(record)[0])
    if len(points) < 2:
        return pd.DataFrame(dtype=float)
    based = table[table["against"] != ""]
    bases = dict(zip(based["feature"], based["against"], strict=True))
    weights = coefficients.weights_of(record, points).set_axis(points["lambda"])
    weights = coefficients.differences(record, weights, bases).filter(table.index)
    return weights * table["sd"][weights.columns]


def _changes_sign(table: pd.DataFrame) -> pd.Series:
    reach = table[[*_RANGE, "weight_per_sd"]]
    return (reach.min(axis="columns") < 0) & (reach.max(axis="columns") > 0)


def _panel(shown: pd.DataFrame, inches: float, top: float) -> tuple[Figure, Axes]:
    """Names stand on the right, so that a long one neither shrinks the bars nor hides them."""
    names = [
        f"{name} vs {short(base.rpartition('=')[2], 18)}" if base else name
        for name, base in zip(distinct(shown["feature"], _NAME), shown["against"], strict=True)
    ]
    right = canvas.room_for(names, 2 * _NAME)
    height = _ROW * max(len(shown), 3)
    figure, (ax,) = canvas.panels(
        width=0.25 + inches + right, height=height, left=0.25, right=right, top=top
    )
    canvas.name_rows(ax, names, 2 * _NAME)
    ax.tick_params(labelleft=False, labelright=True)
    ax.spines["left"].set_visible(False)
    return figure, ax


def _draw_bars(shown: pd.DataFrame) -> Figure:
    figure, ax = _panel(shown, _BARS, 0.1)
    rows = np.arange(len(shown))
    colours = np.where(shown["weight"] > 0, canvas.BLUE, canvas.ORANGE)
    ax.barh(
        rows, shown["weight_per_sd"], color=np.where(_changes_sign(shown), canvas.PALE, colours)
    )
    ax.hlines(rows, *shown[_RANGE].to_numpy(float).T, color=canvas.INK, lw=1)
    ax.axvline(0, color=canvas.GREY, lw=0.8)
    ax.use_sticky_edges = False
    if "true_weight" in shown:
        ax.plot(shown["true_weight"] * shown["sd"], rows, label="true weight", **_TRUTH)
        canvas.legend(figure)
    ax.set_xlabel("weight per standard deviation")
    ax.locator_params(axis="x", nbins=4)
    ax.xaxis.set_major_formatter(lambda value, _: number(value, 5))
    return figure


def _draw_grid(table: pd.DataFrame, shown: pd.DataFrame, classes: list[str]) -> Figure:
    """A row for each feature, and a column for each class."""
    cells = table.assign(unsure=_changes_sign(table)).pivot(index="feature", columns="class")
    values, unsure = (
        cells[key].loc[shown["feature"], classes].to_numpy() for key in ("weight_per_sd", "unsure")
    )
    names = distinct(classes)
    longest = canvas.LETTER * max(map(width, names))
    upright = longest * len(classes) > max(_BARS + 1.1, _CELL * len(classes))
    cell = _CELL if upright else max(_CELL, longest, _BARS / len(classes))
    figure, ax = _panel(shown, cell * len(classes), 0.3 + (longest if upright else 0))
    limit = np.abs(values).max() or 1.0
    across, down = (np.arange(size + 1) - 0.5 for size in values.shape[::-1])
    ax.pcolormesh(across, down, values, cmap=canvas.SIGNED, vmin=-limit, vmax=limit)
    for (row, column), value in np.ndenumerate(values):
        text = number(value, 2) + ("?" if unsure[row, column] else "")
        ax.text(column, row, text if value else "", ha="center", va="center", size=8)
    ax.set_xticks(range(len(classes)), names, rotation=90 if upright else 0)
    ax.tick_params(labeltop=True, labelbottom=False)
    ax.set_xlabel("weight per standard deviation")
    ax.grid(False)
    return figure


def _caption(record: Record, model: Model, table: pd.DataFrame) -> Iterator[str]:
    data, top, link = record.data, table.iloc[0], LINKS[model.link]
    if record.summary["refit"]:
        yield "These are the saved model's, which was fitted on all rows."
    if (used := columns_used(model)) < (total := len(model.encoder.columns)):
        yield f"The model keeps {used:,} of {count(total, 'column')}."
    if not top["weight"]:
        return
    subject = data["classes"][-1] if data["classes"] and link.classifies else data["target"]
    quantity = link.quantity.format(top["class"] if coefficients.outputs(record) else subject)
    effect = f"{'raises' if top['weight'] > 0 else 'lowers'} {quantity}"
    if top["feature"] in model.against:
        base = top["against"] or "a level that has no weight"
        said = f"{top['feature']} {effect} by {number(abs(top['weight']))} against {base}"
    else:
        by = number(abs(top["weight_per_sd"]))
        said = f"one standard deviation more of {top['feature']} {effect} by {by}"
    yield f"The largest of these weights says that {said}."


def _intercept(model: Model, table: pd.DataFrame) -> str:
    if model.weights.ndim > 1:
        return ""
    bases = set(table["against"]) - {""}
    at_bases = model.weights[[name in bases for name in model.features]].sum()
    where = ", at the levels that stand after 'vs'," if bases else ""
    value = model.intercept + at_bases
    return f"The intercept{where} is {number(value, 4)}." if value else ""


def _doubts(shown: pd.DataFrame, others: pd.DataFrame, in_grid: bool) -> Iterator[str]:
    if others.empty or not shown["weight"].any():
        return
    models = f"Models from λ = {span(others.index.to_series())} score about as well"
    yield f"{models}." if in_grid else f"{models}, and a line is a weight's range among them."
    if shown.index[0] in others:  # a level that came with the test rows is in no other model
        yield _of_the_largest(shown.iloc[0], others)
    if names := list(shown.index[_changes_sign(shown)]):
        which = listing(names) if len(names) <= _UNSURE else count(len(names), "weight")
        yield f"The sign changes for {which} ({'marked ?' if in_grid else 'grey'})."


def _of_the_largest(top: pd.Series, others: pd.DataFrame) -> str:
    own, size = others[top.name], top["weight_per_sd"]
    ends = f"from {number(own.min())} to {number(own.max())} per standard deviation"
    if (own * size < 0).any():
        return f"So the largest is unsure: it changes its sign, {ends}."
    if own.abs().min() < _FADES * abs(size):
        return f"So the largest is unsure: it runs {ends}."
    leaders = others[others.any(axis="columns")].abs().idxmax(axis="columns")
    if len(rivals := leaders[leaders != top.name]):
        return f"In some of them, {rivals.iloc[-1]} has the largest."
    return "The largest is the same in all of them."
