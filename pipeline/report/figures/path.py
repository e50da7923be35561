"""The regularisation path: each weight against λ, and how many are not zero."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, log_axis
from pipeline.report.text import count, listing, number, sentences, short
from pipeline.results.record import Record

_NAMED, _DRAWN, _WINDOWS, _LAMBDAS = 8, 100, 4, 200


def plot(record: Record) -> Plot | None:
    found = [(window, views.profile(window)) for window in views.windows(record)]
    found = [(window, points) for window, points in found if len(points) > 2][:_WINDOWS]
    if not found:
        return None
    window, points = found[0]
    points = views.evenly(points, _LAMBDAS)
    weights = views.weights_of(record, points) * views.spreads(record)
    weights = weights.set_axis(points["lambda"])
    weights = weights[weights.abs().mean().nlargest(_DRAWN).index]
    sparse = any(rows["lambda_max"].notna().any() for _, rows in found) or (
        points["nonzeros"].nunique() > 1
    )
    figure, axes = canvas.panels(1 + sparse, columns=1, height=2.7, top=0.35, right=2.2)
    canvas.title(axes[0], window.label)
    x = _lambda_axis(axes[0], record, points)
    key = _draw_weights(axes[0], weights, x)
    canvas.legend(axes[0], key | canvas.winner_key(views.chosen(record, record.trials)))
    if sparse:
        _draw_counts(
            axes[1], found, _lambda_axis(axes[1], record, pd.concat([rows for _, rows in found]))
        )
    table = weights.melt(ignore_index=False, var_name="feature", value_name="weight_per_sd")
    table = table.reset_index()
    features = len(record.summary["data"]["features"])
    caption = sentences(
        _caption(points, table, features), views.left_out(weights.shape[1], features, "features")
    )
    return Plot("The regularisation path", caption, figure, table)


def _lambda_axis(ax: Axes, record: Record, points: pd.DataFrame) -> Place:
    lambda_max = points["lambda_max"].iloc[0]
    x = log_axis(ax.xaxis, [*points["lambda"], lambda_max], "penalty λ", ticks=10)
    if lambda_max > 0:
        canvas.mark_x(ax, x(lambda_max), "λ_max")
    for lam in views.chosen(record, record.trials)["lambda"]:
        ax.axvline(float(x(lam)), color=canvas.GREY, lw=1)
        ax.plot(x(lam), 1, transform=ax.get_xaxis_transform(), clip_on=False, **canvas.WINNER)
    return x


def _draw_weights(ax: Axes, weights: pd.DataFrame, x: Place) -> dict[str, canvas.Style]:
    """Returns the key to its lines."""
    at, key = x(weights.index), {}
    rest = [np.column_stack([at, column]) for column in weights.to_numpy().T[_NAMED:]]
    ax.add_collection(LineCollection(rest, color=canvas.PALE, lw=0.9))
    for index, feature in enumerate(weights.columns[:_NAMED]):
        style: canvas.Style = {"color": canvas.COLOURS[index]}
        ax.plot(at, weights[feature], **style)
        name = short(feature, 24)
        key[f"{name} ({index + 1})" if name in key else name] = style
    if rest:
        key[count(len(rest), "other")] = {"color": canvas.PALE}
    ax.set_ylabel("weight per standard deviation")
    return key


def _draw_counts(ax: Axes, found: list[tuple[views.Panel, pd.DataFrame]], x: Place) -> None:
    key = {}
    for index, (window, points) in enumerate(found):
        style = key[short(window.label, 24)] = canvas.series(index)
        ax.plot(x(points["lambda"]), points["nonzeros"], drawstyle="steps-mid", **style)
    if len(found) > 1:
        canvas.legend(ax, key)
    ax.set_ylabel("non-zero weights")
    ax.locator_params(axis="y", integer=True)


def _caption(points: pd.DataFrame, table: pd.DataFrame, features: int) -> str:
    first, last = points.iloc[0], points.iloc[-1]
    opening = "A weight times its feature's standard deviation, so that features compare."
    unconverged = (points["outcome"] != "converged").sum()
    warning = f"Not converged: {unconverged} of the {len(points)} fits." if unconverged else ""
    if points["nonzeros"].nunique() == 1:
        return sentences(
            opening,
            f"From λ = {number(first['lambda'])} to {number(last['lambda'])}, ‖w‖ goes from "
            f"{number(first['weight_norm'])} to {number(last['weight_norm'])}.",
            warning,
        )
    # Features that enter between the same two values of λ go by their size at the second.
    entered = table[table["weight_per_sd"] != 0]
    order = entered.sort_values(["lambda", "weight_per_sd"], key=abs, ascending=False)[
        "feature"
    ].unique()
    return sentences(
        opening,
        f"From λ_max = {number(first['lambda_max'])} up, all weights are 0."
        if first["lambda_max"] > 0
        else "",
        f"As λ falls, the first to enter: {listing(map(short, order[:3]))}.",
        f"At λ = {number(first['lambda'])}, {first['nonzeros']:,.0f} of {features:,} are not 0.",
        warning,
    )
