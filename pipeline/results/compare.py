"""Whether a rerun reproduced its original, and if not, what differs and why."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.results.catalog import files_read
from pipeline.results.fingerprint import changed_code, changed_data, origins
from pipeline.results.record import Record
from pipeline.results.tables import TABLES

_ROUNDING = 1e-7  # what another order of sums can grow to over many steps
_TRIAL_COLUMNS = ["final_objective", "train_loss", "val_loss", "score"]


@dataclass(frozen=True)
class Comparison:
    identical: bool
    reproduced: bool
    """Identical, or equal to rounding with the same outcomes and winner."""
    differences: tuple[str, ...]
    causes: tuple[str, ...]
    original: str
    """Its name."""
    files: tuple[str, ...]
    """The user's data and code that the rerun read."""

    def __str__(self) -> str:
        read = f" It used {', '.join(self.files)}." if self.files else ""
        return f"This is a rerun of {self.original}.{read}\n{self._result()}"

    def _result(self) -> str:
        if self.identical:
            return "Reproduced bit for bit: every trial, curve and weight is the same."
        head = "Not reproduced."
        if self.reproduced:
            head = "Reproduced to rounding, with the same outcomes and the same winner."
        causes = self.causes or ("none that is recorded: the data, code and libraries match",)
        lines = [f"Differs: {line}." for line in self.differences]
        return "\n".join([head, *lines, *(f"Cause: {cause}." for cause in causes)])


def compare(original: Record, rerun: Record) -> Comparison:
    before, now = original.manifest["environment"], rerun.manifest["environment"]
    data = changed_data(origins(original.folder, original.manifest), rerun.manifest["datasets"])
    code = changed_code(original.manifest["own_code"], rerun.manifest["own_code"] or [])
    causes = data + [f"{file} is not the version that the original ran" for file in code]
    causes += [
        f"{key} was {before[key]} and is now {now[key]}"
        for key in before
        if key in now and before[key] != now[key]
    ]

    decisive = ["the data"] if data else []
    changed = original.trials["outcome"] != rerun.trials["outcome"]
    if changed.any():
        first = original.trials["trial"][changed].iloc[0]
        decisive.append(f"the outcome of {changed.sum()} trials, first of trial {first}")
    winners = [
        [entry["best"]["trial"] if entry["best"] else None for entry in record.summary["winners"]]
        for record in (original, rerun)
    ]
    if winners[0] != winners[1]:
        decisive.append("the winner, from trial {} to {}".format(*(_names(w) for w in winners)))

    gaps = {column: _gap(original, rerun, "trials", [], column) for column in _TRIAL_COLUMNS}
    gaps["curves"] = _gap(original, rerun, "curves", ["epoch"], "objective_value")
    gaps["weights"] = _gap(
        original, rerun, "weights", [*original.weights.filter(["feature", "class"])], "weight"
    )
    differences = decisive + [
        f"{name}, by up to {size:.2g} of their size, in trial {trial}"
        for name, (size, trial) in gaps.items()
        if size > 0
    ]
    if (moved := original.trials["epochs"] != rerun.trials["epochs"]).any():
        differences.append(f"the epochs that {moved.sum()} trials used")
    if not differences and not all(_same(original, rerun, name) for name in TABLES):
        differences.append("derived columns, such as the certificate")
    reproduced = not decisive and all(size <= _ROUNDING for size, _ in gaps.values())
    if differences and not causes and rerun.task == "loop":
        causes.append(
            "your loop is not deterministic, or its data has changed: it got the same arguments "
            "and gave other numbers. Draw all that is random from its `seed`"
        )
    files = tuple(files_read(rerun.manifest))
    return Comparison(
        not differences, reproduced, tuple(differences), tuple(causes), original.name, files
    )


def _names(trials: list[int | None]) -> str:
    return ", ".join("none" if trial is None else str(trial) for trial in trials)


def _same(original: Record, rerun: Record, table: str) -> bool:
    old, new = (getattr(record, table).select_dtypes("number") for record in (original, rerun))
    shared = old.columns.intersection(new.columns).difference(["started", "seconds"])
    return old[shared].equals(new[shared])


def _gap(
    original: Record, rerun: Record, table: str, keys: list[str], column: str
) -> tuple[float, int]:
    """The largest difference, relative to the trial's largest value, and the trial that has it."""
    index = ["trial", *keys]
    old, new = (getattr(record, table)[[*index, column]] for record in (original, rerun))
    if old.equals(new):
        return 0.0, 0
    # A weight that is left out is zero; a curve that ends sooner is told by `epochs`.
    how = "outer" if table == "weights" else "inner"
    both = pd.merge(old, new, on=index, how=how, suffixes=("_old", "_new"))
    a, b = (both[f"{column}_{side}"].fillna(0.0) for side in ("old", "new"))
    size = np.maximum(a.abs(), b.abs()).groupby(both["trial"]).transform("max")
    if table == "trials":  # a perfect fit's loss is all rounding, so larger losses set its scale
        size = np.maximum(size, 1e-6 * size.max())
    relative = ((a - b).abs() / size).fillna(0.0)
    return (float(relative.max()), int(both["trial"][relative.idxmax()])) if len(both) else (0.0, 0)
