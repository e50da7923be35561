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
    if not any(key.startswith(("solver", "schedule")) for key in swept):
        return
    solvable = [window.id for window in study.windows if window.solvable]
    trials = race.entrants(trials[trials["window"].isin(solvable)], at)
    leaders, gap = race.standings(trials, curves, study.ranged, study.gap)
    if len(leaders) < 2:
        return
    keys, rows = race.method_keys(trials), [row for _, row in leaders.head(_NAMED).iterrows()]
    varies = trials[keys].groupby(trials["solver"].to_numpy()).nunique() > 1
    names = [
        settings(r, [k for k in keys if "." not in k or varies.at[r["solver"], k]]) for r in rows
    ]
    first, problem = rows[0], [key for key in swept if key.startswith(("loss", "penalty"))]
    at_problem = ", ".join(
        filter(None, [f"λ = {number(first['lambda'])}", settings(first, problem)])
    )
    goal = f"a relative gap of {gap:g} at {at_problem}"
    if math.isinf(first["cost"]):
        yield f"No method reaches {goal}."
        return
    level = (leaders["cost"] <= race.LEVEL * first["cost"]).sum()
    least = (
        f"least for {names[0]}"
        if level < 2
        else f"least, to within 10%, for the first {level} of these"
    )
    yield f"The cost to reach {goal}, in gradients of all rows, is {least}:"
    for name, row in zip(names, rows, strict=True):
        passes = study.windows[row["window"]].setting.solver.value.passes
        yield f"• {name}: {_result(row, passes * row['budget'])}."
    if more := len(leaders) - len(rows):
        yield f"• {more:,} more cost at least as much."


def _result(row: pd.Series, budget: float) -> str:
    if row["diverged"]:
        return "diverged at every η"
    if math.isinf(row["cost"]):
        return f"not reached in its {row['gradients']:,.0f}"
    low, high, cut = row["eta_from"], row["eta_to"], budget < race.GOOD * row["cost"]
    good = "no other η was tried"
    if high > low:
        factor = f"{float(f'{high / low:.2g}'):,g}" + " or more" * bool(row["open"] or cut)
        good = (
            f"η from {number(low)} to {number(high)}, a factor of {factor}, costs at most twice "
            "that"
        )
    elif row["etas"] > 1:
        how = f"do not reach it in {budget:,.0f}" if cut else "cost over twice that"
        good = f"the values of η tried next to it {how}"
    return f"{round(row['cost'], 1):,g} at η = {number(row['eta'])}; {good}"


def ranges(study: Study, trials: pd.DataFrame, best: Choice, near: Choice | None) -> Iterator[str]:
    """`near` is the best stepping trial, where the winner is exact and so lacks a solver's keys."""
    for key in study.ranged:
        values = pd.to_numeric(trials[key], errors="coerce").dropna()
        row, who = (best, "the winner") if best.get(key) is not None else (near, "the best η")
        if values.nunique() > 1 and row and row.get(key) is not None:
            yield (
                f"Of {values.nunique():,} values of {key} from {values.min():g} to "
                f"{values.max():g}, {who} has {settings(row, [key])}."
            )
