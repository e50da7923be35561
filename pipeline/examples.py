"""The functions that the lessons minimise. Each takes one trial's weights, or a batch of them."""

import numpy as np

from pipeline.core.arrays import Array


def rosenbrock(w: Array) -> tuple[Array, Array]:
    """A curved valley, whose lowest point is (1, 1). From Rosenbrock (1960)."""
    x, y = w[..., 0], w[..., 1]
    value = (1 - x) ** 2 + 100 * (y - x * x) ** 2
    gradient = -2 * (1 - x) - 400 * x * (y - x * x), 200 * (y - x * x)
    return value, np.array(gradient).T


def valleys(w: Array) -> tuple[Array, Array]:
    """Each weight has a deep valley near −2.9 and a shallow one near 2.7.

    From Styblinski and Tang (1990).
    """
    return (w**4 - 16 * w**2 + 5 * w).sum(axis=-1) / 2, 2 * w**3 - 16 * w + 2.5


def net(w: Array, X: Array, y: Array) -> tuple[Array, Array]:
    """The mean squared error of one hidden layer of tanh units.

    Each unit has a weight for each feature, a bias and a weight to the output. The last of w
    is the output's bias.
    """
    X = np.column_stack([X, np.ones(len(X))])
    units = w[..., :-1].reshape(*w.shape[:-1], -1, X.shape[1] + 1)
    inner, outer = units[..., :-1], units[..., -1:]
    hidden = np.tanh(inner @ X.T)  # (units, rows)
    error = outer.mT @ hidden + w[..., -1:, None] - y
    slope = 2 * error / len(y)
    of_units = np.concatenate([outer * ((slope * (1 - hidden**2)) @ X), hidden @ slope.mT], axis=-1)
    gradient = np.concatenate([of_units.reshape(*w.shape[:-1], -1), slope.sum(axis=-1)], axis=-1)
    return (error @ error.mT)[..., 0, 0] / len(y), gradient
