"""What the sentences of a verdict are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from pipeline.data.model import INTERCEPT
from pipeline.results.schema import Choice
from pipeline.sweep.planning.window import Window
from pipeline.sweep.searching.selection import Candidate


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one data set's trials showed."""

    windows: dict[int, Window]
    trials: pd.DataFrame
    field: Sequence[Candidate]
    swept: Sequence[str]
    split: Sequence[str]
    """How the rows were split, which of them the saved model has seen, and open choices."""
    methods: Sequence[str]
    """How the solvers compare, and the values of ranges."""
    metric: str | None
    weights: pd.DataFrame
    extending: str | None

    def adding(self, word: str) -> str:
        return f"`{self.extending} {word}`" if self.extending else word

    def features(self, trial: Choice) -> int:
        used = self.weights["feature"][self.weights["trial"] == trial["trial"]]
        return len(set(used) - {INTERCEPT})
