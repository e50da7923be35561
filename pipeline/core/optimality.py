"""How far a point is from being a minimiser."""

import numpy as np

from pipeline.core.arrays import Array, row_dots
from pipeline.core.objective import Objective


def directional_derivative(objective: Objective, W: Array, V: Array) -> Array:
    """J′(w; v) for each row w of W and v of V."""
    slope = row_dots(objective.gradient(W) + objective.subgradient(W), V)
    leaving_zero = (W == 0) & (V != 0)
    return slope + row_dots(np.where(leaving_zero, objective.kink, 0.0), np.abs(V))


def steepest_slope(objective: Objective, W: Array, gradient: Array) -> Array:
    """The greatest −J′(w; v) over ‖v‖ ≤ 1: the norm of the shortest subgradient."""
    if objective.penalty.kink:
        at_zero = np.maximum(np.abs(gradient) - objective.kink, 0.0)
        gradient = np.where(W == 0, at_zero, gradient + objective.subgradient(W))
    return np.sqrt(row_dots(gradient, gradient))
