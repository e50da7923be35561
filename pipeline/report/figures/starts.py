"""The spread over initialisations and seeds: does the start decide where a trial ends?"""

import numpy as np
import pandas as pd

from pipeline.data.wording import count, number
from pipeline.report import canvas, coefficients, views
from pipeline.report.plot import Plot
from pipeline.report.scales import log_axis
from pipeline.report.text import distinct, sentences, span
from pipeline.results.record import Record

_WINDOWS = 8
_SAME = 1e-3  # of the weights' size: closer ends are one minimum, seen through the tolerance
_FLOOR = 1e-12


def plot(record: Record) -> Plot | None:
    found = [(window, _starts(record, window)) for window in views.eta_panels(record)]
    found = [(window, starts) for window, starts in found if len(starts) > 1]
    if not found:
        return None
    shown = sorted(found[:_WINDOWS], key=lambda item: item[0].lead["window"])
    table = pd.concat(
        starts.assign(row=row + np.linspace(-0.25, 0.25, len(starts)))
        for row, (_, starts) in enumerate(shown)
    )
    names = distinct((window.label or "all starts" for window, _ in shown), 40)
    left = canvas.room_for(names, 40)
    figure, axes = canvas.panels(3, columns=3, height=0.5 + 0.45 * len(shown), left=left, gap=0.35)
    columns = {
        "distance": ("where it ends", "‖w − best w‖ / ‖best w‖"),
        "excess": ("how low it ends", "J / best J − 1"),
        "epochs": ("how long it takes", "epochs used"),
    }
    for ax, (column, (heading, label)) in zip(axes, columns.items(), strict=True):
        values = table[column].where(table[column] > _FLOOR, 0)
        reach = [] if column == "epochs" else [_SAME, 1]
        x = log_axis(ax.xaxis, [*values, *reach], label, ticks=4)
        for index, (init, rows) in enumerate(table.groupby("init")):
            style = canvas.series(index, marker="oDs^"[index % 4], ls="", mec="white")
            ax.plot(x(values[rows.index]), rows["row"], label=f"init = {init}", **style)
        canvas.title(ax, heading)
        canvas.name_rows(ax, names if ax is axes[0] else [""] * len(names), 40)
        ax.grid(False, axis="y")
        ax.hlines(np.arange(1, len(names)) - 0.5, *ax.get_xlim(), color=canvas.PALE, lw=0.8)
    canvas.legend(figure)
    caption = sentences(
        "Each point is one start, at the best η and λ of its row.",
        *(_sentence(window, starts) for window, starts in shown[:4]),
        views.left_out(len(shown), len(found)),
    )
    data = table[["window", "trial", "init", "seed", "outcome", "val_loss", *columns]]
    return Plot("Initialisations and seeds", caption, figure, data)


def _starts(record: Record, window: views.Panel) -> pd.DataFrame:
    """The trials at the window's best η and λ, measured against the one that ends lowest."""
    trials, lead = window.trials, window.lead
    at_best = (trials["eta"] == lead["eta"]) & (trials["lambda"] == lead["lambda"])
    starts = trials[at_best & ~trials["diverged"]].sort_values("final_objective")
    if len(starts) < 2:
        return starts
    weights = (
        coefficients.weights_of(record, starts) * coefficients.spreads(record).replace(0, 1)
    ).to_numpy()
    size = np.linalg.norm(weights[0]) or np.linalg.norm(weights, axis=1).max() or 1.0
    objective = starts["final_objective"]
    return starts.assign(
        distance=np.linalg.norm(weights - weights[0], axis=1) / size,
        excess=(objective - objective.iloc[0]) / (objective.iloc[0] or 1.0),
        lost=(at_best & trials["diverged"]).sum(),
    ).sort_values(["init", "seed"])


def _sentence(window: views.Panel, starts: pd.DataFrame) -> str:
    farthest, lost = starts["distance"].max(), starts["lost"].iloc[0]
    result = (
        f"end at the same weights, to {number(farthest, 1)} of their size"
        if farthest < _SAME
        else f"end up to {number(farthest, 2)} of the weights' size apart, with objectives from "
        f"{span(starts['final_objective'], 5)}"
    )
    subject = f"Under {window.label}, the" if window.label else "The"
    diverged = f"; {lost} more diverged" if lost else ""
    return f"{subject} {count(len(starts), 'start')} {result}{diverged}."
