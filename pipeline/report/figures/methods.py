"""Progress against the cost of each solver, schedule and batch size, and where each ends."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.data.wording import number
from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, sentences
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import settings_of, stepping

_METHODS, _NAMED, _VALUES = 12, 4, 3


def plot(record: Record) -> Plot | None:
    keys = views.method_settings(record)
    if not keys:
        return None
    gap, tried = record.config["gap"], stepping(record.trials)
    found = _leaders(record, keys)
    # Of a number that takes many values, only the best one is a method. The others have a figure.
    few = [key for key in keys if not is_a_range(found[key])]
    found = found.drop_duplicates([*few, *found.filter(["objective"]), *_fixed_budgets(record)])
    if len(found.drop_duplicates(keys)) < 2:
        return None
    trials = found.head(_METHODS).sort_values("window")
    trials["method"] = views.labels(trials, [*keys, "objective"])
    setting = settings_of(tried)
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
    figure, (ax,) = canvas.panels(height=max(2.7, 0.38 * len(trials)), top=0.35, right=3.9)
    canvas.title(ax, f"λ = {number(trials['lambda'].iloc[0])}" * (trials["lambda"].nunique() == 1))
    counted = curves["gradients"].notna().all()  # format 1 did not count a line search's
    by = "gradients" if counted else "epoch"
    x, y = progress.draw_gaps(ax, curves, styles, by)
    for trial, curve in curves[curves["seeds"] > 1].groupby("trial"):
        band: canvas.Style = canvas.BAND | {"color": styles[trial]["color"]}
        ax.fill_between(x(curve[by]), y(curve["least"]), y(curve["greatest"]), **band)
    if counted and gap:
        ax.axhline(float(y(gap)), color=canvas.GREY, ls=":", lw=1.2)
    canvas.legend(ax, handlelength=3, labelspacing=0.7)
    banded = curves["seeds"].max() > 1
    caption = sentences(
        "Each method at the best η that it was given.",
        "A line is the median over the seeds, and a band their range." if banded else "",
        *_costs(record, trials),
        views.left_out(len(trials), len(found), "methods"),
    )
    columns = ["trial", "method", "eta", "lambda", "outcome", "epochs", "gradients", "relative_gap"]
    data = trials[[*columns, "weight_norm"]].assign(gradients_to_gap=trials["cost"])
    return Plot("Solvers and schedules", caption, figure, data.replace(np.inf, np.nan))


def is_a_range(values: pd.Series) -> bool:
    return values.nunique() > _VALUES and values.dtype.kind in "if"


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
    norm = f", ‖w‖ = {number(trial['weight_norm'])}" if trial["weight_norm"] >= 0 else ""
    norm = "" if trial["diverged"] else norm
    return f"η = {views.step(record, trial)}: {trial['outcome']}{norm}"


def _costs(record: Record, trials: pd.DataFrame) -> Iterator[str]:
    """In the verdict's order and words. Only costs on one problem compare."""
    drawn = trials.set_index("window")
    first, *others = (
        each for each in record.summary["step_sizes"] if each["window"] in drawn.index
    )
    yield views.step_words(record, first).best(drawn["method"][first["window"]])
    rivals = drawn[drawn["problem"] == drawn["problem"][first["window"]]]
    arrived = [each for each in others if each["cost"] and each["window"] in rivals.index]
    for facts in arrived[:_NAMED]:
        yield views.step_words(record, facts).as_rival(rivals["method"][facts["window"]])
    rest = rivals[np.isinf(rivals["cost"]) & ~rivals["diverged"]].sort_values("relative_gap")
    if len(rest):
        gap, method = rest["relative_gap"].iloc[0], rest["method"].iloc[0]
        yield f"Of those that fall short, the closest ends at a gap of {number(gap, 2)} ({method})."
    if len(rivals) < len(drawn):
        yield "Each gap is to the optimum of its own objective, so costs compare only within one."
