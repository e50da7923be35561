"""The regularisation path: each weight against λ, and how many are not zero."""

import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, log_axis
from pipeline.report.text import distinct, listing, sentences
from pipeline.results import ranking
from pipeline.results.record import Record

_ENTERING = 3
_NAMED, _DRAWN, _WINDOWS, _LAMBDAS = 8, 100, 4, 200


def plot(record: Record) -> Plot | None:
    found = [window for window in views.lambda_panels(record) if len(window.profile) > 2][:_WINDOWS]
    if not found:
        return None
    points = ranking.evenly(found[0].profile, _LAMBDAS)
    against = views.against(record)
    every = views.contrasts(views.weights_of(record, points), against).set_axis(points["lambda"])
    every *= views.spreads(record)[every.columns]
    weights = every[every.abs().mean().nlargest(_DRAWN).index]
    has_corners = any(window.trials["lambda_max"].notna().any() for window in found)
    sparse = has_corners or points["nonzeros"].nunique() > 1
    figure, axes = canvas.panels(1 + sparse, columns=1, height=2.7, top=0.35, right=2.2)
    canvas.title(axes[0], found[0].label)
    _draw_weights(axes[0], weights, _lambda_axis(axes[0], record, points))
    if sparse:
        _draw_counts(axes[1], record, found)
    table = weights.melt(ignore_index=False, var_name="feature", value_name="weight_per_sd")
    table = table.reset_index()
    features = len(views.spreads(record))
    unconverged = (points["outcome"] != "converged").sum()
    caption = sentences(
        "A weight times its feature's standard deviation, so that features compare.",
        "A level is shown as its difference from its column's commonest." * bool(against),
        _course(points, every, features),
        f"Not converged: {unconverged} of the {len(points)} fits." if unconverged else "",
        views.left_out(weights.shape[1], every.shape[1], "features"),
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
        ax.plot(x(lam), 0.95, transform=top, label="the winner", **canvas.WINNER)
    return x


def _draw_weights(ax: Axes, weights: pd.DataFrame, x: Place) -> None:
    at, named, rest = x(weights.index), weights.iloc[:, :_NAMED], weights.iloc[:, _NAMED:]
    for index, name in enumerate(distinct(named, 24)):
        ax.plot(at, named.iloc[:, index], color=canvas.COLOURS[index], label=name)
    for _, column in rest.items():
        others = count(rest.shape[1], "other")
        ax.plot(at, column, color=canvas.PALE, lw=0.9, zorder=1, label=others)
    ax.set_ylabel("weight per standard deviation")
    canvas.legend(ax)


def _draw_counts(ax: Axes, record: Record, found: list[views.Panel]) -> None:
    x = _lambda_axis(ax, record, pd.concat(window.profile for window in found))
    names = distinct((window.label for window in found), 24)
    for index, window in enumerate(found):
        points, style = window.profile, canvas.series(index, label=names[index], lw=0.8)
        ax.plot(x(points["lambda"]), points["nonzeros"], marker="o", ms=3, **style)
    if len(found) > 1:
        canvas.legend(ax)
    ax.set_ylabel("non-zero weights")
    ax.locator_params(axis="y", integer=True)


def _course(points: pd.DataFrame, weights: pd.DataFrame, features: int) -> str:
    first, last, top = points.iloc[0], points.iloc[-1], points["lambda_max"].iloc[0]
    if points["nonzeros"].nunique() == 1:
        return (
            f"From λ = {number(first['lambda'])} to {number(last['lambda'])}, ‖w‖ goes from "
            f"{number(first['weight_norm'])} to {number(last['weight_norm'])}."
        )
    return sentences(
        f"From λ_max = {number(top)} up, all weights are 0." if top > 0 else "",
        _entering(weights.iloc[::-1] != 0),
        f"At λ = {number(first['lambda'])}, {first['nonzeros']:,.0f} of {features:,} are not 0"
        + ", counting every level" * (features > weights.shape[1])
        + ".",
    )


def _entering(used: pd.DataFrame) -> str:
    """Features that enter between the same two values of λ have no known order."""
    steps, total = list[str](), 0
    entry = used.loc[:, used.any()].idxmax()
    for lam in sorted(set(entry), reverse=True):
        names = list(entry.index[entry == lam])
        if total < _ENTERING:
            who = listing(names) if len(names) <= _ENTERING else count(len(names), "feature")
            steps.append(f"{who} by λ = {number(lam)}")
        total += len(names)
    return f"As λ falls, the first to enter: {'; '.join(steps)}." if steps else ""
