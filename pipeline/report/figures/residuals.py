"""For a target of numbers: actual against predicted, and the residuals."""

import numpy as np
import pandas as pd

from pipeline.data.wording import count, number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.text import sentences, short
from pipeline.results.record import Record

_MEANS: canvas.Style = {"fmt": "o", "ms": 4, "color": canvas.BLUE, "elinewidth": 0.8}


def plot(record: Record) -> Plot | None:
    errors = record.summary["errors"]
    if not errors or "edges" not in errors:
        return None
    bins, target = pd.DataFrame(errors["bins"]), short(record.data["target"], 20)
    bins["error"] = bins["actual"] - bins["predicted"]
    figure, (fit, left) = canvas.panels(2, width=canvas.NARROW, height=2.2, top=0.35, left=1.0)
    canvas.title(fit, "actual against predicted")
    fit.errorbar(bins["predicted"], bins["actual"], bins["spread"], **_MEANS)
    fit.axline((bins["predicted"].mean(),) * 2, slope=1, **canvas.RULE)
    fit.set(xlabel=f"predicted {target}", ylabel=f"actual {target}")
    canvas.title(left, "residuals")
    left.errorbar(bins["predicted"], bins["error"], bins["spread"], **_MEANS)
    left.axhline(0, **canvas.RULE)
    left.set(xlabel=f"predicted {target}", ylabel="actual − predicted")
    for ax in figure.axes:
        ax.locator_params(nbins=3)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(lambda value, _: number(value, 6))
    rows = bins["rows"]
    bias = np.average(bins["error"], weights=rows)
    squares = (rows - 1) @ bins["spread"] ** 2 + rows @ bins["error"] ** 2
    caption = sentences(
        views.judged_on(errors),
        f"Each point is the mean of at least {count(rows.min(), 'row')} with similar predictions, "
        "± the standard deviation of their errors.",
        f"The root mean squared error is {number(np.sqrt(squares / rows.sum()))}, and the mean "
        f"error {number(bias)}.",
    )
    return Plot("The winner's errors", caption, figure, bins)
