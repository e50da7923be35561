"""The paths of trials over the landscape of a problem with one or two parameters."""

from dataclasses import dataclass

import pandas as pd

from pipeline.data.wording import number
from pipeline.report import views
from pipeline.report.text import short
from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.tables import stepping

_PATHS = 4


@dataclass(frozen=True, eq=False)
class Track:
    """One trial's way over the landscape."""

    name: str
    trial: pd.Series
    curve: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Terrain:
    """One problem: its objective on a grid, and the tracks of a few trials by rising η."""

    grid: pd.DataFrame
    tracks: list[Track]
    best: Track

    @property
    def name(self) -> str:
        lam = self.best.trial["lambda"]
        return f"{self.best.trial['penalty']}, λ = {number(lam)}" if lam else "no penalty"

    @property
    def table(self) -> pd.DataFrame:
        table = pd.concat(track.curve for track in self.tracks)
        columns = ["trial", "epoch", "w0", "w1", "objective_value"]
        return table.filter(columns).dropna(axis="columns", how="all")


def parameter_names(record: Record) -> list[str]:
    weights = [f"weight of {short(name)}" for name in record.data["features"]]
    return [*weights, "intercept"][:2]


def terrains(record: Record, parameters: int) -> list[Terrain]:
    """Each problem that has a landscape over so many parameters, that of the best η first."""
    landscape = record.landscape
    if landscape is None or record.curves.filter(["w0", "w1"]).notna().any().sum() != parameters:
        return []
    ranked, found = stepping(ranking.ranked(record)), []
    ranked = ranked[ranked["problem"].isin(landscape["problem"])]
    for problem, trials in ranked.groupby("problem", sort=False):
        # Of several methods that were each tuned, the best of each says more than any four.
        tuned = trials["window"].nunique() > 1 and len(trials) > _PATHS
        trials = trials.drop_duplicates("window") if tuned else trials
        few = views.around_first(trials, ["eta", "trial"], _PATHS)
        details = views.labels(few, [*views.settings(record), "init", "seed"])
        tracks = {
            index: Track(
                ", ".join(filter(None, [f"η = {views.step(record, trial)}", detail])),
                trial,
                record.curves[record.curves["trial"] == trial["trial"]],
            )
            for (index, trial), detail in zip(few.iterrows(), details, strict=True)
        }
        grid = landscape[landscape["problem"] == problem]
        found.append(Terrain(grid, list(tracks.values()), tracks[trials.index[0]]))
    return found


def near(curve: pd.DataFrame, grid: pd.DataFrame) -> pd.DataFrame:
    """The curve without the points so far off the grid that they cannot be drawn."""
    reach = 1e3 * (grid["w0"].max() - grid["w0"].min())
    return curve[((curve["w0"] - grid["w0"].mean()).abs() <= reach).cummin()]
