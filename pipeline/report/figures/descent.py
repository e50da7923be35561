"""With two parameters: the paths over the level sets, beside the line that they fit."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, paths
from pipeline.report.plot import Plot
from pipeline.report.text import listing, sentences, short
from pipeline.results import ranking
from pipeline.results.record import Record

_LINES, _FRAMES = 6, 36
_VISIBLE = 0.005  # of a weight's range


def plot(record: Record) -> Plot | None:
    terrain = _terrain(record)
    if terrain is None:
        return None
    fits_line = _fits_line(record)
    figure, axes = canvas.panels(1 + fits_line, height=3.4)
    _draw_levels(axes[0], record, terrain)
    for index, track in enumerate(terrain.tracks):
        w0, w1 = paths.near(track.curve, terrain.grid)[["w0", "w1"]].to_numpy().T
        label, colour = f"{track.name}: {track.trial['outcome']}", canvas.COLOURS[index]
        axes[0].plot(w0, w1, color=colour, marker="o", ms=3, lw=1, zorder=8 - index, label=label)
        axes[0].plot(w0[:1], w1[:1], **canvas.START)
    canvas.legend(figure)
    name, trial, curve = terrain.best.name, terrain.best.trial, terrain.best.curve
    if fits_line:
        ends, moments = _draw_points(axes[1], record), ranking.evenly(_moving(curve), _LINES)
        canvas.title(axes[1], f"the line, at {name}")
        for colour, (_, at) in zip(canvas.ramp(len(moments)), moments.iterrows(), strict=True):
            axes[1].plot(ends, at.w0 * ends + at.w1, color=colour, label=f"epoch {at.epoch:,.0f}")
        rises = curve["w0"].iloc[-1] > 0
        axes[1].legend(loc="upper left" if rises else "upper right", fontsize=8)
    names, end = paths.parameter_names(record), curve.iloc[-1]
    place = listing(f"{number(end[f'w{index}'])} ({name})" for index, name in enumerate(names))
    caption = sentences(
        "Each ring joins points of equal objective, and each dot is a recorded epoch.",
        f"After {count(int(end['epoch']), 'epoch')} at {name}, the {trial['outcome']} fit "
        f"is at {place}.",
    )
    return Plot("The descent", caption, figure, terrain.table)


def animation(record: Record) -> Plot | None:
    terrain = _terrain(record)
    if terrain is None or not _fits_line(record):
        return None
    name, curve = terrain.best.name, _moving(paths.near(terrain.best.curve, terrain.grid))
    if len(curve) < 3:
        return None
    figure, (levels, data) = canvas.panels(2, height=3.2, top=0.35)
    _draw_levels(levels, record, terrain)
    ends = _draw_points(data, record)
    (trail,) = levels.plot([], [], color=canvas.BLUE, marker="o", ms=3, lw=1)
    (head,) = levels.plot([], [], color=canvas.RED, marker="o", ms=7)
    (line,) = data.plot([], [], color=canvas.RED, lw=2)
    clock = data.text(0, 1.025, "", transform=data.transAxes, weight="bold")

    def show(row: int) -> list[Artist]:
        at = curve.iloc[row]
        trail.set_data(curve["w0"].iloc[: row + 1], curve["w1"].iloc[: row + 1])
        head.set_data([at.w0], [at.w1])
        line.set_data(ends, at.w0 * ends + at.w1)
        clock.set_text(f"epoch {at.epoch:,.0f}: J = {number(at.objective_value, 4)}")
        return [trail, head, line, clock]

    objective = curve["objective_value"]
    frames = [partial(show, row) for row in ranking.evenly(curve.reset_index(), _FRAMES).index]
    caption = (
        f"One point on the left is one line on the right. At {name}, the objective goes from "
        f"{number(objective.iloc[0])} to {number(objective.iloc[-1])} "
        f"in {count(curve['epoch'].iloc[-1], 'epoch')}."
    )
    return Plot("The descent, animated", caption, figure, frames=frames)


def _terrain(record: Record) -> paths.Terrain | None:
    return next((each for each in paths.terrains(record, 2) if len(each.best.curve) > 1), None)


def _fits_line(record: Record) -> bool:
    data = record.data
    return "points" in data and not data["classes"] and record.summary["link"] in ("identity", None)


def _moving(curve: pd.DataFrame) -> pd.DataFrame:
    """The epochs until the eye can no longer tell the weights from the last ones."""
    weights = curve[["w0", "w1"]]
    visible = _VISIBLE * (weights.max() - weights.min())
    away = ((weights - weights.iloc[-1]).abs() > visible).any(axis="columns")
    return curve.head(np.flatnonzero(away).max(initial=0) + 2)


def _draw_levels(ax: Axes, record: Record, terrain: paths.Terrain) -> None:
    grid = terrain.grid.pivot(index="w1", columns="w0", values="objective_value")
    depth = grid.to_numpy() - grid.min(axis=None)
    levels = (depth.max() or 1) * np.linspace(0.14, 1, 15) ** 4  # closer together near the minimum
    ax.contour(grid.columns, grid.index, depth, levels, colors="#b4bdc7", linewidths=0.8)
    first, second = paths.parameter_names(record)
    ax.set(xlabel=first, ylabel=second, xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.grid(False)
    canvas.title(ax, "level sets", terrain.name)


def _draw_points(ax: Axes, record: Record) -> np.ndarray:
    """Draws the training rows, and returns the two values of x between which a line runs."""
    data = record.data
    x, y = (np.array(data["points"][key], dtype=float) for key in "xy")
    ax.plot(x, y, "o", color=canvas.GREY, ms=3, alpha=0.6, mew=0)
    ax.margins(y=0.2)
    ax.set(xlabel=short(data["features"][0], 50), ylabel=short(str(data["target"]), 40))
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    return np.array(ax.get_xlim())
