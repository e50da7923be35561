"""Several sweeps side by side: whose scores compete, who wins and what differs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from pipeline.report import views
from pipeline.report.text import cell, listing, number
from pipeline.results.record import Record, standard_error
from pipeline.results.schema import Best


@dataclass(frozen=True, eq=False)
class Entry:
    """One data set's part of one sweep. The letter stands for it in tables and figures."""

    position: int
    record: Record

    @property
    def letter(self) -> str:
        return chr(ord("A") + self.position % 26) + str(self.position // 26 or "")

    @property
    def best(self) -> Best | None:
        return self.record.summary["best"]

    @property
    def score(self) -> float:
        """NaN without a scored winner."""
        return np.nan if self.best is None or self.best["score"] is None else self.best["score"]

    @property
    def settings(self) -> dict[str, str]:
        """Every setting as text: the values that were tried, or their range."""
        manifest, trials = self.record.manifest, self.record.trials
        found = {key: cell(value) for key, value in manifest["constants"].items()}
        asked = trials[~trials["window"].isin(views.guides(self.record).values())]
        for key in manifest["parameters"]:
            tried = (trials if key == "lambda" else asked)[key]  # a guide adds only values of λ
            values = [cell(value) for value in sorted(tried.dropna().unique())] or [cell(None)]
            found[key] = ", ".join(values) if len(values) < 6 else f"{values[0]} to {values[-1]}"
        return found

    @property
    def basis(self) -> dict[str, object]:
        """What must be equal for two scores to measure the same thing."""
        summary, settings = self.record.summary, self.settings
        data = summary["data"]
        loss = {key: text for key, text in settings.items() if key.split(".")[0] == "loss"}
        return {
            "data": (data["fingerprint"], data["target"]),
            "split": (data["n_train"], data["n_test"], settings.get("data.seed")),
            "validation": {key: text for key, text in settings.items() if "validation" in key},
            "loss": None if summary["scored_by_squared_error"] else loss,
        }


def entries(records: Sequence[Record]) -> list[Entry]:
    parts = [part for record in records for part in views.by_dataset(record)]
    return [Entry(position, part) for position, part in enumerate(parts)]


def rivals(everyone: Sequence[Entry]) -> list[list[Entry]]:
    """The entries with a scored winner, in groups whose scores compete, each best first."""
    groups: list[list[Entry]] = []
    for entry in everyone:
        if not np.isnan(entry.score):
            group = next((group for group in groups if group[0].basis == entry.basis), None)
            if group is None:
                groups.append(group := [])
            group.append(entry)
    return [sorted(group, key=lambda entry: entry.score) for group in groups]


def verdict(everyone: Sequence[Entry]) -> list[str]:
    groups = rivals(everyone)
    lines = [_lead(group) for group in groups if len(group) > 1]
    for first, second in combinations(groups, 2):
        ours, theirs = first[0].basis, second[0].basis
        reasons = ["data"] if ours["data"] != theirs["data"] else ours
        lines.append(
            f"The scores of {_letters(first)} are not comparable with those of {_letters(second)}: "
            f"they differ in their {listing(key for key in reasons if ours[key] != theirs[key])}."
        )
    for entry in everyone:
        if np.isnan(entry.score):
            lacks = "validation score" if entry.best else "winner"
            lines.append(f"{entry.letter} has no {lacks}, so it is not comparable with the others.")
    return lines


def _letters(group: Sequence[Entry]) -> str:
    return listing(sorted(entry.letter for entry in group))


def _lead(group: Sequence[Entry]) -> str:
    first, second = group[:2]
    score, lead = first.score, second.score - first.score
    if len(tied := [entry for entry in group if entry.score - score <= 1e-6 * abs(score)]) > 1:
        return f"{_letters(tied)} tie for the best validation score, {number(score, 5)}."
    opening = (
        f"Of {_letters(group)}, {first.letter} has the best validation score: {number(score, 5)}, "
        f"against {number(second.score, 5)} for {second.letter}."
    )
    folds = [np.array(entry.best["score_folds"], float) for entry in group[:2] if entry.best]
    error = float(standard_error(folds[1] - folds[0]))
    if np.isnan(error):
        return opening
    judgement = "more than" if lead > error else "within"
    return (
        f"{opening} The lead of {number(lead)} is {judgement} one standard error of their "
        f"difference over the same folds ({number(error)})."
    )


def winners(everyone: Sequence[Entry]) -> pd.DataFrame:
    keys = ("loss", "penalty", "solver", "eta", "lambda", "outcome", "epochs", "val_loss", "val_se")
    rows = [
        {"sweep": entry.letter, "data": entry.record.summary["data"]["name"]}
        | {"trials": len(entry.record.trials)}
        | {key: entry.best and entry.best.get(key) for key in (*keys, "test_loss", "nonzeros")}
        for entry in everyone
    ]
    return pd.DataFrame(rows)


def differences(everyone: Sequence[Entry]) -> pd.DataFrame:
    """The settings that are not the same in all sweeps: a row each, and a column per sweep."""
    table = pd.DataFrame({entry.letter: entry.settings for entry in everyone})
    table = table[table.nunique(axis="columns", dropna=False) > 1]
    return table.sort_index().rename_axis("setting").reset_index()
