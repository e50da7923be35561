"""A trial's score as users know it. The record's `score` has no name, and less is always better."""

from collections.abc import Mapping
from typing import Any

from pipeline.results.schema import Number
from pipeline.results.yielded import metric_of


def shown_score(config: Any, row: Mapping[Any, Any]) -> tuple[str | None, Number, Number]:
    """Its name, its value, and its value on the test rows."""
    score = row.get("score")
    if score is not None and config.get("train"):
        metric = metric_of(config)
        return metric.name, metric.sign * row.get("mean_score", score), None
    if score is not None and config.get("metric") not in (None, "loss"):
        return config["metric"], -score, row.get("test_metric")
    if row.get("val_loss") is not None:
        return "val_loss", row["val_loss"], row.get("test_loss")
    value = row.get("final_objective")
    return None if value is None else "objective", value, None
