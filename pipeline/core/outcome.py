"""What became of a trial. Every threshold is relative, so the units of y change no outcome."""

import numpy as np

from pipeline.core.arrays import Array, row_dots

CONVERGED, UNFINISHED, STALLED, DIVERGED = OUTCOMES = (
    "converged",
    "unfinished",
    "stalled",
    "diverged",
)
COMPLETED, PRUNED, FAILED = "completed", "pruned", "failed"
"""A training loop ran all its epochs; the race stopped it; or its code raised."""
OF_A_LOOP = COMPLETED, PRUNED, DIVERGED, FAILED
RUNNING = "running"  # in MLflow, and never in the record

# The reference of a trial is the greater of its objective at the start and at zero weights.
BLOW_UP = 1e4
"""Times the reference, at which a trial stops: above any passing spike, and far below overflow."""
_ENDED_HIGH = 10.0
"""Times the reference, above which a fit has made things worse than noise could explain."""
ROUNDING = 1e-13
"""Of a sum's size: some hundreds of a float's last digit, which long sums do lose."""
MARGIN = 1 + 1e-9
"""One value exceeds another only by this factor, so that η = 2/L itself is not past 2/L."""
_RISES = 3
"""Successive rises that make a trend. The gaps are odd, so an oscillation falls at every other."""
_WITHIN_NOISE = 1.5
"""Times the typical rise, up to which a fall is what a noise floor shows by chance."""
_DYING = 0.5
"""Of their earlier size, below which swings are dying out."""
_OF_PROMISED = 1e-4
"""Of the descent that a gradient step promises: Armijo's usual test of a sufficient decrease."""


def ran_away(values: Array, reference: Array) -> Array:
    """Which curves (points, k) end far above their reference."""
    return values[-1] > _ENDED_HIGH * reference


def stays_away(epochs: Array, values: Array, reference: Array) -> Array:
    """Which curves are far above their reference throughout their last three quarters."""
    return values[_tail(epochs)].min(axis=0) > _ENDED_HIGH * reference


def _tail(epochs: Array) -> Array:
    return epochs >= min(epochs[-1] // 4, epochs[-2])


def still_rising(values: Array) -> Array:
    """Which curves rose over each of their last intervals."""
    tail = values[-_RISES - 1 :]
    return np.all(tail[1:] > tail[:-1] * MARGIN, axis=0)


def has_stalled(
    epochs: Array, values: Array, slopes: Array, steps: Array, scale: Array, swings: bool = False
) -> Array:
    """Which curves no longer improve over the last three quarters of their epochs.

    `slopes` (points, k) are absolute certificates, and `scale` is the size of objective that sets
    the rounding error. `steps` are the last step sizes, or 0 where they promise no descent. A
    solver that `swings` rises on its way down too.
    """
    tail = _tail(epochs)
    values, slopes, span = values[tail], slopes[tail], np.ptp(epochs[tail])
    half = len(values) // 2
    progress = values[:half].mean(axis=0) - values[-half:].mean(axis=0)
    rounding = ROUNDING * np.maximum(np.abs(scale), np.abs(values[-1]))

    rises = np.maximum(np.diff(values, axis=0) - rounding, 0.0).T
    noise = np.sqrt(row_dots(rises, rises) / rises.shape[1])
    noisy = (noise > 0) & (progress <= _WITHIN_NOISE * noise)
    if swings:
        noisy &= slopes[-half:].max(axis=0) > _DYING * slopes[:half].max(axis=0)

    # A small step descends by η‖∇J‖² an epoch. Far less than that means it jumps across a valley.
    promised = _OF_PROMISED * steps * slopes.min(axis=0) ** 2 * span
    return noisy | ((progress < promised) & (promised > rounding))
