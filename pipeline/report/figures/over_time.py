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
    table.insert(0, "fit", _fits(record, table))
    figure, (level, loss) = canvas.panels(2, height=2.2, left=1.0, gap=1.0)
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
    fits = table.groupby("fit", sort=False)
    for _, own in fits:
        part = own["part"].iloc[0]
        style: canvas.Style = {"color": _COLOURS[part], "marker": "o", "ms": 3}
        level.plot(own["predicted"], label=f"predicted in the {part}", **style)
        loss.plot(own.index, y(own["loss"]), **style)
        for ax in (level, loss):
            ax.axvline(own.index[0] - 0.5, color=canvas.GREY, ls=":", lw=1, label="a new fit")
    marks = ranking.evenly(table, 3)
    for ax in (level, loss):
        ax.set_xticks(marks.index, marks["from"])
        ax.set(xlim=(-0.07 * len(table), 1.07 * len(table) - 1))
        ax.grid(False, axis="x")
        ax.set_xlabel(f"{short(record.split['column'] or '')}, in periods of equal rows")
    canvas.legend(figure)
    worst = table.loc[np.nanargmax(table["loss"].fillna(np.inf))]
    period = " to ".join(dict.fromkeys([worst["from"], worst["to"]]))
    caption = sentences(
        "Each point is a mean over consecutive rows, predicted by a fit that had not seen them.",
        "At each dotted line another fit takes over, so a jump there need not be the data's."
        if len(fits) > 1
        else "",
        f"The loss is greatest in {period}: {number(worst['loss'])}, against "
        f"{number(table['loss'].median())} in the median period.",
    )
    return Plot("Errors over time", caption, figure, table)


def _fits(record: Record, periods: pd.DataFrame) -> pd.Series:
    """The name of the fit that predicted each period. The periods take the folds' rows in turn."""
    # A fold with too few rows for a period has none.
    fits = [fit for fit in record.split["fits"] if fit["scored"]["rows"] >= periods["rows"].min()]
    ends = np.cumsum([fit["scored"]["rows"] for fit in fits])
    places = np.searchsorted(ends, periods["rows"].cumsum()).clip(max=len(fits) - 1)
    names = pd.Series([fits[place]["name"] for place in places])
    return names.where(periods["part"] != "test", "test")
