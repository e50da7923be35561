"""The objective on a grid around the paths, where the parameters are few enough to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.objective import Objective
from pipeline.results.tables import Tables, stepping
from pipeline.sweep.table.window import TableWindow

_PROBLEMS = 6
_SIDE = {1: 401, 2: 81}  # points along each axis, by the number of parameters
_WORK = 2e8  # rows times points, which take about a second
_IN_VIEW = 4  # the relative gap up to which a path stays in the picture
_MARGIN = 0.35  # of the paths' extent


def landscape(windows: Mapping[int, TableWindow], tables: Tables) -> pd.DataFrame | None:
    if "w0" not in tables.curves:
        return None
    small = [window.id for window in windows.values() if window.problem.size in _SIDE]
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
    if paths.empty or (not problem.loss.quadratic and problem.design.n * _SIDE[2] ** 2 > _WORK):
        return None
    low, high = paths.min().to_numpy(), paths.max().to_numpy()
    margin = _MARGIN * np.where(high > low, high - low, 1.0)
    sides = np.linspace(low - margin, high + margin, _SIDE[len(axes)]).T
    grid = np.stack([side.ravel() for side in np.meshgrid(*sides)], axis=1)
    lam, scale = np.array([[trial["lambda"]]]), np.array([[trial["scale"]]])
    penalty = window.setting.penalty.value
    objective = Objective(problem.mean_loss(len(grid)), penalty, lam, scale, problem.design.mask)
    with np.errstate(all="ignore"):
        values = objective.evaluate(window.workload.full.in_solver_units(grid))[0]
    columns = dict(zip(axes, grid.T, strict=True))
    return pd.DataFrame({"problem": trial["problem"], **columns, "objective_value": values})
