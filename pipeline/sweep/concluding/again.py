"""The winner, fitted again on other rows: under another split, or with the test rows too."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.loop import Points, Solution, solve
from pipeline.core.objective import smoothness
from pipeline.core.solvers.exact import solve_exactly
from pipeline.data.model import Model
from pipeline.data.splitting.splitters import Fold, KFold, Partition, divide
from pipeline.data.splitting.ties import Ties
from pipeline.errors import UserError
from pipeline.results.record import Tables
from pipeline.results.schema import Best, OtherSplit, Refit
from pipeline.sweep.planning.window import Window
from pipeline.sweep.running.scoring import baseline_loss, validate
from pipeline.sweep.running.workload import Fit, Workload

_FOLDS = 5
_LATER = 3  # of the forward folds: the earlier ones lose by having few rows
_WORSE = 0.5  # of the loss, or else of its gain over a constant
_NOTICED = 0.25, 1e-3  # but at least this much of the loss, and of the constant's


@dataclass(frozen=True, eq=False)
class Again:
    window: Window
    best: Best
    tables: Tables
    at_optimum: bool
    """Whether it stands for its optimum, and not for where its steps stopped."""

    def solutions(self, workload: Workload, fits: list[Fit]) -> list[Solution]:
        """With the same λ per row and, where it steps, the same start, epochs and η × L."""
        window, best = self.window, self.best
        method, p = window.method(best["budget"], best["seed"]), fits[0].train.design.p
        lam, scale, start = best["lambda"], best["scale"], np.zeros((1, p))

        def point(eta: float) -> Points:
            return Points(np.array([eta]), np.array([lam]), np.array([scale]), start)

        if self.at_optimum and method.penalty.convex:
            near = self.tables.weights_of(best["trial"], workload.features)[None, :p]
            (near,), problems = workload.full.in_solver_units(near), [fit.train for fit in fits]
            return solve_exactly(problems, method, point(np.nan), near)
        grid = next(
            grid
            for grid in window.grids.values()
            if grid.init.name == best["init"]
            and all(best.get(k) in (v, None) for k, v in grid.labels.items() if k[:5] == "init.")
        )
        d = len(workload.features)
        start[0, :d], pace = (
            grid.init.value.weights(d, best["seed"]),
            (best["eta"] or 0) * best["L"],
        )
        etas = [pace / smoothness(fit.train, method.penalty, lam, scale) for fit in fits]
        return [solve(fit.train, method, point(eta)) for fit, eta in zip(fits, etas, strict=True)]


def refit(again: Again, scored: Model) -> tuple[Model, Refit | None, str]:
    """The model to ship, what the record keeps of it, and a sentence."""
    window = again.window
    assert window.data.shipped
    encoder, rows = window.data.shipped
    old, n = window.workload, len(rows.y)
    blocks = [
        *(old.partition.blocks[i] for i in old.partition.whole.train),
        np.arange(len(old.y), n),
    ]
    partition = Partition(blocks, Fold(range(len(blocks))), [])
    X, (tamed, wild) = rows.X, window.tamed_test
    if wild:  # λ was chosen without them, and one would decide its column's weight
        X = X.copy()
        for row, feature, _ in wild:
            if (name := old.features[feature]) in encoder.features:
                X[len(old.y) + row, encoder.features.index(name)] = tamed[row, feature]
    first = old if encoder == window.data.encoder else None
    workload = Workload(X, rows.y, encoder.features, partition, old.scale, old.intercept, first)
    (solution,) = again.solutions(workload, workload.fits(window.loss))
    weights, intercept = workload.full.in_user_units(solution.weights[0])
    if not np.isfinite(weights).all():
        return scored, None, "The saved model lacks the test rows: with them, its fit diverged."
    return (
        Model(encoder, weights, float(intercept), workload.full.mean, scored.link),
        {"n_rows": n, "spreads": workload.full.spread.tolist()},
        f"After the test, the saved model was fitted again on all {n:,} rows"
        + ", with far-off test cells as they were scored" * bool(wild)
        + ".",
    )


def other_splits(again: Again) -> list[OtherSplit]:
    if again.best["val_loss"] is None:
        return []
    data, partition = again.window.data, again.window.workload.partition
    suspects = list(data.suspects)
    if data.train.ties.kind == "time" and partition.source:
        sides = ([partition.rows(side) for side in fold] for fold in partition.folds)
        suspects += [data.train.ties] * any(train.max() > held.min() for train, held in sides)
    return [found for ties in suspects if (found := _under(again, ties))]


def _under(again: Again, ties: Ties) -> OtherSplit | None:
    window, best = again.window, again.best
    try:
        workload = replace(window.workload, partition=_partition(window, ties))
    except UserError:  # too few groups, or a class in one of them
        return None
    folds = workload.fits(window.loss)[1:]
    scores = validate(workload, folds, again.solutions(workload, folds), np.ones(1, bool), False)
    loss, ours, constant = (
        scores["val_loss"][0],
        best["val_loss"] or 0.0,
        best["baseline_val_loss"] or 0.0,
    )
    bar = max(
        _WORSE * min(abs(ours), constant - ours),
        _NOTICED[0] * abs(ours),
        _NOTICED[1] * abs(constant),
    )
    # Most folds must be worse, so that one odd group or one wild row raises no alarm.
    typical = np.median(scores["score_folds"][0]) - ours > 2 * (best["val_se"] or 0.0)
    return {
        "kind": ties.kind,
        "column": ties.column,
        "val_loss": loss,
        "baseline_val_loss": baseline_loss(folds),
        "clearly_worse": bool(loss - ours > bar and typical),
    }


def _partition(window: Window, ties: Ties) -> Partition:
    data, known = window.data, np.flatnonzero(np.isfinite(ties.values))
    order: Array = known[np.argsort(ties.values[known], kind="stable")]
    rows = replace(data.train, y=data.train.y[order], ties=ties.take(order), folds=None)
    found = divide(KFold(_FOLDS), rows, data.encoder.classes is not None, window.setting.data.seed)
    folds = found.folds[-_LATER:] if ties.kind == "time" else found.folds
    return Partition([order[block] for block in found.blocks], found.whole, folds)
