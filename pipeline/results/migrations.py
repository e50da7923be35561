"""Brings a stored sweep up to the current format, in memory. Its files stay as they are."""

import math
from typing import Any

_AT_RANDOM = {"time": "none", "group": None, "fold": None, "copies": "none", "stratify": False}
_UNRECORDED: Any = {"column": None, "rows_digest": None, "folds_digest": None, "fits": []}


def upgrade_manifest(manifest: Any) -> None:
    later: Any = {"extends": None, "variants": [], "own_code": None, "reproduced": None}
    manifest.update(later | manifest)
    for origin in manifest["datasets"]:
        origin.setdefault("digests", {})
    for config in manifest["configs"]:
        config.update({"refit": False, "lead": None, "metric": None, "gap": None} | config)
        config["data"] = (
            _AT_RANDOM | dict.fromkeys(("positive", "weight", "exposure")) | config["data"]
        )


def _of_steps(solver: str, schedule: str, epochs: int) -> dict[str, float | None]:
    """An epoch cost one gradient, but for a line search's tries, which were not counted."""
    return {
        "gradients": None if solver == "exact" or schedule == "backtracking" else float(epochs),
        "stable_below": 2.0 if solver in ("gd", "subgradient", "accelerated", "sgd") else None,
    }


def upgrade_tables(trials: Any, curves: Any) -> None:
    if "gradients" not in trials:
        rows = list(map(_of_steps, trials["solver"], trials["schedule"], trials["epochs"]))
        for key in ("gradients", "stable_below"):
            trials[key] = [math.nan if row[key] is None else row[key] for row in rows]
        counted = curves["trial"].isin(trials["trial"][trials["gradients"].notna()])
        curves["gradients"] = curves["epoch"].astype(float).where(counted)


def upgrade_summary(summary: Any, version: int) -> None:
    for finding in (summary, *summary["winners"]):
        if version < 2:
            loss = finding["best"] and finding["best"]["loss"]
            finding["best_eta"] = finding["best"]
            finding["link"] = loss and ("logit" if loss == "logistic" else "identity")
            finding["scored_by_squared_error"] = loss == "squared" or "loss" in summary["swept"]
        for row in filter(None, (finding[key] for key in ("best", "best_1se", "best_eta"))):
            row.update(_of_steps(row["solver"], row["schedule"], row["epochs"]) | row)
        split = {"line": "Any split of the rows was at random.", "kind": "none", **_UNRECORDED}
        later: Any = {
            "split": split,
            "other_splits": [],
            "refit": None,
            "over_time": [],
            "errors": None,
            "metric": None,
            "scikit_learn_imports": None,
            "model_1se": None,
            "bases": {},
        }
        finding.update(later | finding)
    for window in summary["zoom"]["windows"]:
        window.setdefault("guide", None)
