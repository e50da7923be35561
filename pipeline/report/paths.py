"""The paths of trials over the landscape of a problem with one or two parameters."""

from dataclasses import dataclass

import pandas as pd

from pipeline.report import views
from pipeline.report.text import number, short
from pipeline.results.record import Record

_PATHS = 4


@dataclass(frozen=True, eq=False)
class Terrain:
    """One problem: its objective on a grid, and a few trials with their curves."""

    grid: pd.DataFrame
    trials: pd.DataFrame
    curves: list[pd.DataFrame]
    names: list[str]
    lead: int  # the position of the best trial

    @property
    def table(self) -> pd.DataFrame:
        table = pd.concat(self.curves).filter(["trial", "epoch", "w0", "w1", "objective_value"])
        return table.dropna(axis="columns", how="all")


def parameters(record: Record) -> int:
    """How many parameters the curves follow: 0 unless there are one or two."""
    return sum(name in record.curves and record.curves[name].notna().any() for name in ("w0", "w1"))


def parameter_names(record: Record) -> list[str]:
    weights = [f"weight of {short(name)}" for name in record.summary["data"]["features"]]
    return [*weights, "intercept"][:2]


def terrains(record: Record) -> list[Terrain]:
    """Each problem that has a landscape, the winner's first."""
    landscape = record.landscape
    if landscape is None:
        return []
    ranked, found = views.ranked(record), []
    ranked = ranked[ranked["problem"].isin(landscape["problem"])]
    for problem, trials in ranked.groupby("problem", sort=False):
        best = trials.index[0]
        others = views.evenly(trials.iloc[1:].sort_values(["eta", "trial"]), _PATHS - 1)
        trials = pd.concat([trials.head(1), others]).sort_values(["eta", "trial"])
        details = views.labels(trials, [*views.settings(record), "init", "seed"])
        names = [
            ", ".join(filter(None, [f"η = {number(eta)}", detail]))
            for eta, detail in zip(trials["eta"], details, strict=True)
        ]
        curves = [record.curves[record.curves["trial"] == trial] for trial in trials["trial"]]
        grid = landscape[landscape["problem"] == problem]
        found.append(Terrain(grid, trials, curves, names, trials.index.get_loc(best)))
    return found


def problem_name(trial: pd.Series) -> str:
    if trial["lambda"] == 0:
        return "no penalty"
    return f"{trial['penalty']}, λ = {number(trial['lambda'])}"


def near(curve: pd.DataFrame, grid: pd.DataFrame) -> pd.DataFrame:
    """The curve without the points so far off the grid that they cannot be drawn."""
    reach = 1e3 * (grid["w0"].max() - grid["w0"].min())
    return curve[((curve["w0"] - grid["w0"].mean()).abs() <= reach).cummin()]
