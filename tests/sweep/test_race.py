"""The race among step sizes, on made-up curves."""

import numpy as np
import pytest

from pipeline.sweep.spec import Zoom
from tests.sweep.curves import ARRIVED, descent, searched, stop, valley


def raced(gap, allowance=1e6, **keys):
    trials, found = searched(gap=gap, **{"most_epochs": 10**6, "allowance": allowance} | keys)
    (facts,) = found["step_sizes"]
    return trials[trials["kind"] != "exact"], found, facts


def needed(gap, eta):
    with np.errstate(all="ignore"):
        there = np.flatnonzero(gap(eta, np.arange(40_000.0)) <= ARRIVED)
    return there[0] if len(there) else np.inf


@pytest.mark.parametrize("unit", [1e-5, 1.0, 3e3], ids=["below", "within", "above"])
@pytest.mark.parametrize("flat", [0.3, 0.03, 0.002])
def test_the_best_step_its_good_range_and_the_edge_are_those_of_a_fine_grid(flat, unit):
    def gap(eta, t, **_):
        return descent(flat)(eta / unit, t)

    _, found, facts = raced(gap)
    etas = unit * np.geomspace(0.3, 2, 60)
    costs = np.array([needed(gap, eta) for eta in etas])
    assert needed(gap, facts["eta"]) <= facts["cost"] <= 1.3 * costs.min()
    assert found["best"]["eta"] == found["best_eta"]["eta"] == facts["eta"]
    low, high = facts["good"]
    assert max(needed(gap, low), needed(gap, high)) <= 2 * facts["cost"]
    assert low < 1.6 * etas[costs <= 2 * facts["cost"]].min()
    assert facts["holds_at"] < 2.05 * unit and 2 * unit < facts["diverges_at"] <= 4 * unit


def test_a_large_step_that_overshoots_first_stays_in_the_race():
    def gap(eta, t, **_):
        height, rate = {0.01: (1, 1e-3), 0.1: (2, 1e-3), 1.0: (9e3, 0.05)}[eta]
        return np.where(t > 0, height * np.exp(-rate * t), 1.0)

    facts = raced(gap, 20_000, eta=[0.01, 0.1, 1.0], lam="1..1", score=valley(1))[2]
    assert facts["cost"] and facts["eta"] == 1


def test_the_good_steps_include_those_that_were_stopped_too_soon_to_tell():
    def gap(eta, t, **_):
        rate = -1 if eta > 3 else 0.1 if eta > 0.05 else 0.06 if eta > 2e-4 else 1e-6
        return np.exp(-rate * t)

    low, high = raced(gap)[2]["good"]
    assert 2e-4 < low < 3e-4 and 2 < high < 3


def bouncing(eta, t, **_):
    """Past η = 0.03, it falls quickly and then bounces for ever."""
    floor = 1e-3 * (1.5 + np.sin(t)) * (eta > 0.03)
    return np.maximum(np.exp(-eta * t / 50), floor)


def test_a_step_that_leads_early_and_then_bounces_loses():
    assert 0.023 < raced(bouncing)[2]["eta"] <= 0.03
    _, found, facts = raced(bouncing, allowance=40_000)
    epochs = found["best_eta"]["epochs"]
    assert facts["cost"] is None
    assert bouncing(facts["eta"], 10.0 * epochs) < bouncing(facts["eta"], 1.0 * epochs)


def test_a_leader_that_bounces_on_its_own_leaves_work_for_a_smaller_step():
    def gap(eta, t, **_):
        return np.exp(-min(eta, 0.01 / eta) * t / 100) * np.where((t > 200) & (eta > 0.06), 1.4, 1)

    step = raced(gap, allowance=5000)[1]["best_eta"]
    assert step["eta"] < 0.06 and step["epochs"] > 1000


def test_a_lucky_last_epoch_does_not_count():
    def gap(eta, t, **_):
        return np.where((t == 100) & (eta > 0.5), 1e-9, np.exp(-min(eta, 0.01 / eta) * t))

    assert raced(gap, eta=[0.1, 1.0], most_epochs=100)[2]["eta"] == 0.1


