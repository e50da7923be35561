"""Stores of another MLflow version. Alembic builds the older one."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy
from alembic import command
from mlflow.store.db import utils

from pipeline.errors import UserError
from pipeline.tracking.address import parse
from pipeline.tracking.fetch import fetch
from pipeline.tracking.stores import database
from pipeline.tracking.ui.serve import serve
from tests.tracking.processes import LOG, output, start, wait_until
from tests.tracking.readback import assert_logged_once, embedded, embedded_uri
from tests.tracking.sweeps import make_record, tracker

MLFLOW_3_18 = "f4a9b2c7d1e6"


@pytest.fixture(scope="module")
def older(tmp_path_factory):
    folder = tmp_path_factory.mktemp("older")
    engine = sqlalchemy.create_engine(embedded_uri(folder))
    utils.InitialBase.metadata.create_all(engine)
    command.upgrade(utils._get_alembic_config(embedded_uri(folder)), MLFLOW_3_18)
    engine.dispose()
    change(
        folder,
        """INSERT INTO experiments (experiment_id, name, lifecycle_stage)
        VALUES (0, 'Default', 'active');
        INSERT INTO experiment_tags VALUES ('mlflow.note.content', 'my note', 0);
        INSERT INTO registered_models (name, description) VALUES ('houses', 'my model')""",
    )
    return folder


def change(folder, script):
    with closing(sqlite3.connect(folder / "mlflow.db")) as connection:
        connection.executescript(script)


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def problem(record, uri=None):
    warnings = []
    with tracker(record, uri, warnings) as tracking:
        assert not tracking.finish(record).complete
    (warning,) = warnings
    return warning


def test_anothers_older_store_is_not_touched_by_a_sweep_the_ui_or_a_fetch(tmp_path, older):
    before, uri = (older / "mlflow.db").read_bytes(), embedded_uri(older)
    record = make_record(tmp_path)
    assert "mlflow db upgrade" in problem(record, f"{uri}?password=mlflow")
    with pytest.raises(UserError, match="mlflow db upgrade"):
        serve(tmp_path, record.folder, 0, print)
    with pytest.raises(UserError, match="mlflow db upgrade"):
        fetch("a" * 32, tmp_path, parse(uri), tmp_path / "fetched")
    assert (older / "mlflow.db").read_bytes() == before


def test_nor_is_one_that_mlflow_made_in_the_output_folder(tmp_path, older):
    shutil.copy(older / "mlflow.db", tmp_path)
    change(tmp_path, f"UPDATE experiments SET artifact_location = '{tmp_path}/mlruns/0'")
    before = dump(tmp_path / "mlflow.db")
    assert "mlflow db upgrade" in problem(make_record(tmp_path))
    assert dump(tmp_path / "mlflow.db") == before


def test_a_database_of_other_tables_gets_none_of_mlflows(tmp_path):
    change(tmp_path, "CREATE TABLE customers (name)")
    before = dump(tmp_path / "mlflow.db")
    assert "not MLflow's" in problem(make_record(tmp_path / "outputs"), embedded_uri(tmp_path))
    assert dump(tmp_path / "mlflow.db") == before


def test_ours_is_backed_up_and_migrated_once_despite_a_kill_and_a_rival(tmp_path, older):
    shutil.copy(older / "mlflow.db", tmp_path)
    before, backup = dump(older / "mlflow.db"), tmp_path / f"mlflow.db.{MLFLOW_3_18}.backup"
    records = [make_record(tmp_path, 2) for _ in range(2)]
    with start(LOG, records[0].folder) as killed:
        wait_until(lambda: backup.exists() and list(tmp_path.glob(".*.backup")))
        killed.kill()
    assert dump(tmp_path / "mlflow.db") == before

    printed = [output(process) for process in [start(LOG, record.folder) for record in records]]
    assert "".join(printed).count(str(backup)) == 1
    assert dump(backup) == before and not list(tmp_path.glob(".*.backup*"))
    client = embedded(tmp_path)
    assert client.get_experiment("0").tags == {"mlflow.note.content": "my note"}
    assert client.get_registered_model("houses").description == "my model"
    for record in records:
        assert_logged_once(client, record)


def test_ours_from_a_newer_mlflow_is_said_to_be_so(tmp_path):
    database.open_database(tmp_path).close()
    change(tmp_path, "UPDATE alembic_version SET version_num = 'not_yet_made'")
    before = dump(tmp_path / "mlflow.db")
    with pytest.raises(UserError, match=r"newer MLflow.*upgrade mlflow`\.$"):
        serve(tmp_path, tmp_path, 0, print)
    assert dump(tmp_path / "mlflow.db") == before
