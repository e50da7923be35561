"""With one parameter: the steps, drawn on the objective's curve."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, paths, views
from pipeline.report.plot import Plot
from pipeline.report.text import sentences
from pipeline.results.record import Record

_PROBLEMS = 3
_STEPS = 30  # beyond these, not every epoch is recorded


def plot(record: Record) -> Plot | None:
    found = paths.terrains(record, 1)
    if not found:
        return None
    shown = sorted(found[:_PROBLEMS], key=lambda terrain: terrain.best.trial["lambda"])
    columns = max(len(terrain.tracks) for terrain in shown)
    figure, axes = canvas.panels(len(shown) * columns, columns=columns, height=1.9, gap=0.2)
    for row, terrain in enumerate(shown):
        for column, ax in enumerate(axes[row * columns : (row + 1) * columns]):
            if column >= len(terrain.tracks):
                ax.remove()
                continue
            _draw(ax, terrain.grid, terrain.tracks[column])
            ax.set_xlabel(paths.parameter_names(record)[0])
            ax.set_ylabel("" if column else f"objective J\n{terrain.name}")
            ax.tick_params(labelleft=not column)
    canvas.legend(figure)
    caption = sentences(
        "Each dot is the weight after one more epoch.",
        *(_sentence(record, terrain) for terrain in shown),
        views.left_out(len(shown), record.trials["problem"].nunique(), "problems"),
    )
    data = pd.concat([terrain.table for terrain in shown])
    return Plot("Steps on the curve", caption, figure, data)


def _draw(ax: Axes, grid: pd.DataFrame, track: paths.Track) -> None:
    canvas.title(ax, track.name)
    ax.plot(grid["w0"], grid["objective_value"], color=canvas.GREY, label="objective")
    ax.margins(x=0, y=0.08)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    trial, curve = track.trial, paths.near(track.curve.head(_STEPS + 1), grid)
    # A problem has one landscape for total and average: the start gives the factor between them.
    start = curve.iloc[0]
    on_grid = np.interp(start["w0"], grid["w0"], grid["objective_value"])
    height = curve["objective_value"] * (on_grid / (start["objective_value"] or 1) or 1)
    colour = canvas.OUTCOMES[trial["outcome"]]["color"]
    ax.plot(curve["w0"], height, color=colour, marker="o", ms=4, lw=1)
    ax.plot(curve["w0"].head(1), height.head(1), label="start", **canvas.START)
    result = f"{trial['outcome']}, {count(trial['epochs'], 'epoch')}"
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1.5}
    ax.text(0.5, 0.92, result, transform=ax.transAxes, ha="center", fontsize=8, bbox=box)


def _sentence(record: Record, terrain: paths.Terrain) -> str:
    best = views.fastest(pd.DataFrame([track.trial for track in terrain.tracks]))
    if best is None:
        return f"With {terrain.name}, none of these converges."
    end = terrain.table.groupby("trial")["w0"].last()[best["trial"]]
    return (
        f"With {terrain.name}, the minimum is at w = {number(end)}, and "
        f"η = {views.step(record, best)} reaches it in {count(best['epochs'], 'epoch')}."
    )
