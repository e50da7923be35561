"""Training loops with curves in closed form, so that the right answer is known."""

import math
import weakref
from itertools import count

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.errors import UserError


def valley(value, best):
    return math.log10(value / best) ** 2


def bowl(eta, lam, epochs, width=1, dropout=0.3):
    """Least at η = 0.03 / width, λ = 0.01 and a dropout of 0.3. It blows up above η = 0.5."""
    floor = valley(eta, 0.03 / width) + 0.2 * valley(lam + 1e-3, 0.011) + 9 * (dropout - 0.3) ** 2
    for epoch in range(1, epochs + 1):
        loss = math.nan if eta > 0.5 else 1 + floor + 1 / epoch - 0.1 * width
        yield {"val_loss": loss, "train_loss": loss / 2, "epoch": epoch, "note": "text"}


def test_it_finds_eta_lambda_and_a_third_number_within_its_budget(run):
    results = run("args.dropout=0..0.8 zoom.budget=30", train=bowl, epochs=20)
    best, trials = results.best, results.trials
    assert valley(best["eta"], 0.03) < 0.03 and valley(best["lambda"], 0.01) < 0.1
    assert best["args.dropout"] == pytest.approx(0.3, abs=0.08)
    assert set(trials["outcome"]) == {"completed", "pruned", "diverged"}
    assert (trials["diverged"] == (trials["eta"] > 0.5)).all()
    assert trials["epochs"].sum() == len(results.curves) <= 30 * 20
    assert best["train_loss"] == best["val_loss"] / 2 and best["own_epoch"] == 20
    saved = (20 - trials["epochs"])[trials["outcome"] == "pruned"].sum()
    assert f"saved {saved}." in results.verdict and "diverged at η = 1." in results.verdict
    assert results.summary["zoom"]["windows"][0]["stop"] == "noise"


@pytest.mark.parametrize("typed", ["1e-5..1e-3", "0.3..10"])
def test_a_range_grows_past_its_edge(run, typed):
    assert valley(run(train=bowl, eta=typed, lam=0.01, epochs=10).best["eta"], 0.03) < 0.03


def test_listed_values_are_compared_at_their_own_best_eta_and_always_run(run):
    results = run(train=bowl, lam=[0.01, 1], args__width=[1, 10], epochs=10, zoom__budget=6)
    assert (results.best["args.width"], results.best["lambda"]) == (10, 0.01)
    etas = sorted(facts["eta"] for facts in results.summary["step_sizes"])
    assert etas == pytest.approx([0.003, 0.003, 0.03, 0.03], rel=0.1)
    assert results.trials.groupby(["args.width", "lambda"])["epochs"].sum().max() <= 60

    typed = run(train=bowl, eta=[1e-4, 1e-3, 0.03], lam=0.01, epochs=10, zoom__budget=1)
    assert typed.trials["epochs"].tolist() == [10, 10, 10]
    beside = run("eta=auto,0.07", train=bowl, lam="0,1e-3..1", epochs=10, zoom__budget=0)
    assert 0.07 in set(beside.trials["eta"]) and 0 in set(beside.trials["lambda"])


def test_a_budget_cuts_the_search_short_and_an_extension_goes_on(run, tmp_path):
    short = run(train=bowl, epochs=20, zoom__budget=4)
    assert short.trials["epochs"].sum() <= 80 and "budget cut the search short" in short.verdict
    longer = api.extend(short.folder, "zoom.budget=30", "lambda=7")
    assert longer.trials["started"][: len(short.trials)].equals(short.trials["started"])
    assert longer.best["score"] < short.best["score"] and 7 in set(longer.trials["lambda"])
    assert "cut the search short" not in longer.verdict


def warming_up(eta, epochs):
    """Nothing moves for a third of the epochs. A large step leads early, and ends on a floor."""
    done = 0.0
    for epoch in range(epochs):
        done += eta * min((3 * (epoch + 1) / epochs) ** 3, 1)
        yield math.exp(-done) + eta * min(done, 1)


