"""Trials that run as one job, and the tables that come of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.outcome import DIVERGED, UNFINISHED
from pipeline.results.schema import CURVE_COLUMNS, Kind, Measured
from pipeline.results.tables import BatchTables, Columns, Tables

_NO_CURVES = dict.fromkeys(CURVE_COLUMNS, np.zeros(0, dtype=int))
_NO_WEIGHTS = dict.fromkeys(("trial", "feature", "weight"), np.zeros(0, dtype=object))


@dataclass(frozen=True, eq=False)
class Batch:
    id: int
    round: int
    kind: Kind
    rows: tuple[Mapping[str, Any], ...]
    """For each trial, the columns of the trials table that are known before it runs."""

    def column(self, name: str) -> list[Any]:
        return [row[name] for row in self.rows]

    def tables(
        self,
        found: Mapping[str, Any],
        curves: Columns | None = None,
        weights: Columns | None = None,
    ) -> Tables:
        """`found` has the columns of `Measured` that the task knows. Most others become NaN."""
        columns: dict[str, Any] = dict.fromkeys(Measured.__annotations__, np.nan)
        score = found.get("score", np.nan)
        columns |= {
            "scale": 1.0,
            "outcome": UNFINISHED,
            "diverged": np.asarray(found.get("outcome", UNFINISHED)) == DIVERGED,
            "epochs": self.column("budget"),
            "diverged_folds": 0,
            "stalled_folds": 0,
            "val_loss": score,
            "score_folds": list(np.broadcast_to(score, len(self.rows))[:, None]),
            **found,
        }
        return BatchTables(
            self._planned() | columns,
            _NO_CURVES if curves is None else curves,
            _NO_WEIGHTS if weights is None else weights,
        )

    def relabelled(self, tables: Tables) -> Tables:
        """Its stored tables, with the ids and the swept keys of the sweep that now holds them."""
        planned = pd.DataFrame(self._planned())
        found = tables.trials.drop(columns=list(planned), errors="ignore").reset_index(drop=True)
        return Tables(pd.concat([planned, found], axis=1), tables.curves, tables.weights)

    def _planned(self) -> dict[str, list[Any]]:
        return {name: self.column(name) for name in self.rows[0]}
