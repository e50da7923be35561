"""Several sweeps side by side: whose scores compete, who wins and what differs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.data.wording import count, number
from pipeline.report import coefficients, views
from pipeline.report.text import cell, listing
from pipeline.results import fingerprint, ranking
from pipeline.results.record import Record
from pipeline.results.schema import Best, Origin
from pipeline.results.scores import Metric
from pipeline.results.tables import settings_of, standard_error

_TIE = 1e-6  # of a score, which is as near as two solvers come to one optimum
_SPLIT_KEYS = (
    *("validation", "data.seed", "data.test_fraction", "data.test_path", "data.time"),
    *("data.group", "data.fold", "data.copies", "data.stratify"),
)


@dataclass(frozen=True, eq=False)
class Entry:
    """One data set's part of one sweep. The letter stands for it in tables and figures."""

    position: int
    """Of its sweep."""
    part: int | None
    """Counted from 1, in a sweep over several data sets or splits."""
    record: Record

    @property
    def sweep(self) -> str:
        return chr(ord("A") + self.position % 26) * (1 + self.position // 26)

    @property
    def letter(self) -> str:
        return f"{self.sweep}{self.part or ''}"

    @property
    def best(self) -> Best | None:
        return self.record.summary["best"]

    @property
    def winner(self) -> pd.DataFrame:
        """Its row, if there is one, with the mean losses of its seeds."""
        return ranking.chosen(self.record, ranking.over_seeds(self.record.trials))

    @cached_property
    def score(self) -> float:
        """NaN without a scored winner."""
        return float(self.winner["score"].mean())

    @property
    def folds(self) -> np.ndarray:
        trials, ids = self.record.trials, settings_of(self.record.trials)
        return np.mean(trials["score_folds"][ids == ids[self.winner.index[0]]].tolist(), axis=0)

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

    @cached_property
    def origin(self) -> Origin:
        origins = fingerprint.origins(self.record.folder, self.record.manifest)
        return origins[self.record.summary["winners"][0]["dataset"]]

    @property
    def digests(self) -> dict[str, str]:
        """Of its data, as far as they were stored."""
        return self.origin["digests"]

    @property
    def subject(self) -> str:
        """The name of its table, or of what else it tunes."""
        return (self.record.summary["data"] or self.origin)["name"]

    @cached_property
    def measure(self) -> Metric:
        return views.measure(self.record)

    @property
    def loss_code(self) -> set[str]:
        """The digests of the user's files that its losses run."""
        files = self.record.manifest["own_code"] or ()
        return {file["digest"] for file in files if "loss" in file["parts"]}

    def apart_from(self, other: Entry) -> list[str]:
        """Why the two scores do not measure the same thing, if they do not."""
        pair = self.record.summary, other.record.summary
        if not all(summary["data"] for summary in pair):
            if self.origin["fingerprint"] != other.origin["fingerprint"]:
                return ["task"]
            return [] if self.measure == other.measure else ["metric"]
        ours, theirs = self.settings, other.settings

        def differing(*keys: str) -> list[str]:
            found = (key for key in ours | theirs if ours.get(key) != theirs.get(key))
            return [key for key in found if key in keys or key.partition(".")[0] in keys]

        def same(part: Literal["data", "split"], key: str) -> bool:
            return getattr(self.record, part).get(key) == getattr(other.record, part).get(key)

        # Format 1 has no digests, and its data's fingerprint also depends on the columns.
        recorded = all(each.record.split["rows_digest"] for each in (self, other))
        rows = same("split", "rows_digest") if recorded else same("data", "fingerprint")
        keys = differing(*_SPLIT_KEYS) if recorded else differing("validation", "data.seed")
        keys = [key for key in keys if "." not in key or key.split(".")[0] not in keys]
        folds = same("split", "folds_digest") if recorded else not keys and same("split", "kind")
        changed = set(fingerprint.differing(self.digests, other.digests))
        folds = folds and changed.isdisjoint({"target", "folds", "split"})
        if recorded and folds and self.record.data["classes"]:
            # Tables that are sorted by class have the same targets, so a feature must agree too.
            one, two = (
                set(coefficients.spreads(each.record).round(9).items()) for each in (self, other)
            )
            disjoint = set(self.record.data["features"]).isdisjoint(other.record.data["features"])
            rows = rows and bool(one & two or (disjoint and same("data", "name")))
        reasons = []
        if not rows and (recorded or not keys):
            both = same("data", "name") and not same("data", "target")
            reasons = ["target" if both else "rows" if same("data", "name") else "data"]
        elif not folds:
            reasons = [f"split ({', '.join(keys)})" if keys else "split"]
        if not reasons and "weights" in self.digests and "weights" in other.digests:
            reasons = [aspect for aspect in ("weights", "exposure") if aspect in changed]
        elif differing("data.weight") and reasons != ["data"]:
            reasons.append("weights")
        elif not reasons and "data.weight" in ours and same("data", "features"):
            # Format 2 has one digest for the weights and all the cells.
            reasons = [] if same("data", "fingerprint") else ["weights or other cells"]
        codes = self.loss_code, other.loss_code
        if pair[0]["metric"] != pair[1]["metric"]:
            reasons.append("metric")
        elif (
            (differing("loss", "function") or (all(codes) and codes[0] != codes[1]))
            and not pair[0]["metric"]
            and not all(summary["scored_by_squared_error"] for summary in pair)
        ):
            reasons += [] if reasons in (["data"], ["target"]) else ["loss"]
        return reasons


def entries(records: Sequence[Record]) -> list[Entry]:
    found = []
    for position, parts in enumerate(map(ranking.by_dataset, records)):
        for place, part in enumerate(parts, 1):
            found.append(Entry(position, place if len(parts) > 1 else None, part))
    return found


def rivals(everyone: Sequence[Entry]) -> list[list[Entry]]:
    """The entries with a scored winner, in groups whose scores compete, each best first."""
    groups: list[list[Entry]] = []
    for entry in everyone:
        if not np.isnan(entry.score):
            group = next((group for group in groups if not _apart(group, [entry])), None)
            if group is None:
                groups.append(group := [])
            group.append(entry)
    return [sorted(group, key=lambda entry: entry.score) for group in groups]


def _apart(first: Sequence[Entry], second: Sequence[Entry]) -> list[str]:
    """The reasons of the first pair that has any. A sweep with no exposure suits any exposure."""
    return next(filter(None, (one.apart_from(other) for one in first for other in second)), [])


def verdict(everyone: Sequence[Entry]) -> list[str]:
    groups = rivals(everyone)
    lines = [*_overall(groups), *(_lead(group) for group in groups if len(group) > 1)]
    for first, second in combinations(groups, 2):
        if _sweeps(first) & _sweeps(second):
            continue  # that the parts of one sweep do not compete needs no saying
        lines.append(
            f"The scores of {_letters(first)} are not comparable with those of {_letters(second)}: "
            f"they differ in their {listing(_apart(first, second))}."
        )
    for entry in everyone:
        if not entry.best:
            lines.append(f"{entry.letter} has no winner, so it is not comparable with the others.")
        elif np.isnan(entry.score):
            end = number(entry.best["final_objective"], 4)
            lines.append(f"{entry.letter} has no validation score. Its objective ends at {end}.")
    return lines


def has_headline(everyone: Sequence[Entry]) -> bool:
    """Whether the verdict's first line speaks for all of its contests."""
    contests = [group for group in rivals(everyone) if len(group) > 1]
    return len(set(map(_sweeps, contests))) == 1


def _sweeps(group: Sequence[Entry]) -> frozenset[str]:
    return frozenset(entry.sweep for entry in group)


def _overall(groups: Sequence[list[Entry]]) -> list[str]:
    """Where the same sweeps meet on several splits or data sets, who wins how often."""
    meetings, lines = defaultdict(list), []
    for group in groups:
        if len(_sweeps(group)) == len(group) > 1:
            meetings[_sweeps(group)].append(group)
    for sweeps, met in meetings.items():
        if len(met) < 2:
            continue
        splits = all(_apart(met[0], other)[0].startswith("split") for other in met[1:])
        wins = Counter(group[0].sweep for group in met if len(_tied(group)) == 1)
        tally = [f"{sweep} wins {times}" for sweep, times in wins.most_common()]
        if ties := len(met) - wins.total():
            tally.append(f"{ties} {'is a tie' if ties == 1 else 'are ties'}")
        line = f"Of {count(len(met), 'split' if splits else 'data set')}, {listing(tally)}."
        if splits:
            measure, everyone = met[0][0].measure, [entry for group in met for entry in group]
            means = {
                s: np.mean([e.score for e in everyone if e.sweep == s]) for s in sorted(sweeps)
            }
            said = (
                f"{number(measure.sign * means[s], 4)} for {s}"
                for s in sorted(means, key=means.__getitem__)
            )
            line += f" On average, the {measure.name} is {listing(said)}."
        lines.append(line)
    return lines


def _tied(group: Sequence[Entry]) -> list[Entry]:
    """Those with the best score."""
    return [entry for entry in group if entry.score - group[0].score <= _TIE * abs(group[0].score)]


def _letters(group: Sequence[Entry]) -> str:
    return listing(sorted(entry.letter for entry in group))


def _lead(group: Sequence[Entry]) -> str:
    first, second = group[:2]
    name, lead = first.measure.name, second.score - first.score
    ours, theirs = (number(first.measure.sign * entry.score, 4) for entry in (first, second))
    if len(tied := _tied(group)) > 1:
        return f"{_letters(tied)} tie for the best {name}, {ours}."
    opening = (
        f"Of {_letters(group)}, {first.letter} has the best {name}: {ours}, "
        f"against {theirs} for {second.letter}."
    )
    if any(entry.best and entry.best["seeds"] > 1 for entry in (first, second)):
        opening += " A sweep of several seeds counts by their mean."
    error = float(standard_error(second.folds - first.folds))
    if np.isnan(error):
        return opening
    judgement = "more than" if lead > error else "within"
    return (
        f"{opening} The lead of {number(lead)} is {judgement} one standard error of their "
        f"difference over the same folds ({number(error)})."
    )


def winners(everyone: Sequence[Entry]) -> pd.DataFrame:
    keys = ("loss", "penalty", "solver", "eta", "lambda", "outcome", "epochs", "val_loss", "val_se")
    seeded = any(entry.best and entry.best["seeds"] > 1 for entry in everyone)
    rows = [
        {"sweep": entry.letter, "data": entry.subject}
        | {"trials": len(entry.record.trials)}
        | {key: entry.best and entry.best.get(key) for key in (*keys, "test_loss", "nonzeros")}
        | entry.winner[["val_loss", "val_se"]].mean().to_dict()
        | (
            {}
            if entry.measure == views.LOSS
            else {entry.measure.name: entry.measure.sign * entry.score}
        )
        | ({"seeds": entry.best and entry.best["seeds"]} if seeded else {})
        for entry in everyone
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def differences(everyone: Sequence[Entry]) -> pd.DataFrame:
    """The settings that are not the same in all sweeps: a row each, and a column per sweep."""
    table = pd.DataFrame({entry.letter: entry.settings for entry in everyone})
    table = table[table.nunique(axis="columns", dropna=False) > 1]
    return table.sort_index().rename_axis("setting").reset_index()
