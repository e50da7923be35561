"""What it costs to come within a gap of the optimum, in gradients of all rows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from pipeline.results.ranking import rows_of, settings_of
from pipeline.results.record import stepping

LEVEL = 1.1
"""Costs within this factor are not told apart: it is the usual gap between checkpoints."""
GOOD = 2.0
"""Times a method's least cost, up to which a step size counts as good."""
_GAPS = 10.0 ** np.arange(-6, 0)


def entrants(trials: pd.DataFrame, preferred: int | None) -> pd.DataFrame:
    """The stepping trials of the one problem that most windows were tried on."""
    steps = stepping(trials)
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

    `eta_from` and `eta_to` end the run of good step sizes around it, `open` says that one of them
    is the last that was tried, and `etas` counts all that it had.
    """
    trials = trials.assign(cost=costs(trials, curves, gap))
    by_setting = (trials["final_objective"] / trials["scale"]).groupby(settings_of(trials))
    left = by_setting.transform("mean", skipna=False)
    trials["left"] = left.where(trials["outcome"] != "converged", -np.inf)
    trials = trials.sort_values(["cost", "left", "gradients", "trial"])
    found = trials.drop_duplicates("window")
    runs = [_good_run(own) for _, own in trials.groupby("window", sort=False)]
    return found.join(pd.DataFrame(runs, found.index, ["eta_from", "eta_to", "open", "etas"]))


def _good_run(trials: pd.DataFrame) -> tuple[float, float, bool, int]:
    """Around the first."""
    cost, best = trials.groupby("eta")["cost"].min(), trials.iloc[0]
    if np.isinf(best["cost"]):
        return np.nan, np.nan, False, len(cost)
    bad = cost > GOOD * best["cost"]
    run = cost.index[~bad & (bad.cumsum() == bad.cumsum()[best["eta"]])]
    return run[0], run[-1], run[0] == cost.index[0] or run[-1] == cost.index[-1], len(cost)


def method_keys(trials: pd.DataFrame) -> list[str]:
    """Those in which the trials take their steps differently."""
    keys = (key for key in trials.columns if key.partition(".")[0] in ("solver", "schedule"))
    return [key for key in keys if trials[key].nunique(dropna=False) > 1]


def standings(
    trials: pd.DataFrame, curves: pd.DataFrame, ranged: Collection[str], given: float | None
) -> tuple[pd.DataFrame, float]:
    """The leaders, with a key that was `ranged` at its best value; and the gap."""
    if not (apart := [key for key in method_keys(trials) if key not in ranged]):
        return trials[:0], np.nan
    gap = gap_for(trials, curves, given)
    return leaders(trials, curves, gap).drop_duplicates(apart), gap
