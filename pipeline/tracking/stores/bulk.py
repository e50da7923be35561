"""The writer for the embedded store: many runs in one transaction, on MLflow's own tables.

Python's sqlite3 gives up the interpreter lock for every row it steps through, and a busy main
thread keeps it for 5 ms each time. So rows go in and come out thousands to a statement.
"""

import json
import shutil
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from pipeline.tracking.stores.database import transaction
from pipeline.tracking.stores.store import DATASET_CONTEXT, NOTE_TAG, Run, RunInput, Stored, now
from pipeline.tracking.worker import TrackingError

_COLUMNS = {
    "experiments": "experiment_id name artifact_location lifecycle_stage creation_time "
    "last_update_time workspace",
    "experiment_tags": "experiment_id key value",
    "runs": "run_uuid name status start_time end_time artifact_uri experiment_id source_type "
    "source_name entry_point_name source_version user_id lifecycle_stage deleted_time",
    "params": "run_uuid key value",
    "tags": "run_uuid key value",
    "metrics": "run_uuid key value step timestamp is_nan",
    "latest_metrics": "run_uuid key value step timestamp is_nan",
    "datasets": "dataset_uuid experiment_id name digest dataset_source_type dataset_source "
    "dataset_profile dataset_schema",
    "inputs": "input_uuid source_type source_id destination_type destination_id step",
    "input_tags": "input_uuid name value",
    "logged_models": "model_id experiment_id name artifact_location source_run_id status "
    "lifecycle_stage creation_timestamp_ms last_updated_timestamp_ms model_type status_message",
    "logged_model_params": "model_id experiment_id param_key param_value",
    "logged_model_tags": "model_id experiment_id tag_key tag_value",
    "logged_model_metrics": "model_id experiment_id run_id metric_name metric_value metric_step "
    "metric_timestamp_ms dataset_uuid dataset_name dataset_digest",
}
_REPLACED = ("experiment_tags", "tags", "latest_metrics")
_RUNS, _MODELS = (f"IN (SELECT value FROM json_each(:{ids}))" for ids in ("runs", "models"))
_INPUTS = (
    f"inputs WHERE (destination_type = 'RUN' AND destination_id {_RUNS}) "
    f"OR (source_type IN ('RUN_INPUT', 'RUN_OUTPUT') AND source_id {_RUNS})"
)
# All rows that belong to some runs and models.
_OWNED = (
    f"input_tags WHERE input_uuid IN (SELECT input_uuid FROM {_INPUTS})",
    _INPUTS,
    f"logged_model_metrics WHERE run_id {_RUNS} OR model_id {_MODELS}",
    *(f"logged_model{end} WHERE model_id {_MODELS}" for end in ("_params", "_tags", "s")),
    *(
        f"{t} WHERE run_uuid {_RUNS}"
        for t in ("metrics", "latest_metrics", "params", "tags", "runs")
    ),
)
_RUN_DEFAULTS = ("UNKNOWN", "", "", "", "unknown", "active", None)
_PENDING, _READY = 1, 2  # a logged model's status
_ROWS_PER_STATEMENT = 2000

Row = tuple[object, ...]


def knows(connection: sqlite3.Connection) -> bool:
    """Whether the tables that this writer touches have exactly the columns that it fills."""
    (found,) = connection.execute(
        "SELECT json_group_array(json_array(t.value, c.name)) "
        "FROM json_each(?) t, pragma_table_info(t.value) c",
        (json.dumps(list(_COLUMNS)),),
    ).fetchone()
    known = [[table, name] for table, names in _COLUMNS.items() for name in names.split()]
    return sorted(json.loads(found)) == sorted(known)


