"""The wheel, installed outside the checkout, following docs/extending.md."""

import os
import shlex
import site
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import api
from tests.end_to_end.command import sweeps
from tests.examples import write_examples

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
    printed = installed(tmp_path, "etasweep", "run")
    assert "The best step size is" in printed and api.load(sweeps(tmp_path)[0]).verdict in printed
    assert (sweeps(tmp_path)[0] / "report.html").exists()
    assert (tmp_path / "outputs/mlflow.db").exists()


def test_losses_from_the_users_folder(installed, tmp_path):
    for line in write_examples(tmp_path)[:2]:  # steps would compile them anew in each process
        installed(tmp_path, *shlex.split(line), "solver=exact", "report=false")
    loss, counts = (api.load(folder) for folder in sweeps(tmp_path))
    assert (loss.best["loss"], loss.best["outcome"]) == ("log_cosh", "converged")
    assert loss.best["val_loss"] < 0.7 * loss.best["baseline_val_loss"]
    assert counts.best["loss"] == "poisson"
    assert "bit for bit" in installed(tmp_path.parent, "etasweep", "rerun", str(loss.folder))
