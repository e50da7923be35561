"""A tracking server, through MLflow's public client."""

import os
import shutil
import signal
import time
from contextlib import ExitStack
from dataclasses import replace

import mlflow
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.entities import Metric
from mlflow.tracking._tracking_service.utils import _use_tracking_uri

from pipeline import api
from pipeline.results.record import read_record
from pipeline.tracking import tracker as tracker_module
from pipeline.tracking.address import parse
from pipeline.tracking.fetch import fetch
from pipeline.tracking.receipt import read_receipt
from pipeline.tracking.ui.serve import serve
from tests.end_to_end.command import assert_same_tables, etasweep, in_process, running, sweeps
from tests.tracking.processes import LOG_TO, contacted, output, start, wait_until
from tests.tracking.readback import assert_logged_once, embedded, history, runs_of
from tests.tracking.server import free_port, mlflow_server, proxy_for
from tests.tracking.sweeps import log, make_record, part, real_model, tracker

PASSWORD = "s3cr%2Ft"
ODD_EXPERIMENT = 'it\'s "ours" %_ é'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def server(folder):
    with mlflow_server(folder) as started:
        yield started


@pytest.fixture(scope="module")
def odd(tmp_path_factory, server):
    """A sweep full of awkward text, logged with a password by a process of its own."""
    output_dir = tmp_path_factory.mktemp("out")
    uri = server.uri.replace("//", f"//ann:{PASSWORD}@")
    constants = {"a=[1]": "x' OR 1=1 --", "a,[1]": "é" * 7000, "../up": None, "nul": "a\0b"}
    record = make_record(
        output_dir, 4, "v" * 9000, real_model(), name="it's <b>", constants=constants
    )
    code = LOG_TO.format(uri=uri, experiment=ODD_EXPERIMENT)
    code += "print(logged, 'mlflow' in sys.modules)"
    (output_dir / "printed").write_text(
        output(start(code, record.folder, guard=output_dir / "guard"))
    )
    return record


def contents(client, run):
    """All but the ids, which only the bulk writer can choose, and the links made of them."""
    tags = dict(run.data.tags)
    tags.pop("mlflow.parentRunId", None)
    note = tags.pop("mlflow.note.content", "")
    tags["note"] = len(note.replace(client.tracking_uri, ""))
    metrics = {
        key: sorted(
            (m.step, m.value, m.timestamp) for m in client.get_metric_history(run.info.run_id, key)
        )
        for key in run.data.metrics
    }
    info = run.info
    described = (info.run_name, info.status, info.start_time, info.user_id, info.lifecycle_stage)
    inputs = [entry.to_dictionary() for entry in run.inputs.dataset_inputs]
    files = sorted(file.path for file in client.list_artifacts(info.run_id))
    models = [client.get_logged_model(made.model_id) for made in run.outputs.model_outputs]
    files += [(m.name, m.status, m.params, {(x.key, x.value) for x in m.metrics}) for m in models]
    return described, tags, run.data.params, run.data.metrics, metrics, inputs, files


def test_both_writers_read_back_the_same(tmp_path, odd, server):
    copy = replace(odd, folder=tmp_path / "sweeps" / "copy")
    shutil.copytree(odd.folder, copy.folder)
    log(copy, experiment=ODD_EXPERIMENT)
    clients = MlflowClient(server.uri), embedded(tmp_path)
    through_client, in_bulk = (
        [contents(client, run) for role in ("sweep", "trial") for run in runs_of(client, odd, role)]
        for client in clients
    )
    assert len(in_bulk) == 5
    assert in_bulk == through_client
    assert "x' OR 1=1 --" in in_bulk[1][2].values()
    assert all(client.get_experiment_by_name(ODD_EXPERIMENT) for client in clients)


