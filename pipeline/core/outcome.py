"""What became of a trial. Every threshold here is relative."""

import numpy as np

from pipeline.core.arrays import Array, row_dots

CONVERGED, UNFINISHED, STALLED, DIVERGED = OUTCOMES = (
    "converged",
    "unfinished",
    "stalled",
    "diverged",
)

BLOW_UP = 1e4
"""A trial stops once its objective is this many times that of its start or of zero weights."""
_ENDED_HIGH = 10.0
ROUNDING = 1e-13


def ran_away(values: Array, reference: Array) -> Array:
    """Which curves (points, k) end far above their reference."""
    return values[-1] > _ENDED_HIGH * reference


def still_rising(values: Array) -> Array:
    """Which curves rose over each of their last three intervals."""
    tail = values[-4:]
    return np.all(tail[1:] > tail[:-1] * (1 + 1e-9), axis=0)


def has_stalled(epochs: Array, values: Array, slopes: Array, steps: Array, scale: Array) -> Array:
    """Which curves no longer improve over the last three quarters of their epochs.

    `slopes` (points, k) are absolute certificates, `steps` the last step sizes, and `scale` the
    size of objective that sets the rounding error.
    """
    tail = epochs >= min(epochs[-1] // 4, epochs[-2])
    values, slopes, span = values[tail], slopes[tail], np.ptp(epochs[tail])
    half = len(values) // 2
    progress = values[:half].mean(axis=0) - values[-half:].mean(axis=0)
    rounding = ROUNDING * np.maximum(scale, values[-1])

    rises = np.maximum(np.diff(values, axis=0) - rounding, 0.0).T
    noise = np.sqrt(row_dots(rises, rises) / rises.shape[1])
    noisy = (noise > 0) & (progress <= 1.5 * noise)

    # A small step descends by η‖∇J‖² an epoch. Far less than that means it jumps across a valley.
    promised = 1e-4 * steps * slopes.min(axis=0) ** 2 * span
    return noisy | ((progress < promised) & (promised > rounding))
