"""The stages for λ and for other numbers, on made-up scores."""

import numpy as np
import pytest

from pipeline.sweep.spec import Zoom
from tests.sweep.curves import descent, searched, stop, valley


def tuned(score, lam="auto", **keys):
    trials, found = searched(score, eta=1.0, lam=lam, epochs=200, **keys)
    return trials, found, found["best"] and found["best"]["lambda"]


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("least", [3e-9, 0.042, 5e4], ids=["below", "within", "above"])
def test_a_valley_is_found_within_the_first_grid_or_past_either_edge(least, guided):
    trials, found, best = tuned(valley(least), guided=guided)
    assert best == pytest.approx(least, rel=0.1) and stop(found) == "lambda_found"
    assert trials["lambda"].nunique() < 35


def test_refining_stops_once_it_could_gain_less_than_tol():
    coarse, fine = (tuned(valley(0.042, 30), zoom=Zoom(tol=tol))[0] for tol in (1e-3, 1e-8))
    assert not coarse["lambda"].between(0.011, 0.09).any()
    assert fine["lambda"].between(0.04, 0.044).any()


def test_a_score_that_is_flat_towards_no_penalty_ends_the_search():
    trials, found, _ = tuned(lambda lam: 1 + lam)
    assert stop(found) == "no_penalty" and trials["lambda"].min() >= 1e-8


def test_a_score_that_would_fall_for_ever_stops_once_it_counts_as_perfect():
    assert stop(tuned(lambda lam: lam, perfect_score=1e-3)[1]) == "no_penalty"
    assert stop(tuned(lambda lam: lam, zoom=Zoom(rounds=5))[1]) == "rounds"


def test_a_score_that_gains_from_every_larger_penalty_stops_at_the_top():
    trials, found, _ = tuned(lambda lam: 1 + 1 / min(lam, 50), top_lambda=50.0)
    assert stop(found) == "no_signal" and trials["lambda"].max() < 500


def test_a_first_grid_above_the_top_comes_down_in_one_round():
    score = lambda lam: valley(0.1)(min(lam, 1))  # noqa: E731
    trials, _, best = tuned(score, lam="1e9..1e12", top_lambda=1.0)
    assert best == pytest.approx(0.1, rel=0.1) and not trials["lambda"].between(2, 1e8).any()


def test_above_the_strong_lambda_even_a_worse_edge_is_passed():
    def score(lam):
        return min(valley(0.01)(lam) - 0.5, 2 + 1e-2 * np.log10(lam / 1e3) ** 2)

    assert tuned(score, lam="1e2..1e4", strong_lambda=1.0)[2] == pytest.approx(0.01, rel=0.1)
    assert tuned(score, lam="1e2..1e4")[2] == 1e3


def test_a_plateau_near_the_strong_lambda_is_not_taken_for_the_limit():
    def score(lam):
        return min(valley(1e-3)(lam) - 0.5, 1 + max(lam - 1, 0))

    assert tuned(score, lam="0.1..100", strong_lambda=10.0)[2] == pytest.approx(1e-3, rel=0.1)


def test_a_valley_below_a_long_plateau_is_found_unless_the_score_has_clearly_turned():
    def score(rise):
        return lambda lam: min(valley(1e-9)(lam) - 0.5, 1 + rise * np.log10(lam / 0.01) ** 2)

    assert tuned(score(0.01), weak_lambda=1e-11)[2] == pytest.approx(1e-9, rel=0.1)
    assert tuned(score(1.0), weak_lambda=1e-11)[0]["lambda"].min() == 1e-4


def test_once_the_score_rises_the_decades_below_are_tried_one_at_a_time():
    trials, *_ = tuned(lambda lam: 1 + 0.025 * np.log10(lam / 0.01) ** 2, weak_lambda=1e-11)
    assert trials["lambda"].min() == 1e-6  # the first whose score is up by a quarter


def test_a_rough_walk_whose_score_rises_goes_on_by_its_own_steps():
    def score(lam):
        return 1 + 0.05 * np.log10(lam / 0.01) ** 2

    walk = {"walks": True, "weak_lambda": 1e-11, "lambda_reach": (10**0.5,)}
    assert tuned(score, **walk)[0]["lambda"].min() == pytest.approx(10**-4.5, rel=0.01)


def test_a_walk_is_not_refined_for_a_gain_that_its_standard_error_drowns():
    keys = {"walks": True, "zoom": Zoom(tol=1e-8)}
    assert tuned(valley(0.042, 10), error=1.0, **keys)[2] == 0.1
    assert tuned(valley(0.042, 10), error=1e-3, **keys)[2] == pytest.approx(0.042, rel=0.1)


def test_a_walk_by_decades_finds_a_dip_that_the_parabola_misses():
    def score(lam):
        return valley(0.0101)(lam) - 0.8 * np.exp(-((np.log10(lam / 0.032) / 0.15) ** 2))

    assert tuned(score, walks=True)[2] == pytest.approx(0.032, rel=0.15)


def test_the_one_standard_error_choice_is_near_its_boundary():
    found = tuned(valley(1e-3), error=2.5)[1]
    assert 1 / 1.5 < found["best_1se"]["lambda"] / (1e-3 * 10**2.5**0.5) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_noise_ends_by_itself_near_the_valley(seed):
    def score(lam):
        return valley(0.02)(lam) + np.random.default_rng([seed, hash(lam) % 2**32]).normal(0, 0.02)

    trials, found, best = tuned(score)
    assert stop(found) == "lambda_found" and 0.01 < best < 0.04 and len(trials) < 50