def test_nothing_but_the_server_is_contacted_and_no_file_holds_the_password(odd, server, folder):
    output_dir = odd.folder.parents[1]
    assert contacted(output_dir / "guard") == {"127.0.0.1"}
    assert (output_dir / "printed").read_text().endswith("problem=None) False\n")
    assert read_receipt(odd.folder)["uri"] == server.uri.replace("//", "//***@")
    assert not (output_dir / "mlflow.db").exists()
    files = [path for root in (output_dir, folder) for path in root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cr" in path.read_bytes()]


def test_the_ui_command_points_to_the_server(odd, server):
    links = []
    serve(odd.folder.parents[1], odd.folder, 0, links.append)
    (link,) = links
    assert link.startswith(f"{server.uri}/#/experiments/") and odd.manifest["id"] in link


def test_the_record_comes_back_from_a_run_id_alone(tmp_path, odd, server):
    run_id = read_receipt(odd.folder)["run_id"]
    fetched = read_record(fetch(run_id, tmp_path, parse(server.uri), tmp_path / "fetched"))
    pd.testing.assert_frame_equal(fetched.trials, odd.trials)
    assert fetched.manifest == odd.manifest


def test_ctrl_c_ends_the_parent_promptly_and_leaves_no_run_running(tmp_path, server):
    record, client = make_record(tmp_path, 500), MlflowClient(server.uri)
    process = start(LOG_TO.format(uri=server.uri, experiment="interrupted"), record.folder)
    wait_until(lambda: runs_of(client, record, "trial"))
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    assert "KeyboardInterrupt" in process.communicate(timeout=10)[0]
    assert [run.info.status for run in runs_of(client, record, "sweep")] == ["KILLED"]
    assert {run.info.status for run in runs_of(client, record, "trial")} == {"FINISHED"}


def test_a_server_without_logged_models_gets_the_model_among_the_artifacts(tmp_path, server):
    client = MlflowClient(server.uri)
    with proxy_for(server, "/logged-models", "/runs/outputs") as uri:  # as MLflow 2 is
        keys = "solver=exact", "lambda=1", "report=false", f"output_dir={tmp_path}"
        record = api.run(*keys, tracking__uri=uri)
    parent = client.get_run(record.logged.run_id)
    assert record.logged.complete and parent.info.status == "FINISHED"
    assert "summary.json" in [file.path for file in client.list_artifacts(parent.info.run_id)]
    assert f"set_tracking_uri({uri!r})" in parent.data.tags["mlflow.note.content"]
    with _use_tracking_uri(server.uri):
        model = mlflow.pyfunc.load_model(f"runs:/{parent.info.run_id}/model")
    rows = pd.DataFrame(1.0, range(2), model.metadata.metadata["columns"])
    pd.testing.assert_frame_equal(model.predict(rows), record.predict(rows))


def test_a_server_that_cannot_search_models_gets_one_however_often_it_is_sent(tmp_path, server):
    record, client = make_record(tmp_path, 2, "v", real_model()), MlflowClient(server.uri)
    with proxy_for(server, "/logged-models/search") as uri:
        for _ in range(2):
            with tracker(record, uri, []) as tracking:
                assert tracking.finish(record).complete
    (parent,) = runs_of(client, record, "sweep")
    models = client.search_logged_models([parent.info.experiment_id])
    assert [m.status for m in models if m.source_run_id == parent.info.run_id] == ["READY"]


def test_a_server_that_is_down_at_the_start_is_reported_within_seconds(tmp_path):
    record, warnings = make_record(tmp_path), []
    with tracker(record, f"http://127.0.0.1:{free_port()}", warnings) as tracking:
        wait_until(lambda: warnings, 20)
        started = time.monotonic()
        logged = tracking.finish(record)
        assert time.monotonic() - started < 1
    assert (logged.run_id, logged.complete) == (None, False)
    assert len(warnings) == 1 and "Connection refused" in warnings[0]
    assert read_receipt(record.folder)["complete"] is False


def test_a_server_that_goes_away_midway_gets_the_rest_later(tmp_path, server, monkeypatch):
    monkeypatch.setattr(tracker_module, "RETRY_SECONDS", 0)
    record, warnings, client = make_record(tmp_path), [], MlflowClient(server.uri)
    port, stack = free_port(), ExitStack()
    uri = stack.enter_context(proxy_for(server, port=port))
    with stack, tracker(record, uri, warnings) as tracking:
        tracking.log(part(record, range(2)))
        wait_until(lambda: len(runs_of(client, record, "trial")) == 2)
        # What a crash and a repeated request leave: a half-written run, and a twin.
        first = runs_of(client, record, "trial")[0]
        experiment, start_time = first.info.experiment_id, first.info.start_time
        client.create_run(experiment, tags=first.data.tags)
        half = client.create_run(experiment, tags=first.data.tags | {"trial": "2"})
        client.log_batch(half.info.run_id, [Metric("diverged", 0, start_time, 0)])
        stack.close()
        tracking.log(part(record, range(2, 4)))
        wait_until(lambda: warnings, 20)
        stack.enter_context(proxy_for(server, port=port))
        assert tracking.finish(record).complete
        assert len(warnings) == 1
        assert_logged_once(client, record)
        assert runs_of(client, record, "trial")[2].info.run_id == half.info.run_id
        assert history(client, half, "curve/objective")[0] == (0, 2)


def test_a_sweep_outlives_its_server_and_resume_logs_the_rest(
    tmp_path, server, folder, monkeypatch
):
    """This ends the shared server, so it stands after the other tests that use it."""
    few = "eta=0.1/L,1/L,3/L", "lambda=0.01,0.1,1,10", "batch_trials=2", "epochs=20"
    undisturbed = api.run(*few, tracking="none", report=False, output_dir=tmp_path / "calm")
    uri, client = server.uri.replace("//", "//me:s3cret@"), MlflowClient(server.uri)
    words = ["run", *few, f"tracking.uri={uri}", "tracking.experiment=outlived", "report=false"]
    experiment = client.create_experiment("outlived")
    with running(tmp_path, *words, "name=midway") as process:
        wait_until(lambda: len(client.search_runs([experiment])) > 2, 120, process)
        server.kill()
        midway = "".join(process.communicate(timeout=60))
    assert process.returncode == 0
    started = time.monotonic()
    down = etasweep(tmp_path, *words, "name=down")
    assert time.monotonic() - started < 60  # MLflow's own retries take four minutes
    for printed in (down.stdout + down.stderr, midway):
        assert "Cannot log to MLflow" in printed
        assert undisturbed.verdict.splitlines()[0] in printed
        assert "s3cret" not in printed
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with mlflow_server(folder, server.port):
        for sweep in sweeps(tmp_path):
            in_process(tmp_path, "resume", sweep)
            assert_same_tables(sweep, undisturbed)
            assert_logged_once(client, api.load(sweep))
    files = [path for root in (tmp_path, folder) for path in root.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cret" in path.read_bytes()]


def test_a_server_that_asks_for_a_login_gets_the_sweep_and_its_later_report(tmp_path, monkeypatch):
    with mlflow_server(tmp_path / "server", password="p@ss word 1234") as server:
        keys = "eta=0.1", "lambda=1", "report=false", f"output_dir={tmp_path}"
        with pytest.warns(UserWarning, match="Cannot log to MLflow.*(401|not authenticated)"):
            assert not api.run(*keys, tracking__uri=server.uri).logged.complete
        uri = server.uri.replace("//", "//admin:p%40ss%20word%201234@")
        record = api.run(*keys, tracking__uri=uri)
        with pytest.warns(UserWarning, match="did not reach MLflow"):
            api.report(record.folder)
        api.report(record.folder, tracking__uri=uri)
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "p@ss word 1234")
        client = MlflowClient(server.uri)
        assert_logged_once(client, record)
        assert "report.html" in [file.path for file in client.list_artifacts(record.logged.run_id)]
        (model,) = client.search_logged_models(
            [client.get_experiment_by_name("etasweep").experiment_id]
        )
        assert model.status == "READY"
