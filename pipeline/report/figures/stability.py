"""The outcome at each η and λ, with the boundary that theory predicts."""

from typing import Literal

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
_AXES: tuple[Literal["eta", "lambda"], ...] = ("eta", "lambda")


def matters(record: Record) -> bool:
    """A search that is left to itself needs no map: exact trials find λ, and η is found there."""
    typed = (config[key] != "auto" for config in record.manifest["configs"] for key in _AXES)
    return any(typed) or not views.guides(record)


def plot(record: Record) -> Plot | None:
    windows = views.eta_panels(record)
    found = [each for each in windows if 1 < each.trials["lambda"].nunique() < len(_points(each))]
    if not found:
        return None
    shown = found[:_WINDOWS]
    figure, axes = canvas.panels(len(shown), width=canvas.WIDTH if shown[1:] else canvas.NARROW)
    trials = pd.concat([window.trials for window in shown])
    for ax, window in zip(axes, shown, strict=True):
        canvas.title(ax, window.label)
        _draw(ax, record, window, trials["stable_below"].nunique() == 1)
    canvas.legend(figure)
    caption = sentences(_caption(trials), views.left_out(len(shown), len(found)))
    data = pd.concat([_points(window) for window in found])
    return Plot("The stability map", caption, figure, data)


def _points(window: views.Panel) -> pd.DataFrame:
    """Each point once, with the worst outcome of its starts."""
    severity = {outcome: rank for rank, outcome in enumerate(canvas.OUTCOMES)}
    trials = window.trials.sort_values("outcome", key=lambda outcomes: outcomes.map(severity))
    points = trials.drop_duplicates(["lambda", "eta"], keep="last").sort_values(["lambda", "eta"])
    return points[["window", "lambda", "eta", "outcome"]].assign(
        boundary=points["stable_below"] / points["L"]
    )


def _draw(ax: Axes, record: Record, window: views.Panel, alone: bool) -> None:
    """`alone` says that all panels have one limit."""
    points = _points(window)
    x = log_axis(ax.xaxis, points["lambda"], "penalty λ")
    y = log_axis(ax.yaxis, points[["eta", "boundary"]], "step size η")
    if (limit := window.lead["stable_below"]) > 0:
        edge = points.drop_duplicates("lambda")
        # L is linear in λ, so this is the true boundary between the values tried as well.
        positive = edge.loc[edge["lambda"] > 0, "lambda"]
        lam = np.union1d(edge["lambda"], np.geomspace(positive.min(), positive.max(), 60))
        at, height = x(lam), y(1 / np.interp(lam, edge["lambda"], 1 / edge["boundary"]))
        ax.fill_between(at, height, ax.get_ylim()[1], color=canvas.RED, alpha=0.07, lw=0)
        ax.plot(
            at,
            height,
            label=f"η = {views.limit_name(limit)}" if alone else "the stable limit",
            **canvas.RULE,
        )
    size = 6 if len(points) < 400 else 3
    for outcome, rows in points.groupby("outcome"):
        ax.plot(x(rows["lambda"]), y(rows["eta"]), ms=size, **canvas.OUTCOMES[outcome])
    best = ranking.chosen(record, window.trials, "best_eta")
    ax.plot(x(best["lambda"]), y(best["eta"]), label=views.best_eta_name(record), **canvas.WINNER)


def _caption(trials: pd.DataFrame) -> str:
    limit = trials["stable_below"] / trials["L"]
    above, below = trials["eta"] > limit, trials["eta"] <= limit
    limits = " or ".join(map(views.limit_name, trials["stable_below"].dropna().unique()))
    tallies = [
        f"Of the {count(side.sum(), 'trial')} {where} it, {trials.loc[side, 'diverged'].sum():,} "
        f"diverged and {(trials.loc[side, 'outcome'] == 'converged').sum():,} converged."
        for where, side in (("above", above), ("on or below", below))
        if side.any()
    ]
    return sentences(
        f"The line is η = {limits}, where L bounds the curvature of the objective's smooth part."
        * bool(limits),
        *tallies,
        "A solver without a known limit has no line." * bool(trials["stable_below"].isna().any()),
        "A point with several starts shows its worst outcome."
        if trials.duplicated(["window", "eta", "lambda"]).any()
        else "",
    )
