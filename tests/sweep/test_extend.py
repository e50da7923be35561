"""An extension is the sweep over the old and the new values together, at the cost of the new."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pipeline import api
from pipeline.cli import main
from pipeline.errors import UserError
from pipeline.sweep.table import task
from tests.sweep.test_targets import framed

FIXED = "solver=sgd eta=0.001,0.01 epochs=20 zoom=none"
STORED = Path(__file__).parents[1] / "results"


@pytest.fixture
def ran(monkeypatch):
    """The ids of the trials that are computed."""
    found, fit = [], task.fit

    def watched(workloads, batch, fitting):
        found.extend(batch.column("trial"))
        return fit(workloads, batch, fitting)

    monkeypatch.setattr(task, "fit", watched)
    return found


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def by_settings(results):
    keys = results.manifest["parameters"]
    trials = results.trials.sort_values(sorted(keys), ignore_index=True)
    return trials[[*sorted(keys), "outcome", "final_objective", "score"]]


@pytest.mark.parametrize(
    ("first", "more", "whole"),
    [
        ("lambda=0.1,1", "lambda=0.02..0.05:3 seed=3,4", "lambda=0.1,1,0.02..0.05:3 seed=0,3,4"),
        (
            "lambda=1",
            "solver.batch_size=8 init=normal",
            "lambda=1 solver.batch_size=1,8 init=zeros,normal",
        ),
        ("lambda=1", "solver=adam solver.beta1=0.5", "lambda=1 solver=sgd,adam solver.beta1=0.5"),
        ("lambda=1", "epochs=40 objective=total", "lambda=1 epochs=20,40 objective=average,total"),
        ("lambda=1 loss=squared", "loss=huber", "lambda=1 loss=squared,huber"),
    ],
)
def test_it_ends_as_one_sweep_over_all_the_values(run, ran, first, more, whole):
    old, together = run(f"{FIXED} {first}"), run(f"{FIXED} {whole}")
    before, _ = contents(old.folder), ran.clear()
    new = api.extend(old.folder, *more.split())
    rescored = "huber" in more  # two losses are ranked by squared error
    assert sorted(ran) == list(range(0 if rescored else len(old.trials), len(together.trials)))
    pd.testing.assert_frame_equal(by_settings(new), by_settings(together), rtol=1e-9)
    assert new.best["mean_score"] == pytest.approx(together.best["mean_score"])
    assert contents(old.folder) == before and new.manifest["extends"]["id"] == old.manifest["id"]
    assert api.rerun(new.folder).comparison.identical


def test_a_new_seed_runs_wherever_the_zoom_went_and_it_can_be_extended_again(run):
    old = run("solver=momentum solver.beta=0.5..0.95 init=normal lambda=0.1")
    new = api.extend(old.folder, seed=1)
    steps = new.trials.dropna(subset="eta")
    assert (steps.groupby(["solver.beta", "eta", "lambda"])["seed"].nunique() == 2).all()
    assert new.best["seeds"] == 2 and set(old.trials["solver.beta"].dropna()) <= set(
        steps["solver.beta"]
    )
    again = api.extend(new.folder, "solver=gd", "lambda=0.3")
    kept = again.trials.head(len(new.trials))
    assert_allclose(kept["final_objective"], new.trials["final_objective"], rtol=0)
    assert again.name.count("extended") == 1 and again.summary["best_eta"]["solver"] == "momentum"
    assert api.rerun(again.folder).comparison.identical


def test_an_interrupted_extension_resumes_without_the_original(run, ran):
    class Impatient(api.Observer):
        def progress(self, round, done, total):
            if done > len(old.trials):
                raise KeyboardInterrupt

    old = run("lambda=1 eta=0.01")
    whole = api.extend(old.folder, "lambda=0.001..0.1", "name=whole")
    with pytest.raises(KeyboardInterrupt):
        api.extend(old.folder, "lambda=0.001..0.1", observer=Impatient())
    shutil.rmtree(old.folder), ran.clear()
    pd.testing.assert_frame_equal(api.resume(output_dir=old.folder.parents[1]).trials, whole.trials)
    assert ran and 0 not in ran


@pytest.mark.parametrize(
    "keys",
    [
        "eta=1/L lambda=10,100",
        "eta=1/L lambda=0.001 epochs=100",
        "eta=10 lambda=1",
        "zoom.rounds=1",
    ],
)
def test_the_verdicts_command_runs_as_it_stands_and_helps(run, keys, capsys):
    old = run(keys)
    command = shlex.split(old.verdict.partition("Next:")[2].split("`")[1])
    assert command[:3] == ["etasweep", "extend", old.name] and main(command[1:]) == 0
    assert f"It extends {old.name}" in capsys.readouterr().out
    new = api.load(output_dir=old.folder.parents[1])
    assert len(new.trials) > len(old.trials) and new.best["outcome"] != "diverged"
    assert not old.best or new.best["val_loss"] <= old.best["val_loss"] * 1.002


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("data.target=x1", "data.target cannot change"),
        ("data.seed=1", "same data and split"),
        ("validation.folds=3", "validation.folds cannot change"),
        ("loss=softmax", "another way|classes"),
        ("lambda=1", "adds no trial"),
        ("lamda=2", "Did you mean 'lambda'"),
        ("solver.beta=0.5", "Name its solver too"),
        ("solver=adam schedule=backtracking", "backtracking needs"),
        ("report=false", "Say what to add"),
        ("lambda=2 data.path=OTHER", "fingerprint"),
    ],
)
def test_what_cannot_be_added_is_refused_before_anything_is_written(run, tmp_path, more, said):
    framed("softmax").to_csv(file := tmp_path / "t.csv", index=False)
    framed("softmax", seed=1).to_csv(other := tmp_path / "other.csv", index=False)
    old = run("eta=0.1 lambda=1", data=file, target="y")
    with pytest.raises(UserError, match=said):
        api.extend(old.folder, *more.replace("OTHER", str(other)).split())
    assert list(old.folder.parent.iterdir()) == [old.folder]


def test_the_zoom_can_be_switched_off_and_on_and_the_gap_changed(run):
    old = run("solver=gd,momentum")
    new = api.extend(old.folder, "lambda=0.55", "eta=0.05", "zoom=none")
    added = new.trials[len(old.trials) :]
    assert ((added["lambda"] == 0.55) | (added["eta"] == 0.05)).all() and added[
        "round"
    ].nunique() == 1
    assert api.rerun(new.folder).comparison.identical
    assert "within a gap of 0.01 in" in api.extend(new.folder, gap=0.01).verdict
    assert api.extend(run("zoom=none").folder, zoom="auto").trials["eta"].isna().any()


def test_a_table_in_memory_is_given_again(run):
    old = run("eta=0.1 lambda=1", data=(rows := framed("squared")), target="y")
    assert "etasweep extend" not in old.verdict
    assert len(api.extend(old.folder, lam=[1, 2, 3], data=rows).trials) == 3


@pytest.mark.parametrize("name", ["format_1", "format_1_sgd", "format_2", "format_3"])
def test_a_sweep_of_an_earlier_format_is_extended_whole(tmp_path, name):
    old = api.load(shutil.copytree(STORED / name, tmp_path / "sweeps" / name))
    new = api.extend(old.folder, "lambda=0.123", "tracking=none")
    kept = new.trials.head(len(old.trials))
    assert np.array_equal(kept["score"], old.trials["score"], equal_nan=True)
    assert 0.123 in set(
        new.trials["lambda"]
    ) and f"It extends {old.name}" in new.report().read_text("utf-8")


@pytest.mark.parametrize(("data", "loss"), [("diabetes", "squared"), ("wine", "softmax")])
def test_naming_the_loss_that_auto_chose_adds_nothing(run, data, loss):
    old = run(f"data={data} solver=exact lambda=0.1,1")
    with pytest.raises(UserError, match="adds no trial"):
        api.extend(old.folder, loss=loss)


def test_the_command_that_an_unfinished_race_prints_lets_it_finish(run, capsys):
    old = run("data=wine zoom.work=0.003")
    assert old.best["kind"] == "exact" and "best step size so far" in old.verdict
    command = shlex.split(old.verdict.split("`")[1])
    assert main(command[1:]) == 0
    new = api.load(output_dir=old.folder.parents[1])
    assert new.summary["best_eta"]["outcome"] == "converged"
    assert len(new.trials.query("kind == 'exact'")) == len(old.trials.query("kind == 'exact'"))
