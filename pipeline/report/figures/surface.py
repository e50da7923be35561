"""A function of one or two weights, with the path of each start and method over it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import listing, sentences
from pipeline.results.record import Record
from pipeline.results.starts import found_by

_PATHS = 24
_RINGS: canvas.Style = {"colors": "#b4bdc7", "linewidths": 0.8, "linestyles": "solid"}
_END: canvas.Style = {"marker": "D", "ms": 6, "mec": "white", "ls": "", "zorder": 10}


def plot(record: Record) -> Plot | None:
    starts, landscape = record.starts, record.landscape
    if starts is None or landscape is None:
        return None
    trials = record.trials.join(starts.set_index("trial")["minimum"], how="inner")
    trials = trials[trials["problem"].isin(landscape["problem"]) & ~trials["diverged"]]
    if trials.empty:
        return None
    first = (record.summary["best"] or trials.iloc[0])["problem"]
    trials = trials[trials["problem"] == first].sort_values(["window", "minimum", "trial"])
    grid = landscape[landscape["problem"] == first].dropna(axis="columns", how="all")
    shown, height = trials.head(_PATHS), "w1" if "w1" in grid else "objective_value"
    figure, (ax,) = canvas.panels(height=4.2, top=0.2, right=3.2)
    _draw_function(ax, grid)
    names = _names(record, shown)
    colours = {name: canvas.series(i)["color"] for i, name in enumerate(dict.fromkeys(names))}
    for trial, name in zip(shown["trial"], names, strict=True):
        x, y = record.curves.loc[record.curves["trial"] == trial, ["w0", height]].to_numpy().T
        ax.plot(x, y, color=colours[name], marker="o", ms=2.5, lw=1, label=name)
        ax.plot(x[:1], y[:1], **canvas.START)
        ax.plot(x[-1:], y[-1:], color=colours[name], **_END)
    canvas.legend(ax)
    caption = sentences(
        "Each ring joins points of equal value." if height == "w1" else "",
        "A path runs from a circle to a diamond, with a dot for each recorded epoch.",
        _ends(record, starts[starts["window"].isin(trials["window"])], shown, names),
        views.left_out(len(shown), len(trials), "paths"),
    )
    data = record.curves[record.curves["trial"].isin(shown["trial"])]
    return Plot("The descent", caption, figure, data.filter(["trial", "epoch", "w0", height]))


def _draw_function(ax: Axes, grid: pd.DataFrame) -> None:
    if "w1" in grid:
        values = grid.pivot(index="w1", columns="w0", values="objective_value")
        # Quantiles suit any function: the rings lie closer together where it is low.
        levels = np.unique(grid["objective_value"].quantile(np.linspace(0.06, 0.97, 16) ** 2))
        ax.contour(values.columns, values.index, values, levels, **_RINGS)
    else:
        ax.plot(grid["w0"], grid["objective_value"], color=canvas.GREY)
    ax.set(xlabel="w[0]", ylabel="w[1]" if "w1" in grid else "value")
    ax.grid(False)


def _names(record: Record, trials: pd.DataFrame) -> list[str]:
    """By their method, or with just one method by the minimum that they reach."""
    if trials["window"].nunique() == 1 and len(trials) > 1:
        lows = trials.groupby("minimum")["final_objective"].transform("min")
        pairs = zip(trials["minimum"], lows, strict=True)
        return [f"minimum {i}: {number(low, 4)}" if i else "no minimum" for i, low in pairs]
    labels = views.labels(trials, views.window_settings(record))
    etas = (f"η = {views.step(record, trial)}" for _, trial in trials.iterrows())
    return [", ".join(filter(None, pair)) for pair in zip(labels, etas, strict=True)]


def _ends(record: Record, starts: pd.DataFrame, trials: pd.DataFrame, names: list[str]) -> str:
    if starts["window"].nunique() == 1 and len(starts) > 1:
        return f"The {count(len(starts), 'start')} {found_by(starts, record.trials)}."
    if len(starts) > starts["window"].nunique():  # the figure of starts tells of these
        return ""
    ends = (
        f"{trial.outcome} after {count(trial.epochs, 'epoch')} ({name})"
        for trial, name in zip(trials.itertuples(), names, strict=True)
    )
    return f"Shown: {listing(ends)}."
