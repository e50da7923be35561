"""The values of λ between which a penalty matters to a linear model."""

import numpy as np

from pipeline.core.linear.problem import LinearProblem
from pipeline.core.penalties import Penalty

_LARGE, _OBLONG = 500, 3  # there, a decomposition would take longer than the whole search
_TALL = 20  # rows for each weight
_RANK = 1e-13  # of the top eigenvalue: a smaller one is zero but for rounding
DROWNED = 1000  # times the strong λ leaves next to no weight under any penalty
_RELEASED = 0.1  # a penalty this much weaker than a direction's curvature hardly shrinks it


def lambda_max(problem: LinearProblem, penalty: Penalty, scale: float = 1.0) -> float:
    """The least λ at which every penalised weight is 0; NaN for a penalty that has none."""
    if not 0 < penalty.kink < np.inf:
        return np.nan
    return scale * _null_slope(problem) / penalty.kink


def strong_lambda(problem: LinearProblem, penalty: Penalty) -> float:
    """Under `average`, the λ at which the penalty pulls as hard as the data.

    A kink does so at λ_max, and a smooth part where it curves as much as the loss. Those differ by
    the units of y, and the part that binds first is the one that counts.
    """
    slope = _null_slope(problem) or problem.gradient_scale
    if 0 < penalty.kink < np.inf and not penalty.curvature:
        return slope / penalty.kink
    weight = np.array([slope / (problem.first_curvature or 1.0)])
    pull = max(penalty.derivative(weight)[0], penalty.subgradient(weight)[0])
    return slope / float(pull or slope)


def weak_lambda(problem: LinearProblem, penalty: Penalty) -> float:
    """Under `average`, the λ at which the penalty frees the loss's flattest direction, if known."""
    # A large square table has directions of every flatness, and so no plateau to look below.
    sides = sorted([problem.design.n, problem.design.p])
    is_square = not problem.quadratic and sides[0] > _LARGE and sides[1] < _OBLONG * sides[0]
    if is_square or not problem.decomposable:
        return np.inf
    values = problem.spectrum[0] if problem.leaps(penalty) else problem.eigenvalues
    if not len(values):
        return np.inf
    flatness = values[values > _RANK * values.max()].min() / (problem.first_curvature or 1.0)
    # A ridge competes with a direction's curvature, and a kink with its slope.
    released = _RELEASED * flatness if penalty.curvature else _RELEASED**2 * flatness**0.5
    return released * strong_lambda(problem, penalty)


def rungs(
    problem: LinearProblem, penalty: Penalty, decades: int, per_decade: int = 0
) -> list[float]:
    """Under `average`, values of λ down from λ_max, or from a power of ten near the strong λ."""
    strong, zeroing = strong_lambda(problem, penalty), lambda_max(problem, penalty)
    top = min(zeroing, DROWNED * strong) if zeroing > 0 else 10.0 ** round(np.log10(strong))
    per_decade = per_decade or rungs_per_decade(problem, penalty)
    lower = (top / 10 ** (i / per_decade) for i in range(1, decades * per_decade + 1))
    return [top, *(float(f"{lam:.3g}") for lam in lower)]


def rungs_per_decade(problem: LinearProblem, penalty: Penalty) -> int:
    """Under a kink, the score changes faster with λ.

    On a table that is not tall, a fit far below the best λ takes many steps.
    """
    if penalty.kink:
        return 3
    return 1 if problem.rows >= _TALL * problem.size else 2


def _null_slope(problem: LinearProblem) -> float:
    return float(np.abs(problem.path_slopes).max())
