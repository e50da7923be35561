"""A finite-difference check of the derivatives of a loss or a penalty."""

from collections.abc import Callable

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.losses import Loss
from pipeline.core.penalties import Penalty
from pipeline.errors import UserError


def check_gradient(part: Loss | Penalty, *, tolerance: float = 1e-5, seed: int = 0) -> float:
    """Compare the stated derivative with central differences at random points.

    Returns the largest relative error, and raises `UserError` if it is above `tolerance`.
    """
    rng = np.random.default_rng(seed)
    points = rng.choice([-1.0, 1.0], 200) * rng.uniform(0.05, 4.0, 200)
    value: Callable[[Array], Array]
    if isinstance(part, Loss):
        y = rng.choice([-1.0, 1.0], 200) if part.classifies else rng.uniform(0.5, 2.0, 200)
        value, stated = (lambda p: part.value(p, y)), part.derivative(points, y)
    else:
        value, stated = part.value, part.derivative(points) + part.subgradient(points)
    step = 1e-6
    measured = (value(points + step) - value(points - step)) / (2 * step)
    errors = np.abs(stated - measured) / (np.abs(measured).max() or 1.0)
    worst = int(np.argmax(errors))
    if not errors[worst] <= tolerance:
        raise UserError(
            f"The derivative of {type(part).__name__} does not match its value: at "
            f"{points[worst]:.4g} it gives {stated[worst]:.6g}, and finite differences give "
            f"{measured[worst]:.6g}. Correct one of the two."
        )
    return float(errors[worst])
