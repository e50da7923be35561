"""What p = Xw + b means. A stored model names its link, and so predicts without the loss's code."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.core.arrays import Array


@dataclass(frozen=True)
class Link:
    mean: Callable[[Array], Array]
    """The predicted mean of y; for two classes, of the indicator of the positive one."""
    quantity: str
    """What p is, in words, of a target or of a positive class."""
    classifies: bool = False
    calibrated: bool = True
    """Whether `mean` is an expectation, and so for classes a probability."""


def softmax(p: Array) -> Array:
    """Over the classes, which are the last axis but one."""
    odds = p - p.max(axis=-2, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=-2, keepdims=True)
    return odds


def _sigmoid(p: Array) -> Array:
    return np.exp(-np.logaddexp(0, -p))


LINKS = {
    "identity": Link(lambda p: p, "the predicted {}"),
    "log": Link(np.exp, "the logarithm of the predicted {}"),
    "logit": Link(_sigmoid, "the log-odds of {}", classifies=True),
    "proportion": Link(_sigmoid, "the log-odds of {}"),
    "sign": Link(lambda p: 1.0 * (p > 0), "the margin for {}", classifies=True, calibrated=False),
    "softmax": Link(softmax, "the score of {}", classifies=True),
}
