"""A task without a table gets a search, a record, MLflow runs and a report."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.api import stages
from pipeline.config.app import compose
from pipeline.config.prepare import prepare
from pipeline.sweep.task import Task
from tests.report.reading import page_text


class Valley(Task):
    """The score is least at λ = 0.03. Each epoch multiplies the gap by (1 − η)²."""

    def origins(self):
        names = {"name": "valley", "source": "made up", "fingerprint": "1"}
        return [{"dataset": 0, **names, "digests": {"curve": "1"}, "n_rows": 0}]

    def run(self, batch):
        (trial,) = batch.rows
        gaps = np.clip((1 - trial["eta"] / 0.3) ** (2.0 * np.arange(21)), 1e-9, 1e9)
        end = np.append(np.flatnonzero((gaps == 1e-9) | (gaps == 1e9)), 20)[0]
        outcome = {1e-9: "converged", 1e9: "diverged"}.get(gaps[end], "unfinished")
        score = 1 + np.log10(trial["lambda"] / 0.03) ** 2 + gaps[end]
        curve = pd.DataFrame({"epoch": range(end + 1), "relative_gap": gaps[: end + 1]})
        curve = curve.eval("objective_value = 1 + relative_gap").eval("gradients = epoch")
        found = {"outcome": outcome, "epochs": end, "final_objective": 1 + gaps[end]}
        found["score"] = np.nan if outcome == "diverged" else score
        return batch.tables(found, curve.assign(trial=trial["trial"]))


@pytest.mark.slow
def test_a_task_of_twenty_lines_is_searched_stored_logged_and_reported(tmp_path):
    from mlflow import MlflowClient

    words = [f"output_dir={tmp_path}"]
    sweep = replace(prepare(compose(words), words, None, "config"), task=Valley)
    results = stages.start(sweep, api.Observer())
    stored = api.load(results.folder)
    assert stored.best["lambda"] == pytest.approx(0.03, rel=0.1)
    assert stored.best["eta"] == pytest.approx(0.3, rel=0.1)
    assert 0.6 < stored.summary["step_sizes"][0]["diverges_at"] < 1.2
    assert stored.summary["data"] is None and stored.model is None

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    parent = client.get_run(results.logged.run_id)
    runs = client.search_runs([parent.info.experiment_id], "tags.role = 'trial'")
    assert (parent.info.status, len(runs)) == ("FINISHED", len(stored.trials))
    assert parent.data.metrics["best_eta"] == stored.best["eta"]

    page = (results.folder / "report.html").read_text("utf-8")
    assert "could not be drawn" not in page and stored.verdict.splitlines()[0] in page
    drawn = {path.stem for path in (results.folder / "figures").iterdir()}
    assert drawn == {"zoom", "stability", "convergence", "step_size"}
    text = page_text(api.report(results.folder, results.folder))
    assert "A and B tie for the best score" in text and "valley" in text
