"""What the record says about the data and the objective, beyond the trials."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.linear.design import to_dense
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.losses.squared import Squared
from pipeline.core.objective import Objective
from pipeline.data.model import Model
from pipeline.data.splitting.splitters import Rows
from pipeline.data.splitting.wild import WildCell
from pipeline.data.wording import count, note, quoted
from pipeline.results.schema import DataSummary, FarCell
from pipeline.results.tables import Tables, stepping
from pipeline.sweep.table.findings import expansions
from pipeline.sweep.table.window import TableWindow
from pipeline.sweep.table.workload import Workload

_POINTS = 500
_ROWS_A_WEIGHT = 10  # with fewer, separating the classes is no feat
_WILD = 3  # cells that a note names
_LANDSCAPES = 6
_SIDE = {1: 401, 2: 81}
_DRAWN_WORK = 2e8


def describe_data(window: TableWindow) -> DataSummary:
    dataset, workload = window.data, window.workload
    encoder, train = dataset.encoder, dataset.train
    far = _far(window, window.tamed_test[1], dataset.test)
    data: DataSummary = {
        "name": dataset.name,
        "target": encoder.target,
        "classes": list(encoder.classes) if encoder.classes else None,
        "n_rows": len(train.y) + len(dataset.test.y),
        "n_train": len(train.y),
        "n_test": len(dataset.test.y),
        "features": list(workload.features),
        "spreads": workload.full.spread.tolist(),
        "notes": [
            *dataset.notes,
            *expansions.notes(workload.expander.whole),
            *_constant_note(workload),
            *_marker_note(train.y),
            *(_rare_note(workload) if len(workload.classes) == 2 else _unscored_note(workload)),
            *_wild_notes(window, far),
        ],
        "fingerprint": dataset.fingerprint,
    }
    if len(encoder.features) == 1 and not workload.expander.whole.terms:
        stride = -(-len(train.y) // _POINTS)
        x = to_dense(train.X[::stride]).ravel()
        data["points"] = {"x": x.tolist(), "y": train.y[::stride].tolist()}
    if far:
        data["far_test_cells"] = far
    if dataset.truth:
        data["truth"] = dataset.truth
    return data


def _constant_note(workload: Workload) -> list[str]:
    names = [workload.features[j] for j in np.flatnonzero(workload.full.factor == 0)]
    return note("Gave no weight to {columns} constant in training, to rounding: {names}.", names)


def _far(window: TableWindow, cells: Iterable[WildCell], rows: Rows) -> list[FarCell]:
    """Each cell once, though several folds may find it."""
    return [
        {
            "feature": window.data.encoder.features[feature],
            "row": int(row + 1 if rows.lines is None else rows.lines[row]),
            "value": float(value),
        }
        for row, feature, value in dict.fromkeys(cells)
    ]


def far_cells(cells: list[FarCell], rows: str = "row") -> str:
    named = ", ".join(
        f"{quoted(cell['feature'])} is {cell['value']:.4g} in {rows} {cell['row']:,}"
        for cell in cells[:_WILD]
    )
    return (
        named if len(cells) <= _WILD else f"{named}, and {count(len(cells) - _WILD, 'more cell')}"
    )


def _wild_notes(window: TableWindow, tested: list[FarCell]) -> Iterator[str]:
    cells = (cell for split in window.workload.splits for cell in split.wild)
    remedy = "If it is an error, correct it or use data.missing."
    if validated := _far(window, cells, window.data.train):
        yield (
            f"Far outside the other rows: {far_cells(validated)}. Validation counts such a cell "
            f"as the nearest value in training. {remedy}"
        )
    if tested:
        yield (
            f"Far outside the training rows: {far_cells(tested, 'test row')}. The test scores "
            f"take such a cell as it is. {remedy}"
        )


def _rare_note(workload: Workload) -> list[str]:
    folds, y = workload.partition.folds, workload.y
    lacking = sum(not np.ptp(y[workload.partition.rows(fold.held_out)]) for fold in folds)
    rarer = min((y == y.min()).sum(), (y == y.max()).sum())
    return [
        f"In {lacking:,} of {count(len(folds), 'fold')}, the scored rows are all of one class: the "
        f"rarer has {count(rarer, 'training row')}. The choice of λ rests on few of them."
    ] * bool(lacking and rarer < 10 * len(folds) < len(y))


def _unscored_note(workload: Workload) -> list[str]:
    partition = workload.partition
    if not (workload.outputs and partition.folds):
        return []
    scored = workload.y[partition.rows([i for fold in partition.folds for i in fold.held_out])]
    names = np.compress(~np.isin(workload.values, scored), [*map(str, workload.outputs)]).tolist()
    return note("Too rare to be validated, so only trained on: the class {names}.", names)


def _marker_note(y: Array) -> list[str]:
    """A negative whole number, repeated, and further from the other values than they spread."""
    low = y.min()
    rest = y[y > low]
    if low >= 0 or low % 1 or len(y) - len(rest) < 3 or not rest.size:
        return []
    if not rest.min() - low > 2 * np.ptp(rest) > 0:
        return []
    return [
        f"The target is {low:g} in {len(y) - len(rest):,} training rows, far from the rest. "
        f"If that marks a missing value, add data.missing=[{low:g}]."
    ]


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
    if full.loss.joint or not full.narrow or design.n < design.p + 10:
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
    if not left(step) < 1e-3 * problem.null_loss:
        return []
    step = np.linalg.lstsq(hessian, pull, rcond=1e-12)[0]
    if not left(step) < 1e-10 * problem.null_loss:
        return []
    effect = np.abs(step[: len(workload.features)])
    return [workload.features[j] for j in np.argsort(-effect) if effect[j] > 1e-4 * effect.max()]


def landscape(windows: Mapping[int, TableWindow], tables: Tables) -> pd.DataFrame | None:
    """The objective on a grid around the paths, where the parameters are few enough to draw."""
    if "w0" not in tables.curves:
        return None
    frames = []
    small = [window.id for window in windows.values() if window.problem.size in _SIDE]
    own = tables.trials[tables.trials["window"].isin(small)].sort_values("score")
    # A trial that only raced has no score, so its problem ranks by the exact trial's.
    drawable = own[own["problem"].isin(stepping(own)["problem"])]
    problems = drawable.drop_duplicates("problem").head(_LANDSCAPES)
    for trial in problems.to_dict("records"):
        window = windows[trial["window"]]
        problem, split = window.problem, window.workload.full
        axes = [f"w{i}" for i in range(problem.design.p)]
        if not problem.loss.quadratic and problem.design.n * _SIDE[2] ** 2 > _DRAWN_WORK:
            continue
        peers = tables.trials["trial"][tables.trials["problem"] == trial["problem"]]
        paths = tables.curves[tables.curves["trial"].isin(peers)]
        paths = paths.loc[paths["relative_gap"] <= 4, axes]
        if paths.empty:
            continue
        low, high = paths.min().to_numpy(), paths.max().to_numpy()
        margin = 0.35 * np.where(high > low, high - low, 1.0)
        sides = np.linspace(low - margin, high + margin, _SIDE[len(axes)]).T
        grid = np.stack([side.ravel() for side in np.meshgrid(*sides)], axis=1)
        lam, scale = np.array([[trial["lambda"]]]), np.array([[trial["scale"]]])
        penalty = window.setting.penalty.value
        objective = Objective(
            problem.mean_loss(len(grid)), penalty, lam, scale, problem.design.mask
        )
        with np.errstate(all="ignore"):
            values = objective.evaluate(split.in_solver_units(grid))[0]
        columns = dict(zip(axes, grid.T, strict=True))
        frames.append(
            pd.DataFrame({"problem": trial["problem"], **columns, "objective_value": values})
        )
    return pd.concat(frames, ignore_index=True) if frames else None
