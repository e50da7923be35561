"""For classes: calibration, precision against recall, and the confusion matrix."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.core.links import LINKS
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, sentences, short
from pipeline.results.record import Record

_LINE: canvas.Style = {"color": canvas.BLUE, "marker": "o", "ms": 4, "clip_on": False}
_NUMBERED = 12  # classes, up to which a count fits into a cell


def plot(record: Record) -> Plot | None:
    errors, classes = record.summary["errors"], record.data["classes"]
    if not errors or not classes or "confusion" not in errors:
        return None
    names, confusion = [str(label) for label in classes], np.array(errors["confusion"])
    calibrated, positives = LINKS[record.summary["link"] or "logit"].calibrated, confusion[-1].sum()
    curved = "flagged" in errors and bool(positives)
    figure, axes = canvas.panels(1 + calibrated + curved, columns=3, top=0.35, gap=1.15, left=1.1)
    if calibrated:
        bins = pd.DataFrame(errors["bins"])
        canvas.title(axes[0], "calibration")
        axes[0].plot([0, 1], [0, 1], **canvas.RULE)
        axes[0].plot(bins["predicted"], bins["actual"], **_LINE)
        subject = short(names[-1], 14) if len(names) == 2 else "the likeliest class"
        axes[0].set(xlabel=f"predicted chance of {subject}", ylabel="its actual share")
    if curved:
        hits, others = np.array(errors["flagged"]).T
        ax = axes[-2]
        canvas.title(ax, "precision against recall")
        ax.plot(
            hits / positives, hits / (hits + others), color=canvas.BLUE, marker=".", clip_on=False
        )
        ax.axhline(positives / errors["rows"], **canvas.RULE)
        ax.set(
            xlabel=f"recall of {short(names[-1], 14)}",
            ylabel="precision",
            xlim=(0, 1),
            ylim=(0, 1.02),
        )
    _draw_confusion(axes[-1], confusion, distinct(names, 12))
    caption = sentences(
        views.judged_on(errors),
        _several(confusion, names)
        if len(names) > 2
        else f"Of the {positives:,} that are {names[-1]}, it finds {confusion[-1, -1]:,}, and "
        f"it takes {confusion[0, -1]:,} of the {confusion[0].sum():,} others for {names[-1]}.",
        "The dashed lines are perfect calibration, and the precision of guessing."
        * (calibrated and curved),
    )
    table = pd.DataFrame(
        confusion, pd.Index(names, name="actual"), [f"predicted {name}" for name in names]
    )
    return Plot("The winner's errors", caption, figure, table.reset_index())


def _several(confusion: np.ndarray, names: list[str]) -> str:
    wrong = confusion - np.diag(np.diag(confusion))
    actual, taken = np.unravel_index(wrong.argmax(), wrong.shape)
    worst = f" Most often, in {wrong.max():,}, it takes {names[actual]} for {names[taken]}."
    return f"It is right in {np.trace(confusion):,}.{worst * bool(wrong.any())}"


def _draw_confusion(ax: Axes, confusion: np.ndarray, names: list[str]) -> None:
    canvas.title(ax, "confusion matrix")
    shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
    edges = np.arange(len(names) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), rows in np.ndenumerate(confusion) if len(names) <= _NUMBERED else ():
        colour = "white" if shares[row, column] > 0.6 else canvas.INK
        ax.text(
            column,
            row,
            f"{rows:,}",
            ha="center",
            va="center",
            color=colour,
            size=9 if len(names) < 6 else 7,
        )
    step = -(-len(names) // (2 * _NUMBERED))
    places, shown = range(0, len(names), step), names[::step]
    ax.set_xticks(places, shown, rotation=30 * (len("".join(shown)) > 28))
    ax.set_yticks(places, shown)
    ax.set(xlabel="predicted", ylabel="actual", ylim=(edges[-1], edges[0]))
    ax.grid(False)
