"""Training and validation loss against λ, with the rounds that placed each point."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.rounds import draw_rounds
from pipeline.report.scales import Place, fitting_axis, log_axis
from pipeline.report.text import count, number, sentences, span
from pipeline.results.record import Record

_WINDOWS = 3
_CLOSE_UP = 8  # points
_VALIDATION: canvas.Style = {"color": canvas.BLUE, "marker": "o", "ms": 3.5}
_UNCONVERGED: canvas.Style = {"marker": "o", "ms": 5, "mfc": "white", "mec": canvas.BLUE, "ls": ""}
_ONE_SE: canvas.Style = {"marker": "D", "ms": 7, "mfc": "white", "mec": canvas.INK, "ls": ""}
_BASELINE: canvas.Style = {"color": canvas.GREY, "ls": ":", "lw": 1.2}
_COLUMNS = ["window", "trial", "lambda", "eta", "outcome", "train_loss", "val_loss", "val_se"]


def plot(record: Record) -> Plot | None:
    found = [(window, views.profile(window)) for window in views.windows(record)]
    found = [(window, points) for window, points in found if points["val_loss"].count() > 1]
    if not found:
        return None
    shown = found[:_WINDOWS]
    zoomed = any(window.trials["round"].nunique() > 1 for window, _ in shown)
    per_window = 2 if zoomed else 1
    figure, axes = canvas.panels(len(shown) * per_window, height=3.1 if zoomed else 2.7)
    key: dict[str, canvas.Style] = {"validation ± 1 s.e.": _VALIDATION, "training": canvas.TRAINING}
    for index, (window, points) in enumerate(shown):
        ax = axes[index * per_window]
        canvas.title(ax, window.label, count(len(points), "value") + " of λ")
        x = _whole_range(ax, record, window, points, key)
        if zoomed:
            tried = record.trials[record.trials["window"] == window.lead["window"]]
            draw_rounds(ax, tried["round"], tried["lambda"], x)
            near = _nearest(window, points)
            ax.axvspan(*x(near["lambda"].iloc[[0, -1]]), color=canvas.GREY, alpha=0.13, lw=0)
            _close_up(axes[index * 2 + 1], record, near, tried)
    canvas.legend(figure, key)
    caption = sentences(_caption(record, *shown[0]), views.left_out(len(shown), len(found)))
    data = pd.concat([points for _, points in found])[_COLUMNS]
    return Plot("The zoom on λ" if zoomed else "Loss against λ", caption, figure, data)


def _nearest(window: views.Panel, points: pd.DataFrame) -> pd.DataFrame:
    """The points whose λ is closest to the best one's, by ratio."""
    exponents = np.log(points["lambda"].clip(lower=1e-300))
    distance = (exponents - np.log(max(window.lead["lambda"], 1e-300))).abs()
    return points.loc[distance.nsmallest(_CLOSE_UP).index].sort_values("lambda")


def _whole_range(
    ax: Axes,
    record: Record,
    window: views.Panel,
    points: pd.DataFrame,
    key: dict[str, canvas.Style],
) -> Place:
    """Draws the losses, and adds to `key` each further kind of mark that it uses."""
    lower, upper = views.error_band(points)
    winner = views.chosen(record, points)
    best = record.summary["best"]
    baseline = (best["baseline_val_loss"] if best and len(winner) else None) or np.nan
    x = log_axis(ax.xaxis, window.trials["lambda"], "penalty λ")
    y = fitting_axis(ax.yaxis, [*points["train_loss"], *upper, baseline], "loss per row")
    at = x(points["lambda"])
    ax.fill_between(at, y(lower), y(upper), **canvas.BAND)
    ax.plot(at, y(points["train_loss"]), **canvas.TRAINING)
    ax.plot(at, y(points["val_loss"]), **_VALIDATION)
    if baseline > 0:
        ax.axhline(float(y(baseline)), **key.setdefault("baseline", _BASELINE))
    marks = {
        "not converged": (points[points["outcome"] != "converged"], _UNCONVERGED),
        "one-s.e. choice": (views.chosen(record, window.trials, "best_1se"), _ONE_SE),
        "the winner": (winner, canvas.WINNER),
    }
    for name, (rows, style) in marks.items():
        if len(rows):
            ax.plot(x(rows["lambda"]), y(rows["val_loss"]), **key.setdefault(name, style))
    return x


def _close_up(ax: Axes, record: Record, near: pd.DataFrame, tried: pd.DataFrame) -> None:
    canvas.title(ax, "the shaded range, each point with its round")
    x = log_axis(ax.xaxis, near["lambda"], "penalty λ")
    y = fitting_axis(ax.yaxis, near["val_loss"], "validation loss")
    ax.margins(y=0.12)
    ax.plot(x(near["lambda"]), y(near["val_loss"]), **_VALIDATION)
    unconverged, winner = near[near["outcome"] != "converged"], views.chosen(record, near)
    for rows, style in ((unconverged, _UNCONVERGED), (winner, canvas.WINNER)):
        ax.plot(x(rows["lambda"]), y(rows["val_loss"]), **style)
    first_round = tried.groupby("lambda")["round"].min()
    for lam, loss in near.dropna(subset="val_loss")[["lambda", "val_loss"]].to_numpy():
        spot = float(x(lam)), float(y(loss))
        name = str(first_round[lam])
        ax.annotate(name, spot, (0, 10), textcoords="offset points", ha="center", fontsize=7.5)


def _caption(record: Record, window: views.Panel, points: pd.DataFrame) -> str:
    least = points.loc[points["val_loss"].idxmin()]
    close = points[points["val_loss"] <= least["val_loss"] + least["val_se"]]
    rounds = window.trials["round"].max() + 1
    return sentences(
        f"Each point is the best trial at its λ. Over λ = {span(points['lambda'])}"
        f"{window.aside}, validation loss is least at "
        f"λ = {number(least['lambda'])}, where it is {number(least['val_loss'], 5)} and the "
        f"training loss is {number(least['train_loss'], 5)}.",
        "That trial has not converged." if least["outcome"] != "converged" else "",
        f"The loss is within one standard error of its least for λ = {span(close['lambda'])}."
        if len(close) > 1
        else "",
        f"The zoom took {count(rounds, 'round')}." if rounds > 1 else "",
    )
