"""The store in the output folder."""

import json
import shutil
import sqlite3
from contextlib import closing

import mlflow
import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.data.dataset import load
from pipeline.data.model import Model
from pipeline.data.spec import DataSpec
from pipeline.errors import UserError
from pipeline.results.record import read_record
from pipeline.tracking.fetch import fetch
from pipeline.tracking.receipt import read_receipt
from pipeline.tracking.stores import bulk, database
from pipeline.tracking.ui.view import VIEWS_KEPT
from tests.tracking.processes import wait_until
from tests.tracking.readback import assert_logged_once, embedded, embedded_uri, history, runs_of
from tests.tracking.sweeps import log, make_record, part, tracker


def views(output_dir):
    tags = embedded(output_dir).get_experiment_by_name("etasweep").tags
    return {key: json.loads(value) for key, value in tags.items()}


def state_of(output_dir, record):
    view = views(output_dir)[f"mlflow.sharedViewState.etasweep-{record.manifest['id']}"]
    return json.loads(view["state"])


def test_a_sweep_is_a_parent_with_a_child_per_trial(tmp_path):
    record = make_record(tmp_path, 300)
    with tracker(record) as tracking:
        tracking.log(part(record, range(40)))
        logged = tracking.finish(record)
    assert (logged.run_id, logged.complete, logged.link) == (record.manifest["id"], True, None)
    receipt = {"uri": None, "experiment": "etasweep", "run_id": logged.run_id, "complete": True}
    assert read_receipt(record.folder).items() >= receipt.items()
    client = embedded(tmp_path)
    assert_logged_once(client, record)

    trials = runs_of(client, record, "trial")
    for run, row in zip(trials, record.trials.to_dict("records"), strict=True):
        assert float(run.data.params["eta"]) == run.data.metrics["hp/eta"] == row["eta"]
        assert run.data.params["objective"] == row["objective"]
        assert run.data.tags["outcome"] == row["outcome"]
        assert run.data.metrics.get("val_loss") == (None if row["diverged"] else row["val_loss"])
        assert len(run.info.run_name.removeprefix("winner ")) <= 22
    curve = record.curves.query("trial == 7").set_index("epoch")["objective_value"]
    assert set(history(client, trials[7], "curve/objective")) < set(curve.items())
    assert trials[7].data.metrics["curve/objective"] == curve.iloc[-1]

    parent, best = client.get_run(logged.run_id).data, record.summary["best"]
    assert parent.tags["verdict"] == record.summary["verdict"]
    assert (parent.params["lambda"], parent.metrics["test_loss"]) == ("2", 3.5)
    assert [i for i, run in enumerate(trials) if "winner" in run.data.tags] == [best["trial"]]


def test_lambda_sorts_and_filters_as_a_number(tmp_path):
    log(make_record(tmp_path, 3))
    query = "tags.role = 'trial' AND metrics.`hp/lambda` < 11"
    runs = embedded(tmp_path).search_runs(["1"], query, order_by=["metrics.`hp/lambda`"])
    assert [run.data.params["lambda"] for run in runs] == ["1e-05", "2", "10"]


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, "KILLED"), (OSError, "FAILED")])
def test_an_interrupted_sweep_is_marked_and_can_be_finished_repeatedly(tmp_path, error, status):
    record = make_record(tmp_path)
    with pytest.raises(error), tracker(record) as tracking:
        tracking.log(part(record, range(2)))
        wait_until(lambda: read_receipt(record.folder).get("run_id"))
        client = embedded(tmp_path)
        wait_until(lambda: runs_of(client, record, "trial"))
        raise error
    assert client.get_run(record.manifest["id"]).info.status == status
    assert not read_receipt(record.folder)["complete"]
    log(record)
    finished = client.get_run(record.manifest["id"]).to_dictionary()
    (record.folder / "tracking.json").unlink()
    log(record)
    assert client.get_run(record.manifest["id"]).to_dictionary() == finished
    assert_logged_once(client, record)


