"""The winner as an MLflow model: its JSON file, and this module as the loader."""

import json
import platform
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def write_model(source: Path, folder: Path, run_id: str) -> None:
    """Make `folder` what `mlflow.pyfunc.load_model` reads. JSON is valid YAML.

    It names no environment, so MLflow serves it from the one where etasweep is installed.
    """
    flavor = {
        "loader_module": __name__,
        "data": "model.json",
        "python_version": platform.python_version(),
    }
    model = {"artifact_path": folder.name, "run_id": run_id, "flavors": {"python_function": flavor}}
    folder.mkdir()
    shutil.copyfile(source, folder / "model.json")
    (folder / "MLmodel").write_text(json.dumps(model, indent=1) + "\n")
    (folder / "requirements.txt").write_text(f"etasweep>={version('etasweep')}\n")


class _Predictor:
    def __init__(self, path: Path) -> None:
        # Logging a model needs none of the libraries that reading tables does.
        from pipeline.results.record import read_model

        self.model = read_model(path)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.model.predict(rows if isinstance(rows, np.ndarray) else pd.DataFrame(rows))


def _load_pyfunc(path: str) -> _Predictor:
    """Stored models name this module and MLflow calls this name: neither may change."""
    return _Predictor(Path(path))
