"""Which loss a target gets."""

import json
from dataclasses import replace

import numpy as np

from pipeline.core.check import need_of_target
from pipeline.core.losses import Loss
from pipeline.core.losses.logistic import Logistic
from pipeline.core.losses.proportion import Proportion
from pipeline.core.losses.softmax import Softmax
from pipeline.core.losses.squared import Squared
from pipeline.core.losses.tweedie import Poisson
from pipeline.core.penalties import Penalty
from pipeline.core.probe import kink_of
from pipeline.data.dataset import Dataset
from pipeline.data.encoding.target import FEW_CLASSES
from pipeline.data.wording import number
from pipeline.errors import UserError
from pipeline.sweep.spec import Option

_USUAL: dict[int, type[Loss]] = {0: Squared, 2: Logistic}  # by the number of classes


def is_solvable(loss: Loss, penalty: Penalty) -> bool:
    """Whether the exact solver can find the optimum."""
    return penalty.convex and not kink_of(loss)


def loss_for(data: Dataset, given: Option[Loss] | None) -> Option[Loss]:
    """The loss that was given, if it suits the target, or else the one for `auto`."""
    classes, target = len(data.encoder.classes or ()), data.encoder.target
    y = np.r_[data.train.y, data.test.y]
    usual = Poisson() if data.encoder.exposure else _USUAL.get(classes, Softmax)()
    # With the config that its YAML has, so that naming this loss later adds nothing.
    config = json.dumps({"_target_": f"{type(usual).__module__}.{type(usual).__name__}"})
    loss = given or Option[Loss](type(usual).__name__.lower(), config, usual)
    is_logistic = type(loss.value) is Logistic
    # Just two values are classes, unless they are fractions with a number of trials.
    fractions = np.modf(y)[0].any() and (not classes or data.train.weights is not None)
    if is_logistic and fractions and not Proportion().refusal(y):
        loss = replace(loss, value=Proportion())
    need = loss.value.refusal(y) or (
        "numbers or two classes"
        if classes > 2 and not loss.value.joint
        else need_of_target(loss.value, y)
    )
    if need:
        values = np.unique(y)
        few = classes > 2 or (loss.value.classifies and 2 < len(values) <= FEW_CLASSES)
        held = (
            f"{classes} classes"
            if classes
            else f"{len(values):,} values from {number(y.min())} to {number(y.max())}"
        )
        need += ", or proportions from 0 to 1" if is_logistic else ""
        raise UserError(
            f"loss={loss.name} needs {need}, and {target!r} has {held}. "
            f"Use loss={'softmax' if few else 'squared' if loss.name == 'poisson' else 'auto'}, "
            "or another target."
        )
    if data.encoder.exposure and loss.value.link_name != "log":
        raise UserError(
            f"data.exposure multiplies a mean under a log link, which loss={loss.name} lacks. Use "
            "loss=poisson, gamma or tweedie."
        )
    return loss
