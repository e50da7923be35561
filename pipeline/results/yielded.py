"""The numbers that a training loop yields, as columns of the record."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline.results.schema import CURVE_COLUMNS, TrialRow

if TYPE_CHECKING:  # `etasweep list` starts faster without it
    import pandas as pd

LOSSES = ("val_loss", "train_loss")
_OF_A_LOOP = ("purpose", "best_epoch", "started", "seconds", "error")
_TAKEN = {*TrialRow.__annotations__, *CURVE_COLUMNS, *_OF_A_LOOP} - {*LOSSES}


def column(name: str) -> str:
    return f"own_{name}" if name in _TAKEN else name


def yielded(curves: "pd.DataFrame") -> list[str]:
    return [name for name in curves.columns if name not in CURVE_COLUMNS]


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
