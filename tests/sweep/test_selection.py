"""The rules for the winner, on made-up trials."""

import numpy as np
import pandas as pd

from pipeline.results.candidates import choose, of_each_trial, one_standard_error, over_seeds
from pipeline.sweep.running.batch import Batch

FOLDS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])
USUAL = {
    **{"window": 0, "kind": "steps", "init": "zeros", "eta": 0.1, "lambda": 1.0, "budget": 100},
    **{"outcome": "converged", "epochs": 5, "gradients": 50, "final_objective": 1.0},
    **{"diverged_folds": 0, "stalled_folds": 0, "val_loss": 1.0, "wobble": 0.0},
}
EXACT = {"kind": "exact", "eta": np.nan, "window": 9, "score": 10.0, "epochs": 1}


def field(*rows):
    trials = pd.DataFrame([USUAL | row for row in rows])
    trials["trial"], trials["problem"] = trials.index, trials.groupby("lambda").ngroup()
    folds = [s + FOLDS * (1 + w) for s, w in zip(trials.score, trials.wobble, strict=True)]
    batch = Batch(0, 0, "steps", tuple(trials.to_dict("records")))
    return over_seeds(of_each_trial(batch.tables(trials.to_dict("list") | {"score_folds": folds})))


def test_one_diverged_seed_in_five_disqualifies_a_setting():
    lucky = [{"eta": 1.0, "score": 5.0}] * 4
    lost = {"eta": 1.0, "score": np.nan, "outcome": "diverged"}
    assert choose(field(*lucky, lost, *[{"score": 9.0}] * 5)).trial == 5


def test_a_diverged_fold_or_an_infinite_score_disqualifies_a_setting():
    assert choose(field({"score": 5.0, "diverged_folds": 1})) is None
    assert choose(field({"score": np.inf})) is None


def test_seeds_are_averaged():
    other = [{"lambda": 2.0, "score": score} for score in (4.0, 5.0)]
    assert choose(field({"score": 1.0}, {"score": 9.0}, *other)).score == 4.5


def test_an_unconverged_trial_must_win_by_a_standard_error_of_the_paired_difference():
    early = {"eta": 0.01, "outcome": "unfinished", "score": 9.9}
    assert choose(field({"score": 10.0}, early | {"wobble": 0.4})).trial == 0  # by 0.1 ± 0.14
    assert choose(field({"score": 10.0}, early | {"wobble": 0.2})).trial == 1  # by 0.1 ± 0.07


def test_the_luck_of_an_oscillating_fold_does_not_count_as_converged():
    lucky = {"lambda": 2.0, "score": 9.9, "wobble": 0.4, "stalled_folds": 1}
    assert choose(field({"score": 10.0}, lucky)).trial == 0


def test_the_fewest_gradients_win_at_one_optimum():
    rows = [{"score": 10.0}, {"eta": 0.2, "score": 10.00001, "gradients": 25}]
    assert choose(field(*rows, {"lambda": 2.0, "score": 10.0001, "gradients": 5})).trial == 1


def test_the_one_standard_error_choice_is_the_largest_lambda_within_it():
    scores = {0.1: 10.1, 1.0: 10.0, 10.0: 10.35, 100.0: 10.36}  # the standard error is 0.354
    every = field(*({"lambda": lam, "score": score} for lam, score in scores.items()))
    assert one_standard_error(every, choose(every)).lam == 10.0


def test_the_loss_breaks_a_tie_of_the_metric():
    losses = {0.1: 0.5, 1.0: 0.4, 100.0: 0.6}
    rows = [
        EXACT | {"lambda": lam, "val_loss": loss, "score": -0.9 - 1e-16 * lam}
        for lam, loss in losses.items()
    ]
    assert choose(field(*rows)).lam == 1.0


def test_beside_an_optimum_only_a_trial_that_reached_it_can_win():
    short = {"outcome": "unfinished", "final_objective": 1.2, "score": 9.0}
    level = {"eta": 0.7, "outcome": "stalled", "final_objective": 1.0001, "score": 10.0}
    arrived = {"eta": 0.8, "score": 10.0, "epochs": 900}
    assert choose(field(EXACT, short, level)).trial == 0
    assert choose(field(EXACT, short | {"lambda": 2.0})).trial == 0
    assert choose(field(EXACT, short, level, arrived)).trial == 3
    assert choose(field(EXACT, arrived | {"kind": "race", "score": np.nan})).trial == 0


def test_an_exact_trial_without_a_certificate_does_not_win_over_one_that_has_it():
    doubtful = EXACT | {"lambda": 2.0, "outcome": "stalled", "score": -7e26}
    assert choose(field(EXACT, doubtful)).trial == 0
    assert not choose(field(doubtful)).converged
