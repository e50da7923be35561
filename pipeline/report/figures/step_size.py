"""What each η costs in epochs and the loss that it reaches, with the rounds that tried it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.rounds import draw_rounds
from pipeline.report.scales import Place, fitting_axis, log_axis
from pipeline.report.text import sentences
from pipeline.results import ranking
from pipeline.results.record import Record

_WINDOWS = 4
_COLUMNS = ["window", "trial", "round", "eta", "lambda", "L", "outcome", "epochs"]
_TOP_ROW = 0.95  # of a panel's height


def plot(record: Record) -> Plot | None:
    found = views.eta_slices(record)
    if not found:
        return None
    # Different losses cannot share an axis.
    shown = [window for window in found if window.lead.get("loss") == found[0].lead.get("loss")][
        :_WINDOWS
    ]
    trials = pd.concat(
        window.trials.sort_values("eta").assign(label=window.label if len(shown) > 1 else None)
        for window in shown
    )
    whole = shown[0].joined
    whole = whole[whole["lambda"] == shown[0].lead["lambda"]]
    zoomed = whole["round"].nunique() > 1
    if not zoomed:
        whole = trials
    # In units of 1/L, problems of different scales share one axis and one boundary.
    relative = pd.concat([trials, whole])["L"].nunique() > 1 or views.typed_in_l(record)
    limits = trials["stable_below"].unique()
    limits = limits[(limits > 0) & (len(limits) == 1)]  # one solver's would mislead on another
    boundaries = limits if relative else limits / trials["L"].iloc[0]
    trials, whole = (
        rows.assign(x=(rows["eta"] * (rows["L"] if relative else 1)).clip(upper=1e308))
        for rows in (trials, whole)
    )
    figure, (cost, loss) = canvas.panels(2, height=3.1 if zoomed else 2.7, top=0.75)
    for ax in (cost, loss):
        label = "step size η × L" if relative else "step size η"
        x = log_axis(ax.xaxis, [*trials["x"], *whole["x"], *boundaries], label)
        for limit, boundary in zip(limits, boundaries, strict=True):
            canvas.mark_x(ax, x(boundary), views.limit_name(limit))
        if zoomed:
            draw_rounds(ax, whole["round"], whole["x"], x)
    _draw_cost(cost, record, trials, x)
    _draw_loss(loss, trials, x)
    canvas.legend(figure)
    caption = sentences(
        _caption(record, shown[0]),
        views.left_out(len(shown), len(found)),
    )
    data = pd.concat(window.trials.sort_values("eta") for window in found)
    return Plot("The step size", caption, figure, data[[*_COLUMNS, "train_loss", "val_loss"]])


def _draw_cost(ax: Axes, record: Record, trials: pd.DataFrame, x: Place) -> None:
    canvas.title(ax, "what it costs")
    converged = trials["outcome"] == "converged"
    if converged.any() and trials["budget"].nunique() > 1:
        # A run that the race stopped early would look cheap.
        trials = trials.assign(epochs=trials["epochs"].where(converged))
    y = fitting_axis(ax.yaxis, trials.loc[~trials["diverged"], "epochs"], "epochs used")
    _draw(ax, trials, "epochs", x, y)
    best = ranking.chosen(record, trials, "best_eta")
    ax.plot(x(best["x"]), y(best["epochs"]), label=views.best_eta_name(record), **canvas.WINNER)


def _draw_loss(ax: Axes, trials: pd.DataFrame, x: Place) -> None:
    finite = trials[~trials["diverged"]]
    if finite.empty or finite["val_loss"].isna().any():  # a trial that only raced has none
        canvas.title(ax, "the training loss that it reaches")
        y = fitting_axis(ax.yaxis, finite["train_loss"], "loss per row")
        _draw(ax, trials, "train_loss", x, y)
        return
    canvas.title(ax, "the validation loss that it reaches, ± 1 s.e.")
    lead = finite[finite["window"] == finite["window"].iloc[0]]
    lower, upper = views.error_band(lead)
    y = fitting_axis(ax.yaxis, [*finite["val_loss"], *lead["train_loss"], *upper], "loss per row")
    ax.fill_between(x(lead["x"]), y(lower), y(upper), **canvas.BAND)
    ax.plot(x(lead["x"]), y(lead["train_loss"]), **canvas.TRAINING)
    _draw(ax, trials, "val_loss", x, y)


def _draw(ax: Axes, trials: pd.DataFrame, column: str, x: Place, y: Place) -> None:
    """A trial that has no value stands along the top."""
    has_value = ~trials["diverged"] & trials[column].notna()
    finite = trials[has_value]
    for dash, (_, rows) in zip(canvas.DASHES, finite.groupby("window", sort=False), strict=False):
        name = rows["label"].iloc[0]
        ax.plot(x(rows["x"]), y(rows[column]), color=canvas.GREY, lw=1.2, ls=dash, label=name)
    size = 7 if len(trials) < 60 else 4
    for outcome, rows in finite.groupby("outcome"):
        ax.plot(x(rows["x"]), y(rows[column]), ms=size, **canvas.OUTCOMES[outcome])
    low, high = ax.get_ylim()
    # Values that agree to three digits are one value: do not magnify their rounding.
    room = max(0.06 * (high - low), 1e-3 * abs(high))
    ax.set_ylim(low - room / 2, high + 2 * room)
    if finite.empty:
        ax.set_yticks([])
    for outcome, rows in trials[~has_value].groupby("outcome"):
        top, place = np.full(len(rows), _TOP_ROW), ax.get_xaxis_transform()
        ax.plot(x(rows["x"]), top, ms=size + 1, transform=place, **canvas.OUTCOMES[outcome])


def _caption(record: Record, window: views.Panel) -> str:
    facts, trials, lead = window.facts, window.trials, window.lead
    assert facts

    def between(*ends: float | None) -> str:
        return views.steps(record, trials[trials["eta"].isin(ends)])

    parts = [views.best_step(record, window)]
    if facts["good"] and facts["good"][1] > facts["good"][0]:
        parts.append(f"Each η tried from {between(*facts['good'])} takes at most twice as long.")
    if facts["diverges_at"] and facts["holds_at"]:
        edge = between(facts["holds_at"], facts["diverges_at"])
        parts.append(f"Steps begin to diverge within η = {edge}.")
    if (limit := lead["stable_below"]) > 0:
        parts.append(f"Here {views.limit_name(limit)} = {number(limit / lead['L'])}.")
    if trials["budget"].nunique() > 1:
        parts.append("A step size got more epochs only while it could still matter.")
    if trials["diverged"].any():
        parts.append("A trial without a value, such as a diverged one, stands along the top.")
    return sentences(*parts)
