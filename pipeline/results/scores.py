"""A trial's score as users know it. The record's `score` has no name, and less is always better."""

from collections.abc import Mapping
from typing import Any

from pipeline.results.schema import Number
from pipeline.results.yielded import metric_of


def shown_score(
    config: Mapping[str, Any], row: Mapping[str, Any]
) -> tuple[str | None, Number, Number]:
    """Its name, its value, and its value on the test rows."""
    metric, score = metric_of(config), row.get("score")
    if score is not None and config.get("train"):
        return metric.name, metric.sign * row.get("mean_score", score), None
    if score is not None and metric.maximise:
        return metric.name, metric.sign * score, row.get("test_metric")
    if row.get("val_loss") is not None:
        return "val_loss", row["val_loss"], row.get("test_loss")
    value = row.get("final_objective")
    return None if value is None else "objective", value, None
