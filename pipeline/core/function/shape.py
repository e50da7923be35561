"""What a function looks like around a point, from its values and gradients alone."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.objective import Objective
from pipeline.core.problem import MeanLoss

_DIRECTIONS = 12  # of Lanczos's method, which finds the two extreme curvatures first
_NUDGE = 1e-3  # of the weights' size: short, yet well above the rounding of float32
_ROUNDING = 100  # times the last digit of a value, which a long sum may lose
_BETWEEN = 7  # points on the way from one end to another


def reach(w: Array) -> float:
    """The size of a typical weight, or 1 at zero."""
    return float(np.sqrt(np.mean(w**2))) or 1.0


def curvatures(
    loss: MeanLoss | Objective, w: Array, size: float, free: Array
) -> tuple[Array, Array]:
    """Estimates of the Hessian's eigenvalues, ascending, and the direction of the least.

    Only the weights that are `free` move. `size` is that of a typical weight.
    """
    direction = np.random.default_rng(0).standard_normal(len(w)) * free
    step, basis, images = _NUDGE * size * np.sqrt(free.sum()), list[Array](), list[Array]()
    while len(basis) < min(_DIRECTIONS, free.sum()):
        before = np.linalg.norm(direction)
        for other in (*basis, *basis):  # twice, since once leaves rounding errors
            direction = direction - (direction @ other) * other
        if not np.linalg.norm(direction) > 1e-6 * before:
            break
        basis.append(direction / np.linalg.norm(direction))
        ahead, behind = loss.gradient(w + step * np.array([basis[-1], -basis[-1]]))
        direction = np.nan_to_num((ahead - behind) * free / (2 * step), posinf=0, neginf=0)
        images.append(direction)
    projected = np.array([[one @ image for image in images] for one in basis])
    values, vectors = np.linalg.eigh((projected + projected.T) / 2)
    return values, vectors[:, 0] @ np.array(basis)


def is_saddle(objective: Objective, w: Array, size: float, free: Array, digit: float) -> bool:
    """Whether a small move of the `free` weights lowers J by more than its slope explains.

    `objective` is of one trial, and `digit` is the relative precision of its values.
    """
    if not free.any():
        return False
    # With few digits the move has to be longer, or rounding would hide what it gains.
    length = size * np.sqrt(free.sum()) * max(_NUDGE, 3 * digit ** (1 / 3))
    move = length * curvatures(objective, w, size, free)[1]
    (here, *beside), _, gradients = objective.evaluate(np.array([w, w + move, w - move]))
    # The whole slope counts, since in a bent valley the move alone may be level and still gain.
    slope = np.linalg.norm((gradients[0] + objective.subgradient(w[None])[0]) * free)
    return bool(here - min(beside) > 2 * slope * length + _ROUNDING * digit * abs(here))


def has_hill_between(objective: Objective, one: Array, other: Array, least: float) -> bool:
    """Whether J rises by `least` on the straight way between two points, as between two valleys."""
    values = objective.evaluate(np.linspace(one, other, _BETWEEN + 2))[0]
    return not values.max() <= values[[0, -1]].max() + least
