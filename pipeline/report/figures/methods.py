"""Progress against the cost of each solver, schedule and batch size, and where each ends."""

import numpy as np
import pandas as pd

from pipeline.data.wording import number
from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, listing, sentences
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import stepping

_METHODS, _VALUES = 12, 3


def plot(record: Record) -> Plot | None:
    keys = views.method_settings(record)
    if not keys:
        return None
    gap, tried = views.gap(record), stepping(record.trials)
    found = _leaders(record, keys)
    # Of a number that takes many values, only the best one is a method. The others have a figure.
    few = [
        key for key in keys if found[key].nunique() <= _VALUES or found[key].dtype.kind not in "if"
    ]
    found = found.drop_duplicates([*few, *found.filter(["objective"]), *_fixed_budgets(record)])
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
    if counted and gap:
        ax.axhline(float(y(gap)), color=canvas.GREY, ls=":", lw=1.2)
    canvas.legend(ax, handlelength=3, labelspacing=0.7 if len(trials) < 10 else 0.25)
    banded = bool(curves["seeds"].max() > 1)
    caption = sentences(
        "Each method at the best η that it was given.",
        _best_of_all(record, trials),
        "A line is the median over the seeds, and a band their range." * banded,
        _caption(trials, views.goal(record), banded) if counted else "",
        views.left_out(len(trials), len(found), "methods"),
    )
    columns = ["trial", "method", "eta", "lambda", "outcome", "epochs", "gradients", "relative_gap"]
    data = trials[[*columns, "weight_norm"]].assign(gradients_to_gap=trials["cost"])
    return Plot("Solvers and schedules", caption, figure, data.replace(np.inf, np.nan))


def _leaders(record: Record, keys: list[str]) -> pd.DataFrame:
    """Each window's best trial with its `cost`, where λ and all but the method are the best's."""
    facts = record.summary["step_sizes"]
    ids = [each["trials"][0] if each["trial"] is None else each["trial"] for each in facts]
    trials = record.trials.loc[ids].assign(cost=[each["cost"] or np.inf for each in facts])
    for key in [*views.settings(record), "lambda"]:
        if key not in (*keys, "objective"):
            trials = trials[views.same(trials[key], trials[key].iloc[0])]
    return trials


def _fixed_budgets(record: Record) -> list[str]:
    """The budget tells methods apart only where the user swept it."""
    swept = len({config["epochs"] for config in record.manifest["configs"]}) > 1
    return ["budget"] if swept else []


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


def _best_of_all(record: Record, trials: pd.DataFrame) -> str:
    best = ranking.chosen(record, trials, "best_eta")
    if best.empty or np.isinf(best["cost"].iloc[0]):
        return ""
    trial = best.iloc[0]
    return f"The best step size is η = {views.step(record, trial)} ({trial['method']})."


def _caption(trials: pd.DataFrame, goal: str, over_seeds: bool) -> str:
    reach = trials[np.isfinite(trials["cost"])].sort_values("cost", kind="stable")
    rest = trials.drop(reach.index).query("not diverged").sort_values("relative_gap")
    costs = [f"{round(row.cost):,} ({row.method})" for row in reach.itertuples()]
    mean = ", as a mean over the seeds" if over_seeds else ""
    return sentences(
        f"To {goal} cost {listing(costs[:5])}{mean}." if costs else f"None gets to {goal}.",
        f"Of those that do not, the closest ends at a gap of "
        f"{number(rest['relative_gap'].iloc[0], 2)} ({rest['method'].iloc[0]})."
        if len(rest)
        else "",
    )
