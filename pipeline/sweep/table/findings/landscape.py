"""The objective on a grid around the paths, where the parameters are few enough to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.objective import Objective
from pipeline.results.tables import Tables, stepping
from pipeline.sweep.stepping.columns import SIDE, on_a_grid
from pipeline.sweep.table.window import TableWindow

_PROBLEMS = 6
_WORK = 2e8  # rows times points, which take about a second
_IN_VIEW = 4  # the relative gap up to which a path stays in the picture


def landscape(windows: Mapping[int, TableWindow], tables: Tables) -> pd.DataFrame | None:
    if "w0" not in tables.curves:
        return None
    small = [window.id for window in windows.values() if window.problem.size in SIDE]
    own = tables.trials[tables.trials["window"].isin(small)].sort_values("score")
    # A trial that only raced has no score, so its problem ranks by the exact trial's.
    drawable = own[own["problem"].isin(stepping(own)["problem"])]
    firsts = drawable.drop_duplicates("problem").head(_PROBLEMS).to_dict("records")
    grids = (_around_paths(windows[trial["window"]], trial, tables) for trial in firsts)
    frames = [grid for grid in grids if grid is not None]
    return pd.concat(frames, ignore_index=True) if frames else None


def _around_paths(
    window: TableWindow, trial: Mapping[Any, Any], tables: Tables
) -> pd.DataFrame | None:
    problem = window.problem
    axes = [f"w{i}" for i in range(problem.design.p)]
    peers = tables.trials["trial"][tables.trials["problem"] == trial["problem"]]
    paths = tables.curves[tables.curves["trial"].isin(peers)]
    paths = paths.loc[paths["relative_gap"] <= _IN_VIEW, axes]
    if paths.empty or (not problem.loss.quadratic and problem.design.n * SIDE[2] ** 2 > _WORK):
        return None
    lam, scale = np.array([[trial["lambda"]]]), np.array([[trial["scale"]]])
    penalty = window.setting.penalty.value
    objective = Objective(
        problem.mean_loss(np.inf if problem.quadratic else 1),
        penalty,
        lam,
        scale,
        problem.penalised,
    )
    in_solver_units = window.workload.full.in_solver_units
    return on_a_grid(trial["problem"], paths, lambda grid: objective.value(in_solver_units(grid)))
