"""The finished trials of a search. A stage decides from this and from nothing else."""

import math
from collections import defaultdict
from collections.abc import Hashable

from pipeline.results.candidates import Candidate, choose, of_each_trial, over_seeds
from pipeline.results.schema import Kind
from pipeline.results.step_sizes import StepSizes
from pipeline.results.tables import Tables
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.task import Window


class History:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.study, self.zoom = plan, plan.study, plan.study.zoom
        self.tables: dict[int, Tables] = {}  # by trial: those of its batch
        self.optima: dict[int, Candidate] = {}  # by problem: what an exact trial found
        self._each: dict[int, list[Candidate]] = defaultdict(list)  # by window
        self._fields: dict[int, list[Candidate]] = {}
        self._rivals: dict[Hashable, list[Window]] = defaultdict(list)  # by function

    def add(self, tables: Tables) -> None:
        for candidate in of_each_trial(tables, self.zoom.gap):
            window = self.study.windows[candidate.window]
            if not self._each[window.id]:
                self._rivals[window.function].append(window)
            self._each[window.id].append(candidate)
            self._fields.pop(window.id, None)
            self.tables[candidate.trial] = tables
            known, is_found = self.optima.get(candidate.problem), math.isfinite(candidate.objective)
            if candidate.exact and is_found and (not known or known.rough):
                self.optima[candidate.problem] = candidate

    def each(self, window: Window) -> list[Candidate]:
        """One for every trial, where `field` averages over the seeds."""
        return self._each[window.id]

    def field(self, window: Window) -> list[Candidate]:
        """Its candidates. If its guide has failed it needs scores, so those that raced drop out."""
        if window.id not in self._fields:
            self._fields[window.id] = over_seeds(self._each[window.id])
        if window.guide is None or self.working_guide(window):
            return self._fields[window.id]
        return [c for c in self._fields[window.id] if c.kind != Kind.RACE]

    def working_guide(self, window: Window) -> Window | None:
        """Its guide, unless that has found no optimum, as on separated classes."""
        if window.guide is None:
            return None
        guide = self.study.windows[window.guide]
        return guide if any(c.usable for c in self.field(guide)) else None

    def by_score(self, window: Window) -> bool:
        """Whether its own scores judge it."""
        return window.validated and not self.working_guide(window)

    def best_lambda(self, window: Window) -> float | None:
        """By its guide's scores or its own. Without any, the least λ, which is the hardest."""
        field = self.field(self.working_guide(window) or window)
        if window.validated and (best := choose(trusted(field))):
            return best.lam
        return min((c.lam for c in self._each[window.id]), default=None)

    def shared_lambda(self, window: Window) -> float | None:
        """The best λ over all windows that minimise its function, where their η are compared."""
        field = [c for rival in self._rivals[window.function] for c in self.field(rival)]
        best = choose(field) if window.validated else None
        if best and (window.lambda_moves or any(c.lam == best.lam for c in self.field(window))):
            return best.lam
        return self.best_lambda(window)

    def step_sizes(
        self, window: Window, lam: float | None, best: Candidate | None = None
    ) -> StepSizes | None:
        field = [c for c in self.field(window) if c.lam == lam and not c.exact]
        return StepSizes.of(field, self.by_score(window), best) if field else None

    def epochs_spent(self, window: Window, lam: float) -> float:
        return math.fsum(c.epochs for c in self._each[window.id] if c.lam == lam)


def trusted(field: list[Candidate]) -> list[Candidate]:
    """For each λ, the converged candidates, or else the one that is nearest to its optimum.

    A tiny η can score well by stopping early. It may win, but following it would lead the search
    away from the λ that scores best at its optimum. Where none converges, scores are all there is.
    """
    field = [c for c in field if c.usable]
    if not any(c.converged for c in field):
        return field
    nearest: dict[float, Candidate] = {}
    for candidate in sorted(field, key=lambda c: (not c.converged, c.objective)):
        nearest.setdefault(candidate.lam, candidate)
    return [c for c in field if c.converged or c is nearest[c.lam]]