def test_a_sweep_without_a_winner_is_logged(tmp_path):
    record = make_record(tmp_path, verdict="Every trial diverged.")
    record.trials[["diverged", "outcome", "score"]] = True, "diverged", np.nan
    record.summary["best"] = record.summary["winners"][0]["best"] = None
    parent = embedded_run(tmp_path, log(record).run_id)
    assert (parent.info.status, parent.data.tags["verdict"]) == (
        "FINISHED",
        "Every trial diverged.",
    )
    assert "val_loss" not in parent.data.metrics


def embedded_run(output_dir, run_id):
    return embedded(output_dir).get_run(run_id)


def test_a_deleted_experiment_stays_deleted_and_blocks_nothing(tmp_path):
    first, second = make_record(tmp_path), make_record(tmp_path)
    log(first)
    client = embedded(tmp_path)
    client.delete_experiment("1")
    for record in (second, first, first):
        log(record)
        assert_logged_once(client, record)
    assert {e.name for e in client.search_experiments()} == {"Default", "etasweep-2"}


@pytest.mark.parametrize("deleted_trials", [0, 1, 4])
def test_deleting_the_parent_and_resuming_leaves_one_run_per_trial(tmp_path, deleted_trials):
    record = make_record(tmp_path, 4)
    parent, client = log(record).run_id, embedded(tmp_path)
    trials = [run.info.run_id for run in runs_of(client, record, "trial")]
    for run_id in (parent, *trials[:deleted_trials]):
        client.delete_run(run_id)
    for _ in range(2):
        log(record)
        assert_logged_once(client, record)
    now = [run.info.run_id for run in runs_of(client, record, "trial")]
    assert now[deleted_trials:] == trials[deleted_trials:]


@pytest.mark.parametrize(
    "uri", ["sqlite:///outputs/mlflow.db", "sqlite+pysqlite:///{}/link/./mlflow.db?timeout=9"]
)
def test_it_is_ours_under_any_spelling_and_the_environment_names_the_experiment(
    tmp_path, monkeypatch, uri
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("outputs")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(tmp_path))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    results = api.run(eta=0.1, lam=1, epochs=5, report=False)
    assert results.logged.run_id == results.manifest["id"]  # only the bulk writer chooses ids
    assert read_receipt(results.folder)["uri"] is None
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "changed since")
    api.rerun()
    names = {e.name for e in embedded(tmp_path / "outputs").search_experiments()}
    assert names == {"Default", "mine"}


def test_a_rerun_links_to_its_original(tmp_path):
    original = log(make_record(tmp_path)).run_id
    rerun = log(make_record(tmp_path, rerun_of=original), experiment="another").run_id
    tags = embedded_run(tmp_path, rerun).data.tags
    assert tags["rerun_of"] == original
    assert f"(#/experiments/1/runs/{original}?" in tags["mlflow.note.content"]


def test_the_newest_views_are_kept_and_a_users_own_stays(tmp_path):
    records = [make_record(tmp_path, 2) for _ in range(VIEWS_KEPT + 2)]
    log(records[0])
    embedded(tmp_path).set_experiment_tag("1", "mlflow.sharedViewState.mine", '{"name": "mine"}')
    for record in records[1:]:
        log(record)
    names = {view["name"] for view in views(tmp_path).values()}
    assert names == {"mine", "All sweeps", *(record.name for record in records[2:])}


def test_a_sweep_has_a_view_from_its_start_until_it_is_deleted(tmp_path):
    record = make_record(tmp_path)
    with tracker(record) as tracking:
        wait_until(lambda: read_receipt(record.folder).get("run_id"))
        assert state_of(tmp_path, record)["orderByKey"] == "metrics.`val_loss`"
        run_id = tracking.finish(record).run_id
    embedded(tmp_path).delete_run(run_id)
    other = make_record(tmp_path)
    log(other)
    assert {view["name"] for view in views(tmp_path).values()} == {"All sweeps", other.name}


