"""A finished sweep, as a notebook holds it."""

import html
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline import api
from pipeline.data.inputs import Inputs
from pipeline.data.model import Model
from pipeline.errors import UserError
from pipeline.results.compare import Comparison
from pipeline.results.files import read_json
from pipeline.results.record import Record
from pipeline.results.schema import Best, Winner
from pipeline.results.tables import read_table
from pipeline.results.weights import model_of
from pipeline.tracking.tracker import Logged

NOWHERE = Path(os.devnull)
"""The folder of a sweep that ran in memory."""


@dataclass(frozen=True, eq=False, repr=False)
class Results(Record):
    """`trials`, `curves` and `weights` are DataFrames; docs/record.md lists their columns."""

    logged: Logged | None = None
    """How logging to MLflow went, if this call logged."""
    comparison: Comparison | None = None
    """With the original, after a rerun."""

    @property
    def best(self) -> Best | None:
        """The winner's row of the trials table, with its test scores."""
        return self.summary["best"]

    @property
    def verdict(self) -> str:
        return self.summary["verdict"]

    @property
    def coefficients(self) -> pd.Series[float] | pd.DataFrame:
        """The saved winner's, by feature and in its units; of several classes, a column each."""
        if self.task == "function":
            return pd.Series(self.best_weights(), name="weight")
        return self.fitted().coefficients

    def best_weights(self, winner: int | None = None) -> np.ndarray:
        """Of a function: the w at which the winner ended."""
        entry = self._entry_of_a_function(winner, "best_weights")
        table = read_table(self.folder / "winner.parquet")
        return table["weight"][table["dataset"] == entry["dataset"]].to_numpy(copy=True)

    def inputs(self, table: Any, winner: int | None = None, **reading: Any) -> np.ndarray:
        """Of a function: the X of new rows, encoded and scaled as the training rows were."""
        entry = self._entry_of_a_function(winner, "inputs")
        if entry["data"] is None:
            raise UserError("This function ran without data, so it has no inputs.")
        stored = read_json(self.folder / f"inputs-{entry['dataset'] + 1}.json")
        return Inputs.from_json(stored).of(table, **reading)

    def _entry_of_a_function(self, winner: int | None, name: str) -> Winner:
        if self.task != "function":
            raise UserError(
                f"{name} is for a sweep of a function. See `coefficients` and `predict`."
            )
        if (entry := self._entry(winner))["best"] is None:
            raise UserError(f"This sweep has no winner. {entry['verdict']}")
        return entry

    def predict(
        self,
        table: Any,
        winner: int | None = None,
        trial: int | str | None = None,
        threshold: float | None = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Predictions for a DataFrame, an array or a file, by the winner, a trial or `"1se"`.

        `reading` says how to read the file where it differs from the first, as `decimal="comma"`.
        """
        return self.fitted(winner, trial).predict(table, threshold, **reading)

    def to_sklearn(self, winner: int | None = None, trial: int | str | None = None) -> Any:
        """The model as a fitted `Pipeline` of scikit-learn's own classes, for raw rows."""
        from pipeline.data.translation import pipeline_of

        return pipeline_of(self.fitted(winner, trial))

    def fitted(self, winner: int | None = None, trial: int | str | None = None) -> Model:
        """`winner` counts from 1, and is needed only where a sweep covered several data sets."""
        if self.task == "function":
            raise UserError(
                "`predict` is for linear models: a function gives a loss, and no predictions. In "
                "Python, `best_weights()` gives its w, and `inputs(rows)` the X of new rows."
            )
        if trial not in (None, "1se"):
            return self._of_trial(str(trial))
        entry = self._entry(winner)
        if entry["model"] is None:
            raise UserError(f"This sweep has nothing to predict with. {entry['verdict']}")
        if trial is None:
            return self.saved(entry["model"])
        if entry["best_1se"] is None:
            raise UserError(
                "This sweep has no one-standard-error choice: that takes several folds."
            )
        name = entry["model_1se"]
        return self.saved(name) if name else self._of_trial(str(entry["best_1se"]["trial"]))

    def _entry(self, winner: int | None) -> Winner:
        winners = self.summary["winners"]
        if (winner is None and len(winners) > 1) or not 1 <= (winner or 1) <= len(winners):
            if not winners[0]["data"]:
                raise UserError(
                    f"Each value of `args` has its own winner. Choose with winner=1 to "
                    f"{len(winners)}, in the order of the verdict."
                )
            listed = "; ".join(
                f"{number} for {data['target']} in {data['name']}"
                for number, entry in enumerate(winners, 1)
                if (data := entry["data"])
            )
            raise UserError(
                f"Each data set of a sweep has a winner. Choose with --winner: {listed}."
            )
        return winners[(winner or 1) - 1]

    def _of_trial(self, trial: str) -> Model:
        if not (trial.isdecimal() and int(trial) < len(self.trials)):
            raise UserError(f"There is no trial {trial}. Give 1se, or 0 to {len(self.trials) - 1}.")
        row = self.trials.loc[int(trial)]
        entry = self.summary["winners"][row["dataset"]]
        name, best = entry["bases"].get(str(row["window"])), entry["best"]
        if not name and best and best["window"] == row["window"]:  # all that format 1 knows
            name = entry["model"]
        if row["diverged"] or not name:
            why = (
                "diverged" if row["diverged"] else "was stored without its columns: rerun the sweep"
            )
            raise UserError(f"Trial {trial} has no model. It {why}.")
        if entry["refit"]:
            warnings.warn(
                f"Unlike the saved winner, trial {trial} has not seen the test rows.",
                stacklevel=4,
            )
        return model_of(self, int(trial), self.saved(name))

    def report(self) -> Path:
        """The report's page, built first if the sweep skipped it."""
        if self.folder == NOWHERE:
            raise UserError(
                "This sweep kept no files, so it has no report. Fit with tracking=True."
            )
        path = self.folder / "report.html"
        return path if path.exists() else api.report(self.folder)

    def __repr__(self) -> str:
        return f"Sweep {self.name}, {len(self.trials):,} trials\n{self.verdict}"

    def _repr_html_(self) -> str | None:
        if self.folder == NOWHERE:
            return None
        text = self.report().read_text(encoding="utf-8")
        # Without a base of its own, a link within the page would lead into the notebook's.
        page = html.escape(text.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'
