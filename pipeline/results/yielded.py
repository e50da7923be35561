"""The numbers that a training loop yields, as columns of the record."""

from typing import TYPE_CHECKING

from pipeline.results.schema import CURVE_COLUMNS, TrialRow

if TYPE_CHECKING:  # `etasweep list` starts faster without it
    import pandas as pd

LOSSES = ("val_loss", "train_loss")
_OF_A_LOOP = ("purpose", "best_epoch", "started", "seconds", "error")
_TAKEN = {*TrialRow.__annotations__, *CURVE_COLUMNS, *_OF_A_LOOP} - {*LOSSES}


def column(name: str) -> str:
    return f"own_{name}" if name in _TAKEN else name


def yielded(curves: pd.DataFrame) -> list[str]:
    return [name for name in curves.columns if name not in CURVE_COLUMNS]
