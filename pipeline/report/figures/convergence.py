"""The gap to the optimum against epochs, coloured by η."""

import pandas as pd

from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import count, number, sentences, span
from pipeline.results.record import Record

_WINDOWS = 4
_CURVES = 10


def plot(record: Record) -> Plot | None:
    slices = [(window, views.eta_slice(window)) for window in views.windows(record)]
    # A window with one η adds nothing to the comparison of methods.
    found = [(window, trials) for window, trials in slices if len(trials) > 1] or slices[:1]
    shown = [(window, _few(trials)) for window, trials in found[:_WINDOWS]]
    curves = views.curves_of(record, pd.concat([trials for _, trials in shown]))
    if curves["relative_gap"].isna().all():
        return None
    figure, axes = canvas.panels(len(shown), height=3.0, top=0.35, right=1.15, gap=1.9)
    for ax, (window, trials) in zip(axes, shown, strict=True):
        canvas.title(ax, window.label, f"λ = {number(trials['lambda'].iloc[0])}")
        colours = iter(canvas.ramp((~trials["diverged"]).sum()))
        styles = {
            trial: progress.RUNS_AWAY if diverged else {"color": next(colours)}
            for trial, diverged in zip(trials["trial"], trials["diverged"], strict=True)
        }
        progress.draw_gaps(ax, curves, styles)
        key = dict(zip(_names(trials), styles.values(), strict=True))
        canvas.legend(ax, dict(reversed(key.items())), title="step size η", handlelength=1.6)
    caption = sentences(_caption(*found[0], record), views.left_out(len(shown), len(found)))
    return Plot("Convergence", caption, figure, curves[["trial", "epoch", "relative_gap"]])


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


def _caption(window: views.Window, trials: pd.DataFrame, record: Record) -> str:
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
        "The share of the way to the optimum J* that is still to go.",
        f"At λ = {number(trials['lambda'].iloc[0])}{f' ({window.label})' if window.label else ''},",
        result or "no trial comes closer to it.",
        f"Dashed curves diverge (η = {span(diverged['eta'])}), and are cut off at a cross."
        if len(diverged)
        else "",
    )
