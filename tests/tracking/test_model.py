"""The winner as a logged model, through MLflow's own functions and commands."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc import scoring_server
from mlflow.tracking._tracking_service.utils import _use_tracking_uri
from numpy.testing import assert_allclose
from pandas._libs.parsers import STR_NA_VALUES
from scipy import sparse

from pipeline import api
from pipeline.data.reading.spelling import GAPS_TO_PANDAS
from pipeline.tracking.pyfunc import write_model
from pipeline.tracking.stores.database import open_database
from pipeline.tracking.stores.store import NOTE_TAG
from tests.tracking.readback import embedded, embedded_uri, runs_of

ROWS = pd.DataFrame(
    {
        "rooms": np.arange(60) % 7,
        "size": np.where(np.arange(60) % 9, 1234.5 + np.arange(60), np.nan),
        "town": np.resize(["Lyon", "Oslo", "Rome"], 60),
        "sold": np.resize(["yes", "no", "no", "yes", "no"], 60),
    }
)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    home = tmp_path_factory.mktemp("model")
    return api.run("solver=exact", data=ROWS, target="sold", report=False, output_dir=home)


def files_of(sweep):
    (folder,) = sweep.folder.parents[1].glob("mlflow-artifacts/models/*/artifacts")
    return folder


@pytest.mark.filterwarnings("ignore:Column 'size'")
def test_the_parent_and_the_winner_lead_to_one_model_that_takes_the_users_types(sweep):
    home = sweep.folder.parents[1]
    client = embedded(home)
    (model,) = client.search_logged_models(["1"])
    runs = runs_of(client, sweep, "sweep") + runs_of(client, sweep, "trial")
    makers = [run for run in runs if run.outputs.model_outputs]
    assert [run.data.tags.get("winner") for run in makers] == [None, "true"]
    assert {metric.key: metric.value for metric in model.metrics}["test_loss"] == sweep.best[
        "test_loss"
    ]
    with _use_tracking_uri(embedded_uri(home)):
        for uri in (model.model_uri, f"runs:/{sweep.logged.run_id}/model"):
            loaded = mlflow.pyfunc.load_model(uri)
            assert loaded.metadata.metadata["columns"] == ["rooms", "size", "town"]
            for rows in (ROWS, ROWS.astype({"town": "category", "rooms": float}).iloc[::-1, ::-1]):
                pd.testing.assert_frame_equal(loaded.predict(rows), sweep.predict(rows))


def test_a_model_of_an_array_takes_an_array(tmp_path):
    X = np.random.default_rng(0).standard_normal((40, 3))
    keys = "solver=exact", "data.expand=[splines,pairs]"
    sweep = api.run(*keys, data=X, y=X[:, 0] ** 3, report=False, output_dir=tmp_path)
    model = mlflow.pyfunc.load_model(files_of(sweep))
    for form in (np.array, sparse.csr_array, sparse.csc_matrix, pd.DataFrame):
        assert_allclose(model.predict(form(X)), sweep.predict(X))
    body = json.dumps({"inputs": X.tolist()})
    assert_allclose(served(model, body, "application/json"), sweep.predict(X))


def test_it_holds_no_row_and_asks_for_no_package_of_ours(sweep):
    texts = {file.name: file.read_text() for file in files_of(sweep).iterdir() if file.is_file()}
    assert not any("1235.5" in text for text in texts.values())
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        assert "pandas==" in texts[name] and "etasweep" not in texts[name]


@pytest.mark.filterwarnings("ignore:Column 'size'")
def test_mlflows_command_predicts(sweep, tmp_path):
    ROWS.to_csv(tmp_path / "new.csv", index=False)
    words = f"models predict -m runs:/{sweep.logged.run_id}/model -i new.csv -t csv -o out.json"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"MLFLOW_TRACKING_URI": embedded_uri(sweep.folder.parents[1]), "PATH": path}
    command = [sys.executable, "-m", "mlflow", *words.split(), "--env-manager=local"]
    subprocess.run(command, cwd=tmp_path, env=env, check=True, capture_output=True)
    found = pd.DataFrame(json.loads((tmp_path / "out.json").read_text())["predictions"])
    assert_allclose(found["probability"], sweep.predict(ROWS)["probability"])


def test_the_snippet_in_the_ui_works_from_a_moved_store_beside_a_users_own_pipeline(tmp_path):
    sweep = api.run(
        "solver=exact", data=ROWS, target="sold", report=False, output_dir=tmp_path / "a"
    )
    row = {"rooms": [2], "size": [1240], "town": ["Oslo"]}
    expected = sweep.predict(pd.DataFrame(row))["probability"][0]
    home = (tmp_path / "a").rename(tmp_path / "Zoë's runs")
    open_database(home).close()
    client = embedded(home)
    (model,) = client.search_logged_models(["1"])
    notes = model.tags[NOTE_TAG], client.get_run(sweep.logged.run_id).data.tags[NOTE_TAG]
    (snippet,) = {textwrap.dedent(note.partition("To predict:")[2]) for note in notes}
    (work := tmp_path / "work").mkdir()
    (work / "pipeline.py").write_text("mine = True")
    script = f"""
