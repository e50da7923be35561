"""The numbers that a training loop yields, as columns of the record."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.results.schema import Config, TrialRow

if TYPE_CHECKING:  # `etasweep list` starts faster without it
    import pandas as pd

LOSSES = ("val_loss", "train_loss")
_OF_CURVES = ("trial", "epoch", "gradients", "objective_value", "relative_gap")
_OF_A_LOOP = ("purpose", "best_epoch", "started", "seconds", "error")
_TAKEN = {*TrialRow.__annotations__, *_OF_CURVES, *_OF_A_LOOP} - {*LOSSES}


def column(name: str) -> str:
    return f"own_{name}" if name in _TAKEN else name


def yielded(curves: "pd.DataFrame") -> list[str]:
    return [name for name in curves.columns if name not in _OF_CURVES]


@dataclass(frozen=True)
class Metric:
    """The number that ranks trials."""

    name: str
    maximise: bool

    @property
    def column(self) -> str:
        return column(self.name)

    @property
    def sign(self) -> int:
        """A score is the metric times this, so that lower is better."""
        return -1 if self.maximise else 1


def metric_of(config: Config) -> Metric:
    maximise = config["maximise"]
    return Metric(config["metric"] or ("value" if maximise else "val_loss"), maximise)
