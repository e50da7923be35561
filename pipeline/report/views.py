"""The slices of a record that figures and tables share. Nothing here draws.

A sweep answers two questions. `lambda_panels` holds the trials that say which λ, and `eta_panels`
those that say which η, start and solver. Only where a window has a guide do the two differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from pipeline.data.wording import number
from pipeline.report.text import cell
from pipeline.results.candidates import of_each_trial
from pipeline.results.candidates import over_seeds as averaged
from pipeline.results.ranking import chosen, evenly, over_seeds, ranked
from pipeline.results.record import Record
from pipeline.results.schema import OPTIONS, WITHIN_A_WINDOW, Errors, StepFacts
from pipeline.results.scores import Metric, metric_of
from pipeline.results.step_words import StepWords, eta_name
from pipeline.results.tables import stepping

_NAMED_OPTIONS = (*OPTIONS, "init")
_USUAL = ("unbiased=true", "intercept=true", "average=false", "batch_size=all")
_OF_STEPS = ("schedule", "init", "budget")


@dataclass(frozen=True, eq=False)
class Panel:
    """A window as it is drawn: its label, and its trials, best first."""

    label: str
    trials: pd.DataFrame
    joined: pd.DataFrame
    """All that it stands for: the trials that are not drawn, and those of the windows it guides."""
    facts: StepFacts | None = None
    """For a slice at one λ."""

    @property
    def lead(self) -> pd.Series:
        return self.trials.iloc[0]

    @cached_property
    def profile(self) -> pd.DataFrame:
        """The best trial at each λ that has one with weights, by rising λ."""
        usable = self.trials[self.trials["outcome"] != "diverged"]
        return usable.drop_duplicates("lambda").sort_values("lambda")

    @property
    def aside(self) -> str:
        """The label as it stands inside a sentence."""
        return f" ({self.label})" if self.label else ""


def best_eta_name(record: Record) -> str:
    """What a legend calls `best_eta`."""
    best = record.summary["best"]
    step = record.summary["best_eta"]
    return "the winner" if best and step and best["trial"] == step["trial"] else "the best η"


def typed_in_l(record: Record, trial: pd.Series) -> bool:
    """Whether the user gave its step size as a multiple of 1/L."""
    entry = record.manifest["plan"][trial["batch"]]
    config = entry["config"][entry["trial"].index(trial["trial"])]
    return "/L" in str(record.manifest["configs"][config]["eta"])


def step(record: Record, trial: pd.Series, digits: int = 3) -> str:
    """A trial's η, as the verdict writes it."""
    return eta_name(trial["eta"], trial["L"] if typed_in_l(record, trial) else None, digits)


def step_words(record: Record, facts: StepFacts) -> StepWords:
    in_l = typed_in_l(record, record.trials.loc[facts["trials"][0]])
    return StepWords(facts, record.trials, record.config["gap"], in_l)


def steps(record: Record, trials: pd.DataFrame) -> str:
    """From the least η to the greatest."""
    ends = (step(record, trials.loc[at]) for at in (trials["eta"].idxmin(), trials["eta"].idxmax()))
    return " to ".join(dict.fromkeys(ends))


def guides(record: Record) -> dict[int, int]:
    """For each guided window, the window of exact trials that searched for λ on its behalf."""
    windows = record.summary["zoom"]["windows"]
    return {each["window"]: each["guide"] for each in windows if each["guide"] is not None}


def settings(record: Record) -> list[str]:
    """The swept columns that can tell one window from another."""
    return [key for key in record.summary["swept"] if key.split(".")[0] not in WITHIN_A_WINDOW]


def window_settings(record: Record) -> list[str]:
    """With those of the start, which under a function has windows of its own."""
    starts = [key for key in record.summary["swept"] if key.split(".")[0] == "init"]
    return [*settings(record), *starts] if record.task == "function" else settings(record)


def method_settings(record: Record) -> list[str]:
    """Those of them that change how the steps are taken."""
    keys = [key for key in settings(record) if key.startswith(("solver", "schedule"))]
    return varying(stepping(record.trials), keys)


