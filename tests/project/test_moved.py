"""A project folder that is moved, copied or cloned, and its commit."""

import os
import shutil
import subprocess
import sys

import pytest

from pipeline import api
from tests.end_to_end.command import in_process
from tests.tracking.readback import embedded

LOSS = """
from pipeline.core.losses.squared import Squared

class Mine(Squared):
    pass
"""
RUN = "run data.path=data/t.csv data.target=y loss=mine -cd conf eta=0.1 lambda=1 report=false"


def git(folder, *words):
    who = ["-c", "user.name=n", "-c", "user.email=n@example.invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True)
    return done.stdout.decode().strip()


def command(folder, words, status=0):
    """As a new process would run it, which has not imported the user's module."""
    try:
        return in_process(folder, *words.split(), status=status)
    finally:
        sys.modules.pop("moved_loss", None)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    folder = tmp_path / "ann" / "project"
    for name, text in {
        "data/t.csv": "x,y\n" + "".join(f"{i % 7},{i}\n" for i in range(40)),
        "moved_loss.py": LOSS,
        "conf/loss/mine.yaml": "_target_: moved_loss.Mine",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def newest(project):
    return api.load(max((project / "outputs/sweeps").iterdir(), key=os.path.getmtime))


def test_a_moved_project_reruns_and_extends_from_any_working_folder(project, tmp_path):
    command(project, f"{RUN} tracking=none")
    moved = project.rename(tmp_path / "elsewhere")
    printed = command(tmp_path, "rerun output_dir=elsewhere/outputs").stdout
    assert f"It used {moved}/data/t.csv, {moved}/moved_loss.py." in printed
    assert "bit for bit" in printed
    assert "adds 1 trial" in command(moved.rename(tmp_path / "again"), "extend lambda=2").stdout


def test_a_clone_uses_its_own_data_and_code_though_the_original_is_still_there(project, tmp_path):
    command(project, f"{RUN} tracking=none")
    name = newest(project).name
    for words in (["init"], ["add", "."], ["commit", "-m", "all"], ["clone", ".", "../../bob"]):
        git(project, *words)
    clone = tmp_path / "bob"
    for file in ("data/t.csv", "moved_loss.py"):
        (project / file).write_text("raise SystemExit")
    assert "bit for bit" in command(clone, "rerun").stdout
    refused = command(clone, f"predict {name} ../ann/project/data/t.csv --out data/t.csv", 2)
    assert "would overwrite" in refused.stderr
    with (clone / "data/t.csv").open("a") as file:
        file.write("1,1\n")
    assert f"{clone}/data/t.csv differs" in command(clone, f"rerun {name}", status=1).stdout


def test_outputs_that_move_alone_or_lie_outside_the_project_still_find_it(project, tmp_path):
    command(project, f"{RUN} tracking=none")
    shutil.move(project / "outputs", tmp_path / "archive")
    assert "bit for bit" in command(tmp_path, "rerun output_dir=archive").stdout
    command(project, f"{RUN} tracking=none output_dir=../../shared")
    moved = project.rename(tmp_path / "moved")
    assert f"{moved}/data/t.csv" in command(moved, "rerun output_dir=../shared").stdout


def test_the_commit_is_recorded_and_only_what_could_change_a_result_makes_it_dirty(project):
    def state(words="tracking=none"):
        command(project, f"{RUN} {words}")
        return newest(project).manifest["git"]

    git(project, "init")
    assert state() is None  # there is no commit yet
    git(project, "add", "data", "conf")
    git(project, "commit", "-m", "without the code")
    assert state() == {"commit": git(project, "rev-parse", "HEAD"), "dirty": True}
    git(project, "add", ".")
    git(project, "commit", "-m", "all")
    (project / "notes.txt").write_text("untracked, and not read")
    shutil.rmtree(next((project / "outputs/sweeps").iterdir()))
    commit = git(project, "rev-parse", "HEAD")
    assert state() == {"commit": commit, "dirty": False}
    (project / "conf/loss/mine.yaml").write_text("_target_: moved_loss.Mine\n")
    assert state("name=logged") == {"commit": commit, "dirty": True}
    tags = embedded(project / "outputs").get_run(newest(project).manifest["id"]).data.tags
    assert (tags["mlflow.source.git.commit"], tags["git_dirty"]) == (commit, "true")
