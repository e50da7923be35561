"""`total` beside `average`: different at equal λ, the same once η and λ are rescaled by n."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.data.wording import number
from pipeline.report import canvas, views
from pipeline.report.plot import Plot
from pipeline.report.scales import fitting_axis, log_axis
from pipeline.report.text import sentences
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import stepping

_STYLES: dict[str, canvas.Style] = {
    "average": {"color": canvas.BLUE, "lw": 3.2, "label": "average"},
    "total": {"color": canvas.ORANGE, "ls": "--", "label": "total"},
}


def plot(record: Record) -> Plot | None:
    pair = _pair(record)
    if pair is None:
        return None
    norms = pd.concat(window.profile for window in pair)
    twins = _twins(record, pd.concat(window.joined for window in pair))
    show_norms = norms["lambda"].nunique() > 1
    if not show_norms and twins.empty:
        return None
    figure, axes = canvas.panels(2 * show_norms + (not twins.empty), columns=3, gap=0.85)
    n = pair[1].lead["scale"]
    parts = [f"With n = {n:,.0f} rows, total at (η/n, nλ) takes the steps of average at (η, λ)."]
    if show_norms:
        _draw_norms(axes[0], norms, norms["lambda"], "at equal λ", "penalty λ")
        rescaled = norms["lambda"] / norms["scale"]
        _draw_norms(axes[1], norms, rescaled, "with λ rescaled", "λ, or λ/n under total")
        parts.append(_at_equal_lambda(norms))
    if not twins.empty:
        curves = ranking.rows_of(record.curves, twins).merge(twins[["trial", "objective", "scale"]])
        curves["per_row"] = curves["objective_value"] / curves["scale"]
        _draw_steps(axes[-1], curves)
        parts.append(_agreement(twins, curves))
    canvas.legend(figure)
    data = norms[["trial", "objective", "lambda", "scale", "outcome", "weight_norm"]]
    return Plot("Total and average", sentences(*parts), figure, data)


def _pair(record: Record) -> tuple[views.Panel, views.Panel] | None:
    """The best `average` window and the `total` one that differs from it in nothing else."""
    keys = [key for key in views.settings(record) if key != "objective"]
    alike: dict[str, dict[str, views.Panel]] = {}
    for window in views.lambda_panels(record):
        group = alike.setdefault(str(window.lead[keys].tolist()), {})
        group[window.lead["objective"]] = window
    pairs = (group for group in alike.values() if group.keys() >= _STYLES.keys())
    return next(((group["average"], group["total"]) for group in pairs), None)


def _twins(record: Record, trials: pd.DataFrame) -> pd.DataFrame:
    """The best two trials that are each other's rescaled copy, or none."""
    trials = stepping(trials)
    trials = trials[~trials["diverged"] & (trials["epochs"] > 0)]
    step = (np.log(trials["eta"]) + np.log(trials["scale"])).round(9)
    keys = ["problem", step, "init", "seed", *views.method_settings(record)]
    group = trials.groupby(keys, sort=False, dropna=False).ngroup()
    paired = group[trials["objective"].groupby(group).transform("nunique") == 2]
    return trials[group == paired.min()].drop_duplicates("objective")


def _draw_norms(ax: Axes, norms: pd.DataFrame, lam: pd.Series, heading: str, label: str) -> None:
    canvas.title(ax, heading)
    x = log_axis(ax.xaxis, lam, label, ticks=5)
    ax.set_ylabel("size of the weights ‖w‖")
    for objective, style in _STYLES.items():
        own = norms["objective"] == objective
        marker = "o" if own.sum() == 1 else ""
        ax.plot(x(lam[own]), norms.loc[own, "weight_norm"], marker=marker, **style)


def _draw_steps(ax: Axes, curves: pd.DataFrame) -> None:
    canvas.title(ax, "with η and λ rescaled")
    x = log_axis(ax.xaxis, curves["epoch"], "epoch", ticks=5)
    y = fitting_axis(ax.yaxis, curves["per_row"], "J, or J/n under total")
    for objective, style in _STYLES.items():
        curve = curves[curves["objective"] == objective]
        ax.plot(x(curve["epoch"]), y(curve["per_row"]), **style)


def _at_equal_lambda(norms: pd.DataFrame) -> str:
    wide = norms.pivot(index="lambda", columns="objective", values="weight_norm")
    wide = wide.reindex(columns=list(_STYLES)).dropna()
    if wide.empty:
        return "The same λ is an n times weaker penalty under total."
    lam = (wide["total"] - wide["average"]).abs().idxmax()
    return (
        f"At equal λ they are different problems: λ = {number(lam)} gives ‖w‖ = "
        f"{number(wide.at[lam, 'average'])} under average and {number(wide.at[lam, 'total'])} "
        "under total."
    )


def _agreement(twins: pd.DataFrame, curves: pd.DataFrame) -> str:
    wide = curves.pivot(index="epoch", columns="objective", values="per_row").dropna()
    difference = (wide["total"] - wide["average"]).abs().max() / wide["average"].max()
    settings = [
        f"{row.objective} at η = {number(row.eta)}, λ = {number(row['lambda'])}"
        for _, row in twins.iterrows()
    ]
    return (
        f"The curves of {' and of '.join(settings)} differ by at most {number(difference, 1)} of "
        "their height."
    )
