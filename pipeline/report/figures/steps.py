"""With one parameter: the steps, drawn on the objective's curve."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.report import canvas, paths, views
from pipeline.report.plot import Plot
from pipeline.report.text import count, number, sentences
from pipeline.results.record import Record

_PROBLEMS = 3
_STEPS = 30  # beyond these, not every epoch is recorded


def plot(record: Record) -> Plot | None:
    found = paths.terrains(record) if paths.parameters(record) == 1 else []
    if not found:
        return None
    shown = sorted(found[:_PROBLEMS], key=lambda terrain: terrain.trials["lambda"].iloc[0])
    columns = max(len(terrain.trials) for terrain in shown)
    figure, axes = canvas.panels(len(shown) * columns, columns=columns, height=1.9, gap=0.2)
    for row, terrain in enumerate(shown):
        for column, ax in enumerate(axes[row * columns : (row + 1) * columns]):
            if column >= len(terrain.trials):
                ax.remove()
                continue
            trial = terrain.trials.iloc[column]
            _draw(ax, terrain.grid, terrain.curves[column], trial)
            canvas.title(ax, terrain.names[column])
            ax.set_xlabel(paths.parameter_names(record)[0])
            ax.set_ylabel("" if column else f"objective J\n{paths.problem_name(trial)}")
            ax.tick_params(labelleft=not column)
    canvas.legend(figure, {"objective": {"color": canvas.GREY}, "start": canvas.START})
    caption = sentences(
        "Each dot is the weight after one more epoch.",
        *map(_sentence, shown),
        views.left_out(len(shown), record.trials["problem"].nunique(), "problems"),
    )
    data = pd.concat([terrain.table for terrain in shown])
    return Plot("Steps on the curve", caption, figure, data)


def _draw(ax: Axes, grid: pd.DataFrame, curve: pd.DataFrame, trial: pd.Series) -> None:
    ax.plot(grid["w0"], grid["objective_value"], color=canvas.GREY)
    ax.margins(x=0, y=0.08)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    curve = paths.near(curve.head(_STEPS + 1), grid)
    # A problem has one landscape for total and average: the start gives the factor between them.
    start = curve.iloc[0]
    on_grid = np.interp(start["w0"], grid["w0"], grid["objective_value"])
    height = curve["objective_value"] * (on_grid / (start["objective_value"] or 1) or 1)
    colour = canvas.OUTCOMES[trial["outcome"]]["color"]
    ax.plot(curve["w0"], height, color=colour, marker="o", ms=4, lw=1)
    ax.plot(curve["w0"].head(1), height.head(1), **canvas.START)
    result = f"{trial['outcome']}, {count(trial['epochs'], 'epoch')}"
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1.5}
    ax.text(0.5, 0.92, result, transform=ax.transAxes, ha="center", fontsize=8, bbox=box)


def _sentence(terrain: paths.Terrain) -> str:
    converged = terrain.trials[terrain.trials["outcome"] == "converged"]
    name = paths.problem_name(terrain.trials.iloc[0])
    if converged.empty:
        return f"With {name}, none of these converges."
    best = converged.loc[converged["epochs"].idxmin()]
    end = terrain.table.groupby("trial")["w0"].last()[best["trial"]]
    return (
        f"With {name}, the minimum is at w = {number(end)}, and η = {number(best['eta'])} reaches "
        f"it in {count(best['epochs'], 'epoch')}."
    )
