"""A finished sweep: its tables, summary, manifest and models."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import pandas as pd

from pipeline.data.model import Model
from pipeline.results.files import read_json, read_manifest, read_summary, reading
from pipeline.results.schema import Config, DataSummary, Manifest, SplitSummary, Summary
from pipeline.results.step_sizes import recovered
from pipeline.results.tables import Tables, read_table

OUTCOME_COLOURS = {
    "converged": "#0072B2",
    "unfinished": "#56B4E9",
    "stalled": "#E69F00",
    "diverged": "#D55E00",
    "pruned": "#9AA5B1",
    "failed": "#CC79A7",
    "completed": "#0072B2",
}


@dataclass(frozen=True, eq=False)
class Record(Tables):
    """A finished sweep."""

    folder: Path
    summary: Summary
    manifest: Manifest
    held: dict[str, Model] = field(default_factory=dict, kw_only=True)
    """The models that are in memory, by the name of their file."""

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def config(self) -> Config:
        """The first, for the keys that hold for the whole sweep."""
        return self.manifest["configs"][0]

    @property
    def task(self) -> Literal["function", "loop", "table", "other"]:
        if self.config["function"]:
            return "function"
        if self.config["train"]:
            return "loop"
        return "table" if self.summary["data"] else "other"

    @property
    def data(self) -> DataSummary:
        """Only a sweep over a table has it, and its `split`."""
        assert self.summary["data"]
        return self.summary["data"]

    @property
    def split(self) -> SplitSummary:
        assert self.summary["split"]
        return self.summary["split"]

    @property
    def landscape(self) -> pd.DataFrame | None:
        """The objective around the optimum, for sweeps with one or two parameters."""
        return self._table("landscape")

    @property
    def path(self) -> pd.DataFrame | None:
        """Weights at more values of λ than were tried, where a report needs them."""
        return self._table("path")

    @property
    def starts(self) -> pd.DataFrame | None:
        """Of a function: the trials at each window's best setting, and the minimum of each."""
        return self._table("starts")

    def _table(self, name: str) -> pd.DataFrame | None:
        path = self.folder / f"{name}.parquet"
        return read_table(path) if path.exists() else None

    def saved(self, name: str) -> Model:
        if name not in self.held:
            self.held[name] = read_model(self.folder / name)
        return self.held[name]

    @property
    def model(self) -> Model | None:
        """The first data set's winner, as it is saved."""
        name = self.summary["winners"][0]["model"]
        return self.saved(name) if name else None

    def checked(self) -> Self:
        """Raises `Damaged` for a file that is otherwise read only when it is needed."""
        _ = self.landscape, self.path, self.starts, self._table("winner")
        for winner in self.summary["winners"]:
            for name in filter(
                None, (winner["model"], winner["model_1se"], *winner["bases"].values())
            ):
                self.saved(name)
        return self


def read_model(path: Path) -> Model:
    with reading(path):
        return Model.from_json(read_json(path))


def read_record(folder: Path) -> Record:
    summary, manifest = read_summary(folder), read_manifest(folder)
    tables = Tables.read(folder)
    if manifest["format_version"] < 3:
        for winner in summary["winners"]:
            winner["step_sizes"] = recovered(tables, winner, manifest["configs"][0]["gap"])
        summary["step_sizes"] = summary["winners"][0]["step_sizes"]
    return Record(tables.trials, tables.curves, tables.weights, folder, summary, manifest)
