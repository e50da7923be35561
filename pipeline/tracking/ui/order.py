"""Each trial's place in MLflow's list, and which trials its first screen shows."""

import pandas as pd

from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.schema import Kind

FIRST_SCREEN = 100  # runs that the UI loads at first
_LEADERS = 10


def ranks_of(record: Record) -> dict[int, float]:
    """By the rule that chose the winner, from 1 in each data set.

    Trials that a longer run of the same point replaced come last.
    """
    orders = (
        dict.fromkeys([*ranking.ranked(part)["trial"], *part.trials["trial"]])
        for part in ranking.by_dataset(record)
    )
    return {trial: float(rank) for order in orders for rank, trial in enumerate(order, 1)}


def first_screen(trials: pd.DataFrame, ranks: dict[int, float]) -> set[int]:
    """The leaders, then equal shares of the exact trials and each outcome, spread over η and λ."""
    shown = set(sorted(ranks, key=ranks.__getitem__)[:_LEADERS])
    rest = trials[~trials["trial"].isin(shown)].sort_values(["window", "lambda", "eta"])
    kinds = sorted(
        (rows for _, rows in rest.groupby(["outcome", rest["kind"] == Kind.EXACT])), key=len
    )
    for left, rows in zip(range(len(kinds), 0, -1), kinds, strict=True):
        shown.update(ranking.evenly(rows, (FIRST_SCREEN - len(shown)) // left)["trial"].tolist())
    return shown
