"""A sweep's three tables, in memory and on disk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.core.arrays import Array
from pipeline.core.outcome import UNFINISHED
from pipeline.results.files import atomic, reading
from pipeline.results.migrations import upgrade_tables
from pipeline.results.schema import Kind

ROUGH = "fitted only far enough to score"

type Columns = Mapping[str, Any] | pd.DataFrame
"""Whatever `pd.DataFrame` makes a table of."""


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
    def concat(cls, parts: Sequence[Tables]) -> Self:
        """In the order of the trials, so that a whole sweep's are indexed by their ids."""

        def joined(name: str) -> pd.DataFrame:
            # An empty table comes back from its file without its categories.
            tables = [getattr(part, name) for part in parts]
            table = pd.concat([t for t in tables if len(t)] or tables[:1], ignore_index=True)
            return table.sort_values("trial", kind="stable", ignore_index=True)

        return cls(*map(joined, TABLES))

    def unframed(self, name: str) -> Columns:
        """One of the three, in whichever form it has."""
        return getattr(self, name)

    def of(self, batch: int) -> Tables:
        trials = self.trials[self.trials["batch"] == batch]
        others = (t[t["trial"].isin(trials["trial"])] for t in (self.curves, self.weights))
        return Tables(trials, *others)

    def write(self, folder: Path, durable: bool = True) -> None:
        for name in reversed(TABLES):
            write_table(folder / f"{name}.parquet", getattr(self, name), durable)


TABLES = tuple(each.name for each in fields(Tables))


class BatchTables(Tables):
    """Each becomes a DataFrame when it is first read, as that takes longer than a small fit."""

    def __init__(self, trials: Columns, curves: Columns, weights: Columns) -> None:
        self._given = {"trials": trials, "curves": curves, "weights": weights}

    def unframed(self, name: str) -> Columns:
        return self._given[name]

    def _framed(self, name: str) -> pd.DataFrame:
        self._given[name] = frame = pd.DataFrame(self._given[name])
        return frame

    trials = cached_property(lambda self: self._framed("trials"))
    curves = cached_property(lambda self: self._framed("curves"))
    weights = cached_property(lambda self: self._framed("weights"))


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
    return trials[trials["kind"] != Kind.EXACT]


def is_rough(trials: pd.DataFrame) -> pd.Series:
    """Which trials are exact ones that stopped, on purpose, once they were near enough to score."""
    return (trials["kind"] == Kind.EXACT) & (trials["outcome"] == UNFINISHED)


def shown_outcomes(trials: pd.DataFrame) -> dict[str, int]:
    """The count of each that occurs. Rough trials count apart, as nothing is amiss there."""
    return trials["outcome"].mask(is_rough(trials), ROUGH).value_counts().to_dict()


def settings_of(trials: pd.DataFrame) -> pd.Series:
    """An id that the seeds of one setting share."""
    starts = [column for column in trials.columns if column.partition(".")[0] in ("init", "args")]
    keys = ["window", "eta", "lambda", "budget", *starts, trials["outcome"] == "pruned"]
    return trials.groupby(keys, dropna=False).ngroup()


def standard_error(scores: Array) -> Array:
    """Of the mean over the last axis, such as of `score_folds` or of two trials' difference."""
    count = scores.shape[-1]
    if count < 2:
        return np.full(scores.shape[:-1], np.nan)
    return scores.std(axis=-1, ddof=1) / np.sqrt(count)
