import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.errors import UserError
from pipeline.results.compare import compare
from pipeline.results.schema import FORMAT_VERSION
from tests.end_to_end.command import etasweep, in_process

STORED = Path(__file__).parents[1] / "results" / "format_1"


@pytest.fixture
def table(tmp_path):
    X = np.random.default_rng(0).standard_normal((60, 3))
    pd.DataFrame(X @ np.triu(np.ones((3, 3))), columns=list("aby")).to_csv(
        tmp_path / "t.csv", index=False
    )
    return tmp_path / "t.csv"


@pytest.mark.threaded
@pytest.mark.parametrize(
    "keys",
    [
        "experiment=overview",
        "data=breast_cancer penalty=l1,l2 solver=exact batch_trials=20",
        "solver=sgd solver.batch_size=1,16 seed=0,1 epochs=5 zoom.rounds=1",
        "data=synthetic data.source.rows=30000 loss=huber eta=1/L epochs=5 zoom=none",
    ],
)
def test_a_rerun_is_the_same_bit_for_bit_from_another_folder_on_one_thread(run, tmp_path, keys):
    original = run(keys)
    (tmp_path / "elsewhere").mkdir()
    one = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    assert (
        "bit for bit" in etasweep(tmp_path / "elsewhere", "rerun", original.folder, env=one).stdout
    )
    assert api.load(output_dir=tmp_path / "outputs").manifest["rerun_of"] == original.manifest["id"]


@pytest.mark.parametrize("keys", ["solver=exact", "solver=sgd eta=0.1/L lambda=0.01 epochs=5"])
def test_a_kernel_from_the_cache_gives_the_bits_that_it_gave_when_just_compiled(tmp_path, keys):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    words = f"data=breast_cancer penalty=l1 tracking=none report=false {keys}".split()
    etasweep(tmp_path, "run", *words, env=env)
    assert any((tmp_path / "kernels").rglob("*.nbc"))
    assert "bit for bit" in etasweep(tmp_path, "rerun", env=env).stdout


def test_a_config_edited_during_or_after_a_sweep_changes_nothing(run, tmp_path):
    config = tmp_path / "conf" / "validation" / "kfold.yaml"
    config.parent.mkdir(parents=True)
    config.write_text("folds: 3")

    class Editor(api.Observer):
        def started(self, folder):
            config.write_text("folds: 4")

    original = run(config_dir=tmp_path / "conf", observer=Editor())
    assert set(original.trials["score_folds"].map(len)) == {3}
    assert api.rerun(original.folder).comparison.identical


def test_moved_data_can_be_pointed_to_and_changed_data_is_named(run, table, tmp_path):
    run(data=table, target="y")
    moved = table.rename(tmp_path / "moved.csv")
    assert "data.path=FILE" in in_process(tmp_path, "rerun", status=2).stderr
    assert "bit for bit" in in_process(tmp_path, "rerun", "data.path=moved.csv").stdout
    (pd.read_csv(moved) * [1, 1, 1 + 1e-12]).to_csv(moved, index=False)
    printed = in_process(tmp_path, "rerun", status=1).stdout
    assert "Not reproduced" in printed
    assert "Cause: the data's fingerprint" in printed


@pytest.mark.parametrize(("error", "reproduced"), [(1e-13, True), (1e-3, False)])
def test_a_difference_is_measured_and_its_cause_named(run, error, reproduced):
    original = run("eta=0.1 lambda=0.1,1")
    manifest = original.manifest | {
        "environment": original.manifest["environment"] | {"numpy": "9"}
    }
    weights = original.weights.assign(weight=original.weights["weight"] * (1 + error))
    comparison = compare(original, replace(original, weights=weights, manifest=manifest))
    assert (comparison.identical, comparison.reproduced) == (False, reproduced)
    assert f"weights, by up to {error:.2g}" in str(comparison)
    assert f"numpy was {np.__version__} and is now 9" in str(comparison)
    assert ("to rounding" in str(comparison)) == reproduced


def test_the_stored_sweep_of_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "outputs" / "sweeps" / "format_1")
    stored = api.load(folder)
    assert stored.trials["outcome"].tolist() == ["converged", "diverged"] * 2
    weights = stored.weights[stored.weights["trial"] == stored.best["trial"]]["weight"]
    assert stored.predict(np.ones((1, 10)))["prediction"][0] == pytest.approx(weights.sum())
    assert "The winner is trial" in api.report(folder).read_text()
    assert api.resume(folder, tracking="mlflow").logged.complete
    assert api.rerun(folder, report=False).comparison.reproduced


@pytest.mark.parametrize("name", ["logistic_lasso", "sgd", "text"])
def test_other_kinds_of_sweep_of_format_1_predict_report_and_are_reproduced(tmp_path, name):
    folder = shutil.copytree(f"{STORED}_{name}", tmp_path / "outputs" / "sweeps" / name)
    i = np.arange(60)
    towns = np.array(["Lyon", "Oslo", None])[i % 3]
    rows = pd.DataFrame({"size": i % 7 * 1.5, "town": towns, "y": i % 7 + 2.0 * (i % 3) + i % 2})
    again = api.rerun(folder, data=rows if name == "text" else None)
    assert again.comparison.reproduced
    stored, new = api.load(folder), rows if name == "text" else np.eye(4)
    pd.testing.assert_frame_equal(stored.predict(new), again.predict(new))
    assert stored.summary["link"] == again.summary["link"]
    assert "tie for the best" in api.report(folder, again.folder).read_text()


def test_the_stored_sweep_of_format_2_opens_whole(tmp_path):
    folder = shutil.copytree(STORED.with_name("format_2"), tmp_path / "outputs" / "sweeps" / "a")
    stored = api.load(folder)
    assert set(stored.trials["solver"]) == {"gd", "exact"}
    weights = stored.weights[stored.weights["trial"] == stored.best["trial"]]["weight"]
    assert stored.predict(np.ones((1, 4)))["prediction"][0] == pytest.approx(weights.sum())
    assert "The winner is trial" in api.report(folder).read_text()
    assert api.rerun(folder).comparison.reproduced


def test_a_stored_extension_with_a_range_opens_whole(tmp_path):
    folder = shutil.copytree(STORED.with_name("format_2_extended"), tmp_path / "sweeps" / "a")
    stored = api.load(folder)
    assert stored.manifest["variants"] and set(stored.trials["solver"]) == {"momentum", "saga"}
    assert "Each key alone" in api.report(folder).read_text()
    assert api.rerun(folder).comparison.reproduced


def test_an_interrupted_sweep_of_format_1_resumes(run, tmp_path):
    folder = shutil.copytree(f"{STORED}_interrupted", tmp_path / "old")
    expected = run(
        " ".join(json.loads((folder / "manifest.json").read_text())["command"].split()[2:9])
    )
    api.resume(folder, output_dir=tmp_path)
    resumed = api.load(folder)
    np.testing.assert_allclose(resumed.trials["val_loss"], expected.trials["val_loss"])
    assert resumed.best["trial"] == expected.best["trial"]


def test_a_newer_format_is_refused(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "sweep")
    (folder / "manifest.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    for action in (api.load, api.report, api.rerun, api.resume):
        with pytest.raises(UserError, match=rf"format version {FORMAT_VERSION + 1}.*Upgrade"):
            action(folder)
