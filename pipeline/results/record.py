"""A sweep's tables, in memory and on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from pipeline.results.files import Json, atomic, read_manifest, read_summary

INTERCEPT = "(intercept)"
OUTCOME_COLOURS = {
    "converged": "#0072B2",
    "unfinished": "#56B4E9",
    "stalled": "#E69F00",
    "diverged": "#D55E00",
}


@dataclass(frozen=True, eq=False)
class Tables:
    """The three tables of a batch, or of a whole sweep."""

    trials: pd.DataFrame
    curves: pd.DataFrame
    weights: pd.DataFrame

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*(pd.read_parquet(folder / f"{name}.parquet") for name in _NAMES))

    @classmethod
    def concat(cls, parts: Sequence["Tables"]) -> Self:
        tables = (
            pd.concat([getattr(part, name) for part in parts], ignore_index=True) for name in _NAMES
        )
        return cls(
            *(table.sort_values("trial", kind="stable", ignore_index=True) for table in tables)
        )

    @staticmethod
    def exist(folder: Path) -> bool:
        return (folder / "trials.parquet").exists()

    def write(self, folder: Path) -> None:
        """`trials.parquet` is written last, so where it exists the other two are whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in reversed(_NAMES):
            write_table(folder / f"{name}.parquet", getattr(self, name))


def write_table(path: Path, table: pd.DataFrame) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        table.to_parquet(file, index=False)


_NAMES = ("trials", "curves", "weights")


@dataclass(frozen=True, eq=False)
class Record(Tables):
    """A finished sweep."""

    folder: Path
    summary: Json
    manifest: Json

    @property
    def name(self) -> str:
        return self.manifest["name"]

    @property
    def landscape(self) -> pd.DataFrame | None:
        """The objective around the optimum, for sweeps with one or two parameters."""
        path = self.folder / "landscape.parquet"
        return pd.read_parquet(path) if path.exists() else None


def read_record(folder: Path) -> Record:
    summary, manifest = read_summary(folder), read_manifest(folder)
    tables = Tables.read(folder)
    return Record(tables.trials, tables.curves, tables.weights, folder, summary, manifest)