def test_the_luck_of_stopping_early_does_not_lead_the_search_for_lambda():
    def lucky(lam, gap):
        return -30.0 if gap > 0.5 and lam <= 1e-4 else gap

    keys = {"eta": [1e-4, 1.0], "lam": "auto", "guided": False, "epochs": 200}
    trials, found = searched(valley(0.042), stopping_early=lucky, **keys)
    converged = trials[trials["outcome"] == "converged"].sort_values("score")
    assert converged["lambda"].iloc[0] == pytest.approx(0.042, rel=0.1)
    assert found["best"]["eta"] == 1e-4  # it may still win


def test_a_new_lambda_gets_the_best_step_in_its_own_unit():
    def gap(eta, t, lam):
        return descent()(eta * (1 + lam), t)

    unit = {"eta_unit": lambda _, lam: 1 / (1 + lam), "first_etas": lambda _, lam: [1 / (1 + lam)]}
    found = searched(valley(300), gap, lam="auto", guided=False, epochs=200, **unit)[1]
    assert found["best"]["lambda"] == pytest.approx(300, rel=0.1)


def test_without_validation_lambda_stays_as_it_is():
    trials, found, _ = tuned(valley(1e-9), guided=False, validated=False)
    assert stop(found) == "unvalidated" and trials["lambda"].nunique() == 5


def test_eta_waits_for_lambda_and_is_tuned_only_there():
    trials, found = searched(valley(0.042), lam="auto", epochs=200)
    later = trials[trials["round"] > 0]
    exact, steps = later[later["kind"] == "exact"], later[later["kind"] == "race"]
    assert exact["round"].max() < steps["round"].min()
    assert set(steps["lambda"]) == {found["best"]["lambda"]}


def test_only_the_values_of_eta_that_were_typed_are_scored_beside_a_guide():
    trials, _ = searched(eta=["auto", 0.02])
    assert trials["eta"][trials["kind"] == "steps"].tolist() == [0.02]


def test_steps_are_scored_after_all_where_the_guide_finds_no_optimum():
    def only_short_of_it(lam, gap):
        return gap if gap else np.nan

    found = searched(gap=descent(1e-4), stopping_early=only_short_of_it)[1]
    assert (found["best"]["kind"], found["best"]["outcome"]) == ("steps", "unfinished")


def test_zoom_rounds_limits_each_stage_and_none_runs_only_the_first_grid():
    trials, found, _ = tuned(valley(1e-20), zoom=Zoom(rounds=2))
    assert stop(found) == "rounds" and trials["lambda"].min() == 1e-10
    assert "zoom.rounds=20" in found["verdict"].splitlines()[-1]
    trials, found, _ = tuned(valley(1e-20), zoom=Zoom(rounds=0))
    assert stop(found) == "off" and not trials["round"].any()


@pytest.mark.parametrize("least", [0.02, 3.0, 200.0])
def test_a_number_of_the_loss_is_tuned_by_score_with_lambda_afresh_at_each(least):
    def score(lam, x):
        return valley(least)(x) + valley(0.01 * x)(lam)

    best = tuned(score, ranges={"loss.x": (1, 10)})[1]["best"]
    assert best["loss.x"] == pytest.approx(least, rel=0.3)
    assert best["lambda"] == pytest.approx(0.01 * best["loss.x"], rel=0.1)


def test_numbers_of_the_solver_are_tuned_by_cost_in_turn_and_only_the_best_gets_its_edge():
    def gap(eta, t, lam, a, b):
        return descent(0.3 / (valley(30)(a) * valley(0.1)(b)) ** 2)(eta, t)

    ranges = {"solver.a": (1, 10), "solver.b": (1, 10)}
    trials, found = searched(gap=gap, eta="0.9..1", ranges=ranges, epochs=20_000)
    best = found["best"]
    assert 15 < best["solver.a"] < 60 and 0.05 < best["solver.b"] < 0.2
    assert trials["window"][trials["eta"] < 0.9].nunique() == 1


@pytest.mark.parametrize("flat", [0.3, 1e-4], ids=["converged", "unfinished"])
def test_a_number_that_makes_no_difference_is_not_refined(flat):
    trials, _ = searched(gap=descent(flat), eta="1..1", ranges={"solver.a": (1, 10)})
    assert trials["solver.a"].nunique() == 4


def test_numbers_are_not_refined_once_the_search_at_one_of_them_was_cut_short():
    def score(lam, x):
        return valley(200)(x) + valley(1e-20)(lam)

    trials, found, _ = tuned(score, ranges={"loss.x": (1, 10)}, zoom=Zoom(rounds=1))
    assert stop(found) == "rounds" and trials["loss.x"].nunique() == 4


def test_a_score_that_is_flat_everywhere_ends_at_once():
    assert tuned(lambda lam: 1.0, top_lambda=1.0)[0]["lambda"].min() == 1e-4


def test_a_valley_between_no_penalty_and_the_range_is_found():
    def score(lam):
        return 2.0 if lam < 1e-4 else valley(0.1)(lam)

    assert tuned(score, lam=[0, "10..1000"])[2] == pytest.approx(0.1, rel=0.1)