class BulkStore:
    def __init__(self, connection: sqlite3.Connection, artifact_root: str) -> None:
        self._db = connection
        self._artifact_root = artifact_root
        self._written, self._heads = 0, count(uuid.uuid4().int % 16**5)
        # A transaction that outgrows the cache locks readers out before it commits.
        self._db.execute("PRAGMA cache_size = -32000")

    def chunk_size(self) -> int:
        return 250

    def experiment(self, name: str) -> str | None:
        row = (None, name, self._artifact_root, "active", now(), now(), "default")
        with transaction(self._db):
            self._insert("experiments", [row])
        found, stage = self._one(
            "experiment_id, lifecycle_stage FROM experiments "
            "WHERE name = ? AND workspace = 'default'",
            name,
        )
        return str(found) if stage == "active" else None

    def experiment_tags(self, experiment_id: str) -> dict[str, str]:
        query = "json_group_object(key, value) FROM experiment_tags WHERE experiment_id = ?"
        return json.loads(self._one(query, experiment_id)[0])

    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str | None]) -> None:
        rows = [(experiment_id, key, value) for key, value in tags.items() if value is not None]
        with transaction(self._db):
            self._db.executemany(
                "DELETE FROM experiment_tags WHERE experiment_id = ? AND key = ?",
                [(experiment_id, key) for key, value in tags.items() if value is None],
            )
            self._insert("experiment_tags", rows)

    def get(self, run_id: str) -> Stored | None:
        return next(iter(self._runs("run_uuid = ?", run_id)), None)

    def find(self, experiment_id: str | None, tags: Mapping[str, str]) -> list[Stored]:
        tagged = " AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ? AND value = ?)"
        condition = "experiment_id = coalesce(?, experiment_id)" + tagged * len(tags)
        return self._runs(condition, experiment_id, *chain(*tags.items()))

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        # The UI labels a run by the start of its id, so ids must differ there. They also rise,
        # since random ones would touch every page of an index: that triples a large sweep's time.
        fresh = [f"{next(self._heads) % 16**5:05x}{uuid.uuid4().hex[5:]}" for _ in runs]
        ids = [r.id or self._free(r.proposed_id) or new for r, new in zip(runs, fresh, strict=True)]
        location = self._location(experiment_id)
        datasets = {
            dataset: self._dataset_id(experiment_id, dataset)
            for dataset in {dataset for run in runs for dataset in run.datasets}
        }
        rows: dict[str, list[Row]] = defaultdict(list)
        for run_id, run in zip(ids, runs, strict=True):
            if run.id is None:
                head = (run_id, run.name, run.status, run.start, run.end)
                artifacts = f"{location}/{run_id}/artifacts"
                rows["runs"].append((*head, artifacts, experiment_id, *_RUN_DEFAULTS))
            if run.name:
                rows["tags"].append((run_id, "mlflow.runName", run.name))
            rows["params"] += [(run_id, *param) for param in run.params.items()]
            rows["tags"] += [(run_id, *tag) for tag in run.tags.items()]
            metrics = [(run_id, key, value, step, run.start, 0) for key, value, step in run.metrics]
            rows["metrics"] += metrics
            rows["latest_metrics"] += {metric[1]: metric for metric in metrics}.values()
            for position, dataset in enumerate(run.datasets):
                input_id = f"{run_id}{position:04x}"
                rows["inputs"].append((input_id, "DATASET", datasets[dataset], "RUN", run_id, 0))
                rows["input_tags"].append((input_id, *DATASET_CONTEXT))
            if run.model:
                rows["inputs"].append(
                    (uuid.uuid4().hex, "RUN_OUTPUT", run_id, "MODEL_OUTPUT", run.model, 0)
                )
                rows["logged_model_metrics"] += [
                    (run.model, experiment_id, *metric[:5], None, None, None) for metric in metrics
                ]
        with transaction(self._db):
            for table, values in rows.items():
                self._insert(table, values)
            self._db.executemany(
                "UPDATE runs SET status = coalesce(?, status), end_time = coalesce(?, end_time), "
                "name = coalesce(?, name) WHERE run_uuid = ?",
                [
                    (r.status, r.end, r.name or None, r.id)
                    for r in runs
                    if r.id and (r.status or r.name)
                ],
            )
        self._written += len(runs)
        return ids

    def discard(self, run_id: str) -> None:
        self._db.execute(
            "UPDATE runs SET status = 'KILLED', lifecycle_stage = 'deleted', deleted_time = ? "
            "WHERE run_uuid = ?",
            (now(), run_id),
        )

    def upload(self, run_id: str, file: Path, folder: str) -> None:
        # The scratch name is fixed, so the next attempt overwrites what a kill left behind.
        scratch = self._artifacts(run_id) / folder / f".{file.name}"
        scratch.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, scratch)
        scratch.replace(scratch.with_name(file.name))

    def model(
        self, experiment_id: str, run_id: str, name: str, params: Mapping[str, str], note: str
    ) -> tuple[str, bool]:
        query = "max(model_id), status FROM logged_models WHERE source_run_id = ? AND name = ?"
        model_id, status = self._one(f"{query} AND lifecycle_stage = 'active'", run_id, name)
        if model_id is None:
            model_id = f"m-{uuid.uuid4().hex}"
            head = model_id, experiment_id
            place = f"{self._location(experiment_id)}/models/{model_id}/artifacts"
            row = (*head, name, place, run_id, _PENDING, "active", now(), now(), None, None)
            with transaction(self._db):
                self._insert("logged_models", [row])
                self._insert("logged_model_tags", [(*head, NOTE_TAG, note)])
                self._insert("logged_model_params", [(*head, *param) for param in params.items()])
        return model_id, status == _READY

    def fill_model(self, model_id: str, folder: Path) -> None:
        (uri,) = self._one("artifact_location FROM logged_models WHERE model_id = ?", model_id)
        shutil.copytree(folder, _folder(uri), dirs_exist_ok=True)
        self._db.execute(
            "UPDATE logged_models SET status = ? WHERE model_id = ?", (_READY, model_id)
        )

    def models_of(self, run_id: str) -> list[str]:
        query = "json_group_array(model_id) FROM logged_models WHERE source_run_id = ?"
        return json.loads(self._one(query, run_id)[0])

    def versions(self) -> list[tuple[str, str]]:
        return self._db.execute(
            "SELECT name || ' version ' || version, json_array(run_id, source, storage_location) "
            "FROM model_versions WHERE current_stage IS NOT 'Deleted_Internal'"
        ).fetchall()

    def erase(self, runs: Sequence[Stored], models: Sequence[str]) -> None:
        ids, root = [run.id for run in runs], _folder(self._artifact_root)
        # The stored locations are not used: in a copy of a store they may name the original's.
        folders = [*(root / id for id in ids), *(root / "models" / id for id in models)]
        with transaction(self._db):
            for rows in _OWNED:
                self._db.execute(
                    f"DELETE FROM {rows}", {"runs": json.dumps(ids), "models": json.dumps(models)}
                )
            for folder in folders:
                if folder.is_symlink():
                    folder.unlink()
                elif folder.exists():
                    shutil.rmtree(folder)

    def download(self, run_id: str, into: Path) -> None:
        if (folder := self._artifacts(run_id)).is_dir():
            shutil.copytree(folder, into, dirs_exist_ok=True)

    def close(self) -> None:
        try:
            if self._written >= self.chunk_size():
                # Without statistics SQLite picks a poor index for reading one run's curve.
                self._db.executescript("PRAGMA analysis_limit = 1000; ANALYZE")
        finally:
            self._db.close()

    def _one(self, query: str, *values: object) -> tuple:
        return self._db.execute(f"SELECT {query}", values).fetchall()[0]

    def _insert(self, table: str, rows: Sequence[Row]) -> None:
        columns = _COLUMNS[table].split()
        conflict = "REPLACE" if table in _REPLACED else "IGNORE"
        statement = f"INSERT OR {conflict} INTO {table} ({', '.join(columns)}) VALUES "
        slots = f"({','.join('?' * len(columns))})"
        for first in range(0, len(rows), _ROWS_PER_STATEMENT):
            part = rows[first : first + _ROWS_PER_STATEMENT]
            self._db.execute(statement + ",".join([slots] * len(part)), [*chain(*part)])

    def _runs(self, condition: str, *values: str | None) -> list[Stored]:
        tags = "SELECT json_group_object(key, value) FROM tags WHERE run_uuid = runs.run_uuid"
        fields = f"run_uuid, experiment_id, status, lifecycle_stage, end_time, json(({tags}))"
        query = f"json_group_array(json_array({fields})) FROM runs WHERE {condition}"
        found = json.loads(self._one(query, *values)[0])
        return [
            Stored(run_id, str(experiment), status, stage == "active", end, tags)
            for run_id, experiment, status, stage, end, tags in found
        ]

    def _free(self, run_id: str | None) -> str | None:
        return run_id if run_id and self.get(run_id) is None else None

    def _dataset_id(self, experiment_id: str, dataset: RunInput) -> str:
        key = (experiment_id, dataset.name, dataset.digest)
        query = (
            "max(dataset_uuid) FROM datasets WHERE experiment_id = ? AND name = ? AND digest = ?"
        )
        if self._one(query, *key)[0] is None:
            source = dataset.source_type, dataset.source, dataset.profile, None
            with transaction(self._db):
                self._insert("datasets", [(uuid.uuid4().hex, *key, *source)])
        return self._one(query, *key)[0]

    def _location(self, experiment_id: str) -> str:
        return self._one(
            "artifact_location FROM experiments WHERE experiment_id = ?", experiment_id
        )[0]

    def _artifacts(self, run_id: str) -> Path:
        return _folder(*self._one("artifact_uri FROM runs WHERE run_uuid = ?", run_id))


def _folder(uri: str) -> Path:
    if uri.startswith("file:"):
        return Path(url2pathname(urlparse(uri).path))
    if not Path(uri).is_absolute():
        raise TrackingError(f"its experiment keeps artifacts at {uri}, not in a folder")
    return Path(uri)
