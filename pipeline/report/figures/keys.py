"""Each swept key alone, with all the others at their best."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import number
from pipeline.report import canvas, views
from pipeline.report.figures.methods import is_a_range
from pipeline.report.plot import Plot
from pipeline.report.scales import Place, fitting_axis
from pipeline.report.text import cell, distinct, listing, sentences
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.schema import Kind, shapes_steps
from pipeline.results.step_sizes import LEVEL
from pipeline.results.step_words import goal

_KEYS, _NAMES = 6, 12
_ELSEWHERE = ("eta", "lambda", "init", "seed", "objective", "budget", "tol", "curve_spacing")
_TOP_ROW = 0.95  # of a panel's height
_SAME = 1e-4  # of a score


def plot(record: Record) -> Plot | None:
    keys = [key for key in record.summary["swept"] if key not in _ELSEWHERE]
    if not keys:
        return None
    runners, scored, measure = _runners(record), _scored(record), views.measure(record)
    cost, found = f"gradients to {goal(record.config['gap'])}", []
    for key in keys:
        by_cost = shapes_steps(key) and np.isfinite(runners["best"]).any()
        if by_cost and key in views.method_settings(record) and not is_a_range(runners[key]):
            continue  # the figure of methods has the cost of each
        rows = runners if by_cost else scored
        best = rows.dropna(subset=[key, "best"]).sort_values("best", kind="stable")
        if len(best := best.drop_duplicates(key)) > 1 and np.isfinite(best["best"]).any():
            own = best[["trial", "best"]].assign(key=key, value=best[key].astype(object))
            own["best"] *= 1 if by_cost else measure.sign
            found.append(own.assign(measure=cost if by_cost else measure.name, by_cost=by_cost))
    if not found:
        return None
    shown = found[:_KEYS]
    width, columns = canvas.WIDTH if shown[1:] else canvas.NARROW, 2 if len(shown) == 4 else 3
    figure, axes = canvas.panels(len(shown), width=width, columns=columns, height=2.2, left=1.0)
    for ax, rows in zip(axes, shown, strict=True):
        _draw(ax, rows)
    canvas.legend(figure)
    caption = sentences(
        "Each point is the best over all other settings, η and λ among them.",
        f"Costs are at λ = {number(runners['lambda'].iloc[0])}."
        if any(rows["by_cost"].any() for rows in shown)
        else "",
        *map(_sentence, shown),
        views.left_out(len(shown), len(found), "keys"),
    )
    data = pd.concat(found)[["key", "value", "measure", "best", "trial"]]
    return Plot("Each key alone", caption, figure, data)


def _runners(record: Record) -> pd.DataFrame:
    """The trials on the problem of the best η, with `best` as their cost."""
    trials, first = record.trials, [each["trials"][0] for each in record.summary["step_sizes"][:1]]
    trials = trials[trials["problem"].isin(trials["problem"][first])]
    return trials.assign(best=trials["trial"].map(views.costs(record))).dropna(subset="best")


def _scored(record: Record) -> pd.DataFrame:
    """With `best` as the score of a trial's optimum where that is known, or else its own."""
    trials = ranking.over_seeds(record.trials)
    optimum = trials["score"].where(trials["kind"] == Kind.EXACT).groupby(trials["problem"])
    return trials.assign(best=optimum.transform("min").fillna(trials["score"]))


def _draw(ax: Axes, rows: pd.DataFrame) -> None:
    key, numeric = rows["key"].iloc[0], not any(isinstance(v, str) for v in rows["value"])
    ax.set_xlabel(key)
    rows = rows if numeric else rows.head(_NAMES)
    if numeric:
        at = _axis(ax, rows["value"].to_numpy(float))(rows["value"].to_numpy(float))
    else:
        at, names = np.arange(len(rows), dtype=float), distinct(map(cell, rows["value"]), 14)
        ax.set_xticks(at, names, rotation=20 * (sum(map(len, names)) > 30))
        ax.set_xlim(-0.5, len(rows) - 0.5)
    values = rows["best"].to_numpy(float)
    reached, order = np.isfinite(values), np.argsort(at)
    y = fitting_axis(ax.yaxis, values, rows["measure"].iloc[0])
    heights = y(np.where(reached, values, np.nan))
    ax.plot(at[order], heights[order], "o-" if numeric else "o", color=canvas.BLUE, ms=5)
    ax.plot(at[:1], heights[:1], label="the best", **canvas.WINNER)
    low, high = ax.get_ylim()
    room = max(0.08 * (high - low), 1e-3 * abs(high))  # so that rounding is not magnified
    ax.set_ylim(low - room, high + 2 * room)
    missed: canvas.Style = canvas.OUTCOMES["stalled"] | {"label": "does not get there"}
    top = np.full((~reached).sum(), _TOP_ROW)
    ax.plot(at[~reached], top, transform=ax.get_xaxis_transform(), **missed)


def _axis(ax: Axes, values: np.ndarray) -> Place:
    """Values that crowd below 1, as those of a decay do, are placed by their distance from it."""
    if not (values.min() >= 0 and 0.95 < values.max() < 1):
        return fitting_axis(ax.xaxis, values, ax.get_xlabel())
    marks = [
        x
        for x in (0, 0.5, 0.8, 0.9, 0.97, 0.99, 0.999, 0.9999)
        if values.min() <= x <= values.max()
    ]

    def place(points: object) -> np.ndarray:
        return -np.log10(1 - np.asarray(points, dtype=float))

    marks = marks if marks[1:] else [values.min(), values.max()]
    ax.set_xticks(place(marks), [f"{mark:g}" for mark in marks])
    return place


def _sentence(rows: pd.DataFrame) -> str:
    first, last = rows.iloc[0], rows.iloc[-1]
    what, slack = ("cost", LEVEL - 1) if first["by_cost"] else (first["measure"], _SAME)
    level = rows["value"][(rows["best"] - first["best"]).abs() <= slack * abs(first["best"])]
    if len(level) == len(rows):
        return f"The {what} is about the same at every {first['key']}."
    others = (
        f", and about the same at {listing(map(cell, level.iloc[1:5]))}" if len(level) > 1 else ""
    )
    worst = f"it is {number(last['best'], 4)}" if last["best"] < np.inf else "it does not get there"
    return (
        f"The {what} is best at {first['key']}={cell(first['value'])}, where it is "
        f"{number(first['best'], 4)}{others}; at {cell(last['value'])} {worst}."
    )
