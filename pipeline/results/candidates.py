"""Trials as plain values, and the rules that choose among them. No test score is among them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.outcome import CONVERGED, DIVERGED, OUTCOMES, STALLED, UNFINISHED
from pipeline.results.schema import Cell, Kind
from pipeline.results.tables import Columns, Tables, standard_error

_SAME = 1e-4  # objectives or scores that differ by this fraction are one optimum, short of `tol`
_NEAR = 1e-3  # where the objectives are the same, the scores may still differ by this much
_TIED_DIGITS = 12  # scores that agree so far differ only by the order of a sum
_EARLY, _LATE = 0.5, 0.75  # of a trial's epochs: its beginning ends, and its end begins


@dataclass(frozen=True, eq=False)
class Candidate:
    """One point of a window, from one start and with one budget, averaged over its seeds."""

    trial: int
    """That of its first seed. Showing the best seed's trial would overstate the result."""
    window: int
    problem: int
    kind: str
    start: tuple[Cell, ...]
    eta: float
    lam: float
    budget: int
    outcome: str
    """The worst among its seeds."""
    usable: bool
    """Whether it can win: it diverged in no fold, and any score that it should have is finite."""
    converged: bool
    """A fit that takes steps must also not have stalled in a fold, or its score would be luck.
    A rough trial counts, since its score stands for the optimum's."""
    epochs: float
    cost: float
    """In gradients of all rows, until it converged or came within the gap; else infinity."""
    objective: float
    """At its end, under `average`."""
    late_high: float
    """Its highest objective late in its run. Unlike the last one, it is not lucky in a bounce."""
    steady: bool
    """Whether it is still on its way down: it stays below all that its first half reached."""
    lowered: bool
    """Whether it ended below its start."""
    score: float
    val_loss: float
    val_se: float
    folds: Array
    seeds: int = 1

    @property
    def exact(self) -> bool:
        return self.kind == Kind.EXACT

    @property
    def rough(self) -> bool:
        """An exact trial that stopped once it was near enough to be scored. It is not certified."""
        return self.exact and self.outcome == UNFINISHED

    @property
    def setting(self) -> Hashable:
        """Equal for trials that differ in their seed alone."""
        eta = None if self.exact else self.eta
        return self.window, self.kind, self.start, eta, self.lam, self.budget

    @property
    def arrived(self) -> bool:
        return self.cost < math.inf


def of_each_trial(tables: Tables, gap: float | None = None) -> list[Candidate]:
    """Costs count until `gap` if that is given, and otherwise until a trial converged."""
    trials = tables.unframed("trials")
    count = len(trials["trial"])

    @cache
    def column(name: str) -> Array:
        values = np.asarray(trials[name])
        return values if values.ndim else np.full(count, values)

    kind, outcome, scale = column("kind"), column("outcome"), column("scale")
    folds, end = np.array(list(trials["score_folds"])), column("final_objective")
    first, early_low, late_high, to_gap = _from_curves(column, tables.unframed("curves"), gap)
    to_converge = np.fmax(column("gradients"), column("epochs"))
    scored = np.isfinite(column("score")) | (kind == Kind.RACE) | (folds.shape[1] == 0)
    starts = [
        [cell if cell == cell else None for cell in trials[key]]  # NaN equals nothing, not even NaN
        for key in trials
        if key.partition(".")[0] == "init"
    ]
    fields = {
        **{name: column(name) for name in ("trial", "window", "problem", "eta", "budget")},
        **{name: column(name) for name in ("epochs", "score", "val_loss", "val_se")},
        "kind": kind,
        "lam": column("lambda"),
        "outcome": outcome,
        "usable": (outcome != DIVERGED) & (column("diverged_folds") == 0) & scored,
        "converged": np.where(
            kind == Kind.EXACT,
            (outcome == CONVERGED) | (outcome == UNFINISHED),
            (outcome == CONVERGED) & (column("stalled_folds") == 0),
        ),
        "cost": to_gap if gap else np.where(outcome == CONVERGED, to_converge, np.inf),
        "objective": end / scale,
        "late_high": np.fmax(late_high, end) / scale,
        # Both hold where a task gives no curve, since a comparison with NaN is false.
        "steady": ~(late_high >= early_low) & (outcome != STALLED),
        "lowered": ~(end >= first),
    }
    rows = zip(*(values.tolist() for values in fields.values()), strict=True)
    return [
        Candidate(**dict(zip(fields, row, strict=True)), start=start, folds=own)
        for row, start, own in zip(rows, zip(*starts, strict=True), folds, strict=True)
    ]


