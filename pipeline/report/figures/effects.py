"""What each expanded column does to the prediction, in the column's own units."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from pipeline.core.arrays import Array
from pipeline.core.links import LINKS
from pipeline.data.expansion.terms import Cycle, Log, Spline, Term
from pipeline.data.model import Model
from pipeline.data.wording import number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import fitting_axis
from pipeline.report.text import distinct, sentences, short
from pipeline.results.record import Record

_PANELS, _POINTS, _CLASSES = 12, 12, 8  # the points are those between two knots
_TICKS = 12


def plot(record: Record) -> Plot | None:
    if (model := record.model) is None:
        return None
    curves = [curve for curve in _curves(model) if curve["effect"].any()]
    if not curves:
        return None
    curves.sort(key=lambda curve: -curve["effect"].pow(2).mean())
    shown, link, data = curves[:_PANELS], LINKS[model.link], record.data
    columns = 2 if len(shown) in (2, 4) else 3
    figure, axes = canvas.panels(len(shown), columns=columns, height=1.7, top=0.2, gap=0.65)
    names = distinct((curve["column"].iloc[0] for curve in shown), 34)
    logged = {model.encoder.features[t.inputs[0]] for t in model.terms if isinstance(t, Log)}
    for ax, curve, name in zip(axes, shown, names, strict=True):
        _draw(ax, curve, name, curve["column"].iloc[0] in logged)
    ends = np.array([ax.get_ylim() for ax in axes])
    for ax in axes:
        ax.set_ylim(ends.min(), ends.max())
    for ax in axes[::columns]:
        ax.set_ylabel("effect")
    subject = data["classes"][-1] if data["classes"] and link.classifies else data["target"]
    if model.weights.ndim > 1:
        subject = "each class"
        canvas.legend(figure)
    caption = sentences(
        f"An effect is what a column adds to {link.quantity.format(subject)}, compared with an "
        "average row.",
        "The marks on an axis are the spline's knots, which crowd where the rows do."
        if any(curve["knot"].any() for curve in shown)
        else "",
        "Products of two columns add to these effects, and are among the weights."
        if "pairs" in model.expansion.kinds
        else "",
        views.left_out(len(shown), len(curves), "effects"),
        views.left_out(_CLASSES, len(np.atleast_2d(model.weights)), "classes"),
    )
    table = pd.concat(curves).astype({"value": str}).drop(columns="knot").dropna(axis="columns")
    return Plot("The effect of each expanded column", caption, figure, table)


def curved(model: Model) -> set[str]:
    """The features whose weights mean something only together, as a curve."""
    found = set()
    for name, term in zip(model.features, model.expansion.makers, strict=True):
        if isinstance(term, Cycle) and term.unit == "D":  # the date's own weight is its trend
            found.add(name)
        elif isinstance(term, Cycle | Spline):
            found |= {name, model.features[term.inputs[0]]}
    return found


def _curves(model: Model) -> Iterator[pd.DataFrame]:
    """One for each expanded column, and one for each part of a date's calendar."""
    kinds = [column.kind for column in model.encoder.columns for _ in column.features]
    of_dates = [term for term in model.terms if isinstance(term, Cycle) and term.unit == "D"]
    by_column = defaultdict(list)
    for term in model.terms:
        if len(term.inputs) == 1 and term not in of_dates:
            by_column[term.inputs[0]].append(term)
    for j, terms in by_column.items():
        x, knots = _grid(model, terms)
        parts = [_effect(model, _features(model, term), term(x[:, None])) for term in terms]
        if not model.expansion.makers[j]:  # no logarithm has taken the column's place
            parts.append(_effect(model, [j], x[:, None]))
        values = pd.to_datetime(x, unit="D").round("s") if kinds[j] == "date" else x
        yield _frame(
            model, model.encoder.features[j], values, np.sum(parts, axis=0), np.isin(x, knots)
        )
    for cycle in of_dates:
        effect = _effect(model, _features(model, cycle), np.eye(cycle.width))
        name = f"{model.encoder.features[cycle.inputs[0]]}: {cycle.part}"
        yield _frame(model, name, cycle.labels, effect, np.zeros(cycle.width, bool))


def _grid(model: Model, terms: list[Term]) -> tuple[Array, Array]:
    """The points of a curve, which are denser where the rows are, and the knots among them."""
    if isinstance(term := terms[0], Cycle):
        return np.array(term.levels, float), np.zeros(0)
    if isinstance(term := terms[-1], Spline):
        knots = np.array(term.knots)
        return np.unique(np.linspace(knots[:-1], knots[1:], _POINTS)), knots
    assert model.span and isinstance(term, Log)
    low, high = (end[term.inputs[0]] for end in model.span)
    x = np.geomspace(max(low, 2 * term.floor) + term.shift, high + term.shift, _POINTS**2)
    return np.maximum(x - term.shift, 0.0), np.zeros(0)


def _features(model: Model, term: Term) -> list[int]:
    return [i for i, maker in enumerate(model.expansion.makers) if maker is term]


def _effect(model: Model, features: list[int], values: Array) -> Array:
    """Of shape (classes, points)."""
    return np.atleast_2d(model.weights)[:, features] @ (values - model.fill[features]).T


def _frame(model: Model, name: str, values: object, effect: Array, knot: Array) -> pd.DataFrame:
    classes = (model.encoder.classes or ()) if len(effect) > 1 else [None]
    return pd.concat(
        pd.DataFrame({"column": name, "value": values, "class": label, "effect": own, "knot": knot})
        for label, own in zip(classes, effect, strict=True)
    )


def _draw(ax: Axes, curve: pd.DataFrame, name: str, is_logged: bool) -> None:
    lines = [rows for _, rows in curve.groupby("class", sort=False, dropna=False)]
    values, marker = lines[0]["value"], ""
    ax.set_xlabel(name)
    if values.dtype.kind == "f":
        x = fitting_axis(ax.xaxis, values if is_logged else [], name)(values)
    elif values.dtype.kind == "M":
        x, locator = values.to_numpy(), AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        x, marker, step = (
            np.arange(len(values), dtype=np.float64),
            "o",
            1 + 2 * len(values) // _TICKS,
        )
        ax.set_xticks(x[::step], values[::step])
    ax.axhline(0, color=canvas.GREY, lw=0.8)
    for i, rows in enumerate(lines[:_CLASSES]):
        label = short(str(rows["class"].iloc[0]))
        ax.plot(x, rows["effect"], **canvas.series(i, marker=marker, ms=3.5, label=label))
    knots = x[lines[0]["knot"].to_numpy()]
    rug: canvas.Style = {"marker": "|", "ls": "", "color": canvas.INK, "ms": 9}
    ax.plot(knots, np.zeros(len(knots)), transform=ax.get_xaxis_transform(), **rug)
    ax.yaxis.set_major_formatter(lambda value, _: number(value, 6))
