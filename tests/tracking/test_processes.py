"""Kills, races and what the calling process is left with."""

import sqlite3
from contextlib import closing

import psutil

from pipeline.tracking.stores import database
from pipeline.tracking.worker import Worker
from tests.tracking.processes import LOG, contacted, output, start, wait_until
from tests.tracking.readback import assert_logged_once, embedded
from tests.tracking.sweeps import log, make_record


def test_four_sweeps_at_once_follow_a_kill_during_the_first_creation(tmp_path):
    cache, output_dir = tmp_path / "cache", tmp_path / "out"
    records = [make_record(output_dir, 20) for _ in range(4)]
    first = start(LOG, records[0].folder, XDG_CACHE_HOME=cache)
    wait_until(lambda: any(path.stat().st_size for path in cache.rglob("mlflow.db")))
    (child,) = psutil.Process(first.pid).children()
    first.kill()
    first.communicate()
    wait_until(lambda: not alive(child), 10)
    assert not database.exists(output_dir)

    guards = [tmp_path / f"guard-{i}" for i in range(4)]
    processes = [
        start(LOG, record.folder, guard=guard, XDG_CACHE_HOME=cache)
        for record, guard in zip(records, guards, strict=True)
    ]
    assert [output(process) for process in processes] == [""] * 4
    assert not any(map(contacted, guards))
    for record in records:
        assert_logged_once(embedded(output_dir), record)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_kill_in_the_middle_of_logging_doubles_nothing(tmp_path):
    record = make_record(tmp_path, 900)
    with closing(database.open_database(tmp_path)) as connection:
        process = start(LOG, record.folder)
        wait_until(lambda: count(connection, "runs") > 1)
        process.kill()
        process.communicate()
        assert count(connection, "runs") < 901
    log(record)
    undisturbed = tmp_path / "undisturbed"
    log(make_record(undisturbed, 900))
    for table in ("runs", "metrics", "latest_metrics", "params", "tags", "inputs"):
        with (
            closing(sqlite3.connect(tmp_path / "mlflow.db")) as resumed,
            closing(sqlite3.connect(undisturbed / "mlflow.db")) as whole,
        ):
            assert count(resumed, table) == count(whole, table)
            assert count(resumed, "runs WHERE status != 'FINISHED'") == 0


def count(connection, table):
    return connection.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0]


def test_an_unusable_cache_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("a file where a folder should be")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    record = make_record(tmp_path)
    log(record)
    assert_logged_once(embedded(tmp_path), record)


def test_the_calling_process_is_left_as_it_was(tmp_path):
    code = f"""
import os, threading
import pandas, psutil
before = dict(os.environ)
import pipeline.tracking.fetch, pipeline.tracking.ui.serve
{LOG}
assert "mlflow" not in sys.modules
assert dict(os.environ) == before
assert threading.active_count() == 1 and not psutil.Process().children()
"""
    assert output(start(code, make_record(tmp_path).folder)) == ""


def test_the_workers_standard_input_is_not_the_pipe_that_it_listens_on():
    with closing(Worker("builtins:open", 0, "rb")) as standard_input:
        assert standard_input.read() == b""
