"""`etasweep delete` removes one sweep wholly, and nothing else."""

import os
import pty
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import mlflow
import pytest
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _use_tracking_uri

from pipeline import api
from pipeline.errors import UserError
from pipeline.tracking.receipt import read_receipt
from tests.end_to_end.command import in_process
from tests.tracking.readback import assert_logged_once, embedded, embedded_uri, runs_of
from tests.tracking.server import mlflow_server
from tests.tracking.sweeps import log, make_record, real_model

DATE = "2026-01-01_120000_"


def add(home, name, n=3, uri=None, **changes):
    """A logged sweep with a model, in the folder of this name."""
    record = make_record(home, n, model=real_model(), name=name, **changes)
    record = api.load(record.folder.rename(record.folder.with_name(name)))
    log(record, uri)
    return record


def delete(home, *words, status=0):
    done = in_process(home.parent, "delete", *words, f"output_dir={home}", status=status)
    return done.stdout + done.stderr


def files(folder):
    """Every file's content, but for locks and the database."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return {
        p: p.read_bytes() for p in found if p.suffix not in (".lock", ".db") and p.name != ".lock"
    }


def rows(home):
    with closing(sqlite3.connect(home / "mlflow.db")) as db:
        # But for SQLite's own statistics, and the view of all sweeps.
        return {line for line in db.iterdump() if "sqlite_" not in line and "-all'" not in line}


@pytest.fixture
def home(tmp_path):
    return tmp_path / "outputs"


def test_all_is_as_it_was_before_the_sweep_ran(home):
    kept = add(home, f"{DATE}kept")
    before = files(home), rows(home)
    gone = add(home, f"{DATE}gone", 300)
    embedded(home).delete_run(runs_of(embedded(home), gone, "trial")[0].info.run_id)
    printed = delete(home, "gone", "--yes")
    assert "301 runs, 1 model and its view" in printed and "8 files" in printed
    assert (files(home), rows(home)) == before
    assert not gone.folder.exists()
    assert_logged_once(embedded(home), kept)


def test_a_users_runs_and_models_stay_even_under_the_sweep_and_with_its_id(home):
    gone, client = add(home, f"{DATE}gone"), embedded(home)
    id = gone.manifest["id"]
    tags = [{}, {"sweep_id": id}, {"mlflow.parentRunId": id}, {"role": "trial"}]
    own = [client.create_run("1", tags=each).info.run_id for each in tags]
    client.log_text(own[0], "mine", "note.txt")
    model = client.create_logged_model("1", "mine", own[0])
    client.set_experiment_tag("1", "mlflow.sharedViewState.mine", "{}")
    delete(home, id, "--yes")
    assert {run.info.run_id for run in client.search_runs(["1"])} == set(own)
    assert [file.path for file in client.list_artifacts(own[0])] == ["note.txt"]
    assert [each.model_id for each in client.search_logged_models(["1"])] == [model.model_id]
    views = {key.rpartition(".")[2] for key in client.get_experiment("1").tags}
    assert views == {"mine", "etasweep-all"}


def test_no_link_is_followed(home, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "data.csv").write_text("precious")
    gone, other = add(home, f"{DATE}gone"), add(home, f"{DATE}other")
    artifacts = home / "mlflow-artifacts" / gone.manifest["id"]
    for folder in (gone.folder, artifacts / "artifacts"):
        (folder / "folder").symlink_to(outside)
        (folder / "file").symlink_to(outside / "data.csv")
        (folder / "sweep").symlink_to(other.folder)
    trial = runs_of(embedded(home), gone, "trial")[0].info.run_id
    (home / "mlflow-artifacts" / trial).symlink_to(outside)
    (home / "sweeps" / "latest").symlink_to(other.folder)
    before = files(outside), files(other.folder)
    assert "is a link" in delete(home, "latest", "--yes", status=2)
    delete(home, "gone", "--yes")
    assert (files(outside), files(other.folder)) == before
    assert not gone.folder.exists() and not artifacts.exists()
    assert_logged_once(embedded(home), other)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["twin", "--yes"], "fits 2 sweeps"),
        (["one", "absent", "--yes"], "no sweep 'absent'"),
        (["take", "--yes"], "no sweep 'take'"),
        (["on", "--yes"], "no sweep 'on'"),
        (["*", "--yes"], "no sweep"),
        (["", "--yes"], "no sweep"),
        (["..", "--yes"], "no sweep"),
        (["x' OR '1' = '1", "--yes"], "no sweep"),
        (["--yes"], "Name the sweeps"),
        (["one", "tags.team=a", "--yes"], "no tags.team="),
        (["one"], "Add --yes"),
    ],
)
def test_a_doubtful_command_deletes_nothing(home, words, said):
    for name in ("twin", "twin-2", "one", "take-3"):
        add(home, DATE + name, 1)
    before = files(home), rows(home)
    assert said in delete(home, *words, status=2)
    assert (files(home), rows(home)) == before


def test_a_folder_that_is_more_than_a_sweep_is_left_alone(home, tmp_path):
    sweep = add(home, f"{DATE}one")
    (foreign := home / "sweeps" / "app").mkdir()
    (foreign / "manifest.json").write_text('{"name": "a web app"}')
    shutil.copytree(sweep.folder, tmp_path / "paper")
    make_record(sweep.folder / "outputs")
    before = files(tmp_path)
    artifacts = home / "mlflow-artifacts" / sweep.manifest["id"] / "artifacts"
    for folder in (foreign, tmp_path / "paper", artifacts):
        assert "left alone" in delete(home, folder, "--yes", status=2)
    assert "holds other work" in delete(home, "one", "--yes", status=2)
    assert files(tmp_path) == before


def test_a_running_sweep_is_refused_and_so_is_the_whole_command(home):
    idle, running = add(home, f"{DATE}idle"), add(home, f"{DATE}running")
    with FileLock(running.folder / ".lock"):
        assert "still running" in delete(home, "idle", "running", "--yes", status=2)
    assert_logged_once(embedded(home), idle)
    assert "Deleted 2 sweeps" in delete(home, "idle", "running", idle.folder, "--yes")


def test_a_sweep_cannot_be_deleted_from_its_own_progress(tmp_path):
    class Deleter(api.Observer):
        def started(self, folder):
            with pytest.raises(UserError, match="still running"):
                api.delete(folder)
            self.refused = True

    api.run("eta=0.1", "lambda=1", report=False, output_dir=tmp_path, observer=(own := Deleter()))
    assert own.refused


@pytest.mark.parametrize("source", ["runs:/{run}/model", "models:/{model}", "{location}"])
def test_a_registered_model_is_refused_until_its_version_is_deleted(home, source):
    sweep, client = add(home, f"{DATE}one"), embedded(home)
    (model,) = client.search_logged_models(["1"])
    names = {"run": sweep.manifest["id"], "model": model.model_id}
    with _use_tracking_uri(embedded_uri(home)):
        mlflow.register_model(source.format(**names, location=model.artifact_location), "prices")
    assert "as prices version 1" in delete(home, "one", "--yes", status=2)
    assert_logged_once(client, sweep)
    client.delete_model_version("prices", "1")
    delete(home, "one", "--yes")
    assert not client.search_logged_models(["1"])


def test_an_extension_and_a_rerun_outlive_their_original(home):
    old = api.run("eta=0.1", "lambda=1", "name=old", report=False, output_dir=home)
    extension, rerun = api.extend(old.folder, "lambda=2"), api.rerun(old.folder)
    printed = delete(home, old.name, "--yes")
    assert f"{extension.name} extends it" in printed and f"{rerun.name} is a rerun" in printed
    for sweep in (extension, rerun):
        assert api.resume(sweep.folder).logged.complete
        assert_logged_once(embedded(home), sweep)
        assert api.rerun(sweep.folder, tracking="none").comparison.identical


def test_a_copy_takes_nothing_from_its_original(home, tmp_path):
    sweep = add(home, f"{DATE}one")
    before = files(home), rows(home)
    shutil.copytree(home, tmp_path / "copy")
    delete(tmp_path / "copy", "one", "--yes")
    assert not files(tmp_path / "copy")
    shutil.copytree(sweep.folder, sweep.folder.with_name("backup"))
    assert "Its runs stay" in delete(home, "backup", "--yes")
    assert (files(home), rows(home)) == before


@pytest.mark.parametrize(
    "left", ["no folder", "no folder, by id", "a damaged manifest", "no receipt"]
)
def test_what_is_left_of_a_sweep_can_be_deleted(home, left):
    add(home, f"{DATE}kept")
    before = files(home), rows(home)
    sweep = add(home, f"{DATE}gone")
    if left.startswith("no folder"):
        shutil.rmtree(sweep.folder)
    elif left == "no receipt":
        (sweep.folder / "tracking.json").unlink()
    else:
        (sweep.folder / "manifest.json").write_text("{")
    delete(home, sweep.manifest["id"] if left.endswith("id") else sweep.name, "--yes")
    assert (files(home), rows(home)) == before


def test_a_trials_id_does_not_name_its_sweep(home):
    sweep = add(home, f"{DATE}one")
    trial = runs_of(embedded(home), sweep, "trial")[0].info.run_id
    assert "no sweep" in delete(home, trial, "--yes", status=2)


@pytest.mark.parametrize(("answer", "deleted"), [("\n", False), ("y\n", True)])
def test_at_a_terminal_it_shows_what_would_go_and_asks(home, answer, deleted):
    sweep = add(home, f"{DATE}one")
    ours, theirs = pty.openpty()
    os.write(ours, answer.encode())
    command = [sys.executable, "-m", "pipeline", "delete", sweep.folder]
    subprocess.run(command, stdin=theirs, stdout=theirs, stderr=theirs, check=True, timeout=100)
    shown = os.read(ours, 10_000).decode()
    for end in (ours, theirs):
        os.close(end)
    assert shown.index("4 runs, 1 model") < shown.index("[y/N]")
    assert sweep.folder.exists() != deleted


def test_a_sweep_is_taken_off_a_server_unless_its_model_is_registered(tmp_path):
    with mlflow_server(tmp_path / "server") as server:
        client, home = MlflowClient(server.uri), tmp_path / "outputs"
        gone, kept = (add(home, DATE + name, 2, server.uri) for name in ("gone", "kept"))
        run_id = read_receipt(gone.folder)["run_id"]
        own = client.create_run("1", tags={"sweep_id": gone.manifest["id"]}).info.run_id
        with _use_tracking_uri(server.uri):
            mlflow.register_model(f"runs:/{run_id}/model", "prices")
        assert "registered, as prices version 1" in delete(home, "gone", "--yes", status=2)
        client.delete_model_version("prices", "1")
        assert_logged_once(client, gone)

        assert f"{server.uri}: 3 runs, 1 model" in delete(home, "gone", "--yes")
        assert not gone.folder.exists()
        assert not runs_of(client, gone, "sweep") + runs_of(client, gone, "trial")
        assert client.get_run(own).info.lifecycle_stage == "active"
        assert_logged_once(client, kept)
        (model,) = client.search_logged_models(["1"])
        assert model.source_run_id == read_receipt(kept.folder)["run_id"]
        views = {key.rpartition("-")[2] for key in client.get_experiment("1").tags}
        assert views == {"all", kept.manifest["id"]}
    assert "Nothing was deleted" in delete(home, "kept", "--yes", status=2)
    assert "Deleted 1 sweep." in delete(home, "kept", "tracking=none", "--yes")
