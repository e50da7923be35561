"""Proposes further values for the ranges of parts' numbers, once η and λ are tuned at each."""

from collections.abc import Iterator, Sequence

from pipeline.results.race import LEVEL
from pipeline.results.schema import shapes_steps
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.searching.selection import Candidate, choose, furthest
from pipeline.sweep.searching.zoom import PARABOLA
from pipeline.sweep.spec import Grid

_SAME_GAP = 1.5  # between two trials' distances from their optimum


def further_values(
    plan: Plan, field: Sequence[Candidate], config: int
) -> Iterator[dict[str, float]]:
    """For one of the study's `families`: each key moves in turn, with the others at their best."""
    study = plan.study
    own = [(i, grid) for i, grid in enumerate(study.grids) if grid.config == config]
    starts = any(key.startswith("init.") for key in study.spans[config])

    def rivals(index: int, grid: Grid) -> list[Candidate]:
        ids = [window.id for window in study.windows if index in window.grids]
        found = (c for c in field if c.window in ids)
        return [c for c in found if c.exact or not starts or plan.grids[c.trial].init == grid.init]

    fields = [rivals(*each) for each in own]
    every = list(dict.fromkeys(c for each in fields for c in each))
    by_steps = all(map(shapes_steps, study.spans[config]))
    if not (best := choose(every) or (furthest(_least_lambda(every)) if by_steps else None)):
        return
    problem = best.problem
    optimum = next((c for c in every if c.exact and c.problem == problem), None)
    if optimum or not len(best.folds):
        best = furthest([c for c in every if c.problem == problem]) or best
    at = next(grid for (_, grid), each in zip(own, fields, strict=True) if best in each)

    for key, span in study.spans[config].items():
        line = {
            grid.values[key]: each
            for (_, grid), each in zip(own, fields, strict=True)
            if {**grid.values, key: 0} == {**at.values, key: 0}
        }

        def level(value: float, key: str = key, line: dict[float, list[Candidate]] = line) -> bool:
            if shapes_steps(key) and (optimum or best.converged or not len(best.folds)):
                other = furthest([c for c in line[value] if c.problem == problem])
                return _as_quick(other, best, optimum)
            other, ours = choose(line[value]), (optimum or best).score
            return bool(other and other.score - ours <= PARABOLA * study.zoom.tol * abs(ours))

        new = span.further(list(line), at.values[key], level)
        if len(line) == 1:  # another key has moved since this one was tried
            tried = sorted({grid.values[key] for _, grid in own})
            i = tried.index(at.values[key])
            new = [*tried[max(i - 1, 0) : i], *tried[i + 1 : i + 2]]
        yield from ({**at.values, key: value} for value in new)


def _least_lambda(field: Sequence[Candidate]) -> list[Candidate]:
    least = min((c.lam for c in field), default=0.0)
    return [c for c in field if c.lam == least]


def _as_quick(other: Candidate | None, best: Candidate, optimum: Candidate | None) -> bool:
    if other and best.converged:
        return other.converged and other.cost <= LEVEL * best.cost
    if other and optimum:
        gap = best.objective - optimum.objective
        return other.objective - optimum.objective <= _SAME_GAP * gap
    return False
