"""What it costs to come within a gap of the optimum, in gradients of all rows."""

import numpy as np
import pandas as pd

from pipeline.results.ranking import rows_of, settings_of
from pipeline.results.record import stepping

GOOD = 2.0
"""Times a method's least cost, up to which a step size counts as good."""
_GAPS = 10.0 ** np.arange(-6, 0)


def entrants(trials: pd.DataFrame, preferred: int | None) -> pd.DataFrame:
    """The stepping trials of the one convex problem that most windows were tried on."""
    steps = stepping(trials)
    steps = steps[steps["penalty"] != "l_half"]
    tried = steps.groupby("problem")["window"].nunique()
    most = tried.index[tried == tried.max()]
    return steps[steps["problem"].isin([preferred] if preferred in most else most[:1])]


def costs(trials: pd.DataFrame, curves: pd.DataFrame, gap: float) -> pd.Series:
    """Until a trial is within the gap and stays there, as a mean over seeds; or infinity."""
    own = rows_of(curves, trials[~trials["diverged"]])
    outside = own["epoch"].where(own["relative_gap"] > gap, -1).groupby(own["trial"])
    reached = own[own["epoch"] > outside.transform("max")].groupby("trial")["gradients"].first()
    each = trials["trial"].map(reached).astype(float).fillna(np.inf)
    return each.groupby(settings_of(trials)).transform(np.average)


def gap_for(trials: pd.DataFrame, curves: pd.DataFrame, given: float | None) -> float:
    """Unless it is given, 1e-6, or the least power of ten above it that some trial reaches."""
    reached = (gap for gap in _GAPS if np.isfinite(costs(trials, curves, gap)).any())
    return given or float(next(reached, _GAPS[-1]))


def leaders(trials: pd.DataFrame, curves: pd.DataFrame, gap: float) -> pd.DataFrame:
    """Each window's best trial, the cheapest first, with its `cost`.

    `eta_from` and `eta_to` are the ends of its good step sizes, and `etas` counts all that it had.
    """
    trials = trials.assign(cost=costs(trials, curves, gap))
    by_setting = (trials["final_objective"] / trials["scale"]).groupby(settings_of(trials))
    left = by_setting.transform("mean", skipna=False)
    trials["left"] = left.where(trials["outcome"] != "converged", -np.inf)
    trials = trials.sort_values(["cost", "left", "gradients", "trial"])
    windows = trials.groupby("window")
    good = np.isfinite(trials["cost"]) & (trials["cost"] <= GOOD * windows["cost"].transform("min"))
    etas = trials["eta"].where(good).groupby(trials["window"])
    trials["eta_from"], trials["eta_to"] = etas.transform("min"), etas.transform("max")
    return trials.assign(etas=windows["eta"].transform("nunique")).drop_duplicates("window")
