"""Curves of the gap to the optimum against epochs or cost, which several figures draw."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline.report import canvas
from pipeline.report.scales import Place, log_axis

_GAP = "relative gap (J − J*) / (J₀ − J*)"
_ALONG = {"epoch": "epoch", "gradients": "cost, in gradients of all rows"}
_CEILING = 1e3  # a diverged curve is cut here, or it would flatten the others


def draw_gaps(
    ax: Axes, curves: pd.DataFrame, styles: Mapping[int, canvas.Style], by: str = "epoch"
) -> tuple[Place, Place]:
    """A line per trial in `styles`. It ends in a dot, or in a cross where it leaves the top."""
    curves = curves[curves["trial"].isin(styles)]
    # A curve that holds nothing but its start overflowed in the first step.
    lone = curves.drop_duplicates("trial", keep=False)
    curves = pd.concat([curves, lone.assign(**{by: 1}, relative_gap=1e300)])
    gaps = curves["relative_gap"].clip(upper=_CEILING)
    x = log_axis(ax.xaxis, [0, 1, 10, curves[by].max()], _ALONG[by])
    y = log_axis(ax.yaxis, [1, gaps.min(), gaps.max()], _GAP)
    for trial in styles:
        curve = curves[curves["trial"] == trial]
        at, height = x(curve[by]), y(curve["relative_gap"])
        style: canvas.Style = styles[trial] | {"marker": "o", "ms": 4}
        top = float(y(_CEILING))
        above = np.flatnonzero(height > top)
        if len(above) and above[0] > 0 and above[-1] == len(height) - 1:
            last = above[0]
            leaves = np.interp(top, height[last - 1 : last + 1], at[last - 1 : last + 1])
            at, height = np.append(at[:last], leaves), np.append(height[:last], top)
            style |= {"marker": "X", "ms": 7, "mec": "white", "mew": 0.4}
        ax.plot(at, height, markevery=[-1], **style)
    return x, y


def final_gaps(curves: pd.DataFrame) -> pd.Series:
    return curves.groupby("trial")["relative_gap"].last()
