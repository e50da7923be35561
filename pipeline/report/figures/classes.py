"""For classes: calibration, precision against recall, and the confusion matrix."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.core.links import LINKS
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, sentences, width
from pipeline.results.record import Record

_LINE: canvas.Style = {"color": canvas.BLUE, "marker": "o", "ms": 3, "clip_on": False}
_MATRIX = 3.0  # inches
_HEADINGS = 26  # letters that fit under the matrix
_NAMED_ROWS, _NAMED_COLUMNS = 20, 10
_NUMBERED = 12  # classes, up to which a count fits into a cell


def plot(record: Record) -> Plot | None:
    errors, classes = record.summary["errors"], record.data["classes"]
    if not errors or not classes or "confusion" not in errors:
        return None
    names, confusion = [str(label) for label in classes], np.array(errors["confusion"])
    calibrated, positives = LINKS[record.summary["link"] or "logit"].calibrated, confusion[-1].sum()
    curved = "flagged" in errors and bool(positives)
    labels, headings = _labels(names)
    left = canvas.room_for(labels, 40) + 0.15
    figure, axes = canvas.panels(
        1 + calibrated + curved,
        columns=3,
        width=canvas.WIDTH if curved else left + _MATRIX * (1 + calibrated) + 1.1,
        height=2.4 if len(names) < 9 else 3.0,
        top=0.35,
        left=left,
    )
    _draw_confusion(axes[0], confusion, labels, headings)
    if calibrated:
        bins, ax = pd.DataFrame(errors["bins"]), axes[1]
        canvas.title(ax, "calibration")
        ax.plot([0, 1], [0, 1], **canvas.RULE)
        ax.plot(bins["predicted"], bins["actual"], **_LINE)
        subject = headings[-1] if len(names) == 2 else "the likeliest class"
        ax.set(xlabel=f"predicted chance of {subject}", ylabel="its actual share")
    if curved:
        (hits, others), ax = np.array(errors["flagged"]).T, axes[-1]
        canvas.title(ax, "precision against recall")
        ax.plot(hits / positives, hits / (hits + others), **_LINE)
        ax.axhline(positives / errors["rows"], **canvas.RULE)
        ax.set(xlabel=f"recall of {headings[-1]}", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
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


def _labels(names: list[str]) -> tuple[list[str], list[str]]:
    """For the rows and the columns. Where names do not fit under a column, numbers stand in."""
    names = distinct(names)
    if (max(map(width, names)) + 1) * len(names) <= _HEADINGS:
        return names, names
    numbers = [f"#{place + 1}" for place in range(len(names))]
    return [f"{name}  {number}" for name, number in zip(names, numbers, strict=True)], numbers


def _several(confusion: np.ndarray, names: list[str]) -> str:
    wrong = confusion - np.diag(np.diag(confusion))
    actual, taken = np.unravel_index(wrong.argmax(), wrong.shape)
    worst = f" Most often, in {wrong.max():,}, it takes {names[actual]} for {names[taken]}."
    return f"It is right in {np.trace(confusion):,}.{worst * bool(wrong.any())}"


def _draw_confusion(ax: Axes, confusion: np.ndarray, names: list[str], headings: list[str]) -> None:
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
    rows_apart, columns_apart = -(-len(names) // _NAMED_ROWS), -(-len(names) // _NAMED_COLUMNS)
    ax.set_xticks(range(0, len(names), columns_apart), headings[::columns_apart])
    ax.set_yticks(range(0, len(names), rows_apart), names[::rows_apart])
    ax.set(xlabel="predicted", ylabel="actual", ylim=(edges[-1], edges[0]))
    ax.grid(False)
