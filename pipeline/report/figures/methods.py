"""Progress against the cost of each solver, schedule and batch size, and where each ends."""

import numpy as np
import pandas as pd

from pipeline.data.wording import number
from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, listing, sentences
from pipeline.results import race, ranking
from pipeline.results.record import Record, stepping

_METHODS, _VALUES = 12, 3


def plot(record: Record) -> Plot | None:
    keys = views.method_settings(record)
    if not keys:
        return None
    gap = views.runners(record)[1]
    tried = _at_one_lambda(record, keys)
    found = race.leaders(tried, record.curves, gap)
    # Of a number that takes many values, only the best one is a method. The others have a figure.
    few = [
        key for key in keys if found[key].nunique() <= _VALUES or found[key].dtype.kind not in "if"
    ]
    found = found.drop_duplicates([*few, "objective", "budget"])
    if len(found.drop_duplicates(keys)) < 2:
        return None
    trials = found.head(_METHODS).sort_values("window")
    trials["method"] = views.labels(trials, [*keys, "objective"])
    setting = ranking.settings_of(tried)
    seeds = {i: ranking.rows_of(record.curves, tried[setting == setting[i]]) for i in trials.index}
    curves = pd.concat(
        _over_seeds(own).assign(trial=trials["trial"][i]) for i, own in seeds.items()
    )
    trials["relative_gap"] = trials["trial"].map(progress.final_gaps(curves))
    # A colour per solver and a dash per schedule.
    others = [key for key in keys if not key.startswith("schedule")]
    hues = pd.factorize(pd.Series(views.labels(trials, [*others, "objective"] if others else keys)))
    dashes = pd.factorize(trials["schedule"])
    names = distinct(trials["method"], 52)
    styles = {
        row.trial: {"color": canvas.series(hue)["color"], "ls": canvas.series(dash)["ls"]}
        | {"label": f"{name}\n{_ending(record, row)}"}
        for (_, row), name, hue, dash in zip(
            trials.iterrows(), names, hues[0], dashes[0], strict=True
        )
    }
    figure, (ax,) = canvas.panels(height=3.8, top=0.35, right=3.9)
    canvas.title(ax, f"λ = {number(trials['lambda'].iloc[0])}" * (trials["lambda"].nunique() == 1))
    counted = curves["gradients"].notna().all()  # format 1 did not count a line search's
    by = "gradients" if counted else "epoch"
    x, y = progress.draw_gaps(ax, curves, styles, by)
    for trial, curve in curves[curves["seeds"] > 1].groupby("trial"):
        band: canvas.Style = canvas.BAND | {"color": styles[trial]["color"]}
        ax.fill_between(x(curve[by]), y(curve["least"]), y(curve["greatest"]), **band)
    if counted and np.isfinite(trials["cost"]).any():
        ax.axhline(float(y(gap)), color=canvas.GREY, ls=":", lw=1.2)
    canvas.legend(ax, handlelength=3, labelspacing=0.7 if len(trials) < 10 else 0.25)
    banded = bool(curves["seeds"].max() > 1)
    caption = sentences(
        "Each method at the best η that it was given.",
        "A line is the median over the seeds, and a band their range." * banded,
        _caption(trials, gap, " in every seed" * banded) if counted else "",
        views.left_out(len(trials), len(found), "methods"),
    )
    columns = ["trial", "method", "eta", "lambda", "outcome", "epochs", "gradients", "relative_gap"]
    data = trials[[*columns, "weight_norm"]].assign(gradients_to_gap=trials["cost"])
    return Plot("Solvers and schedules", caption, figure, data.replace(np.inf, np.nan))


def _at_one_lambda(record: Record, keys: list[str]) -> pd.DataFrame:
    """The best of those that most methods were tried at, with the best of the other settings."""
    trials = stepping(ranking.ranked(record))
    for key in views.settings(record):
        if key not in (*keys, "objective") and len(trials):
            trials = trials[views.same(trials[key], trials[key].iloc[0])]
    tried = trials.groupby("lambda", sort=False)["window"].nunique()
    return trials[trials["lambda"] == tried.idxmax()]


def _over_seeds(curves: pd.DataFrame) -> pd.DataFrame:
    """A seed that has ended keeps its last gap."""
    gaps = curves.pivot(index="epoch", columns="trial", values="relative_gap").ffill()
    ends = {"least": gaps.min(axis=1), "greatest": gaps.max(axis=1), "seeds": gaps.shape[1]}
    cost = curves.groupby("epoch")["gradients"].mean()
    return pd.DataFrame(
        {"gradients": cost, "relative_gap": gaps.median(axis=1), **ends}
    ).reset_index()


def _ending(record: Record, trial: pd.Series) -> str:
    norm = "" if trial["diverged"] else f", ‖w‖ = {number(trial['weight_norm'])}"
    return f"η = {views.step(record, trial)}: {trial['outcome']}{norm}"


def _caption(trials: pd.DataFrame, gap: float, seeds: str) -> str:
    reach = trials[np.isfinite(trials["cost"])].sort_values("cost", kind="stable")
    rest = trials.drop(reach.index).query("not diverged").sort_values("relative_gap")
    costs = [f"{number(round(row.cost, 1), 9)} ({row.method})" for row in reach.itertuples()]
    return sentences(
        f"To come within the dotted gap of {gap:g} and stay there{seeds} cost {listing(costs[:5])}."
        if costs
        else f"None comes within a gap of {gap:g}.",
        f"Of those that do not, the closest ends at {number(rest['relative_gap'].iloc[0], 2)} "
        f"({rest['method'].iloc[0]})."
        if len(rest)
        else "",
    )