def annealed(eta, epochs):
    """A large step is noisy until the cosine has decayed, and only then shows its lead."""
    for epoch in range(1, epochs + 1):
        noise = 10 * eta * (1 + math.cos(math.pi * epoch / epochs))
        yield 1 / epoch + noise + 0.1 * valley(eta, 0.1)


@pytest.mark.parametrize("train", [warming_up, annealed])
def test_a_slow_starter_is_not_lost(run, train):
    etas = np.geomspace(1e-5, 10, 400)
    best = min(etas, key=lambda eta: min(train(eta, 30)))
    early = min(etas, key=lambda eta: list(train(eta, 30))[1])
    assert valley(early, best) > 0.3
    assert valley(run(train=train, epochs=30).best["eta"], best) < 0.07


def test_one_lucky_seed_does_not_win(run):
    def train(eta, seed, epochs):
        luck = 0.4 * (eta == 0.1 and seed == 0)
        yield from (1 + valley(eta, 0.03) - luck + 1 / e for e in range(1, epochs + 1))

    results = run(train=train, epochs=10)
    assert results.trials.loc[results.trials["score"].idxmin(), "eta"] == 0.1
    assert results.best["eta"] == 0.032 and results.best["seeds"] == 3
    assert run(train=train, epochs=10, seed=[0, 5, 6, 7], zoom__budget=0).best["seeds"] == 4


def test_a_step_that_holds_only_on_some_seeds_does_not_win(run):
    def train(eta, seed, epochs):
        holds = eta < (0.2 if seed % 4 == 3 else 0.5)
        yield from (1 / (eta * e) if holds else math.nan for e in range(1, epochs + 1))

    assert 0.1 <= run(train=train, epochs=20, zoom__budget=8).best["eta"] < 0.2


def test_a_loop_may_return_once_maximise_and_use_scalars_of_jax(run):
    def train(eta):
        return {"accuracy": jnp.float32(0.9 - 0.1 * valley(eta, 0.003)), "shape": jnp.ones(2)}

    results = run("metric=accuracy maximise=true", train=train)
    assert results.best["eta"] == 0.0032 and results.best["accuracy"] == pytest.approx(0.9, 1e-3)
    assert len(results.trials) <= 15 and (results.trials["lambda"] == 0).all()
    assert results.verdict.startswith("The best accuracy is 0.8999, with η = 0.0032.")


def test_one_model_is_alive_at_a_time_and_a_whole_loop_runs_its_last_line(run):
    class Model: ...

    alive, most, ended = weakref.WeakSet(), [], []

    def train(eta, epochs):
        alive.add(model := Model())
        most.append(len(alive))
        if eta == 1e-4:
            raise MemoryError(model)
        yield from (1 + valley(eta, 0.01) + 1 / epoch for epoch in range(1, epochs + 1))
        ended.append(eta)

    trials = run(train=train, epochs=20).trials
    assert max(most) == 1 and ended == trials["eta"][trials["outcome"] == "completed"].tolist()


def test_an_endless_loop_stops_at_epochs_and_a_blow_up_at_once(run):
    def train(eta):
        yield from (abs(1 - eta) ** epoch for epoch in count(1))

    trials = run(train=train, eta=[0.5, 11], epochs=7).trials
    assert trials[["outcome", "epochs"]].values.tolist() == [["completed", 7], ["diverged", 4]]


def test_a_failure_is_recorded_and_the_sweep_goes_on(run):
    def train(eta):
        yield 1 / (eta - 0.1) ** 2

    results = run(train=train, eta=[0.1, 0.2])
    assert results.trials["outcome"].tolist() == ["failed", "completed"]
    error = api.load(results.folder).trials["error"][0]
    assert "yield 1 / (eta - 0.1) ** 2" in error and "pipeline" not in error
    assert "1 trial failed, first trial 0: ZeroDivisionError" in results.verdict


