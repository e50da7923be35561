"""The winner as an MLflow model: its JSON file, and this module as the loader."""

import json
import platform
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.results.files import read_json


def write_model(source: Path, folder: Path, run_id: str) -> None:
    """Make `folder` what `mlflow.pyfunc.load_model` reads. JSON is valid YAML."""
    python = platform.python_version()
    flavor = {
        "loader_module": __name__,
        "data": "model.json",
        "python_version": python,
        "env": {"virtualenv": "python_env.yaml"},
    }
    files = {
        "MLmodel": {
            "artifact_path": folder.name,
            "run_id": run_id,
            "flavors": {"python_function": flavor},
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
    }
    folder.mkdir()
    shutil.copyfile(source, folder / "model.json")
    (folder / "requirements.txt").write_text(f"etasweep>={version('etasweep')}\n")
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1) + "\n")


class _Predictor:
    def __init__(self, path: Path) -> None:
        # Logging a model needs none of the libraries that reading tables does.
        from pipeline.data.model import Model

        self.model = Model.from_json(read_json(path))

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.model.predict(pd.DataFrame(rows))


def _load_pyfunc(path: str) -> _Predictor:
    """Stored models name this module and MLflow calls this name: neither may change."""
    return _Predictor(Path(path))
