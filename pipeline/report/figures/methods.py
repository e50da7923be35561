"""Progress per epoch of each solver, schedule and batch size, and where each ends."""

import pandas as pd

from pipeline.data.wording import count, number
from pipeline.report import canvas, progress, views
from pipeline.report.plot import Plot
from pipeline.report.text import distinct, listing, sentences
from pipeline.results import ranking
from pipeline.results.record import Record, stepping

_METHODS = 12


def plot(record: Record) -> Plot | None:
    keys = views.method_settings(record)
    found = _best_of_each(record, keys) if keys else record.trials[:0]
    if len(found) < 2:
        return None
    trials = found.head(_METHODS).sort_values("window")
    trials["method"] = views.labels(trials, [*keys, "objective"])
    curves = ranking.rows_of(record.curves, trials)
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
    progress.draw_gaps(ax, curves, styles)
    canvas.legend(ax, handlelength=3, labelspacing=0.7 if len(trials) < 10 else 0.25)
    caption = sentences(_caption(trials), views.left_out(len(trials), len(found), "methods"))
    columns = ["trial", "method", "eta", "lambda", "outcome", "epochs", "relative_gap"]
    return Plot("Solvers and schedules", caption, figure, trials[[*columns, "weight_norm"]])


def _best_of_each(record: Record, keys: list[str]) -> pd.DataFrame:
    """Each method's best trial, at the best λ of those that most methods were tried at."""
    trials = stepping(ranking.ranked(record))
    for key in views.settings(record):
        if key not in (*keys, "objective"):
            trials = trials[views.same(trials[key], trials[key].iloc[0])]
    tried = trials.groupby("lambda", sort=False)["window"].nunique()
    trials = trials[trials["lambda"] == tried.idxmax()]
    unconverged = trials["outcome"] != "converged"
    trials = trials.assign(left=trials["final_objective"].where(unconverged, float("-inf")))
    best = trials.sort_values(["diverged", "left", "epochs"]).drop_duplicates("window")
    return best if len(best.drop_duplicates(keys)) > 1 else best[:0]


def _ending(record: Record, trial: pd.Series) -> str:
    norm = "" if trial["diverged"] else f", ‖w‖ = {number(trial['weight_norm'])}"
    return f"η = {views.step(record, trial)}: {trial['outcome']}{norm}"


def _caption(trials: pd.DataFrame) -> str:
    converged = trials[trials["outcome"] == "converged"].sort_values("epochs")
    rest = trials[trials["outcome"].isin(["unfinished", "stalled"])].sort_values("relative_gap")
    times = [f"{count(row.epochs, 'epoch')} ({row.method})" for _, row in converged.iterrows()]
    return sentences(
        "Each method at the best η that it was given. An epoch is one pass over the rows.",
        f"Convergence took {listing(times[:4])}." if times else "None converged.",
        f"Of those that did not converge, the closest ends at a gap of "
        f"{number(rest['relative_gap'].iloc[0], 2)} ({rest['method'].iloc[0]})."
        if len(rest)
        else "",
    )
