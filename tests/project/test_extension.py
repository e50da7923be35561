"""What an extension says that it added and changed."""

import html
import math
import re

import pytest

from pipeline import api
from pipeline.data.wording import number
from pipeline.results.extension import sentences


def test_the_page_names_what_was_added_what_changed_and_what_made_no_trial(run):
    old = run("eta=0.1 lambda=1,10")
    new = api.extend(old.folder, "lambda=0.01,10", "seed=3,4")
    assert new.trials["lambda"].tolist() == [1, 10, 0.01]
    before, after = (number(sweep.best["val_loss"], 5) for sweep in (old, new))
    assert sentences(new)[:3] == [
        f"It extends {old.name} by `lambda=0.01,10 seed=3,4`, and adds 1 trial to its 2.",
        "`lambda=10` made no new trial: the original had that already.",
        "`seed=3,4` made no new trial, since nothing there is random.",
    ]
    assert sentences(new)[3].startswith(
        "The winner changes from trial 0 (λ = 1) to trial 2 (λ = 0.01), and val_loss goes "
        f"from {before} to {after}."
    )
    page = html.unescape(re.sub(r"<[^>]+>", "", new.report().read_text("utf-8")))
    assert all(sentence.replace("`", "") in page for sentence in sentences(new))


def noisy(eta, seed):
    return 1 + math.log10(eta / 0.03) ** 2 + seed / 10


def test_a_loops_old_and_new_scores_are_both_means_over_the_seeds(run):
    old = run(train=noisy, eta=0.3, seed=[0, 2])
    new = api.extend(old.folder, "eta=0.03")
    assert (old.best["mean_score"], new.best["mean_score"]) == pytest.approx((2.1, 1.1))
    assert sentences(new)[1].endswith("val_loss goes from 2.1 to 1.1.")


def test_a_value_may_make_trials_under_one_solver_and_none_under_another(run):
    old = run("eta=0.001 lambda=1 solver=gd,sgd solver.batch_size=64 epochs=3")
    new = api.extend(old.folder, seed=[3, 4])
    assert new.trials["solver"].tolist()[2:] == ["sgd", "sgd"]
    assert sentences(new)[1:] == [
        "`seed=3,4` made no new trial under `solver=gd`, since nothing there is random.",
        "The winner is the same.",
    ]


def test_a_faster_solver_changes_the_best_step_size(run):
    old = run("eta=0.1 lambda=0.01")
    new = api.extend(old.folder, "solver=momentum")
    slow, fast = new.trials["epochs"]
    assert fast < slow
    assert sentences(new)[1].endswith(
        f"The best step size changes from η = 0.1 (gd, converged after {slow:,} epochs) "
        f"to η = 0.1 (momentum, converged after {fast:,} epochs)."
    )
    assert sentences(old) == []
