"""The model that is saved once the test rows join in: fitted, and checked before it is kept."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.exempt import runs_off
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.outcome import CONVERGED, DIVERGED
from pipeline.data.encoding.encoder import Encoder
from pipeline.data.expansion.learning import Expander
from pipeline.data.model import Model
from pipeline.data.splitting.splitters import Fold, Partition
from pipeline.results.schema import Rejection
from pipeline.sweep.table.findings.other_rows import Refitter
from pipeline.sweep.table.window import TableWindow
from pipeline.sweep.table.workload import Workload

_SLACK = 1e-3  # of a loss, which covers a fit that is the constant itself to within `tol`
_WORST_ROW = 2.0  # times the largest error before, which the noise of steps does not reach


@dataclass(frozen=True, eq=False)
class AllRows:
    """The training and the test rows together."""

    encoder: Encoder
    workload: Workload
    tamed_cells: int


@dataclass(frozen=True, eq=False)
class Refitted:
    model: Model
    outcome: str
    certificate: float


def with_test_rows(window: TableWindow) -> AllRows | None:
    """None if they are not to join, or if no column varied in training."""
    if not window.data.shipped or not any(validated := _validated(window)):
        return None
    (encoder, rows), old = window.data.shipped, window.workload
    X, (tamed, wild) = rows.X, window.table.tamed_test
    if not all(validated):
        X = X[:, np.flatnonzero(np.repeat(validated, [c.width for c in encoder.columns]))]
        encoder = replace(encoder, columns=tuple(compress(encoder.columns, validated)))
    if wild:  # a far-off test cell would decide its column's weight, so it is moved into range
        X = X.copy()
        for row, feature, _ in wild:
            column = encoder.features.index(window.data.encoder.features[feature])
            X[len(old.y) + row, column] = tamed[row, feature]
    blocks = [old.partition.blocks[i] for i in old.partition.whole.train]
    blocks.append(np.arange(len(old.y), len(rows.y)))
    rows = replace(rows, X=X)
    workload = replace(
        old,
        rows=rows,
        expander=Expander(old.expander.kinds, encoder, rows, old.expander),
        partition=Partition(blocks, Fold(range(len(blocks))), []),
        first=old if encoder == window.data.encoder else None,
    )
    return AllRows(encoder, workload, len(wild))


def _validated(window: TableWindow) -> list[bool]:
    """For each column, whether it could have a weight in training, where validation judged it."""
    full, columns = window.workload.full, window.data.encoder.columns
    usable = full.spread > 0
    if not window.workload.intercept:  # a constant column then stands in for the intercept
        usable |= full.mean != 0
    starts = np.cumsum([0, *(column.width for column in columns[:-1])])
    return np.logical_or.reduceat(usable[: len(window.data.encoder.features)], starts).tolist()


def refit(refitter: Refitter, rows: AllRows) -> Refitted | Rejection:
    workload, loss = rows.workload, refitter.window.loss
    (fit,) = workload.fits(loss)
    if runs_off(fit.train):  # as under a level that only the test rows have, all of one class
        return "diverged"
    with np.errstate(all="ignore"):
        (solution,) = refitter.solutions(workload, [fit])
        (outcome,), (table,) = solution.outcome, workload.in_user_units(solution.weights)
        if outcome == DIVERGED or not np.isfinite(table).all():
            return "diverged"
        if refitter.exact and outcome != CONVERGED and refitter.best["outcome"] == CONVERGED:
            return "uncertified"
        # An optimum beats the constant. Steps need only keep up with the winner that was scored.
        W = np.array([*solution.weights, fit.train.null])
        if not refitter.exact:
            W = np.array([*W, refitter.weights_in(workload)])
        if _loses_more(fit.train, W) or (not refitter.exact and _strays(workload, fit.train, W)):
            return "worse"
    table = table if workload.outputs else table[0]
    blank = workload.blank_model(rows.encoder, loss.value)
    model = replace(blank, weights=table[..., :-1], intercept=table[..., -1][()])
    return Refitted(model, str(outcome), float(solution.final(solution.certificate)[0]))


def _loses_more(problem: LinearProblem, W: Array) -> bool:
    """Whether the first weights have a higher mean loss than all of the others."""
    ours, *theirs = problem.by_rows.evaluate(W)[0]
    return not ours <= np.nanmax(theirs) + _SLACK * abs(problem.null_loss)


def _strays(workload: Workload, problem: LinearProblem, W: Array) -> bool:
    """Whether the first weights miss some row by far more than the others miss any.

    Steps can throw the weight of a rare level far out. A mean over many rows hides that, and so
    does a loss such as gamma's, which grows only with the logarithm of too large a prediction.
    """
    targets = problem.targets
    errors = np.abs(workload.mean(targets, problem.predict(W)) - workload.truth(targets))
    return not errors[0].max() <= _WORST_ROW * np.nanmax(errors[1:])
