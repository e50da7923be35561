"""The writer for any store, through MLflow's public client. It runs in a `Worker`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import parse_qsl

from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException
from requests import PreparedRequest, Session

from pipeline.tracking.address import Address
from pipeline.tracking.stores.store import DATASET_CONTEXT, NOTE_TAG, Run, Stored

_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"


class ClientStore:
    def __init__(
        self, address: Address, create: bool = True, artifact_root: str | None = None
    ) -> None:
        # MLflow would wait four minutes for a dead server. Only a file transfer needs much time.
        self._transfer = {_TIMEOUT: os.environ.get(_TIMEOUT, "120")}
        os.environ.setdefault(_TIMEOUT, "8")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        if address.is_sql:
            # SQLAlchemy takes a quarter of the time to start, and a server needs none of it.
            from pipeline.tracking.stores.schema import Schema

            Schema(address).check(create)
        uri = _log_in(address) if address.is_http else address.uri
        os.environ["MLFLOW_TRACKING_URI"] = uri
        self._client = MlflowClient(uri)
        self._artifact_root = artifact_root

    def chunk_size(self) -> int:
        return 2

    def experiment(self, name: str) -> str | None:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            try:
                return self._client.create_experiment(name, self._artifact_root)
            except MlflowException:
                # Another sweep may have created it in between.
                if (found := self._client.get_experiment_by_name(name)) is None:
                    raise
        return found.experiment_id if found.lifecycle_stage == "active" else None

    def experiment_tags(self, experiment_id: str) -> dict[str, str]:
        return self._client.get_experiment(experiment_id).tags

    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str | None]) -> None:
        for key, value in tags.items():
            if value is not None:
                self._client.set_experiment_tag(experiment_id, key, value)
                continue
            # Another sweep may have removed it, and an older server cannot.
            with suppress(MlflowException):
                self._client.delete_experiment_tag(experiment_id, key)

    def get(self, run_id: str) -> Stored | None:
        with _unless("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return _stored(self._client.get_run(run_id))
        return None

    def find(self, experiment_id: str | None, tags: Mapping[str, str]) -> list[Stored]:
        client, query = self._client, " AND ".join(f"tags.`{k}` = '{v}'" for k, v in tags.items())
        ids = [experiment_id] if experiment_id else []
        ids = ids or [each.experiment_id for each in _all(client.search_experiments)]
        search = partial(client.search_runs, ids, query, entities.ViewType.ALL, max_results=250)
        return [*map(_stored, _all(search))]

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        return [self._write(experiment_id, run) for run in runs]

    def discard(self, run_id: str) -> None:
        self._client.set_terminated(run_id, "KILLED")
        self._client.delete_run(run_id)

    def upload(self, run_id: str, file: Path, folder: str) -> None:
        with patch.dict(os.environ, self._transfer):
            self._client.log_artifact(run_id, str(file), folder or None)

    def model(
        self, experiment_id: str, run_id: str, name: str, params: Mapping[str, str], note: str
    ) -> tuple[str, bool] | None:
        # The run's outputs are asked, because Databricks cannot search for a run's models.
        for model_id in self._outputs(run_id):
            with _unless("RESOURCE_DOES_NOT_EXIST"):  # the user has deleted it
                found = self._client.get_logged_model(model_id)
                if found.name == name:
                    return model_id, found.status == entities.LoggedModelStatus.READY
        with _unless("ENDPOINT_NOT_FOUND"):
            tags = {NOTE_TAG: note}
            made = self._client.create_logged_model(experiment_id, name, run_id, tags, dict(params))
            self._client.log_outputs(run_id, [entities.LoggedModelOutput(made.model_id, 0)])
            return made.model_id, False
        return None

    def fill_model(self, model_id: str, folder: Path) -> None:
        with patch.dict(os.environ, self._transfer):
            self._client.log_model_artifacts(model_id, str(folder))
        self._client.finalize_logged_model(model_id, "READY")

    def models_of(self, run_id: str) -> list[str]:
        made = []
        for model_id in self._outputs(run_id):
            with _unless("RESOURCE_DOES_NOT_EXIST"):
                if self._client.get_logged_model(model_id).source_run_id == run_id:
                    made.append(model_id)
        return made

    def versions(self) -> list[tuple[str, str]]:
        with _unless("ENDPOINT_NOT_FOUND"):  # it has no registry
            return [
                (f"{v.name} version {v.version}", f"{v.run_id} {v.source} {v.model_id}")
                for v in _all(self._client.search_model_versions)
            ]
        return []

    def erase(self, runs: Sequence[Stored], models: Sequence[str]) -> None:
        for model_id in models:
            with _unless("RESOURCE_DOES_NOT_EXIST"):
                self._client.delete_logged_model(model_id)
        for run in runs:
            if run.active:
                self._client.delete_run(run.id)

    def download(self, run_id: str, into: Path) -> None:
        with patch.dict(os.environ, self._transfer):
            for artifact in self._client.list_artifacts(run_id):
                self._client.download_artifacts(run_id, artifact.path, str(into))

    def _outputs(self, run_id: str) -> list[str]:
        made = getattr(self._client.get_run(run_id).outputs, "model_outputs", ())
        return [output.model_id for output in made]

    def _write(self, experiment_id: str, run: Run) -> str:
        client, run_id = self._client, run.id
        tags = [entities.RunTag(*tag) for tag in run.tags.items()]
        if run_id is None:
            # With its tags from the start, a half-written run can be found and completed.
            created = client.create_run(experiment_id, run.start, dict(run.tags), run.name)
            run_id, tags = created.info.run_id, []
        elif run.name:
            client.update_run(run_id, name=run.name)
        if run.model and run.model not in self._outputs(run_id):
            client.log_outputs(run_id, [entities.LoggedModelOutput(run.model, 0)])
        metrics = [
            entities.Metric(key, value, run.start, step, run.model)
            for key, value, step in run.metrics
        ]
        client.log_batch(run_id, metrics, [entities.Param(*p) for p in run.params.items()], tags)
        if run.datasets:
            context = [entities.InputTag(*DATASET_CONTEXT)]
            datasets = [entities.Dataset(**asdict(dataset)) for dataset in run.datasets]
            client.log_inputs(run_id, [entities.DatasetInput(d, context) for d in datasets])
        if run.end is not None:
            client.set_terminated(run_id, run.status, run.end)
        elif run.status is not None:
            client.update_run(run_id, run.status)
        return run_id


def _all(search: Callable[..., Any]) -> Iterator[Any]:
    """The results of a search, over all its pages."""
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


@contextmanager
def _unless(*error_codes: str) -> Iterator[None]:
    """Leave the block quietly on these errors of MLflow's."""
    try:
        yield
    except MlflowException as error:
        if error.error_code not in error_codes:
            raise


def _log_in(address: Address) -> str:
    """Hand the credentials to MLflow, and return the URI without them, which it may then quote."""
    token = dict(parse_qsl(address.query)).get("token") or (not address.password and address.user)
    login = {"USERNAME": address.user, "PASSWORD": address.password, "TOKEN": token}
    os.environ.update({f"MLFLOW_TRACKING_{key}": value for key, value in login.items() if value})
    send = Session.send

    def send_with_query(session: Session, request: PreparedRequest, **keys: Any) -> Any:
        """MLflow appends its routes to the URI, so the URI itself cannot carry a query."""
        if str(request.url).lower().startswith(address.place.lower().rstrip("/") + "/"):
            request.prepare_url(str(request.url), address.query)
        return send(session, request, **keys)

    if address.query:
        patch.object(Session, "send", send_with_query).start()
    return address.place


def _stored(run: entities.Run) -> Stored:
    info = run.info
    active = info.lifecycle_stage == "active"
    return Stored(
        info.run_id, info.experiment_id, info.status, active, info.end_time or None, run.data.tags
    )
