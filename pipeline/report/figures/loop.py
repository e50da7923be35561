"""The figures of a training loop."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.core.outcome import COMPLETED, DIVERGED, FAILED, PRUNED
from pipeline.data.wording import count, number
from pipeline.report import canvas, scales, text, views
from pipeline.report.plot import FigureFunction, Plot
from pipeline.results import ranking
from pipeline.results.record import Record

_SYMBOLS = {"eta": "step size η", "lambda": "penalty λ"}
_MOST_KEYS, _MOST_CURVES = 6, 10
_FAR = 4  # a loss that falls by this factor hides its late epochs on a linear axis
_IN_VIEW = 0.6  # the share of the scores that is shown: the worst would flatten all the others


def by_key(record: Record) -> Plot | None:
    measure, trials = views.measure(record), record.trials
    keys = [key for key in record.summary["swept"] if key in _SYMBOLS or key.startswith("args.")]
    if not (keys := keys[:_MOST_KEYS]) or not record.summary["best"]:
        return None
    figure, axes = canvas.panels(len(keys), columns=2 if len(keys) in (2, 4) else 3)
    telling = trials["score"][(trials["purpose"] != "probe") | (trials["outcome"] == COMPLETED)]
    top = max(telling.quantile(_IN_VIEW), telling.nsmallest(3).max())
    low, shown = trials["score"].min(), []
    room = 0.3 * (top - low) or 0.1 * abs(top) or 1.0
    for ax, key in zip(axes, keys, strict=True):
        rows = trials.assign(x=_positions(ax, trials[key], _SYMBOLS.get(key, key)))
        rows["y"] = measure.sign * rows["score"].clip(upper=top + room).fillna(top + room)
        best = rows.sort_values("score").drop_duplicates("x").sort_values("x")
        if pd.api.types.is_numeric_dtype(rows[key]):
            ax.plot(best["x"], best["y"], color=canvas.PALE, label="best at each value")
        _by_outcome(ax, rows)
        winner = ranking.chosen(record, rows)
        ax.plot(winner["x"], winner["y"], label="winner", **canvas.WINNER)
        ax.set_ylim(*sorted([measure.sign * (low - room / 3), measure.sign * (top + 1.15 * room)]))
        shown.append(best[["trial", "outcome"]].assign(key=key, value=best[key].astype(str)))
        shown[-1][measure.name] = measure.sign * best["score"]
    axes[0].set_ylabel(text.short(measure.name))
    canvas.legend(figure)
    caption = text.sentences(
        "Each trial counts by its best epoch, and the line joins the best trial at each value.",
        ""
        if (trials["score"] <= top + room).all()
        else f"Those at {number(measure.sign * (top + room), 3)} did worse, or have no score.",
    )
    return Plot("The score against each key", caption, figure, pd.concat(shown))


def _positions(ax: Axes, values: pd.Series, label: str) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        is_axis = label in _SYMBOLS.values()
        return (scales.log_axis if is_axis else scales.fitting_axis)(ax.xaxis, values, label)(
            values
        )
    codes, names = pd.factorize(values.astype(str))
    ax.set_xticks(range(len(names)), text.distinct(names, 14), rotation=30 * (len(names) > 4))
    ax.set(xlabel=label, xlim=(-0.5, len(names) - 0.5))
    return codes


def _by_outcome(ax: Axes, rows: pd.DataFrame) -> None:
    for outcome in (PRUNED, COMPLETED, DIVERGED, FAILED):
        own = rows[rows["outcome"] == outcome]
        ax.plot(own["x"], own["y"], ms=7, **canvas.OUTCOMES[outcome])


def outcomes(record: Record) -> Plot | None:
    trials = record.trials
    if not {"eta", "lambda"} <= set(record.summary["swept"]):
        return None
    figure, (ax,) = canvas.panels(height=3.2, width=canvas.NARROW)
    x, y = (_SYMBOLS[key] for key in ("lambda", "eta"))
    rows = trials.assign(
        x=scales.log_axis(ax.xaxis, trials["lambda"], x)(trials["lambda"]),
        y=scales.log_axis(ax.yaxis, trials["eta"], y)(trials["eta"]),
    )
    _by_outcome(ax, rows)
    winner = ranking.chosen(record, rows)
    ax.plot(winner["x"], winner["y"], label="winner", **canvas.WINNER)
    canvas.legend(figure)
    caption = (
        "Where the search went. Trials at one point differ in their seed, length or arguments."
    )
    return Plot("η against λ", caption, figure, trials[["trial", "eta", "lambda", "outcome"]])


def curves(record: Record) -> Plot | None:
    """For each η, the trial that is most like the winner."""
    best, trials, measure = record.summary["best"], record.trials, views.measure(record)
    if not best or record.curves["epoch"].nunique() < 2:
        return None
    others = [key for key in record.summary["swept"] if key not in ("eta", "budget")]
    own = trials[(trials["window"] == best["window"]) & (trials["epochs"] > 0)]
    unlike = own[others].astype(str).ne(trials.loc[best["trial"], others].astype(str)).sum(axis=1)
    own = own.assign(probe=own["purpose"] == "probe", unlike=unlike)
    own = own.assign(loser=own["trial"] != best["trial"])
    own = own.sort_values(["loser", "probe", "unlike", "score"]).drop_duplicates("eta")
    own = own.head(_MOST_CURVES).sort_values("eta")
    rows = ranking.rows_of(record.curves, own)
    names = {"objective_value": measure.name} | {key: key for key in rows.filter(["train_loss"])}
    figure, axes = canvas.panels(len(names), height=3.0)
    winning = rows[rows["trial"] == best["trial"]]
    for ax, (key, name) in zip(axes, names.items(), strict=True):
        sound = ranking.rows_of(rows, own[~own["diverged"]])[key]
        # A blow-up leaves the panel, or it would flatten the others.
        ceiling = (
            sound.max() if measure.sign < 0 else 2 * sound.groupby(rows["trial"]).first().median()
        )
        in_view = sound[(sound <= max(ceiling, winning[key].max())) | (ceiling <= 0)]
        is_falling_loss = measure.sign > 0 and 0 < _FAR * in_view.min() < in_view.max()
        axis = scales.log_axis if is_falling_loss else scales.fitting_axis
        y = axis(ax.yaxis, in_view, text.short(name))
        low, high = np.nanmin(y(in_view)), np.nanmax(y(in_view))
        for (_, trial), colour in zip(own.iterrows(), canvas.ramp(len(own)), strict=True):
            curve = rows[rows["trial"] == trial["trial"]]
            label = f"η = {number(trial['eta'])}" if trial["eta"] > 0 else "trial"
            label += f", {trial['outcome']}" * trial["diverged"] + ", winner" * (not trial["loser"])
            at = np.clip(y(curve[key]), 2 * low - high, 2 * high - low)
            ax.plot(curve["epoch"], at, c=colour, lw=1.3 if trial["loser"] else 2.6, label=label)
        margin = 0.05 * (high - low) or 1.0
        ax.set(xlabel="epoch", ylim=(low - margin, high + margin))
    canvas.legend(figure)
    caption = (
        "For each η, the trial that is most like the winner in its other settings. "
        "A curve that ends early was stopped."
    )
    return Plot("Learning curves", caption, figure, rows.drop(columns="objective_value"))


def progress(record: Record) -> Plot | None:
    trials, measure = record.trials, views.measure(record)
    rows = pd.DataFrame({"trial": trials["trial"], "epochs_spent": trials["epochs"].cumsum()})
    whole = trials["score"].where(trials["outcome"] == COMPLETED)
    rows["best"] = measure.sign * whole.cummin().ffill()
    if len(rows := rows.dropna()) < 2:
        return None
    figure, (ax,) = canvas.panels(width=canvas.NARROW, top=0.2)
    y = scales.fitting_axis(ax.yaxis, rows["best"], f"best {text.short(measure.name)} so far")
    ax.step(rows["epochs_spent"], y(rows["best"]), where="post", color=canvas.BLUE)
    ax.set(xlabel="epochs spent", xlim=(0, None))
    last, total = rows.drop_duplicates("best").iloc[-1], int(trials["epochs"].sum())
    caption = (
        f"The last gain came after {int(last['epochs_spent']):,} of {count(total, 'epoch')}. "
        "Each trial that ran to its end counts alone here, not averaged over seeds."
    )
    return Plot("The best score against the work", caption, figure, rows)


FIGURES: dict[str, FigureFunction] = {
    "by_key": by_key,
    "outcomes": outcomes,
    "curves": curves,
    "progress": progress,
}
