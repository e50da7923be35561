"""What every loss, penalty, solver, start and splitter under conf/ must satisfy."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from pipeline.core.check import check_gradient, overlooked
from pipeline.core.compiled import kernels
from pipeline.core.compiled.jit import compiled
from pipeline.core.linear.design import Design
from pipeline.core.linear.problem import LinearProblem
from pipeline.core.loop import solve
from pipeline.core.losses.squared import Squared
from pipeline.core.penalties.l2 import L2
from pipeline.core.solvers.gd import GradientDescent
from pipeline.core.trials import Method, Points
from pipeline.data.splitting.splitters import Rows, ScikitLearn
from pipeline.errors import UserError
from tests.core.problems import fit, in_numpy, problem_of, table
from tests.options import INITS, LOSSES, PENALTIES, SCHEDULES, SOLVERS, SPLITTERS

POINTS = np.linspace(-6, 6, 1201)


def kind(part):
    return type(part).__name__


@pytest.mark.parametrize("part", [*LOSSES.values(), *PENALTIES.values()], ids=kind)
def test_derivative_matches_finite_differences(part):
    assert check_gradient(part) < 1e-7


def test_gradient_check_names_a_wrong_derivative():
    class Halved(Squared):
        def derivative(self, p, y):
            return p - y

    with pytest.raises(UserError, match="Halved does not match"):
        check_gradient(Halved())


def test_a_step_from_a_mixin_is_not_replaced_by_the_shortcuts_of_its_base():
    class Climbing:
        def step(self, objective, schedule, state, epoch):
            state.weights = state.weights + state.eta

    class Mixed(Climbing, GradientDescent):
        pass

    problem = LinearProblem(Design.of(np.eye(3, 2)), np.arange(3.0), Squared())
    points = Points(np.array([0.125]), np.zeros(1), np.ones(1), np.zeros((1, problem.design.p)))
    assert not Mixed.rotates
    assert (solve(problem, Method(L2(), Mixed(), epochs=4), points).weights == 0.5).all()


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


@pytest.mark.parametrize("loss", LOSSES.values(), ids=kind)
def test_loss_is_convex_and_its_curvature_is_the_tight_bound(loss):
    bend = np.diff(loss.derivative(POINTS, np.ones_like(POINTS))) / np.diff(POINTS)
    assert bend.min() >= 0
    assert loss.curvature in (np.inf, pytest.approx(bend.max(), rel=1e-3))
    assert loss.quadratic == np.allclose(loss.value(POINTS, 1.0), bend[0] / 2 * (POINTS - 1) ** 2)
    middles = POINTS[:-1] + np.diff(POINTS) / 2
    np.testing.assert_allclose(loss.second_derivative(middles, 1.0), bend, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("name", LOSSES)
def test_the_best_constant_is_scipys_minimum(name):
    loss, y = LOSSES[name], table(name)[1]
    found = minimize_scalar(lambda p: loss.value(np.full(len(y), p), y).mean())
    assert loss.best_constant(y) == pytest.approx(found.x, abs=1e-6)


@pytest.mark.parametrize("penalty", PENALTIES.values(), ids=kind)
@given(v=st.floats(-5, 5), step=st.floats(0, 3))
def test_prox_beats_every_point_of_a_grid(penalty, v, step):
    def cost(w):
        smooth = w * penalty.derivative(np.outer(w, (np.arange(2000) + 0.5) / 2000)).mean(axis=1)
        return 0.5 * (w - v) ** 2 + step * (penalty.value(w) - smooth)

    found = penalty.prox(np.array([v]), np.array([step]))
    assert cost(found)[0] <= cost(POINTS).min() + 1e-12


@pytest.mark.parametrize("init", INITS.values(), ids=kind)
def test_a_start_depends_on_its_seed_alone(init):
    assert np.array_equal(init.weights(7, 3), init.weights(7, 3))
    assert init.random == (not np.array_equal(init.weights(7, 3), init.weights(7, 4)))


@pytest.mark.parametrize("loss", LOSSES.values(), ids=kind)
def test_a_compiled_derivative_is_numpys_to_rounding(loss):
    size = np.geomspace(1e-9, 1e300, 5000)
    p = np.r_[POINTS, -size, size, np.linspace(-700, 700, 5000), np.nan][None]
    if logged := loss.link == "log":  # a compiled exponential ends at 8e307, and does not overflow
        p = np.ascontiguousarray(p[:, ~(abs(p[0]) > 700)])
    y = np.resize([1.0 if loss.classifies else 2.5, -1.0], p.size)
    with np.errstate(over="ignore"):
        expected = loss.derivative(p, y)
    compiled(kernels.residuals, loss, PENALTIES["none"], (p, y))(p, y)
    np.testing.assert_allclose(p, expected, rtol=1e-13, atol=1e-13 if logged else 1e-300)


@pytest.mark.parametrize(("solver", "schedule"), list(product(SOLVERS, SCHEDULES)))
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_a_solvers_shortcuts_take_its_own_steps(solver, schedule, penalty, monkeypatch):
    stated, parts = SOLVERS[solver], (PENALTIES[penalty], SCHEDULES[schedule])
    if stated.refusal(*parts) or overlooked(stated, *parts):
        assert SCHEDULES[schedule].searches  # the one thing that a solver may lack
        return
    # A class that defines `step` anew inherits no shortcut.
    plain = type("Plain", (type(stated),), {"step": type(stated).step})(**vars(stated))
    keys = {"epochs": 45 if stated.stochastic else 420, "tol": 0}  # full steps compile from 400 on
    fast = fit(problem_of(*table()), 0.003, 0.1, penalty, stated, schedule, **keys)
    in_numpy(monkeypatch)  # or each new class would have a kernel compiled
    slow = fit(problem_of(*table()), 0.003, 0.1, penalty, plain, schedule, **keys)
    assert not plain.rotates
    np.testing.assert_allclose(fast.path, slow.path, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=kind)
@given(n=st.integers(20, 200), seed=st.integers(0, 9), stratify=st.booleans())
def test_no_fold_is_scored_on_rows_that_it_trains_on(splitter, n, seed, stratify):
    splitter = ScikitLearn(splitter) if hasattr(splitter, "split") else splitter
    found = splitter.partition(Rows(np.ones((n, 1)), np.arange(n) % 2), stratify, seed)

    def rows(blocks):
        return [row for block in blocks for row in found.blocks[block]]

    assert sorted(rows(found.whole.train)) == list(range(n))
    assert all(set(rows(train)).isdisjoint(rows(held)) for train, held in found.folds)
