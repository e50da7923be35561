"""The rules for the winner, on a real trial whose scores are made up."""

import numpy as np
import pandas as pd

from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.searching.search import search
from pipeline.sweep.searching.selection import candidates, choose, one_standard_error
from tests.sweep.studies import study

TEMPLATE = (
    search(Plan(study()))
    .tables.trials.dropna(subset="eta")
    .query("outcome == 'converged'")
    .iloc[0]
    .to_dict()
)
FOLDS = np.array([-1.0, -0.5, 0.0, 0.5, 1.0])


def field(*rows):
    trials = pd.DataFrame(
        [TEMPLATE | {"epochs": 5, "gradients": 50, "lambda": 1.0, "wobble": 0.0} | r for r in rows]
    )
    trials["trial"], trials["problem"] = trials.index, trials.groupby("lambda").ngroup()
    trials["diverged"] = trials["outcome"] == "diverged"
    trials["score_folds"] = [
        s + FOLDS * (1 + w) for s, w in zip(trials.score, trials.wobble, strict=True)
    ]
    return candidates(trials)


def test_one_diverged_seed_in_five_disqualifies_a_setting():
    lucky = [{"eta": 1.0, "score": 5.0}] * 4 + [
        {"eta": 1.0, "score": np.nan, "outcome": "diverged"}
    ]
    assert choose(field(*lucky, *[{"score": 9.0}] * 5)).trial == 5


def test_a_diverged_fold_disqualifies_a_setting():
    assert choose(field({"score": 5.0, "diverged_folds": 1})) is None


def test_a_score_that_is_not_finite_never_wins():
    for score in (np.inf, -np.inf, np.nan):
        assert choose(field({"score": score})) is None
        every = field({"score": score}, {"lambda": 0.5, "score": 9.0})
        assert choose(every).trial == one_standard_error(every, choose(every)).trial == 1


def test_seeds_are_averaged():
    rows = [
        {"score": 1.0},
        {"score": 9.0},
        {"lambda": 2.0, "score": 4.0},
        {"lambda": 2.0, "score": 5.0},
    ]
    assert choose(field(*rows)).score == 4.5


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


EXACT = {"eta": np.nan, "window": 9, "score": 10.0, "final_objective": 1.0, "epochs": 1}


def test_an_optimum_wins_unless_a_step_size_reaches_it_or_scores_level_with_it():
    short = {"outcome": "unfinished", "final_objective": 1.2, "score": 9.0}
    level = {"eta": 0.7, "outcome": "stalled", "final_objective": 1.0001, "score": 10.0005}
    arrived = {"eta": 0.8, "final_objective": 1.0, "score": 10.0, "epochs": 900}
    assert choose(field(EXACT, short)).trial == 0
    assert choose(field(EXACT, short | {"score": 10.0})).trial == 0  # equal by chance, on its way
    assert choose(field(EXACT, short, level)).trial == 2
    assert choose(field(EXACT, short, level, arrived)).trial == 3
