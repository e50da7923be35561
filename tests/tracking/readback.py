"""What a store holds, as MLflow's own client sees it."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Run
from sqlalchemy import URL

from pipeline.results.record import Record


def embedded_uri(output_dir: Path) -> str:
    return URL.create("sqlite", database=str(output_dir / "mlflow.db")).render_as_string()


def embedded(output_dir: Path) -> MlflowClient:
    return MlflowClient(embedded_uri(output_dir))


def runs_of(client: MlflowClient, record: Record, role: str) -> list[Run]:
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    query = f"tags.role = '{role}' AND tags.sweep_id = '{record.manifest['id']}'"
    runs = client.search_runs(experiments, query)
    return sorted(runs, key=lambda run: int(run.data.tags.get("trial", 0)))


def history(client: MlflowClient, run: Run, key: str) -> list[tuple[int, float]]:
    return sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, key))


def assert_logged_once(client: MlflowClient, record: Record) -> None:
    (parent,) = runs_of(client, record, "sweep")
    trials = runs_of(client, record, "trial")
    assert [int(run.data.tags["trial"]) for run in trials] == record.trials["trial"].tolist()
    assert {run.info.status for run in [parent, *trials]} == {"FINISHED"}
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {parent.info.run_id}
    assert {len(run.inputs.dataset_inputs) for run in [parent, *trials]} == {1}
    for run in [parent, *trials[:3]] if record.summary["best"] else trials[:3]:
        assert len(history(client, run, "diverged")) == 1
