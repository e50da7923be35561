"""A function of one or two weights, on a grid around the paths that the report draws."""

from collections.abc import Mapping

import pandas as pd

from pipeline.results.tables import Tables
from pipeline.sweep.function.fitting import objective_of
from pipeline.sweep.function.window import FunctionWindow
from pipeline.sweep.stepping.columns import MOST_DRAWN, on_a_grid

_LANDSCAPES = 6
_DRAWN_WORK = 1e7  # rows in all calls together


def landscape(
    windows: Mapping[int, FunctionWindow], tables: Tables, starts: Mapping[int, pd.DataFrame]
) -> pd.DataFrame | None:
    """`starts` has each window's best trials."""
    best = tables.trials.loc[[trial for each in starts.values() for trial in each["trial"]]]
    frames = []
    for problem, trials in list(best[~best["diverged"]].groupby("problem"))[:_LANDSCAPES]:
        window = windows[trials["window"].iloc[0]]
        if window.problem.size > MOST_DRAWN or window.problem.rows * 100**2 > _DRAWN_WORK:
            continue
        paths = tables.curves[tables.curves["trial"].isin(trials["trial"])]
        objective = objective_of(
            window.problem, window.method(), trials["lambda"].iloc[0], window.scale
        )
        ends = paths[[f"w{i}" for i in range(window.problem.size)]]
        frames.append(on_a_grid(problem, ends, objective.value))
    return pd.concat(frames, ignore_index=True) if frames else None