@pytest.mark.parametrize(
    "keys",
    [
        "experiment=overview",
        "data=diabetes,breast_cancer",
        "solver=sgd",
        "experiment=initialization",
    ],
)
def test_the_first_screen_leads_with_the_winners_and_has_every_outcome(tmp_path, keys):
    record = api.run(keys, report=False, output_dir=tmp_path)
    state, trials = state_of(tmp_path, record), record.trials
    shown = embedded(tmp_path).search_runs(
        ["1"], state["searchFilter"], order_by=[state["orderByKey"]]
    )
    assert len(shown) == min(len(trials), 100)
    assert all("rank" in run.data.metrics for run in shown)
    assert {run.data.tags["outcome"] for run in shown} == set(trials["outcome"])
    winners = {each["best"]["trial"] for each in record.summary["winners"] if each["best"]}
    assert {int(run.data.tags["trial"]) for run in shown[: len(winners)]} == winners
    assert sum(run.info.run_name.startswith("winner ") for run in shown) == len(winners)
    assert len({run.info.run_id[:5] for run in shown}) > 0.95 * len(shown)
    if "overview" in keys:
        assert all(run.data.params["objective"] in run.info.run_name[:22] for run in shown)


def test_a_later_report_reaches_the_run_unless_that_was_deleted(tmp_path):
    record = api.run("eta=0.1", "lambda=1", report=False, output_dir=tmp_path)
    client, run_id = embedded(tmp_path), record.logged.run_id
    api.report(record.folder)
    assert {"report.html", "figures"} <= {file.path for file in client.list_artifacts(run_id)}
    assert "[Report]" in client.get_run(run_id).data.tags["mlflow.note.content"]
    assert len(client.search_logged_models(["1"])) == 1
    client.delete_run(run_id)
    api.report(record.folder)
    assert not runs_of(client, record, "sweep")


def test_tables_of_another_shape_are_written_through_the_client(tmp_path):
    with closing(database.open_database(tmp_path)) as connection:
        assert bulk.knows(connection)
        connection.execute("ALTER TABLE metrics ADD COLUMN added_later TEXT")
        assert not bulk.knows(connection)
    record = make_record(tmp_path, 3)
    run = embedded_run(tmp_path, log(record).run_id)
    assert run.info.run_id != record.manifest["id"]  # the client cannot choose an id
    assert run.info.artifact_uri.startswith(tmp_path.as_uri())
    assert_logged_once(embedded(tmp_path), record)