def test_a_fault_in_the_last_line_costs_two_whole_trials(run):
    def train(eta, epochs):
        yield from (valley(eta, 0.01) + 1 / epoch for epoch in range(1, epochs + 1))
        raise OSError("cannot save")

    results = run(train=train)
    assert results.best is None and "2 trials failed, first trial 6: OSError" in results.verdict


def test_if_the_first_trials_all_fail_it_stops_and_can_be_resumed(run, tmp_path):
    def train(eta):
        return valley(eta, float((tmp_path / "data").read_text()))

    with pytest.raises(UserError, match=r"(?s)first round failed.*read_text\(\).*FileNotFound"):
        run(train=train)
    (tmp_path / "data").write_text("0.01")
    assert api.resume(train=train, output_dir=tmp_path / "outputs").best["eta"] == 0.01


@pytest.mark.parametrize(
    ("train", "words", "message"),
    [
        (lambda eta: {"loss": 1}, "", "no number as val_loss, among loss"),
        (lambda eta: None, "", "gave None"),
        (lambda eta: iter(()), "", "ended before it yielded"),
        (lambda lr: 1, "", "missing a required argument: 'lr'"),
        (lambda eta: 1, "lambda=1,2", "has no parameter lam"),
        (lambda eta, width=1: 1, "args.widht=2", "no parameter 'widht'.*width"),
        (lambda eta: 1, "args.eta=2", "Write eta="),
        (lambda eta: 1, "eta=1/L", "no L"),
        (lambda eta: 1, "solver=adam", "does not apply"),
        (None, "zoom.budget=3", "goes with train="),
    ],
)
def test_a_mistake_is_named(run, train, words, message):
    with pytest.raises(UserError, match=message):
        run(words, train=train)


def test_a_rerun_says_whether_the_loop_is_deterministic(run):
    def careless(eta):
        return valley(eta, 0.01) + np.random.default_rng().random()

    assert api.rerun(run(train=bowl, epochs=9, zoom__budget=4).folder).comparison.identical
    again = api.rerun(run(train=careless, eta=[0.1, 1]).folder, train=careless).comparison
    assert not again.reproduced and "not deterministic" in str(again)


@pytest.mark.slow
def test_dask_runs_the_same_trials(run):
    def train(eta, lam, seed, epochs):
        noise = np.random.default_rng(seed).random(epochs)
        yield from 1 + np.log10(eta / 0.03) ** 2 + lam + noise / 9 + 1 / np.arange(1, epochs + 1)

    here, there = (run(words, train=train, epochs=9) for words in ("", "executor=dask"))
    untimed = [each.trials.drop(columns=["started", "seconds"]) for each in (here, there)]
    pd.testing.assert_frame_equal(*untimed, check_exact=True)


@pytest.mark.parametrize("yields", [3, 21, 200])
def test_a_loop_that_is_told_its_epochs_runs_to_its_own_end(run, yields):
    ended = []

    def train(eta, epochs):
        for step in range(1, yields + 1):
            yield 1 + valley(eta, 0.01) + 1 / step
        ended.append(eta)

    trials = run(train=train, epochs=20).trials
    whole = trials[trials["outcome"] == "completed"]
    assert whole["eta"].tolist() == ended and set(whole["epochs"]) == {yields}
    assert 0.01 in ended and trials["epochs"].sum() <= 15 * yields


def test_annotations_may_name_types_that_are_not_imported(run):
    def train(eta: float, width: Width = 1) -> Iterator[dict]:  # noqa: F821
        yield from bowl(eta, 0.01, 5, width)

    def height(w: Tensor, centre: Tensor = 1.0) -> Tensor:  # noqa: F821
        return ((w - centre) ** 2).sum(), 2 * (w - centre)

    assert run("args.width=1..2:2 eta=0.015", train=train, epochs=5).best["args.width"] == 2
    found = run("args.centre=3 eta=0.25", function=height, start=[0.0])
    assert found.best_weights().item() == pytest.approx(3, abs=1e-3)
