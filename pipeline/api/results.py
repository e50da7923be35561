"""A finished sweep, as a notebook holds it."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline import api
from pipeline.data.model import Model
from pipeline.errors import UserError
from pipeline.results.compare import Comparison
from pipeline.results.record import Record, read_model
from pipeline.results.schema import Best, Summary
from pipeline.tracking.tracker import Logged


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

    def predict(self, table: Any, winner: int | None = None, **reading: Any) -> pd.DataFrame:
        """The winner's predictions for a DataFrame, an array or a file.

        `reading` says how to read the file where it differs from the first, as `decimal="comma"`.
        """
        return load_model(self.folder, self.summary, winner).predict(table, **reading)

    def report(self) -> Path:
        """The report's page, built first if the sweep skipped it."""
        path = self.folder / "report.html"
        return path if path.exists() else api.report(self.folder)

    def __repr__(self) -> str:
        return f"Sweep {self.name}, {len(self.trials):,} trials\n{self.verdict}"

    def _repr_html_(self) -> str:
        text = self.report().read_text(encoding="utf-8")
        # Without a base of its own, a link within the page would lead into the notebook's.
        page = html.escape(text.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:900px;border:0"></iframe>'


def load_model(folder: Path, summary: Summary, winner: int | None) -> Model:
    """`winner` counts from 1, and is needed only where a sweep covered several data sets."""
    winners = summary["winners"]
    if (winner is None and len(winners) > 1) or not 1 <= (winner or 1) <= len(winners):
        listed = "; ".join(
            f"{number} for {entry['data']['target']} in {entry['data']['name']}"
            for number, entry in enumerate(winners, 1)
        )
        raise UserError(f"Each data set of a sweep has a winner. Choose with --winner: {listed}.")
    entry = winners[(winner or 1) - 1]
    if entry["model"] is None:
        raise UserError(f"This sweep has nothing to predict with. {entry['verdict']}")
    return read_model(folder / entry["model"])
