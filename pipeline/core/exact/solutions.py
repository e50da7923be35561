"""The optima, in the shape of any other solver's result."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.exact import optima
from pipeline.core.exact.rough import Ladder
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.outcome import CONVERGED, DIVERGED, STALLED, UNFINISHED
from pipeline.core.trials import Method, Points, Solution

_OF_PULL = 0.01  # a slope that is not well below the kink's would pass for the optimum at any λ
_TIGHTEST = 1e-9  # below it, the directions that are left curve too little for a float to tell


def solve_exactly(
    problems: Sequence[LinearProblem],
    method: Method,
    points: Points,
    start: Array | None = None,
    ladder: Ladder | None = None,
) -> list[Solution]:
    """For the whole fit and each fold. Where no optimum exists, the weights have diverged.

    With a `ladder`, the fits are rough, and unfinished unless they happen to be within `tol`.
    """
    # `total` at nλ is `average` at λ, to the rounding of the division.
    lams = points.lam / points.scale
    keys = [-float(f"{lam:.12g}") for lam in lams]
    _, first, at = np.unique(keys, return_index=True, return_inverse=True)
    pull = lams[lams > 0].min(initial=np.inf) * (method.penalty.kink or np.inf)
    tol = min(method.tol, max(_OF_PULL * pull / problems[0].gradient_scale, _TIGHTEST))
    if ladder:
        found, short, enough = ladder.optima(lams[first]), UNFINISHED, tol
    else:
        start = start[first] if start is not None and start.ndim == 2 else start
        found = optima(problems, method.penalty, lams[first], tol, start)
        short, enough = STALLED, method.tol
    exists, none = found.exists[at], np.zeros(len(at), dtype=int)
    weights = np.where(exists[:, None], found.weights[:, at], np.nan)
    slopes = found.certificate[:, at]
    outcomes = np.where(exists, np.where(slopes <= enough, CONVERGED, short), DIVERGED)
    shared = partial(
        Solution,
        counterpart=np.full((len(at), 1), np.nan),
        epochs=found.steps[at],
        last=none,
        checkpoints=none[:0],
        objective=points.scale * found.objective[None, at],
        loss=found.loss[None, at],
        gradients=np.full((1, len(at)), np.nan),
        path=None,
    )
    fits = zip(weights, outcomes, slopes[:, None], strict=True)
    return [shared(weights=W, outcome=outcome, certificate=slope) for W, outcome, slope in fits]
