"""In a split by time: the winner's predictions and loss, period by period."""

import numpy as np
import pandas as pd

from pipeline.data.wording import number
from pipeline.report import canvas
from pipeline.report.plot import Plot
from pipeline.report.scales import fitting_axis
from pipeline.report.text import sentences, short
from pipeline.results import ranking
from pipeline.results.record import Record

_COLOURS = {"validation": canvas.BLUE, "test": canvas.ORANGE}


def plot(record: Record) -> Plot | None:
    table, data = pd.DataFrame(record.summary["over_time"]), record.data
    if len(table) < 2:
        return None
    table[["from", "to"]] = table.pop("span").tolist()
    table = table.astype(dict.fromkeys(["actual", "predicted", "loss"], float))
    figure, (level, loss) = canvas.panels(2, columns=1, height=1.9)
    canvas.title(level, "actual and predicted")
    canvas.title(loss, "the loss")
    level.plot(table["actual"], color=canvas.INK, lw=1.2, label="actual")
    classes = data["classes"] or []
    subject = (
        "share that is right"
        if len(classes) > 2
        else f"share of {short(str(classes[1]))}"
        if classes
        else ""
    )
    level.set_ylabel(subject or f"mean {short(data['target'])}")
    y = fitting_axis(loss.yaxis, table["loss"], "loss per row")
    for part, own in table.groupby("part", sort=False):
        style: canvas.Style = {"color": _COLOURS[str(part)], "marker": "o", "ms": 3}
        level.plot(own["predicted"], label=f"predicted in the {part}", **style)
        loss.plot(own.index, y(own["loss"]), **style)
    marks = ranking.evenly(table, 5)
    for ax in (level, loss):
        ax.set_xticks(marks.index, marks["from"])
        ax.set(xlim=(-0.07 * len(table), 1.07 * len(table) - 1))
    loss.set_xlabel(f"{short(record.split['column'] or '')}, in periods of equal rows")
    canvas.legend(figure)
    worst = table.loc[np.nanargmax(table["loss"].fillna(np.inf))]
    period = " to ".join(dict.fromkeys([worst["from"], worst["to"]]))
    caption = sentences(
        "Each point is a mean over consecutive rows, predicted by a fit that had not seen them.",
        f"The loss is greatest in {period}: {number(worst['loss'])}, against "
        f"{number(table['loss'].median())} in the median period.",
    )
    return Plot("Errors over time", caption, figure, table)
