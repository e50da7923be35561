"""The gap to the optimum against epochs, coloured by η."""

import pandas as pd

from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import count, listing, number, sentences, short, span
from pipeline.results.record import Record

_WINDOWS = 4
_CURVES = 10
_COLUMNS = ["trial", "epoch", "relative_gap"]
_GAP = "The gap is the share of the way to J*, the least objective known, that is still to go."


def plot(record: Record) -> Plot | None:
    slices = [(window, views.eta_slice(window)) for window in views.windows(record)]
    found = [(window, trials) for window, trials in slices if len(trials) > 1]
    if not found:
        # With one η, the figure of solvers and schedules shows the curves, if there is one.
        return None if views.method_settings(record) else _at_one_eta(record)
    shown = [(window, _few(trials)) for window, trials in found[:_WINDOWS]]
    curves = views.curves_of(record, pd.concat([trials for _, trials in shown]))
    figure, axes = canvas.panels(len(shown), height=3.0, top=0.35, right=1.15, gap=1.9)
    for ax, (window, trials) in zip(axes, shown, strict=True):
        canvas.title(ax, window.label, f"λ = {number(trials['lambda'].iloc[0])}")
        styles = _styles(trials)
        progress.draw_gaps(ax, curves, styles)
        key = dict(zip(_names(trials), styles.values(), strict=True))
        canvas.legend(ax, dict(reversed(key.items())), title="step size η", handlelength=1.6)
    caption = sentences(_caption(*found[0], record), views.left_out(len(shown), len(found)))
    return Plot("Convergence", caption, figure, curves[_COLUMNS])


def _at_one_eta(record: Record) -> Plot:
    """A curve per λ and window, as there are no step sizes to compare."""
    trials = views.ranked(record).drop_duplicates(["window", "lambda"])
    trials = views.evenly(trials.sort_values(["window", "lambda"]), _CURVES)
    curves, styles = views.curves_of(record, trials), _styles(trials)
    figure, (ax,) = canvas.panels(height=3.0, top=0.25, right=2.6)
    progress.draw_gaps(ax, curves, styles)
    names = views.labels(trials, [*views.settings(record), "lambda", "budget"])
    names = [short(name, 34) or f"η = {number(trials['eta'].iloc[0])}" for name in names]
    canvas.legend(ax, dict(zip(names, styles.values(), strict=True)))
    endings = [
        f"{len(rows)} {outcome} (by epoch {rows['epochs'].max():,})"
        for outcome, rows in trials.groupby("outcome")
    ]
    caption = f"{_GAP} Shown: {listing(endings)}."
    return Plot("Convergence", caption, figure, curves[_COLUMNS])


def _styles(trials: pd.DataFrame) -> dict[int, canvas.Style]:
    colours = iter(canvas.ramp((~trials["diverged"]).sum()))
    return {
        trial: progress.RUNS_AWAY if diverged else {"color": next(colours)}
        for trial, diverged in zip(trials["trial"], trials["diverged"], strict=True)
    }


def _few(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials that stay finite, thinned out, and the two that come closest to doing so."""
    finite = views.evenly(trials[~trials["diverged"]], _CURVES - 2)
    diverged = trials[trials["diverged"]].head(2 if len(finite) else _CURVES)
    return pd.concat([finite, diverged]).sort_values("eta")


def _names(trials: pd.DataFrame) -> list[str]:
    """Each η with as many digits as tell it from the others."""
    for digits in range(3, 18):
        names = [number(eta, digits) for eta in trials["eta"]]
        if len(set(names)) == len(names):
            break
    return names


def _caption(window: views.Panel, trials: pd.DataFrame, record: Record) -> str:
    converged, diverged = trials[trials["outcome"] == "converged"], trials[trials["diverged"]]
    gaps = progress.final_gaps(views.curves_of(record, trials[~trials["diverged"]]))
    result = ""
    if len(converged):
        best = converged.loc[converged["epochs"].idxmin()]
        result = f"η = {number(best['eta'])} converges in {count(best['epochs'], 'epoch')}."
    elif gaps.count():
        eta = trials.set_index("trial").at[gaps.idxmin(), "eta"]
        result = f"no step size converges; η = {number(eta)} ends at a gap of {number(gaps.min())}."
    return sentences(
        _GAP,
        f"At λ = {number(trials['lambda'].iloc[0])}{window.aside},",
        result or "no trial comes closer to it.",
        f"Dashed curves diverge (η = {span(diverged['eta'])}); a cross marks where one is cut off."
        if len(diverged)
        else "",
    )
