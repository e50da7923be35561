"""The weights at many values of λ, so that the report can tell in which order columns enter."""

import numpy as np
import pandas as pd

from pipeline.core.exact import optima
from pipeline.sweep.table.fitting import weights_table
from pipeline.sweep.table.window import TableWindow

_POINTS = 60
_WORK = 1e9  # multiplications in a gradient times the points, which makes about a second
_TOL = 1e-4  # finer than a figure shows


def dense_path(window: TableWindow, trials: pd.DataFrame) -> pd.DataFrame | None:
    """On all training rows, over the range that this exact window tried, if that adds detail."""
    tried = trials["lambda"][(trials["window"] == window.id) & (trials["lambda"] > 0)]
    penalty, count = window.setting.penalty.value, int(_WORK / window.problem.gradient_work)
    if not (window.walks and penalty.kink and 1 < len(tried) < min(count, _POINTS)):
        return None
    lams = np.geomspace(tried.max(), tried.min(), min(count, _POINTS))
    (weights,) = optima([window.problem], penalty, lams / window.scale, _TOL).weights
    table = pd.DataFrame(weights_table(window.workload, lams, weights))
    return table.rename(columns={"trial": "lambda"}).assign(window=window.id)