@pytest.mark.parametrize("allowance", [3e3, 3e4, 3e5])
def test_where_none_can_converge_the_allowance_is_used_but_kept(allowance):
    trials, found, facts = raced(descent(1e-9), allowance)
    assert stop(found) == "work" and facts["cost"] is None and found["best"]["kind"] == "exact"
    assert 0.5 * allowance < trials["epochs"].sum() < 1.1 * allowance + 500
    assert found["best_eta"]["epochs"] > 0.25 * allowance
    assert f"does not converge in {found['best_eta']['epochs']:,} epochs" in found["verdict"]
    assert "zoom.work=10" in found["verdict"] and facts["diverges_at"] <= 4


def test_more_work_lets_the_race_finish():
    assert raced(descent(1e-3), 5000)[2]["cost"] is None
    assert raced(descent(1e-3), 5000, zoom=Zoom(work=30))[2]["cost"]


def test_steps_that_are_too_small_get_no_more_epochs():
    trials = raced(descent(0.002))[0]
    assert trials["budget"].max() > 5000 and set(trials["budget"][trials["eta"] < 0.05]) == {100}


def test_once_one_has_arrived_the_others_get_only_twice_its_epochs_and_the_work_ends():
    trials, _, facts = raced(descent(0.02))
    assert 2 * facts["cost"] <= trials["budget"].iloc[-1] < 2.6 * facts["cost"]

    def only_one(eta, t, **_):
        return np.exp(-t * (0.1 if eta == 0.1 else 1e-3 * min(eta, 1)))

    assert raced(only_one, 4000)[0]["epochs"].sum() < 1.5 * 4000 + 1500


def test_a_typed_range_is_refined_whatever_it_costs_and_auto_is_not():
    keys = {"allowance": 1, "most_epochs": 100}
    assert raced(descent(1e-3), eta="1e-4..1", **keys)[2]["eta"] > 1.8
    assert raced(descent(1e-3), **keys)[1]["best_eta"]["eta"] < 1.8


def test_fixed_values_only_get_more_epochs():
    trials, _, facts = raced(descent(0.01), eta=[0.5, 1.0], lam="1..1", score=valley(1))
    assert set(trials["eta"]) == {0.5, 1.0} and facts["eta"] == 1 and facts["cost"] > 1000


def test_trials_that_their_own_scores_judge_all_have_one_length():
    assert set(raced(descent(0.001), guided=False)[0]["budget"]) == {100}


def test_a_plateau_of_equal_costs_is_not_refined_and_has_no_edge():
    def gap(eta, t, **_):
        return np.exp(-t * min(1, eta * 1e3))

    trials, found, facts = raced(gap)
    assert facts["diverges_at"] is None and stop(found) == "eta_found"
    assert facts["eta"] == 1e-3 and trials["eta"].max() < 1e5

    def wide(eta, t, **_):
        return np.exp(-t * (1 if eta == 0.01 else 0.97)) if eta < 5 else np.exp(t)

    assert not raced(wide)[0]["eta"].between(0.0011, 0.0099).any()


def test_where_all_diverge_smaller_steps_are_tried():
    assert 1 < raced(descent(), eta="1e3..1e5")[2]["eta"] < 2


@pytest.mark.parametrize("guided", [True, False])
def test_a_solver_that_goes_uphill_is_given_up_in_one_round(guided):
    trials, found, facts = raced(lambda eta, t, **_: np.exp(eta * t), guided=guided)
    assert stop(found) == "no_descent" and trials["round"].nunique() == 2
    assert facts["eta"] is None or not guided
    assert "No step lowered the objective" in found["verdict"]


def test_all_diverged_has_no_winner():
    _, found, _ = raced(lambda eta, t, **_: np.exp(20 * t), guided=False)
    assert found["best"] is None and found["verdict"].startswith("No winner")


def test_under_a_gap_the_cost_counts_until_a_trial_stays_within_it():
    def gap(eta, t, **_):
        dip = np.where(t == 3, 1e-9, 1.0)
        return np.exp(-eta * t) * dip

    facts = raced(gap, eta=[0.1, 0.5], zoom=Zoom(gap=1e-3))[2]
    assert (facts["eta"], facts["cost"]) == (0.5, np.ceil(np.log(1e3) / 0.5))
