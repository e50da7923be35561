"""Runs as plain data, and what a writer must do with them."""

import posixpath
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, Protocol

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
Metric = tuple[str, float, int]  # key, value, step

NOTE_TAG = "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"
DATASET_CONTEXT = ("mlflow.data.context", "training")

# MLflow's limits, in characters. The bulk writer bypasses its checks, so runs are built to fit.
KEY_LIMIT = 250
PARAM_LIMIT = 6000
TAG_LIMIT = 8000
NAME_LIMIT = 250

# MLflow stores an infinity as this, so a value of this size could not be told from one.
_CLAMPED = 1.7976931348623157e308


@dataclass(frozen=True)
class RunInput:
    """How MLflow describes the data set that a run used."""

    name: str
    digest: str
    source_type: str
    source: str  # JSON
    profile: str  # JSON


@dataclass(frozen=True)
class Run:
    """A run to create or, if it has an `id`, what to add to one. Writing it twice adds nothing."""

    id: str | None = None
    proposed_id: str | None = None  # taken by a store that can choose its ids
    name: str = ""  # with an `id`, a new one
    status: Status | None = None
    start: int = 0  # milliseconds since 1970, also the timestamp of every metric
    end: int | None = None
    params: Mapping[str, str] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    metrics: Sequence[Metric] = ()  # each key's steps ascend
    datasets: Sequence[RunInput] = ()
    model: str | None = None  # a logged model that it has made, and that its metrics describe


@dataclass(frozen=True)
class Stored:
    """A run that a store holds."""

    id: str
    experiment_id: str
    status: str
    active: bool
    end: int | None
    tags: Mapping[str, str]


class Store(Protocol):
    def chunk_size(self) -> int:
        """How many runs `write` takes in a fraction of a second."""

    def experiment(self, name: str) -> str | None:
        """The id of the experiment of this name, created if there is none. None if deleted."""

    def experiment_tags(self, experiment_id: str) -> dict[str, str]: ...

    def tag_experiment(self, experiment_id: str, tags: Mapping[str, str | None]) -> None:
        """Set these tags, and remove those that are None."""

    def get(self, run_id: str) -> Stored | None: ...

    def find(self, experiment_id: str | None, tags: Mapping[str, str]) -> list[Stored]:
        """Runs with these tags, deleted ones too, in one experiment or in all.

        The values are ids, never a user's text.
        """

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        """The ids of the runs. A run gets its final status only once all else is stored."""

    def discard(self, run_id: str) -> None:
        """End a run and delete it."""

    def upload(self, run_id: str, file: Path, folder: str) -> None:
        """Store the file under its own name, in this folder of the run's artifacts."""

    def model(
        self, experiment_id: str, run_id: str, name: str, params: Mapping[str, str], note: str
    ) -> tuple[str, bool] | None:
        """The id of this run's logged model, created if need be, and whether it is whole.

        None if the store has no logged models, as before MLflow 3.
        """

    def fill_model(self, model_id: str, folder: Path) -> None:
        """Store the model's files, and then mark it as whole."""

    def models_of(self, run_id: str) -> list[str]:
        """The ids of the logged models that this run made."""

    def versions(self) -> list[tuple[str, str]]:
        """Each version in the model registry: its name, and all that says where it came from."""

    def erase(self, runs: Sequence[Stored], models: Sequence[str]) -> None:
        """For good and with their files, if the store allows it. Else it marks them deleted."""

    def download(self, run_id: str, into: Path) -> None: ...

    def close(self) -> None: ...


def now() -> int:
    return round(time.time() * 1000)


def storable(value: float) -> bool:
    return abs(value) < _CLAMPED  # false for NaN too


@lru_cache(maxsize=4096)
def valid_text(text: str, limit: int) -> str:
    """Text that every database takes."""
    text = text.replace("\0", "").encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def valid_key(key: str) -> str:
    return valid_keys([key])[key]


def valid_keys(keys: Iterable[str]) -> dict[str, str]:
    """For each key, a distinct one that MLflow accepts, also behind a short prefix."""
    keys = list(dict.fromkeys(keys))
    valid: dict[str, str] = {}
    for key in keys:
        candidate = re.sub(r"[^\w.\- /]", "_", key)[: KEY_LIMIT - 20]
        if posixpath.normpath(candidate) != candidate or candidate.startswith((".", "/")):
            candidate = re.sub(r"[./]", "_", candidate) or "_"
        stem, count = candidate, 1
        while candidate != key and (candidate in keys or candidate in valid.values()):
            count += 1
            candidate = f"{stem}_{count}"
        valid[key] = candidate
    return valid