def _from_curves(
    column: Callable[[str], Array], curves: Columns, gap: float | None
) -> tuple[Array, Array, Array, Array]:
    """Each trial's first, lowest early and highest late objective, and its cost to the gap."""
    ids = column("trial")
    first, early_low, late_high = np.full((3, len(ids)), np.nan)
    to_gap, last_outside = np.full(len(ids), np.inf), np.full(len(ids), -1)
    if not len(curves["trial"]):
        return first, early_low, late_high, to_gap
    owner = np.searchsorted(ids, np.asarray(curves["trial"]))
    epoch, value = np.asarray(curves["epoch"]), np.asarray(curves["objective_value"])
    first[owner[epoch == 0]] = value[epoch == 0]
    length = column("epochs")[owner]
    early, late = epoch <= _EARLY * length, epoch >= _LATE * length
    np.fmin.at(early_low, owner[early], value[early])
    np.fmax.at(late_high, owner[late], value[late])
    if gap:
        outside = ~(np.asarray(curves["relative_gap"]) <= gap)
        np.maximum.at(last_outside, owner[outside], epoch[outside])
        within = (epoch > last_outside[owner]) & ~column("diverged")[owner]
        cost = np.fmax(np.asarray(curves["gradients"]), epoch)
        np.minimum.at(to_gap, owner[within], cost[within])
    return first, early_low, late_high, to_gap


def over_seeds(each: Iterable[Candidate]) -> list[Candidate]:
    """Without the rough trials that were run again to be certified."""
    points: dict[Hashable, list[Candidate]] = defaultdict(list)
    for one in each:
        points[one.setting].append(one)
    field = [seeds[0] if len(seeds) == 1 else _averaged(seeds) for seeds in points.values()]
    certified = {(c.window, c.problem) for c in field if c.exact and not c.budget}
    return [c for c in field if not (c.exact and c.budget and (c.window, c.problem) in certified)]


def _averaged(seeds: list[Candidate]) -> Candidate:
    means = ("epochs", "cost", "objective", "late_high", "score", "val_loss")
    changes: dict[str, Any] = {
        **{name: fmean(getattr(seed, name) for seed in seeds) for name in means},
        **{
            name: all(getattr(seed, name) for seed in seeds)
            for name in ("usable", "converged", "steady", "lowered")
        },
        "outcome": max((seed.outcome for seed in seeds), key=OUTCOMES.index),
        "folds": np.mean([seed.folds for seed in seeds], axis=0),
        "seeds": len(seeds),
    }
    return replace(min(seeds, key=lambda seed: seed.trial), **changes)


def choose(field: Sequence[Candidate]) -> Candidate | None:
    """The winner among candidates that are scored on the same rows."""
    field = [c for c in field if c.usable]
    if not field:
        return None
    if not len(field[0].folds):  # without validation, only the objective can rank them
        if len({c.problem for c in field}) > 1:
            return None
        return _quickest_to(min(field, key=lambda c: (not c.converged, c.objective)), field)

    ranked = sorted((c for c in field if not math.isnan(c.score)), key=_by_score)
    if solved := {c.problem for c in ranked if c.exact and c.converged}:
        # An optimum stands for every trial on the way to it, and only optima can then win.
        ranked = [c for c in ranked if c.converged and (c.exact or c.problem not in solved)]
    if not ranked:
        return None
    best = next((c for c in ranked if c.converged), ranked[0])
    return (
        ranked[0] if best is not ranked[0] and beats(ranked[0], best) else _quickest_to(best, field)
    )


def _by_score(candidate: Candidate) -> tuple[float, float, float]:
    """A metric such as AUC ties over many λ. The loss then decides, and next the larger λ."""
    return float(f"{candidate.score:.{_TIED_DIGITS}g}"), candidate.val_loss, -candidate.lam


def beats(one: Candidate, other: Candidate) -> bool:
    """By more than one standard error of their paired difference, and by more than rounding."""
    margin = np.fmax(standard_error(other.folds - one.folds), _SAME * abs(other.score))
    return bool(other.score - one.score > margin)


def by_cost(candidate: Candidate) -> tuple[float, int, float, int]:
    """Of two step sizes in a window that cost the same, the smaller is the safer."""
    return candidate.cost, candidate.window, candidate.eta, candidate.trial


def _quickest_to(best: Candidate, field: Sequence[Candidate]) -> Candidate:
    """The cheapest trial that converged to the same optimum, or else `best` itself."""
    if not best.converged:
        return best
    rounding = 1e-9 * max(abs(c.objective) for c in field if c.converged)

    def is_there(c: Candidate) -> bool:
        same = abs(c.objective - best.objective) - rounding <= _SAME * abs(best.objective)
        scores_alike = c.score - best.score - rounding <= _NEAR * abs(best.score)
        return same and (scores_alike or not len(best.folds))

    rivals = [c for c in field if c.problem == best.problem and c.converged and not c.exact]
    rivals.sort(key=by_cost)
    # Beside an exact trial only the cheapest may win, so that a sweep names one best η.
    return next(filter(is_there, rivals[:1] if best.exact else rivals), best)


def one_standard_error(field: Sequence[Candidate], winner: Candidate) -> Candidate | None:
    """The largest λ that scores within a standard error of the winner."""
    if len(winner.folds) < 2:
        return None
    limit = winner.score + float(standard_error(winner.folds))
    near = [c for c in field if c.usable and c.score <= limit]
    if winner.converged:
        near = [c for c in near if c.converged]
    largest = max(c.lam for c in near)
    return winner if largest == winner.lam else choose([c for c in near if c.lam == largest])
