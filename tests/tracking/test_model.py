"""The winner as a logged model, through MLflow's own functions and commands."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.tracking._tracking_service.utils import _use_tracking_uri
from numpy.testing import assert_allclose

from pipeline import api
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
            assert loaded.metadata.signature.inputs.input_names() == ["rooms", "size", "town"]
            for rows in (ROWS, ROWS.astype({"town": "category", "rooms": float}).iloc[::-1, ::-1]):
                pd.testing.assert_frame_equal(loaded.predict(rows), sweep.predict(rows))


def test_a_model_of_an_array_takes_an_array(tmp_path):
    X = np.random.default_rng(0).standard_normal((40, 3))
    sweep = api.run("solver=exact", data=X, y=X[:, 0] ** 3, report=False, output_dir=tmp_path)
    assert_allclose(mlflow.pyfunc.load_model(files_of(sweep)).predict(X), sweep.predict(X))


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


def test_the_code_that_it_brings_predicts_by_itself(sweep, tmp_path):
    zipfile.ZipFile(files_of(sweep) / "code/etasweep.zip").extractall(tmp_path)
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["numba", "hydra", "sklearn", "chardet", "threadpoolctl"]))
from pipeline.tracking import pyfunc
assert pyfunc.__file__.startswith({str(tmp_path)!r})
model = pyfunc._load_pyfunc({str(files_of(sweep) / "model.json")!r})
print(model.predict({{"rooms": [2], "size": [1240], "town": ["Oslo"]}})["probability"][0])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    expected = sweep.predict(pd.DataFrame({"rooms": [2], "size": [1240], "town": ["Oslo"]}))
    assert float(printed) == pytest.approx(expected["probability"][0])
