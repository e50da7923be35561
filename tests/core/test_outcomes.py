import numpy as np
import pytest

from tests.core.problems import fit, problem_of, table

X, Y = table(n=200)


@pytest.mark.parametrize("epochs", [20, 300, 100_000])
@pytest.mark.parametrize("scale", [1.0, 200.0], ids=["average", "total"])
@pytest.mark.parametrize("y", [Y, Y * 1e-6, Y * 1e6, Y + 1e6], ids=["y", "tiny", "huge", "offset"])
def test_ridge_diverges_exactly_past_2_over_L(epochs, scale, y):
    found = fit(problem_of(X, y), [1.99, 2.01], 0.1, scale=scale, epochs=epochs)
    assert list(found.outcome) == ["converged" if epochs > 1000 else "unfinished", "diverged"]


def test_a_slow_divergence_of_the_lasso_is_flagged():
    assert fit(problem_of(X, Y), 2.01, 1e-3, "l1", epochs=200).outcome[0] == "diverged"


@pytest.mark.parametrize("solver", ["gd", "accelerated", "subgradient", "sgd"])
def test_a_blow_up_stops_early_while_finite_and_leaves_no_weights(solver):
    found = fit(problem_of(*table(n=20)), 3.0, 0.1, solver=solver, epochs=50)
    assert found.outcome[0] == "diverged"
    assert found.epochs[0] < 50
    assert np.isfinite(found.objective[: found.last[0] + 1]).all()
    assert np.isnan(found.weights).all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("y", [Y, X.sum(axis=1) + 1e-4 * Y**2], ids=["noisy", "nearly exact"])
def test_sgd_that_rises_from_the_optimum_to_its_noise_floor_has_stalled(seed, y):
    problem = problem_of(X, y)
    optimum = fit(problem, 1.0, tol=1e-12).weights[0]
    found = fit(problem, 0.1, solver="sgd", start=optimum, epochs=100, tol=1e-9, seed=seed)
    assert found.objective[-1, 0] > found.objective[0, 0]
    assert found.outcome[0] == "stalled"


@pytest.mark.parametrize("solver", ["gd", "accelerated", "subgradient", "sgd"])
def test_too_small_a_step_is_unfinished(solver):
    found = fit(problem_of(X, Y), [1e-30, 1e-12, 1e-5], 0.1, solver=solver, epochs=100)
    assert list(found.outcome) == ["unfinished"] * 3


def test_an_oscillation_has_stalled():
    assert fit(problem_of(X, Y), 2.0, 0.1, epochs=1000).outcome[0] == "stalled"
    assert fit(problem_of(X, Y), 1.0, 1.0, "l1", "subgradient", epochs=1000).outcome[0] == "stalled"
    logistic = problem_of(*table("logistic", n=200), "logistic")
    assert list(fit(logistic, [20, 1e5], 1e-4, epochs=1000).outcome) == ["stalled", "diverged"]


def test_backtracking_tames_any_step():
    found = fit(problem_of(X, Y), [3.0, 1e300], 0.1, schedule="backtracking")
    assert list(found.outcome) == ["converged"] * 2
