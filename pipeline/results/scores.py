"""A trial's score as users know it. The record's `score` has no name, and less is always better."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.results.schema import Number
from pipeline.results.yielded import column


@dataclass(frozen=True)
class Metric:
    """The number that ranks trials."""

    name: str
    maximise: bool = False

    @property
    def column(self) -> str:
        return column(self.name)

    @property
    def sign(self) -> int:
        """A score is the metric times this, so that lower is better."""
        return -1 if self.maximise else 1

    @property
    def direction(self) -> str:
        return "Higher is better." if self.maximise else "Lower is better."


def metric_of(config: Mapping[str, Any]) -> Metric:
    """What a loop yields, or else the scorer or the loss that was chosen for a table."""
    name = config.get("metric")
    if config.get("train"):
        return Metric(name or ("value" if config["maximise"] else "val_loss"), config["maximise"])
    # For every scorer of scikit-learn, more is better.
    return Metric("val_loss") if name in (None, "loss") else Metric(str(name), maximise=True)


def shown_score(
    config: Mapping[str, Any], row: Mapping[str, Any]
) -> tuple[str | None, Number, Number]:
    """Its name, its value, and its value on the test rows."""
    metric, score = metric_of(config), row.get("mean_score", row.get("score"))
    if score is not None and (config.get("train") or metric.maximise):
        return metric.name, metric.sign * score, row.get("test_metric")
    if row.get("val_loss") is not None:
        return "val_loss", row["val_loss"], row.get("test_loss")
    value = row.get("final_objective")
    return None if value is None else "objective", value, None
