"""Parts as users get them wrong are refused, and sound ones pass however they are written."""

import math

import numpy as np
import pytest
from scipy.special import expit

from pipeline.core.check import check_gradient
from pipeline.core.losses import Loss
from pipeline.core.losses.huber import Huber
from pipeline.core.losses.tweedie import Tweedie
from pipeline.core.penalties import Penalty, soft_threshold
from pipeline.core.penalties.l1 import L1
from pipeline.core.probe import kink_of, probe_of, targets_for
from pipeline.errors import UserError
from tests.options import LOSSES


def part(base, **stated):
    members = {k: staticmethod(v) if callable(v) else v for k, v in stated.items()}
    return type("Own", (base,), members)()


def loss(value, derivative, **stated):
    return part(Loss, value=value, derivative=derivative, **stated)


def of_error(value, derivative, **stated):
    return loss(lambda p, y: value(p - y), lambda p, y: derivative(p - y), **stated)


def of_margin(value, derivative):
    return loss(lambda p, y: value(y * p), lambda p, y: y * derivative(y * p), classifies=True)


def in_place(p, y):
    p -= y
    return 2 * p


def squared(p, y):
    return (p - y) ** 2


WRONG = {
    "summed": (loss(lambda p, y: np.sum(squared(p, y)), in_place), "each row.*one number"),
    "summed by trial": (loss(lambda p, y: squared(p, y).sum(-1), in_place), r"shape \(2,\)"),
    "averaged": (of_error(np.square, lambda r: 2 * r / r.shape[-1]), "on their number"),
    "for one number": (of_error(math.cosh, math.sinh), "fails on an array"),
    "no return": (of_error(np.square, lambda r: None), "returns nothing"),
    "in place": (loss(squared, in_place), "changes its arguments"),
    "of a mean": (loss(lambda p, y: p - y * np.log(p), lambda p, y: 1 - y / p), "is nan at p"),
    "labels 0 and 1": (
        loss(lambda p, y: np.logaddexp(0, p) - y * p, lambda p, y: expit(p) - y, classifies=True),
        "no least value.*±1",
    ),
    "linear": (of_error(lambda r: -r, lambda r: 0 * r - 1), "no least value"),
    "two wells": (of_error(lambda r: r**4 - 3 * r**2, lambda r: 4 * r**3 - 6 * r), "not convex"),
    "wide Cauchy": (
        of_error(lambda r: np.log1p((r / 50) ** 2), lambda r: 2 * r / (2500 + r * r)),
        "not convex",
    ),
    "sigmoid": (of_margin(lambda m: expit(-m), lambda m: -expit(m) * expit(-m)), "not convex"),
    "wrong far out": (of_error(np.square, lambda r: 2 * r.clip(-20, 20)), "does not match"),
    "positive": (
        part(L1, prox=lambda v, step: np.where(step > 0, np.maximum(v - step, 0), v)),
        "`prox`.*constraint",
    ),
    "boxed": (part(L1, prox=lambda v, step: soft_threshold(v, step).clip(-50, 50)), "`prox`"),
    "ignores the step": (part(L1, prox=lambda v, step: soft_threshold(v, 0.1)), "`prox`"),
    "only a projection": (
        part(Penalty, value=np.zeros_like, prox=lambda v, step: np.maximum(v, 0)),
        "`prox`",
    ),
    "all zeros": (part(L1, convex=False, prox=lambda v, step: v * (step == 0)), "`prox`"),
    "indicator": (part(L1, value=lambda w: np.where(w < 0, np.inf, w)), "constraint"),
    "norm": (part(L1, value=lambda w: np.abs(w).sum()), "each weight"),
    "sign by division": (part(L1, subgradient=lambda w: w / np.abs(w)), "nan at 0"),
    "one-sided": (
        part(L1, value=lambda w: np.maximum(w, 0), subgradient=lambda w: 1.0 * (w > 0)),
        "both sides of zero",
    ),
    "ridge in the prox": (
        part(L1, value=lambda w: np.abs(w) + w * w, subgradient=lambda w: np.sign(w) + 2 * w),
        "give the rest of its slope",
    ),
    "second kink": (
        part(
            L1,
            value=lambda w: np.abs(w) + np.maximum(w - 9, 0),
            derivative=lambda w: 1.0 * (w > 9),
        ),
        "jumps",
    ),
    "reward": (
        part(
            Penalty, value=lambda w: -w * w, derivative=lambda w: -2 * w, curvature=2, convex=False
        ),
        "no least value",
    ),
}

