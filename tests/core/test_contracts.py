"""What every loss, penalty and start under conf/ must satisfy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core.check import check_gradient
from pipeline.core.compiled import kernels
from pipeline.core.compiled.jit import compiled
from pipeline.core.losses.squared import Squared
from pipeline.errors import UserError
from tests.options import INITS, LOSSES, PENALTIES

POINTS = np.linspace(-6, 6, 1201)


@pytest.mark.parametrize("part", [*LOSSES.values(), *PENALTIES.values()], ids=repr)
def test_derivative_matches_finite_differences(part):
    assert check_gradient(part) < 1e-7


def test_gradient_check_names_a_wrong_derivative():
    class Halved(Squared):
        def derivative(self, p, y):
            return p - y

    with pytest.raises(UserError, match="Halved does not match"):
        check_gradient(Halved())


def test_values_are_the_documented_formulas():
    p, y, w = np.array([3.0, -0.5]), np.array([1.0, -1.0]), np.array([-4.0, 0.25])
    losses = {
        "squared": [4, 0.25],
        "half_squared": [2, 0.125],
        "huber": [1.5, 0.125],
        "logistic": np.log(1 + np.exp([-3, -0.5])),
    }
    for name, expected in losses.items():
        np.testing.assert_allclose(LOSSES[name].value(p, y), expected)
    penalties = {"l2": 16.0625, "l1": 4.25, "elastic_net": 10.15625, "l_half": 2.5, "none": 0}
    assert {name: PENALTIES[name].value(w).sum() for name in penalties} == penalties


@pytest.mark.parametrize("loss", LOSSES.values(), ids=repr)
def test_loss_is_convex_and_its_curvature_is_the_tight_bound(loss):
    bend = np.diff(loss.derivative(POINTS, np.ones_like(POINTS))) / np.diff(POINTS)
    assert bend.min() >= 0
    assert bend.max() == pytest.approx(loss.curvature, rel=1e-3)
    assert loss.quadratic == np.allclose(
        loss.value(POINTS, 1.0), loss.curvature / 2 * (POINTS - 1) ** 2
    )


@pytest.mark.parametrize("penalty", PENALTIES.values(), ids=repr)
@given(v=st.floats(-5, 5), step=st.floats(0, 3))
def test_prox_beats_every_point_of_a_grid(penalty, v, step):
    def cost(w):
        return 0.5 * (w - v) ** 2 + step * (penalty.value(w) - penalty.curvature / 2 * w * w)

    found = penalty.prox(np.array([v]), np.array([step]))
    assert cost(found)[0] <= cost(POINTS).min() + 1e-12


@pytest.mark.parametrize("init", INITS.values(), ids=repr)
def test_a_start_depends_on_its_seed_alone(init):
    assert np.array_equal(init.weights(7, 3), init.weights(7, 3))
    assert init.random == (not np.array_equal(init.weights(7, 3), init.weights(7, 4)))


@pytest.mark.parametrize("loss", LOSSES.values(), ids=repr)
def test_a_compiled_derivative_is_numpys_to_rounding(loss):
    size = np.geomspace(1e-9, 1e300, 5000)
    p = np.r_[POINTS, -size, size, np.linspace(-700, 700, 5000), np.nan][None]
    y = np.resize([1.0, -1.0], p.size)
    with np.errstate(over="ignore"):
        expected = loss.derivative(p, y)
    compiled(kernels.residuals, loss, PENALTIES["none"], (p, y))(p, y)
    np.testing.assert_allclose(p, expected, rtol=1e-13, atol=1e-300)
