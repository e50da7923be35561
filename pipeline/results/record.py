"""A sweep's tables, in memory and on disk."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.core.arrays import Array
from pipeline.data.model import INTERCEPT, Model
from pipeline.results.files import atomic, read_json, read_manifest, read_summary, reading
from pipeline.results.migrations import upgrade_tables
from pipeline.results.schema import Manifest, Summary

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
        trials, curves, weights = (read_table(folder / f"{name}.parquet") for name in TABLES)
        with reading(folder / "trials.parquet"):
            upgrade_tables(trials, curves)
        return cls(trials, curves, weights)

    @classmethod
    def concat(cls, parts: Sequence["Tables"]) -> Self:
        """In the order of the trials, so that a whole sweep's are indexed by their ids."""

        def joined(name: str) -> pd.DataFrame:
            # An empty table comes back from its file without its categories.
            tables = [getattr(part, name) for part in parts]
            table = pd.concat([t for t in tables if len(t)] or tables[:1], ignore_index=True)
            return table.sort_values("trial", kind="stable", ignore_index=True)

        return cls(*map(joined, TABLES))

    def of(self, batch: int) -> "Tables":
        trials = self.trials[self.trials["batch"] == batch]
        others = (t[t["trial"].isin(trials["trial"])] for t in (self.curves, self.weights))
        return Tables(trials, *others)

    def weights_of(
        self, trial: int, features: Sequence[str], classes: Sequence[object] = ()
    ) -> Array:
        """In the user's units, with the intercept last. With `classes`, a row for each."""
        rows = self.weights[self.weights["trial"] == trial]

        def row(own: pd.DataFrame) -> list[float]:
            known = dict(zip(own["feature"].tolist(), own["weight"].tolist(), strict=True))
            return [known.get(feature, 0.0) for feature in (*features, INTERCEPT)]

        return np.array([row(rows[rows["class"] == str(c)]) for c in classes] or row(rows))

    def model_of(self, trial: int, base: Model) -> Model:
        """A trial's weights, with the rest of a model of its window."""
        classes = base.encoder.classes or () if base.link == "softmax" else ()
        table = self.weights_of(trial, base.encoder.features, classes)
        return replace(base, weights=table[..., :-1], intercept=table[..., -1][()])

    def write(self, folder: Path, durable: bool = True) -> None:
        for name in reversed(TABLES):
            write_table(folder / f"{name}.parquet", getattr(self, name), durable)


TABLES = tuple(each.name for each in fields(Tables))


def write_table(path: Path, table: pd.DataFrame, durable: bool = True) -> None:
    # `to_parquet` spends longer on describing a small table than on writing it.
    columns = pa.table(
        {name: pa.array(column.values, from_pandas=True) for name, column in table.items()}
    )
    with atomic(path, durable) as scratch, scratch.open("wb") as file:
        pq.write_table(columns, file, write_statistics=False)


def read_table(path: Path) -> pd.DataFrame:
    with reading(path), path.open("rb") as file:
        return pd.read_parquet(file)


def stepping(trials: pd.DataFrame) -> pd.DataFrame:
    """Without the exact trials, which have no η, start or curve."""
    return trials[trials["eta"].notna()]


def standard_error(scores: Array) -> Array:
    """Of the mean over the last axis, such as of `score_folds` or of two trials' difference."""
    count = scores.shape[-1]
    if count < 2:
        return np.full(scores.shape[:-1], np.nan)
    return scores.std(axis=-1, ddof=1) / np.sqrt(count)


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
    def landscape(self) -> pd.DataFrame | None:
        """The objective around the optimum, for sweeps with one or two parameters."""
        path = self.folder / "landscape.parquet"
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
        _ = self.landscape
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
    return Record(tables.trials, tables.curves, tables.weights, folder, summary, manifest)
