"""Brings a stored sweep's JSON up to the current format, in memory. Its files stay as they are."""

from typing import Any

_AT_RANDOM = {"time": "none", "group": None, "fold": None, "copies": "none", "stratify": False}
_UNRECORDED: Any = {"column": None, "rows_digest": None, "folds_digest": None, "fits": []}


def upgrade_manifest(manifest: Any) -> None:
    for config in manifest["configs"]:
        config.update({"refit": False, "lead": None, "metric": None} | config)
        config["data"] = (
            _AT_RANDOM | dict.fromkeys(("positive", "weight", "exposure")) | config["data"]
        )


def upgrade_summary(summary: Any, version: int) -> None:
    for finding in (summary, *summary["winners"]):
        if version < 2:
            loss = finding["best"] and finding["best"]["loss"]
            finding["best_eta"] = finding["best"]
            finding["link"] = loss and ("logit" if loss == "logistic" else "identity")
            finding["scored_by_squared_error"] = loss == "squared" or "loss" in summary["swept"]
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