import sys, pipeline
sys.modules.update(dict.fromkeys(["numba", "hydra", "sklearn", "threadpoolctl"]))
rows = {row}
{snippet.replace("mlflow.pyfunc", "found = mlflow.pyfunc")}
assert pipeline.mine
print(found["probability"][0])
"""
    printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=work)
    assert float(printed) == pytest.approx(expected)
    assert [file.name for file in work.iterdir()] == ["pipeline.py"]


def trained_on(run, file, header, line, levels, keys=""):
    """A sweep on this file, and its model as MLflow loads it."""
    rows = [line.format(i % 7, levels[i % 3], i % 7 + 5 * (i % 3) + i % 5) for i in range(42)]
    file.write_text("\n".join([header, *rows]))
    sweep = run(f"solver=exact lambda=0.01 {keys}", data=file, target="y")
    (folder := file.with_name("model")).mkdir()
    write_model(sweep.folder / "model.json", folder, "run", None)
    return sweep, mlflow.pyfunc.load_model(folder)


def served(model, body, content_type):
    answer = scoring_server.invocations(
        body, content_type, model, model.metadata.get_input_schema()
    )
    return pd.DataFrame(json.loads(answer.response)["predictions"])


@pytest.mark.parametrize("header", ["a, b, y", "a ,b ,y", 'a,"b\n(kind)",y', "a,a,y"])
def test_it_takes_its_training_file_whatever_the_header(run, tmp_path, header):
    sweep, model = trained_on(run, file := tmp_path / "t.csv", header, "{},{},{}", "uvw")
    assert_allclose(served(model, file.read_text(), "text/csv"), sweep.predict(file))
    if header != "a,a,y":  # pandas renames the second
        assert_allclose(model.predict(pd.read_csv(file)), sweep.predict(file))


@pytest.mark.parametrize(
    ("header", "line", "levels", "keys"),
    [
        ("a,b,y", "{},{},{}", ["None", "Some", ""], ""),
        ("a,b,y", "{},{},{}", ["NA", "EU", "null"], "data.text=b"),
        ("a,b,y", "{},{},{}", ["01", "1", "1.0"], "data.text=b"),
        ("a,b,y", "{},{},{},", ["3", "1", "2"], ""),
        ("a,b,y", '"{},5",{},{}', ["1.200", "3.400", "2.000"], ""),
        ("a;b;y", "{};{};{}", "uvw", ""),
    ],
)
def test_mlflow_reads_a_csv_file_as_predict_does(run, tmp_path, header, line, levels, keys):
    sweep, model = trained_on(run, file := tmp_path / "t.csv", header, line, levels, keys)
    assert_allclose(served(model, file.read_text(), "text/csv"), sweep.predict(file))
    scoring_server._predict(str(tmp_path / "model"), str(file), tmp_path / "out.json", "csv")
    printed = json.loads((tmp_path / "out.json").read_text())["predictions"]
    assert_allclose(pd.DataFrame(printed), sweep.predict(file))


def test_a_gap_that_may_be_a_label_is_refused_by_every_way_to_predict(run, tmp_path):
    file = tmp_path / "t.csv"
    sweep, model = trained_on(run, file, "a,b,y", "{},{},{}", ["None", "Some", ""])
    for predict in (sweep.predict, model.predict, sweep.to_sklearn().predict):
        with pytest.raises(Exception, match=r"may be the label 'None'|contains NaN"):
            predict(pd.read_csv(file))
        found = predict(pd.read_csv(file, keep_default_na=False))
        assert_allclose(np.ravel(found), sweep.predict(file)["prediction"])
    assert GAPS_TO_PANDAS | {""} == STR_NA_VALUES


@pytest.mark.filterwarnings("ignore:Column 'size'")
def test_it_is_served_every_form_of_json(sweep):
    model, rows = mlflow.pyfunc.load_model(files_of(sweep)), ROWS[:3]
    records = json.loads(rows.to_json(orient="records"))
    bodies = [
        {"dataframe_split": json.loads(rows.to_json(orient="split"))},
        {"dataframe_records": records},
        {"instances": records},
        {"inputs": {name: [record[name] for record in records] for name in rows}},
        {"inputs": records[0]},
    ]
    for body, count in zip(bodies, (3, 3, 3, 3, 1), strict=True):
        found = served(model, json.dumps(body), "application/json")
        assert_allclose(found["probability"], sweep.predict(rows)["probability"][:count])