def varying(rows: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """The `keys` in which the rows differ. That an exact trial lacks one is no difference."""
    return [
        key
        for key in keys
        if key in rows
        and (stepping(rows) if key in _OF_STEPS else rows)[key].nunique(dropna=False) > 1
    ]


def labels(rows: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """For each row, its values of those `keys` in which the rows differ."""
    keys = varying(rows, [key for key in dict.fromkeys([*_NAMED_OPTIONS, *keys]) if key in keys])
    columns = [[_setting(key, value) for value in rows[key]] for key in keys]
    if len(columns) > 1:  # beside other settings, these need a mention only where they are changed
        columns = [["" if text.endswith(_USUAL) else text for text in texts] for texts in columns]
    return [", ".join(filter(None, (column[i] for column in columns))) for i in range(len(rows))]


def _setting(key: str, value: object) -> str:
    if pd.isna(value):
        return ""
    name = "λ" if key == "lambda" else key.removeprefix("solver.").removeprefix("data.source.")
    return cell(value) if key in _NAMED_OPTIONS else f"{name}={cell(value)}"


def eta_panels(record: Record) -> list[Panel]:
    """Every window that takes steps, that of the best η first. Each is led by its own best."""
    trials = stepping(ranked(record))
    best = [each["trial"] for each in record.summary["step_sizes"]]
    places = trials["trial"].map({trial: place for place, trial in enumerate(best)})
    return _panels(record, trials.loc[places.sort_values(kind="stable").index], {})


def lambda_panels(record: Record) -> list[Panel]:
    """Every window, the winner's first, with a guide in place of the windows that it guides."""
    return _panels(record, over_seeds(ranked(record)), guides(record))


def _panels(record: Record, trials: pd.DataFrame, stand_ins: dict[int, int]) -> list[Panel]:
    groups = trials.groupby(trials["window"].replace(stand_ins), sort=False)
    own = [joined[joined["window"] == window] for window, joined in groups]
    leads = trials.loc[[rows.index[0] for rows in own]]
    names = labels(leads, window_settings(record))
    if len(set(names)) < len(names):  # a budget that the user sweeps makes windows too
        names = labels(leads, [*settings(record), "budget"])
    return list(map(Panel, names, own, (joined for _, joined in groups), strict=True))


def costs(record: Record) -> pd.Series:
    """By trial, for the first seed of each setting: the mean cost to arrive, or infinity."""
    each = averaged(of_each_trial(record, record.config["gap"]))
    return pd.Series({c.trial: c.cost for c in each if not c.exact}, dtype=float)


LOSS = Metric("validation loss")


def measure(record: Record) -> Metric:
    """What ranked the trials, by the name that the page gives it."""
    summary, metric = record.summary, metric_of(record.config)
    if record.task == "loop":
        return metric
    if summary["metric"]:
        return replace(metric, name=f"validation {metric.name}")
    if summary["scored_by_squared_error"] and (record.trials["loss"] != "squared").any():
        return Metric("mean squared error in validation")
    return LOSS if summary["data"] else Metric("score")


def as_good(record: Record, window: Panel) -> pd.DataFrame:
    """The window's profile, as far as it scores within one standard error of the winner."""
    winner, points = chosen(record, window.joined), window.profile
    return points[points["score"] <= (winner["score"] + winner["score_se"]).max()]


def limit_name(limit: float) -> str:
    return f"{number(limit)}/L"


def left_out(shown: int, total: int, what: str = "windows") -> str:
    return f"Shown are {shown:,} of {total:,} {what}." if shown < total else ""


def judged_on(errors: Errors) -> str:
    rows = f"On {errors['rows']:,} {errors['part']} rows"
    if errors.get("unweighted"):
        rows += ", each counted once, while the fit and the verdict count them by their weights"
    return (
        f"{rows}."
        if errors["part"] == "test"
        else f"{rows}. There are no test rows, and new rows may fare worse."
    )


def eta_slices(record: Record) -> list[Panel]:
    """The windows that compare values of η, each cut down to its longest trial at each."""
    panels = {panel.lead["window"]: panel for panel in eta_panels(record)}
    found = []
    for facts in record.summary["step_sizes"]:
        ids = sorted(facts["trials"], key=lambda trial: trial != facts["trial"])
        if len(ids) > 1:
            found.append(
                replace(panels[facts["window"]], trials=record.trials.loc[ids], facts=facts)
            )
    return found


def fastest(trials: pd.DataFrame) -> pd.Series | None:
    """The trial that converges in the fewest epochs, if any does."""
    converged = trials[trials["outcome"] == "converged"]
    return converged.sort_values("epochs", kind="stable").iloc[0] if len(converged) else None


def same(column: pd.Series, value: object) -> pd.Series:
    """Equality under which a setting that does not apply equals itself."""
    return column.isna() if pd.isna(value) else (column == value).fillna(False)


def around_first(rows: pd.DataFrame, keys: list[str], limit: int) -> pd.DataFrame:
    """At most `limit` rows in the order of `keys`: the first, and others evenly spaced."""
    others = evenly(rows.iloc[1:].sort_values(keys, kind="stable"), limit - 1)
    return pd.concat([rows.head(1), others]).sort_values(keys, kind="stable")
