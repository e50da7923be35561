"""Sweeps that are killed, crowded or out of disk."""

import os
import resource
import signal
import sqlite3
from contextlib import ExitStack, closing

import pytest

from pipeline import api
from pipeline.errors import UserError
from tests.end_to_end.command import assert_same_tables, etasweep, in_process, running, sweeps
from tests.tracking.processes import wait_until
from tests.tracking.readback import assert_logged_once, embedded

SWEEP = ["batch_trials=4", "zoom.rounds=2", "validation.folds=3"]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return api.run(
        *SWEEP, tracking="none", report=False, output_dir=tmp_path_factory.mktemp("calm")
    )


def exists(cwd, pattern):
    return lambda: any(cwd.glob(f"outputs/sweeps/[!.]*/{pattern}"))


def some_trials_logged(cwd):
    def check():
        if not (cwd / "outputs/mlflow.db").exists():
            return False
        with closing(sqlite3.connect(cwd / "outputs/mlflow.db")) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0] > 1

    return check


@pytest.mark.parametrize(
    "moment",
    [
        "creation",
        "manifest.json",
        "logging",
        "batches/00007",
        "curves.parquet",
        "tables",
    ],
)
def test_resume_after_kill_9_ends_as_an_undisturbed_sweep(tmp_path, undisturbed, moment):
    words = ["run", *SWEEP, f"report={moment in ('tables', 'curves.parquet')}"]
    # With an empty cache, MLflow is still creating its database when the first batch is done.
    env = os.environ | ({"XDG_CACHE_HOME": str(tmp_path / "cache")} if moment == "creation" else {})
    reached = {
        "creation": exists(tmp_path, "batches/00001"),
        "logging": some_trials_logged(tmp_path),
    }
    with running(tmp_path, *words, env=env) as process:
        wait_until(reached.get(moment, exists(tmp_path, moment)), 120, process)
    assert process.returncode == -signal.SIGKILL
    (folder,) = sweeps(tmp_path)
    finished = {p: p.stat().st_mtime_ns for p in folder.glob("batches/*/trials.parquet")}

    class Watcher(api.Observer):
        def progress(self, round, done, total):
            assert all(path.stat().st_mtime_ns == written for path, written in finished.items())

    results = api.resume(folder, observer=Watcher())
    assert_same_tables(folder, undisturbed)
    assert_logged_once(embedded(tmp_path / "outputs"), results)
    assert (folder / "report.html").exists() == ("report=True" in words)
    assert {path.name for path in folder.rglob(".*")} <= {".lock"}


def test_ctrl_c_prints_the_command_that_finishes_the_sweep(tmp_path, undisturbed):
    with running(tmp_path, "run", *SWEEP, "report=false") as process:
        wait_until(exists(tmp_path, "batches/00001"), 120, process)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(UserError, match="still running"):
            api.resume(output_dir=tmp_path / "outputs")
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        printed = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert "Traceback" not in printed
    assert "unfinished" in in_process(tmp_path, "list").stdout
    in_process(tmp_path, *printed.partition("etasweep ")[2].split())
    assert_same_tables(sweeps(tmp_path)[0], undisturbed)
    assert_logged_once(embedded(tmp_path / "outputs"), api.load(sweeps(tmp_path)[0]))


def test_four_sweeps_started_at_once_in_an_empty_folder_all_complete(tmp_path, undisturbed):
    with ExitStack() as stack:
        four = [
            stack.enter_context(running(tmp_path, "run", *SWEEP, "report=false")) for _ in range(4)
        ]
        assert [process.wait(timeout=120) for process in four] == [0] * 4
    assert len(sweeps(tmp_path)) == 4
    for folder in sweeps(tmp_path):
        assert_same_tables(folder, undisturbed)
        assert_logged_once(embedded(tmp_path / "outputs"), api.load(folder))


def test_a_disk_that_takes_no_more_gives_a_message_and_loses_nothing(tmp_path, undisturbed):
    earlier = api.run(
        "eta=0.1", "lambda=1", report=False, output_dir=tmp_path / "outputs", name="a"
    )

    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    words = "run", *SWEEP, "report=false", "name=b"
    done = etasweep(tmp_path, *words, status=2, preexec_fn=small_files_only)
    assert "Cannot write to" in done.stderr
    assert "etasweep resume" in done.stderr
    assert_same_tables(earlier.folder, earlier)
    results = api.resume(output_dir=tmp_path / "outputs")
    assert_same_tables(results.folder, undisturbed)
    for sweep in (earlier, results):
        assert_logged_once(embedded(tmp_path / "outputs"), sweep)


def test_an_output_folder_that_cannot_be_made_gives_a_message(tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write to" in in_process(tmp_path, "run", "output_dir=file/x", status=2).stderr
