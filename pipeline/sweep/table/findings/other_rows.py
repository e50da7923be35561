"""The winner, fitted again on other rows: under another split, or with the test rows too."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact.rough import Ladder
from pipeline.core.exact.solutions import solve_exactly
from pipeline.core.loop import solve
from pipeline.core.objective import smoothness
from pipeline.core.trials import Points, Solution
from pipeline.data.splitting.splitters import KFold, Partition, divide
from pipeline.data.splitting.ties import Ties
from pipeline.errors import UserError
from pipeline.results.schema import Best, Choice, OtherSplit
from pipeline.results.weights import weights_of
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.table.fitting import starting
from pipeline.sweep.table.losses import is_solvable
from pipeline.sweep.table.scoring import baseline_loss, validate
from pipeline.sweep.table.window import TableWindow
from pipeline.sweep.table.workload import Fit, Workload

_FOLDS = 5
_LATER = 3  # folds of a split by time are scored. Earlier ones would lose by having few rows
# Under another split, the loss is clearly worse if it rises by more than all three of these:
_WORSE = 0.5  # of the loss, or of its gain over a constant if that is less
_NOTICED = 0.25  # of the loss
_NEGLIGIBLE = 1e-3  # of the constant's loss, which matters where the fit is nearly perfect


@dataclass(frozen=True, eq=False)
class Refitter:
    """Fits one trial's setting to other rows than those of the search."""

    window: TableWindow
    best: Choice
    evidence: Evidence

    def weights_in(self, workload: Workload) -> Array:
        """The trial's own weights, in that workload's coordinates."""
        names = workload.features, workload.outputs
        return workload.in_solver_units(
            weights_of(self.evidence.tables, self.best["trial"], *names)
        )

    @cached_property
    def exact(self) -> bool:
        """Whether to find the optimum. A winner that stopped short of it takes its steps again."""
        winner, window = self.evidence.winner, self.window
        at_optimum = winner is not None and (winner.converged or winner.exact)
        return at_optimum and is_solvable(window.loss.value, window.setting.penalty.value)

    def in_folds(self, workload: Workload) -> list[Solution]:
        """For scoring, so a rough fit will do where that is quicker."""
        window, fits = self.window, workload.fits(self.window.loss)
        penalty = window.setting.penalty
        if not (self.exact and self.best["lambda"]) or window.problem.leaps(penalty.value):
            return self.solutions(workload, fits[1:])
        return self.solutions(workload, fits, workload.ladder(window.loss, penalty))[1:]

    def solutions(
        self, workload: Workload, fits: list[Fit], ladder: Ladder | None = None
    ) -> list[Solution]:
        """With the same λ per row and, where it steps, the same start, epochs and η × L."""
        window, best = self.window, self.best
        method = window.method(best["budget"], best["seed"])
        lam, scale = best["lambda"], best["scale"]

        def point(eta: float, start: Array) -> Points:
            return Points(np.array([eta]), np.array([lam]), np.array([scale]), start[None])

        problems = [fit.train for fit in fits]
        if self.exact:
            near = self.weights_in(workload)
            return solve_exactly(problems, method, point(np.nan, near), near, ladder)
        pace = (best["eta"] or 0) * (best["L"] or 0)
        grid = self.evidence.history.plan.grid_of(best["trial"])
        start = starting(problems[0], grid.init.value, best["seed"])
        etas = [pace / smoothness(problem, method.penalty, lam, scale) for problem in problems]
        return [
            solve(problem, method, point(eta, start))
            for problem, eta in zip(problems, etas, strict=True)
        ]


def other_splits(refitter: Refitter, best: Best) -> list[OtherSplit]:
    if best["val_loss"] is None:
        return []
    data, partition = refitter.window.data, refitter.window.workload.partition
    suspects = list(data.suspects())
    if data.train.ties.kind == "time" and partition.source:
        sides = ([partition.rows(side) for side in fold] for fold in partition.folds)
        if any(train.max() > held.min() for train, held in sides):
            suspects.append(data.train.ties)
    return [found for ties in suspects if (found := _under(refitter, best, ties))]


def _under(refitter: Refitter, best: Best, ties: Ties) -> OtherSplit | None:
    window = refitter.window
    try:
        workload = replace(window.workload, partition=_partition(window, ties))
    except UserError:  # too few groups, or a class in one of them
        return None
    folds = workload.fits(window.loss)[1:]
    scores = validate(workload, folds, refitter.in_folds(workload), np.ones(1, bool), None)
    (loss,) = scores["val_loss"]
    ours, constant = best["val_loss"] or 0, best["baseline_val_loss"] or 0
    bar = max(
        _WORSE * min(abs(ours), constant - ours),
        _NOTICED * abs(ours),
        _NEGLIGIBLE * abs(constant),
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


def _partition(window: TableWindow, ties: Ties) -> Partition:
    data, known = window.data, np.flatnonzero(np.isfinite(ties.values))
    order: Array = known[np.argsort(ties.values[known], kind="stable")]
    rows = replace(data.train, y=data.train.y[order], ties=ties.take(order), folds=None)
    found = divide(KFold(_FOLDS), rows, data.encoder.classes is not None, window.setting.data.seed)
    folds = found.folds[-_LATER:] if ties.kind == "time" else found.folds
    return Partition([order[block] for block in found.blocks], found.whole, folds)
