"""etasweep among Hydra's other sweepers, launchers and apps."""

import subprocess
import sys

import pytest
import yaml

from pipeline import api
from pipeline.config.app import compose
from tests.end_to_end.command import etasweep, sweeps
from tests.tracking.readback import assert_logged_once, embedded

OVERRIDES = [
    "init=normal",
    "penalty=l1,elastic_net",
    "eta=0.01,0.1",
    "lambda=${eta}",
    "init.sigma=${lambda}",
]


def test_our_sweeper_resolves_the_trials_of_the_stock_one(tmp_path, run):
    secret = "tracking.uri=sqlite:///unused.db?password=s3cret"
    quiet = ["tracking=none", "report=false", "epochs=20", "description=n=3"]
    etasweep(tmp_path, "run", "hydra/sweeper=basic", *OVERRIDES, *quiet)
    stock = [api.load(folder) for folder in sweeps(tmp_path)]
    configs = [dict(job.manifest["configs"][0], output_dir="outputs") for job in stock]
    for config in configs:
        del config["code_folders"]
    assert sorted(map(yaml.dump, configs)) == sorted(map(yaml.dump, compose([*OVERRIDES, *quiet])))
    batched = run(" ".join([*OVERRIDES, "epochs=20"])).trials["val_loss"]
    assert sorted(job.best["val_loss"] for job in stock) == pytest.approx(sorted(batched))
    etasweep(tmp_path, "run", "hydra/sweeper=basic", "eta=0.1", "lambda=1", secret)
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
    command = [
        sys.executable,
        "-m",
        "pipeline",
        "run",
        *words,
        "+hydra.callbacks.spy._target_=spy.Spy",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    jobs = [api.load(folder) for folder in sweeps(tmp_path)]
    for job in jobs:
        assert len(job.trials) == 1
        assert_logged_once(embedded(tmp_path / "outputs"), job)
    (loss,) = (job.best["val_loss"] for job in jobs if job.best)
    assert {path.name for path in tmp_path.glob("returned *")} == {
        f"returned {loss!r}",
        "returned inf",
    }


def test_another_hydra_app_sweeps_as_before_and_imports_nothing_of_ours(tmp_path):
    (tmp_path / "app.py").write_text(
        "import sys, hydra\n"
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
