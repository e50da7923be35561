"""Choices that the file cannot make, each named in a line where the winner suggests it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.core.linear.design import to_dense
from pipeline.data.encoding.target import FEW_CLASSES
from pipeline.data.splitting.splitters import Rows
from pipeline.data.wording import quoted
from pipeline.shell import command_line
from pipeline.sweep.table.findings.final_scores import Predicted
from pipeline.sweep.table.window import TableWindow

_NEGATIVE = 0.005  # of the rows
_MOST_LABELS = 60
_ROWS_EACH = 10  # for a value to be told as a class or a label
_GAIN = 0.1  # of the squared error
_COLUMNS = 200  # that are looked at, from the left


def choices(window: TableWindow, rows: Rows, found: Predicted) -> Iterator[str]:
    """`found` is for these training rows."""
    y, target = rows.y, quoted(window.data.encoder.target)
    if not window.workload.classes and not np.modf(y)[0].any():
        values = len(np.unique(window.workload.y))
        if 2 < values <= FEW_CLASSES and len(y) >= _ROWS_EACH * values and window.setting.auto_loss:
            yield (
                f"The {values} whole values of {target} were fitted as numbers. If they are "
                "classes, use loss=softmax."
            )
        if y.min() >= 0 and (share := np.mean(found.mean < 0)) > _NEGATIVE:
            yield (
                f"No {target} is negative, but {share:.1%} of the predictions in training are. If "
                "it is a count, use loss=poisson."
            )
    if best := max(_gains(window, rows, found), default=None):
        gain, values, name = best
        names = ",".join(_listed(name) for name in (*window.setting.data.text, name))
        yield (
            f"A constant for each of the {values} values of {quoted(name)} would remove "
            f"{gain:.0%} of the squared error in training. To take them as labels, use "
            f"{command_line(f'data.text=[{names}]')}."
        )


def _listed(name: str) -> str:
    plain = not set(name) & set(",[](){}'\"")
    return name if plain else '"' + name.replace('"', '\\"') + '"'


def _gains(window: TableWindow, rows: Rows, found: Predicted) -> Iterator[tuple[float, int, str]]:
    """For each column of a few whole numbers that would clearly do better as labels."""
    errors = np.atleast_2d(found.truth - found.mean)
    total, n = (errors**2).sum(), len(rows.y)
    encoder = window.data.encoder
    columns = encoder.columns[:_COLUMNS]
    starts = zip(np.cumsum([0, *(column.width for column in columns)]), columns, strict=False)
    numbers = {start: c.name for start, c in starts if c.kind in ("number", "time")}
    whole = ~(np.modf(to_dense(rows.X[:20])[:, list(numbers)])[0] ** 2 > 0).any(axis=0)
    # The errors of a perfect fit are rounding.
    if not (n >= 5 * _ROWS_EACH and total > 1e-6 * n * found.truth.var()):
        return
    for start in np.compress(whole, list(numbers)):
        codes, values = pd.factorize(
            column := to_dense(rows.X[:, [start]]).ravel(), use_na_sentinel=False
        )
        if not 2 < len(values) <= min(_MOST_LABELS, n // _ROWS_EACH):
            continue
        # Beyond a straight line, which its weight could give. Each row is left out of its own mean.
        line = np.nan_to_num(column - np.nanmean(column))
        rest = errors - np.outer(errors @ line / (line @ line), line)
        sums = np.array([np.bincount(codes, own) for own in rest])[:, codes]
        left = rest - (sums - rest) / np.maximum(np.bincount(codes)[codes] - 1, 1)
        if (gain := ((rest**2).sum() - (left**2).sum()) / total) > max(_GAIN, 3 * len(values) / n):
            yield gain, len(values), numbers[start]
