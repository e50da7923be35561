"""Signs that the features give the target away."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses.squared import Squared
from pipeline.data.model import Model
from pipeline.data.splitting.splitters import Rows
from pipeline.sweep.table.workload import Workload

_ROWS_A_WEIGHT = 10  # with fewer, separating the classes is no feat
_SPARE_ROWS = 10  # beyond one for each weight, with which any target can be fitted exactly
_NEARLY, _ROUNDING = 1e-3, 1e-10  # of a constant's loss
_TAKES_PART = 1e-4  # of the largest effect


def separates(model: Model, train: Rows) -> bool:
    """Whether a classifier makes no error, on enough rows for that to be remarkable."""
    if len(train.y) < _ROWS_A_WEIGHT * (model.weights.size + 1):
        return False
    p = model.linear(train.X)
    return bool(
        np.all(p.argmax(axis=0) == train.y if p.ndim > 1 else (p > 0) == (train.y == train.y.max()))
    )


def exact_fit(workload: Workload, full: LinearProblem) -> list[str]:
    """The features that determine the target exactly, if any do and the rows are enough to tell."""
    design = full.design
    if full.loss.joint or not full.narrow or design.n < design.p + _SPARE_ROWS:
        return []
    problem = full if full.loss.quadratic else LinearProblem(design, full.y, Squared())
    size = np.sqrt(np.diag(problem.hessian))
    size[size == 0] = 1.0
    hessian = problem.hessian / np.outer(size, size)
    pull, mean_loss = -problem.null_gradient / size, problem.mean_loss(np.inf)

    def left(step: Array) -> float:
        return mean_loss.evaluate((problem.null + step / size)[None])[0][0]

    # Most tables are far from it, which a solve shows in a tenth of the time.
    step = np.linalg.solve(hessian + 1e-11 * np.eye(design.p), pull)
    if not left(step) < _NEARLY * problem.null_loss:
        return []
    step = np.linalg.lstsq(hessian, pull, rcond=1e-12)[0]
    if not left(step) < _ROUNDING * problem.null_loss:
        return []
    effect = np.abs(step[: len(workload.features)])
    return [
        workload.features[j] for j in np.argsort(-effect) if effect[j] > _TAKES_PART * effect.max()
    ]
