"""The wheel, installed outside the checkout, following docs/extending.md."""

import os
import re
import shlex
import site
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline import api
from tests.end_to_end.command import sweeps

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs the wheel's own command, with the libraries at hand but not the checkout."""
    place = tmp_path_factory.mktemp("installed")
    quiet = {"check": True, "capture_output": True}
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", place], cwd=ROOT, **quiet
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", place / "venv"], **quiet)
    pip = [sys.executable, "-m", "pip", "--python", place / "venv/bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", *place.glob("*.whl")], **quiet)
    # A folder named in a .pth file is not searched for more, such as the editable install's.
    (packages,) = place.glob("venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}

    def command(cwd, program, *words):
        done = subprocess.run(
            [place / "venv/bin" / program, *words], cwd=cwd, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert str(packages) in command(place, "python", "-c", "import pipeline; print(pipeline)")
    return command


def test_run_works_in_an_empty_folder(installed, tmp_path):
    assert "The winner is" in installed(tmp_path, "etasweep", "run")
    assert (sweeps(tmp_path)[0] / "report.html").exists()
    assert (tmp_path / "outputs/mlflow.db").exists()


def test_a_loss_and_a_penalty_from_the_users_folder(installed, tmp_path):
    page = (ROOT / "docs/extending.md").read_text()
    files = re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL)
    for name, text in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for line in re.findall(r"^etasweep run .*", page, re.MULTILINE):
        installed(tmp_path, *shlex.split(line), "report=false")
    loss, penalty = (api.load(folder) for folder in sweeps(tmp_path))
    assert (loss.best["loss"], loss.best["outcome"]) == ("log_cosh", "converged")
    assert loss.best["val_loss"] < 0.7 * loss.best["baseline_val_loss"]
    assert penalty.best["penalty"] == "berhu"
    assert np.all(
        penalty.trials.dropna(subset="nonzeros").query("`lambda` > 1.1 * lambda_max")["nonzeros"]
        == 0
    )
    assert "bit for bit" in installed(tmp_path.parent, "etasweep", "rerun", str(loss.folder))
