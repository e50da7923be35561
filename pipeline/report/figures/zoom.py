"""Training and validation loss against λ, with the rounds that placed each point."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.rounds import draw_rounds
from pipeline.report.scales import Place, fitting_axis, log_axis
from pipeline.report.text import sentences, span
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import stepping

_WINDOWS = 3
_CLOSE_UP = 8  # points
_VALIDATION: canvas.Style = {"color": canvas.BLUE, "marker": "o", "ms": 3.5}
_UNCONVERGED: canvas.Style = {"marker": "o", "ms": 5, "mfc": "white", "mec": canvas.BLUE, "ls": ""}
_ONE_SE: canvas.Style = {"marker": "D", "ms": 7, "mfc": "white", "mec": canvas.INK, "ls": ""}
_COLUMNS = ["window", "trial", "lambda", "eta", "outcome", "train_loss", "val_loss", "val_se"]


def plot(record: Record) -> Plot | None:
    found = [each for each in views.lambda_panels(record) if each.profile["val_loss"].count() > 1]
    if not found:
        return None
    shown = found[:_WINDOWS]
    zoomed = any(window.trials["round"].nunique() > 1 for window in shown)
    per_window = 2 if zoomed else 1
    figure, axes = canvas.panels(len(shown) * per_window, height=3.1 if zoomed else 2.7)
    for index, window in enumerate(shown):
        ax = axes[index * per_window]
        x = _whole_range(ax, record, window)
        if zoomed:
            _zoom_in(ax, x, axes[index * 2 + 1], record, window)
    canvas.legend(figure)
    caption = sentences(_caption(shown[0]), views.left_out(len(shown), len(found)))
    data = pd.concat(window.profile for window in found)[_COLUMNS]
    if record.summary["metric"]:
        caption += f" The winner was chosen by {record.summary['metric']}, not by this loss."
    return Plot("The zoom on λ" if zoomed else "Loss against λ", caption, figure, data)


def _whole_range(ax: Axes, record: Record, window: views.Panel) -> Place:
    points = window.profile
    canvas.title(ax, window.label, count(len(points), "value") + " of λ")
    lower, upper = views.error_band(points)
    best, wins = record.summary["best"], len(ranking.chosen(record, window.joined))
    baseline = (best.get("baseline_val_loss") if best and wins else None) or np.nan
    x = log_axis(ax.xaxis, window.trials["lambda"], "penalty λ")
    y = fitting_axis(ax.yaxis, [*points["train_loss"], *upper, baseline], "loss per row")
    ax.fill_between(x(points["lambda"]), y(lower), y(upper), **canvas.BAND)
    ax.plot(x(points["lambda"]), y(points["train_loss"]), **canvas.TRAINING)
    if baseline > 0:
        ax.axhline(float(y(baseline)), color=canvas.GREY, ls=":", lw=1.2, label="baseline")
    _draw_validation(ax, record, window, points, x, y)
    return x


def _draw_validation(
    ax: Axes, record: Record, window: views.Panel, points: pd.DataFrame, x: Place, y: Place
) -> None:
    """The curve through `points`, with the choices that lie within their range of λ."""
    within = window.joined[window.joined["lambda"].isin(points["lambda"])]
    for name, rows, style in (
        ("validation ± 1 s.e.", points, _VALIDATION),
        ("not converged", points[points["outcome"] != "converged"], _UNCONVERGED),
        ("one-s.e. choice", ranking.chosen(record, within, "best_1se"), _ONE_SE),
        ("the winner", ranking.chosen(record, within), canvas.WINNER),
    ):
        ax.plot(x(rows["lambda"]), y(rows["val_loss"]), label=name, **style)


def _zoom_in(whole: Axes, place: Place, ax: Axes, record: Record, window: views.Panel) -> None:
    """The rounds under `whole`, and in `ax` the points whose λ is closest to the best by ratio."""
    tried = record.trials[record.trials["window"] == window.lead["window"]]
    draw_rounds(whole, tried["round"], tried["lambda"], place)
    exponents = np.log(window.profile["lambda"].clip(lower=1e-300))
    distance = (exponents - np.log(max(window.lead["lambda"], 1e-300))).abs()
    near = window.profile.loc[distance.nsmallest(_CLOSE_UP).index].sort_values("lambda")
    whole.axvspan(*place(near["lambda"].iloc[[0, -1]]), color=canvas.GREY, alpha=0.13, lw=0)
    canvas.title(ax, "the shaded range, each point with its round")
    x = log_axis(ax.xaxis, near["lambda"], "penalty λ")
    y = fitting_axis(ax.yaxis, near["val_loss"], "validation loss")
    ax.margins(y=0.12)
    _draw_validation(ax, record, window, near, x, y)
    first_round = tried.groupby("lambda")["round"].min()
    for lam, loss in near.dropna(subset="val_loss")[["lambda", "val_loss"]].to_numpy():
        spot = float(x(lam)), float(y(loss))
        name = str(first_round[lam])
        ax.annotate(name, spot, (0, 10), textcoords="offset points", ha="center", fontsize=7.5)


def _caption(window: views.Panel) -> str:
    points = window.profile
    least = points.loc[points["val_loss"].idxmin()]
    close = points[points["val_loss"] <= least["val_loss"] + least["val_se"]]
    rounds = window.trials["round"].max() + 1
    kind = "best" if len(stepping(points)) else "exact"
    return sentences(
        f"Each point is the {kind} trial at its λ. Over λ = {span(points['lambda'])}"
        f"{window.aside}, validation loss is least at "
        f"λ = {number(least['lambda'])}, where it is {number(least['val_loss'], 5)} and the "
        f"training loss is {number(least['train_loss'], 5)}.",
        "Losses are means over the seeds." if window.trials["seed"].nunique() > 1 else "",
        "That trial has not converged." if least["outcome"] != "converged" else "",
        f"The loss is within one standard error of its least for λ = {span(close['lambda'])}."
        if len(close) > 1
        else "",
        f"The search for λ took {count(rounds, 'round')}." if rounds > 1 else "",
    )
