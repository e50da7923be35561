"""What each η costs, or where none gets to the optimum, how far it gets."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import number
from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, fitting_axis, log_axis
from pipeline.report.text import distinct, sentences
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.step_words import goal

_WINDOWS = 6
_COLUMNS = ["window", "trial", "round", "eta", "lambda", "L", "outcome", "epochs", "cost"]
_ROW = 0.055  # of the panel's height, for each window's trials that have no value
_PAST_THE_LIMIT = "The dashed limit is for the sharpest curvature anywhere, so a larger η can work."


def plot(record: Record) -> Plot | None:
    found = views.eta_slices(record)
    if not found:
        return None
    # In the order of the figure of methods, so that a solver keeps its colour.
    first, shown = found[0], sorted(found[:_WINDOWS], key=lambda each: each.lead["window"])
    assert first.facts
    table = pd.concat(window.trials.sort_values("eta") for window in found)
    table["cost"] = table["trial"].map(views.costs(record)).replace(np.inf, np.nan)
    trials = table[table["window"].isin([window.lead["window"] for window in shown])]
    arrived = first.facts["cost"] is not None
    label, values = _heights(record, trials, arrived)
    trials = trials.assign(height=values.where(~trials["diverged"]))
    limit = first.lead["stable_below"]
    boundary = limit / first.lead["L"] if len(shown) == 1 else np.nan

    figure, (ax,) = canvas.panels(width=canvas.NARROW, height=2.4 + 0.1 * len(shown), top=0.4)
    x = log_axis(ax.xaxis, [*trials["eta"], boundary or np.nan], "step size η")
    y = (log_axis if arrived else fitting_axis)(ax.yaxis, trials["height"], label)
    if boundary > 0:
        name = f"{views.limit_name(limit)} = {number(boundary)}"
        ax.axvline(float(x(boundary)), label=name, **canvas.RULE)
    _draw(ax, trials, distinct((window.label for window in shown), 34), x, y)
    best = ranking.chosen(record, trials, "best_eta")
    ax.plot(x(best["eta"]), y(best["height"]), label=views.best_eta_name(record), **canvas.WINNER)
    canvas.legend(figure)

    words = views.step_words(record, first.facts)
    missed = f"did not {goal(record.config['gap'])}" if arrived else "have no value"
    caption = sentences(
        words.best(first.label, with_lambda=first.facts["lambda"] > 0),
        *words.limits(),
        _PAST_THE_LIMIT if arrived and first.lead["eta"] > boundary else "",
        f"Those along the top {missed}." if trials["height"].isna().any() else "",
        "Each ran only while it could still matter."
        if first.trials["budget"].nunique() > 1
        else "",
        views.left_out(len(shown), len(found)),
    )
    return Plot("The step size", caption, figure, table[[*_COLUMNS, "train_loss", "val_loss"]])


def _heights(record: Record, trials: pd.DataFrame, arrived: bool) -> tuple[str, pd.Series]:
    """What judged the step sizes, and its name."""
    if arrived:
        unit = "plain epochs" if (trials["gradients"] > trials["epochs"]).any() else "epochs"
        return f"{unit} to {goal(record.config['gap'])}", trials["cost"]
    scores = ranking.over_seeds(record.trials)["score"][trials.index]
    if record.curves.empty or (not views.guides(record) and scores.notna().any()):
        measure = views.measure(record)
        return measure.name, measure.sign * scores
    return "relative gap at the end", trials["trial"].map(progress.final_gaps(record.curves))


def _draw(ax: Axes, trials: pd.DataFrame, names: list[str], x: Place, y: Place) -> None:
    """The shape tells the outcome. So does the colour, unless it has to tell several windows."""
    several, size = len(names) > 1, 7 if len(trials) < 60 else 5
    for index, (_, own) in enumerate(trials.groupby("window")):
        colour = canvas.COLOURS[index] if several else canvas.GREY
        name = names[index] if several else None
        ax.plot(x(own["eta"]), y(own["height"]), color=colour, lw=1.2, label=name)
        for outcome, rows in own.groupby("outcome"):
            style: canvas.Style = canvas.OUTCOMES[outcome] | {"ms": size}
            if several:
                style |= {"color": colour, "label": None}
            ax.plot(x(rows["eta"]), y(rows["height"]), **style)
            missing = x(rows["eta"][rows["height"].isna()])
            top = np.full(len(missing), 1 - _ROW * (index + 0.6))
            ax.plot(missing, top, transform=ax.get_xaxis_transform(), **style)
    if several:  # a key to the shapes, in no window's colour
        for outcome in trials["outcome"].unique():
            style = canvas.OUTCOMES[outcome] | {"color": canvas.GREY}
            ax.plot([np.nan], [np.nan], **style)
    low, high = ax.get_ylim()
    # Values that agree to three digits are one value: do not magnify their rounding.
    span = max(high - low, 1e-2 * abs(high))
    ax.set_ylim(low - 0.03 * span, low + span / (1 - _ROW * (len(names) + 0.5)))
    if trials["height"].isna().all():
        ax.set_yticks([])
