"""Optima that are only as exact as a ranking by score needs.

Each fit goes down a ladder of fixed values of λ, and reaches any other λ from the rungs beside it.
So its weights depend on λ alone, and not on which values were asked for before. What a ladder
remembers only saves time: another worker, or a resumed sweep, gets the same bits.

No fold starts from the fit on all rows. Stopped early, it would still know its held-out rows.
"""

import math
import threading
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact import Optima, groups
from pipeline.core.exact.descent import Descent
from pipeline.core.exact.models import MAX_SIDE
from pipeline.core.exact.passes import Passes, Walk, suit_single
from pipeline.core.linear.lambdas import rungs
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.penalties import Penalty
from pipeline.core.threads import serial_blas

_DECADES = 20  # of rungs; any smaller λ is reached from the last
_SINGLE_DEPTH = 1e-6  # of the first λ: a weaker penalty would drown in float32's rounding


class Stand(NamedTuple):
    """Where a fit ended at some λ."""

    weights: Array
    steps: int
    newton: bool


class Ladder:
    """For the fit on all rows and then its folds."""

    def __init__(self, problems: Sequence[LinearProblem], penalty: Penalty) -> None:
        self._whole, self._penalty = problems[0], penalty
        self._lams = rungs(self._whole, penalty, _DECADES)
        self._fits = [Descent(problem, penalty, self._whole) for problem in problems]
        self._groups = groups(range(len(problems)), self._whole)
        self._rungs: list[list[Stand]] = []
        self._single = suit_single(problems)
        self._passes: tuple[Hashable, Passes] | None = None  # the last, and what it was made for
        self._lock = threading.Lock()

    @property
    def held(self) -> int:
        """About how many numbers it remembers."""
        side = min(self._whole.size, MAX_SIDE) * (len(self._groups) == 1)
        return len(self._fits) * (2 * side**2 + 2 * _DECADES * self._whole.size)

    def optima(self, lams: Array) -> Optima:
        import scipy.linalg  # noqa: F401  slow to import, and its BLAS must be there to be limited

        with self._lock, np.errstate(all="ignore"), serial_blas():
            found = [self._at(lam) for lam in lams.tolist()]
            weights = np.stack([[stand.weights for stand in stands] for stands in found], axis=1)
            steps = np.array([stands[0].steps for stands in found])
            return Optima.of(self._whole, self._penalty, lams, weights, steps)

    def _at(self, lam: float) -> list[Stand]:
        lams, rungs = self._lams, self._rungs
        i = min(sum(rung > lam and not math.isclose(rung, lam) for rung in lams), len(lams) - 1)
        while len(rungs) <= i:
            starts = [None if rungs else fit.problem.path_start for fit in self._fits]
            rungs.append(self._descend(self._fits, starts, lams[len(rungs)]))
        if math.isclose(lam, lams[i]):
            return rungs[i]
        share = np.clip(np.log(lam / lams[i]) / np.log(lams[0] / lams[1]), 0, 1)
        fits, starts = [], []
        for fit, above, below in zip(self._fits, rungs[max(i - 1, 0)], rungs[i], strict=True):
            fits.append(Descent(fit.problem, self._penalty, self._whole, below.newton))
            if len(self._groups) == 1:  # otherwise no fit keeps a matrix
                fits[-1].curvature.quadratic = fit.curvature.quadratic
            starts.append(share * above.weights + (1 - share) * below.weights)
        return self._descend(fits, starts, lam)

    def _descend(
        self, fits: Sequence[Descent], starts: Sequence[Array | None], lam: float
    ) -> list[Stand]:
        """A fit without a start goes on from where it is."""

        def walk(fit: Descent, start: Array | None) -> Walk[Stand]:
            before = fit.steps
            if start is not None:
                yield from fit.begin(start)
            weights = yield from fit.approach(lam, moves=start is None)
            if len(self._groups) > 1:
                fit.curvature.forget()
            return Stand(weights, fit.steps - before, fit.curvature.newton)

        single, stands = self._single and lam >= _SINGLE_DEPTH * self._lams[0], []
        for group in self._groups:
            if self._passes is None or (group, single) != self._passes[0]:
                self._passes = (group, single), Passes([fits[i].problem for i in group], single)
            stands += self._passes[1].run([walk(fits[i], starts[i]) for i in group])
        return stands
