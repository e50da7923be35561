"""The outcome at each η and λ, with the boundary that theory predicts."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import log_axis
from pipeline.report.text import sentences
from pipeline.results import ranking
from pipeline.results.record import Record

_WINDOWS = 4


def plot(record: Record) -> Plot | None:
    windows = views.eta_panels(record)
    found = [each for each in windows if 1 < each.trials["lambda"].nunique() < len(_points(each))]
    if not found:
        return None
    shown = found[:_WINDOWS]
    figure, axes = canvas.panels(len(shown), height=3.0)
    for ax, window in zip(axes, shown, strict=True):
        canvas.title(ax, window.label)
        _draw(ax, record, window)
    trials = pd.concat([window.trials for window in shown])
    canvas.legend(figure)
    caption = sentences(_caption(trials), views.left_out(len(shown), len(found)))
    data = pd.concat([_points(window) for window in found])
    return Plot("The stability map", caption, figure, data)


def _points(window: views.Panel) -> pd.DataFrame:
    """Each point once, with the worst outcome of its starts."""
    severity = {outcome: rank for rank, outcome in enumerate(canvas.OUTCOMES)}
    trials = window.trials.sort_values("outcome", key=lambda outcomes: outcomes.map(severity))
    points = trials.drop_duplicates(["lambda", "eta"], keep="last").sort_values(["lambda", "eta"])
    return points[["window", "lambda", "eta", "outcome"]].assign(boundary=2 / points["L"])


def _draw(ax: Axes, record: Record, window: views.Panel) -> None:
    points = _points(window)
    x = log_axis(ax.xaxis, points["lambda"], "penalty λ")
    y = log_axis(ax.yaxis, points[["eta", "boundary"]], "step size η")
    edge = points.drop_duplicates("lambda")
    # L is linear in λ, so this is the true boundary between the values tried as well.
    positive = edge.loc[edge["lambda"] > 0, "lambda"]
    lam = np.union1d(edge["lambda"], np.geomspace(positive.min(), positive.max(), 60))
    at, height = x(lam), y(2 / np.interp(lam, edge["lambda"], 2 / edge["boundary"]))
    ax.fill_between(at, height, ax.get_ylim()[1], color=canvas.RED, alpha=0.07, lw=0)
    ax.plot(at, height, label="η = 2/L", **canvas.RULE)
    size = 6 if len(points) < 400 else 3
    for outcome, rows in points.groupby("outcome"):
        ax.plot(x(rows["lambda"]), y(rows["eta"]), ms=size, **canvas.OUTCOMES[outcome])
    best = ranking.chosen(record, window.trials, "best_eta")
    ax.plot(x(best["lambda"]), y(best["eta"]), label=views.best_eta_name(record), **canvas.WINNER)


def _caption(trials: pd.DataFrame) -> str:
    above = trials["eta"] > 2 / trials["L"]
    tallies = [
        f"Of the {count(side.sum(), 'trial')} {where} it, {trials.loc[side, 'diverged'].sum():,} "
        f"diverged and {(trials.loc[side, 'outcome'] == 'converged').sum():,} converged."
        for where, side in (("above", above), ("on or below", ~above))
        if side.any()
    ]
    return sentences(
        "The line is η = 2/L, where L bounds the curvature of the objective's smooth part.",
        *tallies,
        "A point with several starts shows its worst outcome."
        if trials.duplicated(["window", "eta", "lambda"]).any()
        else "",
    )
