"""etasweep among Hydra's other sweepers, launchers and apps."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from pipeline import api
from pipeline.config.app import compose
from tests.end_to_end.command import BIN, PIPES, etasweep, in_process, sweeps
from tests.tracking.readback import assert_logged_once, embedded

OVERRIDES = [
    "init=normal",
    "penalty=l1,elastic_net",
    "eta=0.01,0.1",
    "lambda=${eta}",
    "init.sigma=${lambda}",
]
QUIET = "tracking=none", "report=false"


def test_our_sweeper_resolves_the_trials_of_the_stock_one(tmp_path, run):
    secret = "tracking.uri=sqlite:///unused.db?password=s3cret"
    quiet = ["tracking=none", "report=false", "epochs=20", "description=n=3"]
    in_process(tmp_path, "run", "hydra/sweeper=basic", *OVERRIDES, *quiet)
    stock = [api.load(folder) for folder in sweeps(tmp_path)]
    configs = [dict(job.manifest["configs"][0], output_dir="outputs") for job in stock]
    for config in configs:
        del config["code_folders"]
    assert sorted(map(yaml.dump, configs)) == sorted(map(yaml.dump, compose([*OVERRIDES, *quiet])))
    batched = run(" ".join([*OVERRIDES, "epochs=20"])).trials["val_loss"]
    assert sorted(job.best["val_loss"] for job in stock) == pytest.approx(sorted(batched))
    in_process(tmp_path, "run", "hydra/sweeper=basic", "eta=0.1", "lambda=1", secret)
    assert not any(
        b"s3cret" in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()
    )


def test_each_job_of_the_joblib_launcher_logs_its_trial_and_returns_its_loss(tmp_path):
    (tmp_path / "spy.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "class Spy(Callback):\n"
        "    def on_job_end(self, config, job_return, **keys):\n"
        "        open(f'returned {job_return.return_value!r}', 'w').close()\n"
    )
    words = "hydra/sweeper=basic", "hydra/launcher=joblib", "eta=0.1,10", "lambda=1"
    etasweep(tmp_path, "run", *words, "+hydra.callbacks.spy._target_=spy.Spy")
    jobs = [api.load(folder) for folder in sweeps(tmp_path)]
    for job in jobs:
        assert len(job.trials) == 1
        assert_logged_once(embedded(tmp_path / "outputs"), job)
    (loss,) = (job.best["val_loss"] for job in jobs if job.best)
    assert {path.name for path in tmp_path.glob("returned *")} == {
        f"returned {loss!r}",
        "returned inf",
    }


def test_a_config_of_ones_own_sweeps_and_its_stored_command_repeats_it(tmp_path):
    (tmp_path / "cf").mkdir()
    (tmp_path / "cf/mine.yaml").write_text("defaults: [config, _self_]\nepochs: 7\ntol: 0")
    flags = "-m", "--config-dir", "cf", "--config-name", "mine"
    words = "penalty=l1,l2", "eta=0.01", "lambda=1", "~tracking", "~zoom", "output_dir=a ${y}"
    in_process(tmp_path, "run", *flags, *words)
    first = api.load(output_dir=tmp_path / "a ${y}")
    assert first.trials[["penalty", "epochs"]].to_numpy().tolist() == [["l1", 7], ["l2", 7]]
    assert (first.folder / "report.html").exists() and not (first.folder / "tracking.json").exists()
    in_process(tmp_path / "cf", *shlex.split(first.manifest["command"])[1:], "report=false")
    assert (
        api.load(output_dir=tmp_path / "cf/a ${y}")
        .trials["val_loss"]
        .equals(first.trials["val_loss"])
    )
    (tmp_path / "cf/mine.yaml").write_text("epochs: 7")
    assert "defaults: [config, _self_]" in in_process(tmp_path, "run", *flags, status=2).stderr


def test_callbacks_see_a_sweep_as_a_multirun_of_one_job(tmp_path):
    (tmp_path / "spy.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "class Spy(Callback):\n"
        "    def on_multirun_start(self, config, **_): print('spy start', config.epochs)\n"
        "    def on_job_start(self, config, **_): print('spy job', config.hydra.job.num)\n"
        "    def on_job_end(self, job_return, **_):\n"
        "        print('spy trials', len(job_return.return_value.trials))\n"
        "    def on_multirun_end(self, config, **_): print('spy end', config.penalty._target_[-2:])"
    )
    words = "epochs=9", "penalty=l1", "eta=0.01,0.1", "lambda=1", "init=zeros,normal"
    done = etasweep(tmp_path, "run", *QUIET, *words, "+hydra.callbacks.spy._target_=spy.Spy")
    assert re.findall("spy (.*)", done.stdout) == ["start 9", "job 0", "trials 4", "end L1"]


def test_optuna_minimises_the_training_objective_where_nothing_validates(tmp_path):
    if not os.environ.get("CI"):
        pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    optuna = "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", "eta=0.001,0.1,100"
    words = "~validation", "lambda=1", "epochs=5", "output_dir=a ${y}"
    printed = etasweep(tmp_path, "run", *optuna, *words, *QUIET).stdout
    assert "Best parameters: {'eta': 0.1}" in printed
    jobs = {job.trials["eta"][0]: job for job in map(api.load, sweeps(tmp_path, "a ${y}"))}
    best = float(re.findall("Best value: (.*)", printed)[0])
    assert best == jobs[0.1].trials["final_objective"][0] < float("inf")
    assert "diverged, training objective inf" in printed


def test_bash_completes_commands_keys_and_options(tmp_path):
    (tmp_path / "cf/penalty").mkdir(parents=True)
    (tmp_path / "cf/penalty/mine.yaml").touch()
    script = """
        eval "$(etasweep run -sc install=bash)"
        read -ra rule <<< "$(complete -p etasweep)"
        for COMP_LINE in "$@"; do
            read -ra words <<< "$COMP_LINE"
            COMP_CWORD=$((${#words[@]} - 1)) "${rule[-2]}"
            echo "${COMPREPLY[@]}"
        done
    """
    expected = {
        "etasweep re": "report rerun resume",
        "etasweep run eta=0.1,1 solver=sgd solver.b": "solver.batch_size=",
        "etasweep run --config-dir cf penalty=m": "penalty=mine",
        "etasweep run --config-dir absent pen": "",
    }
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script, "-", *expected], cwd=tmp_path, env=env, **PIPES)
    assert (done.stdout.splitlines(), done.stderr) == (list(expected.values()), "")


def test_another_hydra_app_sweeps_as_before_and_imports_nothing_of_ours(tmp_path):
    (tmp_path / "app.py").write_text(
        "import argparse, sys, hydra\n"
        # Without this, no app of Hydra 1.3 starts on Python 3.14.
        "argparse.ArgumentParser._check_help = lambda *_: None\n"
        "@hydra.main(None, version_base='1.3')\n"
        "def main(config):\n"
        "    print('got', config.x, 'pipeline' in sys.modules)\n"
        "main()\n"
    )
    command = [sys.executable, "app.py", "-m", "+x=1,2"]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert [line for line in done.stdout.splitlines() if "got" in line] == [
        "got 1 False",
        "got 2 False",
    ]
    assert not done.stderr
