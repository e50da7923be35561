"""Training loops and other Hydra apps, in real processes."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pandas as pd
import pytest

from pipeline import api
from tests.end_to_end.command import PIPES, in_process, running, sweeps

pytestmark = pytest.mark.slow

LOOP = """
import math, pathlib, time

def train(eta, epochs=8):
    with open("calls", "a") as calls:
        print(eta, file=calls)
    if eta == 1e-4:
        raise RuntimeError("<b>out</b> of memory")
    for epoch in range(1, epochs + 1):
        while epoch == 5 and eta == 0.032 and pathlib.Path("wait").exists():
            time.sleep(0.05)
        loss = 1 + math.log10(eta / 0.03) ** 2 + 1 / epoch
        loss = loss if eta < 1 else math.inf
        yield {"val_loss": loss, "train_loss": loss / 2, "f1 [%]": 1 / loss}
"""
APP = """
import argparse, dataclasses, math, sys, hydra
from hydra.core.config_store import ConfigStore

argparse.ArgumentParser._check_help = lambda *_: None

@dataclasses.dataclass
class Config:
    lr: float = 0.1
    model: str = "small"
    returns: bool = False

ConfigStore.instance().store("config", Config)

@hydra.main(None, "config", version_base="1.3")
def main(config):
    floor = math.log10(config.lr / 0.1) ** 2 + (config.model == "small")
    losses = (1 + floor + 0.1 / epoch for epoch in range(1, 9))
    return min(losses) if config.returns else losses

if __name__ == "__main__":
    main()
    print("imported" if "pipeline" in sys.modules else "untouched")
"""
UNTIMED = ["eta", "outcome", "epochs", "score"]


def logged_points(cwd):
    query = "SELECT count(*) FROM metrics JOIN runs USING (run_uuid) JOIN params USING (run_uuid)"
    query += (
        " WHERE metrics.key = 'curve/val_loss' AND status = 'RUNNING' AND params.value = '0.032'"
    )
    with suppress(sqlite3.Error):
        uri = f"{(cwd / 'outputs/mlflow.db').as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            return database.execute(query).fetchone()[0]
    return 0


def test_curves_are_logged_live_and_a_kill_loses_only_the_running_trial(tmp_path):
    from mlflow import MlflowClient

    (tmp_path / "my_loop.py").write_text(LOOP)
    (tmp_path / "wait").touch()
    with running(tmp_path, "run", "train=my_loop.train") as process:
        while logged_points(tmp_path) < 4:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.1)
    (tmp_path / "wait").unlink()
    in_process(tmp_path, "resume")
    results = api.load(*sweeps(tmp_path))
    calls = pd.read_csv(tmp_path / "calls", header=None)[0]
    assert sorted(calls) == sorted([*results.trials["eta"], 0.032])
    assert results.best["eta"] == 0.032

    client = MlflowClient(f"sqlite:///{tmp_path}/outputs/mlflow.db")
    experiment = client.get_experiment_by_name("etasweep").experiment_id
    found = client.search_runs([experiment], "tags.role = 'trial'")
    runs = {int(run.data.tags["trial"]): run for run in found}
    assert len(found) == len(runs) == len(results.trials)
    for trial in results.trials.itertuples():
        info, tags = runs[trial.trial].info, runs[trial.trial].data.tags
        assert tags["outcome"] == trial.outcome
        assert info.status == ("FAILED" if trial.eta == 1e-4 else "FINISHED")
        assert ("raise RuntimeError(" in tags.get("error", "")) == (trial.eta == 1e-4)
        assert info.start_time == pytest.approx(1000 * trial.started, abs=1)
        assert info.end_time - info.start_time == pytest.approx(1000 * trial.seconds, abs=2)
    winner = runs[results.best["trial"]]
    assert winner.data.metrics["val_loss"] == results.best["val_loss"]
    own = results.curves[results.curves["trial"] == results.best["trial"]]
    for key, name in {"train_loss": "train_loss", "f1 ___": "f1 [%]"}.items():
        curve = client.get_metric_history(winner.info.run_id, f"curve/{key}")
        assert sorted((m.step, m.value) for m in curve) == list(enumerate(own[name], 1))

    page = (results.folder / "report.html").read_text("utf-8")
    assert "could not be drawn" not in page and "<b>out</b>" not in page
    drawn = {path.stem for path in (results.folder / "figures").iterdir()}
    assert drawn == {"by_key", "curves", "progress"}


def app(cwd, *words, status=0):
    (cwd / "my_app.py").write_text(APP)
    done = subprocess.run([sys.executable, "my_app.py", *words], cwd=cwd, timeout=200, **PIPES)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def tuned(cwd, *words, **keys):
    quiet = [f"hydra.sweeper.{word}" for word in ("tracking=none", "report=false", "budget=2.5")]
    return app(cwd, "-m", "hydra/sweeper=etasweep", *quiet, "lr=interval(0.01,0.1)", *words, **keys)


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_an_app_that_yields_is_pruned_under_any_launcher(tmp_path, launcher):
    tuned(tmp_path, f"hydra/launcher={launcher}")
    trials = api.load(*sweeps(tmp_path)).trials
    assert trials["eta"].tolist() == [0.01, 0.1, 0.1, 0.032]
    assert trials["outcome"].tolist() == ["pruned", "pruned", "completed", "pruned"]
    assert trials["epochs"].tolist() == [2, 2, 8, 3] and trials["score"][2] == 2 + 0.1 / 8


def test_an_app_that_returns_is_swept_and_resumed(tmp_path):
    words = "model=small,large", "returns=true"
    assert "with lr = 0.1, model=large." in tuned(tmp_path, *words).stdout
    whole = api.load(*sweeps(tmp_path))
    (whole.folder / "summary.json").unlink()
    advice = in_process(tmp_path, "resume", status=2).stderr
    assert "my_app.py -m" in advice and f"hydra.sweeper.resume={whole.name}" in advice
    tuned(tmp_path, *words, f"hydra.sweeper.resume={whole.name}")
    pd.testing.assert_frame_equal(api.load(whole.folder).trials[UNTIMED], whole.trials[UNTIMED])


def test_an_app_that_does_not_choose_the_sweeper_is_untouched(tmp_path):
    assert app(tmp_path, "-m", "lr=0.1,1").stdout.endswith("untouched\n")
    assert not (tmp_path / "outputs").exists()
