"""Brings a stored sweep up to the current format, in memory. Its files stay as they are."""

import math
from typing import Any

from pipeline.results.schema import NO_FACTS

_AT_RANDOM = {"time": "none", "group": None, "fold": None, "copies": "none", "stratify": False}
_OF_A_TABLE: Any = dict.fromkeys(("function", "gradient", "start", "train")) | {"batched": False}
_UNRECORDED: Any = {"column": None, "rows_digest": None, "folds_digest": None, "fits": []}


def upgrade_manifest(manifest: Any) -> None:
    later: Any = {"extends": None, "variants": [], "own_code": None, "reproduced": None}
    manifest.update(later | manifest)
    for entry in manifest["plan"]:
        entry.update({"stage": "", "kind": _kind(entry["eta"][0])} | entry)
    for origin in manifest["datasets"]:
        origin.setdefault("digests", {})
    for config in manifest["configs"]:
        config.update(_OF_A_TABLE | {"args": {}, "passed": {}, "maximise": False} | config)
        config.update({"refit": False, "lead": None, "metric": None, "gap": None} | config)
        config["data"].setdefault("expand", "none")
        config["data"].setdefault("exempt", [])
        config["data"] = (
            _AT_RANDOM | dict.fromkeys(("positive", "weight", "exposure")) | config["data"]
        )


def _kind(eta: float | None) -> str:
    """Before format 3, an exact trial was known by its missing η, and every other was scored."""
    return "exact" if eta is None or math.isnan(eta) else "steps"


def _of_steps(solver: str, schedule: str, epochs: int) -> dict[str, float | None]:
    """An epoch cost one gradient, but for a line search's tries, which were not counted."""
    return {
        "gradients": None if solver == "exact" or schedule == "backtracking" else float(epochs),
        "stable_below": 2.0 if solver in ("gd", "subgradient", "accelerated", "sgd") else None,
    }


def upgrade_tables(trials: Any, curves: Any) -> None:
    if "kind" not in trials:
        trials.insert(trials.columns.get_loc("eta"), "kind", trials["eta"].map(_kind))
    if "gradients" not in trials:
        rows = list(
            map(_of_steps, trials["solver"], trials["schedule"], trials["epochs"], strict=True)
        )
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
            if version < 3:
                row.update(_of_steps(row["solver"], row["schedule"], row["epochs"]) | row)
                row.setdefault("kind", _kind(row["eta"]))
        split = {"line": "Any split of the rows was at random.", "kind": "none", **_UNRECORDED}
        later: Any = NO_FACTS | {"split": split, "details": [], "step_sizes": []}
        finding.update(later | finding)
    for window in summary["zoom"]["windows"]:
        window.update({"guide": None, "stop": None} | window)
