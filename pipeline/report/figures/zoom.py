"""The score that chose λ, against λ, with the rounds that placed each point."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import count, number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.rounds import draw_rounds
from pipeline.report.scales import Place, fitting_axis, log_axis
from pipeline.report.text import distinct, sentences, span
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import is_rough

_WINDOWS = 6
_CLOSE_UP = 8  # points
_CROWDED = 0.3  # of the axis: within less, those points need a panel of their own
_TINY = 1e-300  # stands for λ = 0 in a ratio
_SCORE: canvas.Style = {"color": canvas.BLUE, "marker": "o", "ms": 3.5, "zorder": 3}
_UNCONVERGED: canvas.Style = _SCORE | {"ms": 5, "mfc": "white", "ls": ""}
_ONE_SE: canvas.Style = canvas.START | {"marker": "D", "zorder": 8}
_SHORT = ("unfinished", "stalled")
_RIVALS = (canvas.ORANGE, *canvas.COLOURS[3:])
_COLUMNS = ["window", "trial", "lambda", "eta", "outcome", "train_loss", "val_loss", "val_se"]


def plot(record: Record) -> Plot | None:
    found = [each for each in views.lambda_panels(record) if len(_scored(each)) > 1]
    if not found:
        return None
    shown, window = found[:_WINDOWS], found[0]
    tried = record.trials[record.trials["window"] == window.lead["window"]]
    zoomed, near = tried["round"].nunique() > 1, _nearest(record, window)
    if zoomed and _decades(near) < _CROWDED * _decades(_scored(window)):
        figure, (whole, close) = canvas.panels(2, left=1.0, gap=1.05)
    else:
        figure, (whole,) = canvas.panels(width=canvas.NARROW, left=1.0)
        close = None
    x = _whole_range(whole, record, shown)
    if zoomed:
        draw_rounds(whole, tried["round"], tried["lambda"], x)
    if close:
        whole.axvspan(*x(near["lambda"].iloc[[0, -1]]), color=canvas.GREY, alpha=0.13, lw=0)
        _close_up(close, record, window, near, tried.groupby("lambda")["round"].min())
    canvas.legend(figure)
    caption = sentences(_caption(record, window), views.left_out(len(shown), len(found)))
    data = pd.concat(map(_scored, found))[[*_COLUMNS, "score", "score_se"]]
    return Plot("The zoom on λ" if zoomed else "The choice of λ", caption, figure, data)


def _scored(window: views.Panel) -> pd.DataFrame:
    return window.profile[np.isfinite(window.profile["score"])]


def _falls_short(points: pd.DataFrame) -> pd.Series:
    return points["outcome"].isin(_SHORT) & ~is_rough(points)


def _whole_range(ax: Axes, record: Record, shown: list[views.Panel]) -> Place:
    (window, *rivals), measure, best = shown, views.measure(record), record.summary["best"]
    points, every = _scored(window), pd.concat(map(_scored, shown))
    canvas.title(ax, window.label, count(len(points), "value") + " of λ")
    values, error = measure.sign * points["score"], points["score_se"].fillna(0)
    # A positive value stays so, for a logarithmic axis.
    lower, upper = (values - error).clip(lower=(values / 10).where(values > 0)), values + error
    # Only a loss has a counterpart in training, and a baseline.
    is_loss = measure == views.LOSS
    trained = points["train_loss"].dropna() if is_loss else points["train_loss"][:0]
    baseline = (best.get("baseline_val_loss") if best and is_loss else None) or np.nan
    x = log_axis(ax.xaxis, every["lambda"], "penalty λ")
    heights = [*(measure.sign * every["score"]), *trained, *upper, baseline]
    y = fitting_axis(ax.yaxis, heights, "loss per row" if is_loss else measure.name)
    ax.fill_between(x(points["lambda"]), y(lower), y(upper), **canvas.BAND)
    ax.plot(x(points["lambda"][trained.index]), y(trained), **canvas.TRAINING)
    if baseline > 0:
        ax.axhline(float(y(baseline)), color=canvas.GREY, ls=":", lw=1.2, label="baseline")
    names = distinct((f"with {rival.label}" for rival in rivals), 34)
    for rows, name, colour in zip(map(_scored, rivals), names, _RIVALS, strict=False):
        ax.plot(x(rows["lambda"]), y(measure.sign * rows["score"]), c=colour, lw=1, label=name)
    _draw_scores(ax, record, window, points, x, y)
    return x


def _draw_scores(
    ax: Axes, record: Record, window: views.Panel, points: pd.DataFrame, x: Place, y: Place
) -> None:
    """The curve through `points`, with the choices that lie within their range of λ."""
    within = window.joined[window.joined["lambda"].isin(points["lambda"])]
    sign = views.measure(record).sign
    for name, rows, style in (
        ("validation ± 1 s.e." if points["score_se"].notna().any() else "score", points, _SCORE),
        ("not converged", points[_falls_short(points)], _UNCONVERGED),
        ("one-s.e. choice", ranking.chosen(record, within, "best_1se"), _ONE_SE),
        ("the winner", ranking.chosen(record, within), canvas.WINNER),
    ):
        ax.plot(x(rows["lambda"]), y(sign * rows["score"]), label=name, **style)


def _nearest(record: Record, window: views.Panel) -> pd.DataFrame:
    """The points whose λ is closest to the best, by ratio."""
    points, best = _scored(window), max(_best(record, window)["lambda"], _TINY)
    distance = (np.log(points["lambda"].clip(lower=_TINY)) - np.log(best)).abs()
    return points.loc[distance.nsmallest(_CLOSE_UP).index].sort_values("lambda")


def _decades(points: pd.DataFrame) -> float:
    positive = points["lambda"][points["lambda"] > 0]
    return np.log10(positive.max() / positive.min())


def _close_up(
    ax: Axes, record: Record, window: views.Panel, near: pd.DataFrame, first_round: pd.Series
) -> None:
    measure = views.measure(record)
    canvas.title(ax, "the shaded range, each point with its round")
    x = log_axis(ax.xaxis, near["lambda"], "penalty λ")
    y = fitting_axis(ax.yaxis, measure.sign * near["score"], measure.name)
    ax.margins(y=0.12)
    _draw_scores(ax, record, window, near, x, y)
    for lam, score in near[["lambda", "score"]].to_numpy():
        spot = float(x(lam)), float(y(measure.sign * score))
        name = str(first_round[lam])
        ax.annotate(name, spot, (0, 10), textcoords="offset points", ha="center", fontsize=7.5)


def _best(record: Record, window: views.Panel) -> pd.Series:
    """The winner, or in a window that has not won, its own best."""
    winner = ranking.chosen(record, window.joined)
    return winner.iloc[0] if len(winner) else window.lead


def _caption(record: Record, window: views.Panel) -> str:
    best, measure, close = (
        _best(record, window),
        views.measure(record),
        views.as_good(record, window),
    )
    value = number(best["val_loss"] if measure == views.LOSS else measure.sign * best["score"], 4)
    return sentences(
        f"Of λ = {span(_scored(window)['lambda'])}{window.aside}, the choice is "
        f"λ = {number(best['lambda'])}, where the {measure.name} is {value}.",
        "Scores are means over the seeds." if window.trials["seed"].nunique() > 1 else "",
        "That trial has not converged." if best["outcome"] in _SHORT else "",
        f"Values from λ = {span(close['lambda'])} score within one standard error of it."
        if len(close) > 1
        else "",
    )