def test_a_locked_store_warns_once_and_is_caught_up_later(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_SECONDS", 0.1)
    record, warnings = make_record(tmp_path), []
    with closing(database.open_database(tmp_path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with tracker(record, warnings=warnings) as tracking:
            tracking.log(part(record, range(2)))
            logged = tracking.finish(record)
    assert not logged.complete and "locked" in logged.problem
    assert len(warnings) == 1 and "etasweep resume" in warnings[0]
    log(record)
    assert_logged_once(embedded(tmp_path), record)


def test_a_damaged_store_is_reported_and_left_alone(tmp_path):
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    record = make_record(tmp_path)
    with tracker(record) as tracking:
        assert "not a database" in tracking.finish(record).problem
    assert (tmp_path / "mlflow.db").read_text() == "not a database" * 100


def test_the_record_comes_back_from_a_trials_run(tmp_path):
    record = make_record(tmp_path)
    for name in ("batches/0/trials.parquet", ".lock", "figures/zoom.png"):
        (record.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (record.folder / name).touch()
    log(record)
    shutil.rmtree(record.folder)
    trial = runs_of(embedded(tmp_path), record, "trial")[0].info.run_id
    folder = fetch(trial, tmp_path, None, tmp_path / "fetched")
    pd.testing.assert_frame_equal(read_record(folder).trials, record.trials)
    assert (folder / "figures/zoom.png").exists()
    assert not (folder / "batches").exists() and not list(folder.rglob(".*"))


def test_fetch_refuses_what_is_no_finished_sweep(tmp_path):
    into = tmp_path / "fetched"
    with pytest.raises(UserError, match="no run 'abc'"):
        fetch("abc", tmp_path, None, into)
    assert not list(tmp_path.iterdir())
    record = make_record(tmp_path)
    with tracker(record):
        wait_until(lambda: read_receipt(record.folder).get("run_id"))
    with pytest.raises(UserError, match="etasweep resume"):
        fetch(record.manifest["id"], tmp_path, None, into)
    with pytest.raises(UserError, match="not etasweep's"):
        fetch(embedded(tmp_path).create_run("0").info.run_id, tmp_path, None, into)


@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_a_moved_folder_serves_its_model_and_leaves_the_old_place_alone(tmp_path, transfer):
    rows = pd.DataFrame({"size": [1.0, 2, 3, 5], "town": list("abab"), "price": [1.0, 4, 2, 8]})
    rows.to_csv(tmp_path / "houses.csv", index=False)
    spec = DataSpec(path=str(tmp_path / "houses.csv"), target="price", test_fraction=0)
    encoder = load(spec).encoder
    weights = np.array([{"size": 2.0, "town=b": 10.0}.get(f, 0.0) for f in encoder.features])
    model = Model(encoder, weights, 1.0, np.zeros(len(weights)), "identity")
    old, new = tmp_path / "old", tmp_path / "a b%41?c#é"
    run_id = log(make_record(old, model=model.to_json())).run_id
    with mlflow.tracking._tracking_service.utils._use_tracking_uri(embedded_uri(old)):
        mlflow.register_model(f"runs:/{run_id}/model", "houses")
    transfer(old, new)
    before = {path: path.stat().st_mtime_ns for path in old.rglob("*")}

    later = log(make_record(new)).run_id
    assert (fetch(run_id, new, None, tmp_path / "fetched") / "model.json").exists()
    assert {path: path.stat().st_mtime_ns for path in old.rglob("*")} == before
    shutil.rmtree(old, ignore_errors=True)
    for run in (run_id, later):
        assert "report.html" in [file.path for file in embedded(new).list_artifacts(run)]
    with mlflow.tracking._tracking_service.utils._use_tracking_uri(embedded_uri(new)):
        loaded = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    assert loaded.predict(rows[["town", "size"]])["prediction"].tolist() == [3, 15, 7, 21]
    with closing(sqlite3.connect(new / "mlflow.db")) as connection:
        assert old.as_uri() not in "".join(connection.iterdump())

    plain = new.rename(tmp_path / "a é")  # MLflow's registry takes ? and # in a path for a URI's
    database.open_database(plain).close()
    with mlflow.tracking._tracking_service.utils._use_tracking_uri(embedded_uri(plain)):
        loaded = mlflow.pyfunc.load_model("models:/houses/1")
    assert loaded.predict(rows[["town", "size"]])["prediction"].tolist() == [3, 15, 7, 21]


def test_a_sweep_of_an_earlier_release_gets_its_colours_once_and_then_the_users_stay(tmp_path):
    record = make_record(tmp_path)
    run_id, client = log(record).run_id, embedded(tmp_path)
    trial = runs_of(client, record, "trial")[-1]
    client.set_tag(trial.info.run_id, "mlflow.runColor", "#123456")
    log(record)
    assert client.get_run(trial.info.run_id).data.tags["mlflow.runColor"] == "#123456"
    client.set_tag(run_id, "ranked", "true")
    log(record)
    assert client.get_run(trial.info.run_id).data.tags == trial.data.tags


def test_the_best_of_each_value_is_charted_among_hundreds_of_trials(tmp_path):
    keys = "solver=momentum solver.beta=0,0.3,0.6,0.9 penalty=l2,l1 lambda=0.01,0.1,1,10"
    record = api.run(
        *keys.split(),
        "eta=0.01..0.4:12",
        "zoom=none",
        "epochs=50",
        report=False,
        output_dir=tmp_path,
    )
    shown = embedded(tmp_path).search_runs(["1"], state_of(tmp_path, record)["searchFilter"])
    trials = record.trials
    charted = trials["trial"].isin(int(run.data.tags["trial"]) for run in shown)
    assert len(trials) > 300 and charted.sum() == 100
    for _, own in trials.groupby("penalty"):
        assert own["score"][charted].min() == pytest.approx(own["score"].min(), rel=1e-4)
    assert {facts["trial"] for facts in record.summary["step_sizes"]} <= {*trials["trial"][charted]}
