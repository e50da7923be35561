"""What each η costs in epochs, and the loss that it reaches."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, fitting_axis, log_axis
from pipeline.report.text import count, listing, number, sentences, span
from pipeline.results.record import Record

_WINDOWS = 4
_COLUMNS = ["window", "trial", "round", "eta", "lambda", "L", "outcome", "epochs"]
_DIVERGED_ROW = 0.955  # of a panel's height


def plot(record: Record) -> Plot | None:
    slices = [(window, views.eta_slice(window)) for window in views.windows(record)]
    found = [(window, trials) for window, trials in slices if len(trials) > 1]
    if not found:
        return None
    shown = found[:_WINDOWS]
    everything = pd.concat([trials for _, trials in shown])
    figure, (cost, loss) = canvas.panels(2, top=0.85 if len(shown) > 1 else 0.65)
    # In units of 1/L, windows with different scales share one axis and one boundary.
    relative = everything["L"].nunique() > 1
    everything["x"] = (everything["eta"] * (everything["L"] if relative else 1)).clip(upper=1e308)
    boundary = 2 if relative else 2 / everything["L"].iloc[0]
    name = "step size η × L" if relative else "step size η"
    scored = "val_loss" if everything["val_loss"].notna().any() else "train_loss"
    finite = everything[~everything["diverged"]]
    for ax, column, heading, label in (
        (cost, "epochs", "cost", "epochs used"),
        (loss, scored, "result", "validation loss" if scored == "val_loss" else "training loss"),
    ):
        canvas.title(ax, heading)
        x = log_axis(ax.xaxis, [*everything["x"], boundary], name)
        y = fitting_axis(ax.yaxis, finite[column], label)
        _draw(ax, everything, column, x, y)
        canvas.mark_x(ax, x(boundary), "2/L")
    key = {
        name: canvas.OUTCOMES[name] for name in canvas.OUTCOMES if name in set(everything.outcome)
    }
    if len(shown) > 1:
        key |= {window.label: _line(index) for index, (window, _) in enumerate(shown)}
    canvas.legend(figure, key)
    caption = sentences(_caption(*shown[0]), views.left_out(len(shown), len(found)))
    data = pd.concat([trials for _, trials in found])[[*_COLUMNS, "train_loss", "val_loss"]]
    return Plot("The step size", caption, figure, data)


def _line(index: int) -> canvas.Style:
    return {"color": canvas.GREY, "lw": 1.2, "ls": canvas.DASHES[index]}


def _draw(ax: Axes, trials: pd.DataFrame, column: str, x: Place, y: Place) -> None:
    finite = trials[~trials["diverged"]]
    for index, (_, rows) in enumerate(trials.groupby("window", sort=False)):
        rows = rows[~rows["diverged"]]
        ax.plot(x(rows["x"]), y(rows[column]), **_line(index))
    for outcome, rows in finite.groupby("outcome"):
        ax.plot(x(rows["x"]), y(rows[column]), ms=7, **canvas.OUTCOMES[outcome])
    values = y(finite[column].dropna())
    if len(values):
        # Losses that agree to four digits are one loss: do not magnify their rounding.
        height = max(np.ptp(values), 1e-3 * np.abs(values).max()) or 1
        ax.set_ylim(values.min() - 0.08 * height, values.min() + 1.2 * height)
    else:
        ax.set_yticks([])
    at = x(trials.loc[trials["diverged"], "x"])
    top = np.full(len(at), _DIVERGED_ROW)
    ax.plot(at, top, ms=8, transform=ax.get_xaxis_transform(), **canvas.OUTCOMES["diverged"])


def _caption(window: views.Window, trials: pd.DataFrame) -> str:
    by_outcome = dict(list(trials.groupby("outcome")))
    verbs = ("converges", "runs out of epochs", "stalls", "diverges")
    parts = [
        f"{verb} at η = {span(by_outcome[outcome]['eta'])}"
        for outcome, verb in zip(canvas.OUTCOMES, verbs, strict=True)
        if outcome in by_outcome
    ]
    lead, fastest = trials.iloc[0], ""
    if len(converged := by_outcome.get("converged", ())) > 1:
        best = converged.loc[converged["epochs"].idxmin()]
        fastest = (
            f"The fastest is η = {number(best['eta'])} = {number(best['eta'] * best['L'])}/L, with "
            f"{count(best['epochs'], 'epoch')}."
        )
    return sentences(
        f"At λ = {number(lead['lambda'])}{f' ({window.label})' if window.label else ''}, where "
        f"2/L = {number(2 / lead['L'])}, the fit {listing(parts)}.",
        fastest,
        "Diverged trials have no value, and stand along the top."
        if "diverged" in by_outcome
        else "",
    )
