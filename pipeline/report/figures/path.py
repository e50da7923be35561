"""The regularisation path: each weight against λ, and how many are not zero."""

import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, log_axis
from pipeline.report.text import listing, number, sentences, short
from pipeline.results import ranking
from pipeline.results.record import Record

_NAMED, _DRAWN, _WINDOWS, _LAMBDAS = 8, 100, 4, 200


def plot(record: Record) -> Plot | None:
    found = [window for window in views.lambda_panels(record) if len(window.profile) > 2][:_WINDOWS]
    if not found:
        return None
    points = ranking.evenly(found[0].profile, _LAMBDAS)
    weights = views.weights_of(record, points) * views.spreads(record)
    weights = weights.set_axis(points["lambda"])
    weights = weights[weights.abs().mean().nlargest(_DRAWN).index]
    has_corners = any(window.trials["lambda_max"].notna().any() for window in found)
    sparse = has_corners or points["nonzeros"].nunique() > 1
    figure, axes = canvas.panels(1 + sparse, columns=1, height=2.7, top=0.35, right=2.2)
    canvas.title(axes[0], found[0].label)
    _draw_weights(axes[0], weights, _lambda_axis(axes[0], record, points))
    if sparse:
        _draw_counts(axes[1], record, found)
    table = weights.melt(ignore_index=False, var_name="feature", value_name="weight_per_sd")
    table = table.reset_index()
    features = len(record.summary["data"]["features"])
    unconverged = (points["outcome"] != "converged").sum()
    caption = sentences(
        "A weight times its feature's standard deviation, so that features compare.",
        _course(points, table, features),
        f"Not converged: {unconverged} of the {len(points)} fits." if unconverged else "",
        views.left_out(weights.shape[1], features, "features"),
    )
    return Plot("The regularisation path", caption, figure, table)


def _lambda_axis(ax: Axes, record: Record, points: pd.DataFrame) -> Place:
    lambda_max = points["lambda_max"].iloc[0]
    x = log_axis(ax.xaxis, [*points["lambda"], lambda_max], "penalty λ", ticks=10)
    if lambda_max > 0:
        canvas.mark_x(ax, x(lambda_max), "λ_max")
    for lam in ranking.chosen(record, record.trials)["lambda"]:
        ax.axvline(float(x(lam)), color=canvas.GREY, lw=1)
        top = ax.get_xaxis_transform()
        ax.plot(x(lam), 1, transform=top, clip_on=False, label="the winner", **canvas.WINNER)
    return x


def _draw_weights(ax: Axes, weights: pd.DataFrame, x: Place) -> None:
    at, named, rest = x(weights.index), weights.iloc[:, :_NAMED], weights.iloc[:, _NAMED:]
    names = [short(feature, 24) for feature in named]
    for index, (name, (_, column)) in enumerate(zip(names, named.items(), strict=True)):
        label = f"{name} ({index + 1})" if name in names[:index] else name
        ax.plot(at, column, color=canvas.COLOURS[index], label=label)
    for _, column in rest.items():
        others = count(rest.shape[1], "other")
        ax.plot(at, column, color=canvas.PALE, lw=0.9, zorder=1, label=others)
    ax.set_ylabel("weight per standard deviation")
    canvas.legend(ax)


def _draw_counts(ax: Axes, record: Record, found: list[views.Panel]) -> None:
    x = _lambda_axis(ax, record, pd.concat(window.profile for window in found))
    for index, window in enumerate(found):
        points, style = window.profile, canvas.series(index, label=short(window.label, 24))
        ax.plot(x(points["lambda"]), points["nonzeros"], drawstyle="steps-mid", **style)
    if len(found) > 1:
        canvas.legend(ax)
    ax.set_ylabel("non-zero weights")
    ax.locator_params(axis="y", integer=True)


def _course(points: pd.DataFrame, table: pd.DataFrame, features: int) -> str:
    first, last, top = points.iloc[0], points.iloc[-1], points["lambda_max"].iloc[0]
    if points["nonzeros"].nunique() == 1:
        return (
            f"From λ = {number(first['lambda'])} to {number(last['lambda'])}, ‖w‖ goes from "
            f"{number(first['weight_norm'])} to {number(last['weight_norm'])}."
        )
    # Features that enter between the same two values of λ go by their size at the second.
    entered = table[table["weight_per_sd"] != 0]
    order = entered.sort_values(["lambda", "weight_per_sd"], key=abs, ascending=False)
    return sentences(
        f"From λ_max = {number(top)} up, all weights are 0." if top > 0 else "",
        f"As λ falls, the first to enter: {listing(map(short, order['feature'].unique()[:3]))}.",
        f"At λ = {number(first['lambda'])}, {first['nonzeros']:,.0f} of {features:,} are not 0.",
    )
