"""The winner as an MLflow model: its JSON file, with the code that reads tables for it."""

import io
import json
import platform
import shutil
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.links import LINKS
from pipeline.data.model import Model
from pipeline.results.record import read_model

_LIBRARIES = ("mlflow", "numpy", "pandas", "scipy", "pyarrow", "msgspec", "psutil")
_CODE = (
    *("__init__.py", "errors.py", "core/__init__.py", "core/arrays.py", "core/links.py"),
    *("data/*.py", "data/encoding/*.py", "data/reading/*.py", "results/*.py"),
    *("tracking/__init__.py", "tracking/pyfunc.py"),
)
_LOADER = f'''"""Uses an installed etasweep, or else the part of it that lies here."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("etasweep.zip")))

from {__name__} import _load_pyfunc
'''


def write_model(source: Path, folder: Path, run_id: str, model_id: str) -> None:
    """Fill `folder` with what `mlflow.pyfunc.load_model` reads. JSON is valid YAML."""
    python = platform.python_version()
    flavor = {
        "loader_module": "etasweep_model",
        "code": "code",
        "data": "model.json",
        "python_version": python,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
    }
    needs = [f"{library}=={version(library)}" for library in _LIBRARIES]
    files = {
        "MLmodel": {
            "model_id": model_id,
            "run_id": run_id,
            "flavors": {"python_function": flavor},
            "signature": _signature(read_model(source)),
        },
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": needs},
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1) + "\n")
    (folder / "requirements.txt").write_text("\n".join([*needs, ""]))
    shutil.copyfile(source, folder / "model.json")
    (folder / "code").mkdir()
    (folder / "code/etasweep_model.py").write_text(_LOADER)
    (folder / "code/etasweep.zip").write_bytes(_zipped_code())


def how_to_load(run_id: str, name: str) -> str:
    """As Markdown."""
    return f'To predict:\n\n    mlflow.pyfunc.load_model("runs:/{run_id}/{name}").predict(rows)'


def _signature(model: Model) -> dict[str, str]:
    """Columns take any type: MLflow would refuse 3 for a double, or a category for a string."""
    encoder = model.encoder
    names = [*(column.name for column in encoder.columns), *filter(None, [encoder.exposure])]
    inputs: list[object] = [{"name": name, "type": "any"} for name in names]
    if encoder.from_array:
        shape = [-1, len(encoder.layout)]
        inputs = [{"type": "tensor", "tensor-spec": {"dtype": "float64", "shape": shape}}]
    outputs = [{"name": "prediction", "type": "any" if model.names_classes else "double"}]
    if model.names_classes and LINKS[model.link].calibrated:
        ends = [f"={label}" for label in encoder.classes or ()] if model.weights.ndim > 1 else [""]
        outputs += [{"name": f"probability{end}", "type": "double"} for end in ends]
    return {"inputs": json.dumps(inputs), "outputs": json.dumps(outputs)}


@cache
def _zipped_code() -> bytes:
    package, buffer = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for file in sorted(file for pattern in _CODE for file in package.glob(pattern)):
            archive.writestr(file.relative_to(package.parent).as_posix(), file.read_bytes())
    return buffer.getvalue()


class _Predictor:
    def __init__(self, path: Path) -> None:
        self.model = read_model(path)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        plain = isinstance(rows, np.ndarray) or hasattr(rows, "tocsr")
        return self.model.predict(rows if plain else pd.DataFrame(rows))


def _load_pyfunc(path: str) -> _Predictor:
    """Stored models name this module and MLflow calls this name: neither may change."""
    return _Predictor(Path(path))
