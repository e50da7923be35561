"""What a sweep over solvers, or over a range of a part's number, has shown."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from pipeline.data.wording import number
from pipeline.results import race
from pipeline.results.schema import Choice
from pipeline.sweep.concluding.verdict import settings
from pipeline.sweep.planning.study import Study

_NAMED = 6  # methods


def compared(
    study: Study, trials: pd.DataFrame, curves: pd.DataFrame, swept: Sequence[str], at: int | None
) -> Iterator[str]:
    """On the problem `at`, if as many methods were tried there as anywhere."""
    keys = [key for key in swept if key.startswith(("solver", "schedule"))]
    if not keys or not len(trials := race.entrants(trials, at)):
        return
    if not study.windows[trials["window"].iloc[0]].setting.penalty.value.convex:
        return
    gap = race.gap_for(trials, curves, study.gap)
    ranged = {key for spans in study.spans.values() for key in spans}
    keys = [key for key in keys if trials[key].nunique(dropna=False) > 1]
    apart = [key for key in keys if key not in ranged]
    leaders = race.leaders(trials, curves, gap).drop_duplicates(apart or ["problem"])
    if len(leaders) < 2:
        return
    rows = [row for _, row in leaders.head(_NAMED).iterrows()]
    varies = trials[keys].groupby(trials["solver"].to_numpy()).nunique() > 1
    first = rows[0]
    shown = [
        settings(r, [k for k in keys if "." not in k or varies.at[r["solver"], k]]) for r in rows
    ]
    goal = f"a relative gap of {gap:g} at λ = {number(first['lambda'])}"
    if math.isinf(first["cost"]):
        yield f"No method reaches {goal}. The nearest is {shown[0]}."
        return
    yield f"The cost to reach {goal}, in gradients of all rows, is least for {shown[0]}:"
    for name, row in zip(shown, rows, strict=True):
        yield f"• {name}: {_result(row)}."
    if more := len(leaders) - len(rows):
        yield f"• {more:,} more cost at least as much."


def _result(row: pd.Series) -> str:
    if row["diverged"]:
        return "diverged at every η"
    if math.isinf(row["cost"]):
        return f"not within its {number(row['gradients'], 9)}"
    low, high, good = row["eta_from"], row["eta_to"], "no other η was tried"
    if high > low:
        good = (
            f"η from {number(low)} to {number(high)}, a factor of {number(high / low, 2)}, costs "
            "at most twice that"
        )
    elif row["etas"] > 1:
        good = "every other η that was tried costs over twice that"
    return f"{number(round(row['cost'], 1), 9)} at η = {number(row['eta'])}; {good}"


def ranges(study: Study, trials: pd.DataFrame, best: Choice, near: Choice | None) -> Iterator[str]:
    """`near` is the best stepping trial, where the winner is exact and so lacks a solver's keys."""
    for key in dict.fromkeys(key for spans in study.spans.values() for key in spans):
        values = pd.to_numeric(trials[key], errors="coerce").dropna()
        row, who = (best, "the winner") if best.get(key) is not None else (near, "the best η")
        if values.nunique() > 1 and row and row.get(key) is not None:
            yield (
                f"Of {values.nunique():,} values of {key} from {values.min():g} to "
                f"{values.max():g}, {who} has {settings(row, [key])}."
            )
