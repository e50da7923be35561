"""The gap to the optimum against epochs, coloured by η."""

from itertools import cycle

import pandas as pd

from pipeline.data.wording import number
from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import listing, sentences, short
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import stepping

_CURVES = 10
_CURVES_WIDTH = 5.0  # inches, without the legend
_COLUMNS = ["trial", "epoch", "relative_gap"]
_REDS = (canvas.RED, "#882255", "#EE3377")
_DASHES = ("--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
_GAP = "The gap is the share of the way to J*, the least objective known, that is still to go."


def plot(record: Record) -> Plot | None:
    if record.curves.empty:
        return None
    found = views.eta_slices(record)
    if not found:
        return _at_one_eta(record)
    window = found[0]
    assert window.facts
    trials = _few(window.trials)
    curves, names = ranking.rows_of(record.curves, trials), _names(record, trials)
    styles = _styles(trials, names)
    if (best := window.facts["trial"]) is not None:
        styles[best] |= {"lw": 3.0, "zorder": 3, "label": f"{styles[best]['label']}, best"}
    right = canvas.room_for(names) + 0.7
    figure, (ax,) = canvas.panels(width=_CURVES_WIDTH + right, height=2.6, top=0.35, right=right)
    canvas.title(ax, window.label, f"λ = {number(window.lead['lambda'])}")
    progress.draw_gaps(ax, curves, styles)
    canvas.legend(ax, title="step size η", handlelength=2.4, reverse=True)
    diverged = trials[trials["diverged"]]
    caption = sentences(
        _GAP,
        views.step_words(record, window.facts).best(window.label),
        f"Broken lines diverge: η = {views.steps(record, diverged)}." if len(diverged) else "",
    )
    return Plot("Convergence", caption, figure, curves[_COLUMNS])


def _at_one_eta(record: Record) -> Plot | None:
    """A curve per λ and window, as there are no step sizes to compare."""
    trials = stepping(ranking.ranked(record)).drop_duplicates(["window", "lambda"])
    if trials.empty or views.method_settings(record):  # the figure of methods has these curves
        return None
    trials = views.around_first(trials, ["window", "lambda"], _CURVES)
    curves = ranking.rows_of(record.curves, trials)
    figure, (ax,) = canvas.panels(top=0.25, right=3.2)
    names = views.labels(trials, [*views.window_settings(record), "lambda", "budget"])
    names = [short(name, 34) or f"η = {views.step(record, trials.iloc[0])}" for name in names]
    progress.draw_gaps(ax, curves, _styles(trials, names))
    canvas.legend(ax)
    endings = [
        f"{len(rows)} {outcome} (by epoch {rows['epochs'].max():,})"
        for outcome, rows in trials.groupby("outcome")
    ]
    return Plot("Convergence", f"{_GAP} Shown: {listing(endings)}.", figure, curves[_COLUMNS])


def _styles(trials: pd.DataFrame, names: list[str]) -> dict[int, canvas.Style]:
    colours = iter(canvas.ramp((~trials["diverged"]).sum()))
    broken = (
        {"color": red, "ls": dash, "lw": 1.2} for red, dash in zip(cycle(_REDS), cycle(_DASHES))
    )
    return {
        trial: (next(broken) if diverged else {"color": next(colours)}) | {"label": name}
        for trial, diverged, name in zip(trials["trial"], trials["diverged"], names, strict=True)
    }


def _few(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials that stay finite, thinned out, and the two that come closest to doing so."""
    finite = views.around_first(trials[~trials["diverged"]], ["eta"], _CURVES - 2)
    diverged = trials[trials["diverged"]].sort_values("eta").head(2 if len(finite) else _CURVES)
    return pd.concat([finite, diverged]).sort_values("eta")


def _names(record: Record, trials: pd.DataFrame) -> list[str]:
    """Each η with as many digits as tell it from the others."""
    for digits in range(3, 18):
        names = [views.step(record, trial, digits) for _, trial in trials.iterrows()]
        if len(set(names)) == len(names):
            break
    return names
