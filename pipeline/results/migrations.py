"""Brings a stored sweep's JSON up to the current format, in memory. Its files stay as they are."""

from typing import Any


def upgrade_summary(summary: Any, version: int) -> None:
    if version < 2:
        for finding in (summary, *summary["winners"]):
            loss = finding["best"] and finding["best"]["loss"]
            finding["best_eta"] = finding["best"]
            finding["link"] = loss and ("logit" if loss == "logistic" else "identity")
            finding["scored_by_squared_error"] = loss == "squared" or "loss" in summary["swept"]
        for window in summary["zoom"]["windows"]:
            window["guide"] = None
