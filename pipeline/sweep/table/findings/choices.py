"""Choices that the file cannot make, each named in a line where the winner suggests it."""

from collections.abc import Iterator

import numpy as np

from pipeline.data.encoding.target import FEW_CLASSES
from pipeline.data.splitting.splitters import Rows
from pipeline.data.wording import quoted
from pipeline.sweep.table.findings.final_scores import Predicted
from pipeline.sweep.table.window import TableWindow

_IMPOSSIBLE = 0.005  # of the rows
_ROWS_EACH = 10  # for a value to be told as a class


def choices(window: TableWindow, rows: Rows, found: Predicted) -> Iterator[str]:
    """`found` is for these training rows."""
    y, target = rows.y, quoted(window.data.encoder.target)
    is_share = not window.workload.classes and 0 <= y.min() <= y.max() <= 1
    if is_share and (share := np.mean((found.mean < 0) | (found.mean > 1))) > _IMPOSSIBLE:
        yield (
            f"Every {target} is from 0 to 1, but {share:.1%} of the predictions in training are "
            "not. If it is a proportion, use loss=logistic, with data.weight as its trials."
        )
    if not window.workload.classes and not np.modf(y)[0].any():
        values = len(np.unique(window.workload.y))
        if 2 < values <= FEW_CLASSES and len(y) >= _ROWS_EACH * values and window.setting.auto_loss:
            yield (
                f"The {values} whole values of {target} were fitted as numbers. If they are "
                "classes, use loss=softmax."
            )
        if y.min() >= 0 and (share := np.mean(found.mean < 0)) > _IMPOSSIBLE:
            yield (
                f"No {target} is negative, but {share:.1%} of the predictions in training are. If "
                "it is a count, use loss=poisson."
            )