SMOOTH = {
    "logistic that overflows": of_margin(
        lambda m: np.log(1 + np.exp(-m)), lambda m: -np.exp(-m) / (1 + np.exp(-m))
    ),
    "clipped logistic": of_margin(lambda m: -np.log(expit(m).clip(1e-7)), lambda m: -expit(-m)),
    "exponential": of_margin(lambda m: np.exp(-m), lambda m: -np.exp(-m)),
    "squared hinge": of_margin(
        lambda m: np.maximum(1 - m, 0) ** 2, lambda m: -2 * np.maximum(1 - m, 0)
    ),
    "log cosh that overflows": of_error(lambda r: np.log(np.cosh(r)), np.tanh),
    "power 1.5": of_error(
        lambda r: np.abs(r) ** 1.5, lambda r: 1.5 * np.sign(r) * np.abs(r) ** 0.5
    ),
    "quartic": of_error(lambda r: r**4, lambda r: 4 * r**3),
    "expectile": of_error(
        lambda r: np.abs(0.9 - (r > 0)) * r * r,
        lambda r: 2 * np.abs(0.9 - (r > 0)) * r,
        link="identity",
    ),
    "narrow Huber": Huber(1e-6),
    "wide Huber": Huber(1e3),
    "nearly gamma": Tweedie(1.999),
    **LOSSES,
}

PENALTIES = {
    "against negative weights": part(
        Penalty,
        value=lambda w: np.minimum(w, 0) ** 2,
        derivative=lambda w: 2 * np.minimum(w, 0),
        curvature=2,
    ),
    "count": part(
        Penalty,
        value=lambda w: 1.0 * (w != 0),
        prox=lambda v, step: v * (v * v > 2 * step),
        kink=np.inf,
        convex=False,
    ),
    "MCP in the prox": part(
        L1,
        value=lambda w: 1.5 - np.maximum(3 - np.abs(w), 0) ** 2 / 6,
        subgradient=lambda w: np.sign(w) * np.maximum(1 - np.abs(w) / 3, 0),
        prox=lambda v, step: np.where(np.abs(v) > 3, v, soft_threshold(v, step) / (1 - step / 3)),
        convex=False,
    ),
    "MCP in the derivative": part(
        L1,
        value=lambda w: 1.5 - np.maximum(3 - np.abs(w), 0) ** 2 / 6,
        derivative=lambda w: -np.clip(w / 3, -1, 1),
        curvature=1 / 3,
        convex=False,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_part_that_no_solver_can_honour_is_refused(name):
    wrong, message = WRONG[name]
    with pytest.raises(UserError, match=f"^Own .*{message}"):
        check_gradient(wrong)


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_convex_loss_passes_and_has_no_kink(name):
    assert check_gradient(SMOOTH[name]) < 1e-5 and kink_of(SMOOTH[name]) is None


@pytest.mark.parametrize("name", LOSSES)
def test_a_built_in_loss_has_no_kink_and_so_needs_no_probe(name):
    loss = LOSSES[name]
    assert {probe_of(loss, y).kink_at() for y in targets_for(loss)} == {None}


@pytest.mark.parametrize("name", PENALTIES)
def test_an_unusual_but_sound_penalty_passes(name):
    assert check_gradient(PENALTIES[name]) < 1e-5


@pytest.mark.parametrize(
    ("kinked", "p"),
    [
        (of_error(np.abs, np.sign), 1),
        (of_error(lambda r: r * r + np.abs(r) / 100, lambda r: 2 * r + np.sign(r) / 100), 1),
        (of_error(lambda r: np.maximum(np.abs(r), 30), lambda r: np.sign(r) * (r * r > 900)), -29),
        (of_margin(lambda m: np.maximum(-m, 0), lambda m: -1.0 * (m < 0)), 0),
    ],
)
def test_a_kink_is_found_where_it_is(kinked, p):
    assert kink_of(kinked) == (p, 1)
