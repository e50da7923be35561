"""The winner as an MLflow model: its JSON file, with the code that reads tables for it."""

import hashlib
import io
import json
import platform
import re
import shutil
import sys
import tempfile
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from pipeline.core.links import LINKS
from pipeline.data.model import Model
from pipeline.results.record import read_model

_LIBRARIES = (
    *("mlflow", "numpy", "pandas", "scipy", "pyarrow", "msgspec", "psutil"),
    *("chardet", "clevercsv"),
)
_CODE = (
    *("__init__.py", "errors.py", "shell.py", "core/*.py", "data/**/*.py", "results/*.py"),
    *("tracking/__init__.py", "tracking/pyfunc.py"),
)
_OUR_IMPORT = re.compile(r"^( *from )pipeline\b", re.MULTILINE)
_CSV = "etasweep.csv"
_LOADER = """import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("etasweep.zip")))

from {package}.tracking.pyfunc import _load_pyfunc
"""


def write_model(source: Path, folder: Path, run_id: str, model_id: str | None) -> None:
    """Fill `folder` with what `mlflow.pyfunc.load_model` reads. JSON is valid YAML."""
    python, model = platform.python_version(), read_model(source)
    package, code = _code()
    columns = [*(column.name for column in model.encoder.columns), model.encoder.exposure]
    flavor = {
        "loader_module": f"{package}_loader",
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
            "signature": _signature(model),
            "metadata": {"columns": [*filter(None, columns)]},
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
    (folder / f"code/{package}_loader.py").write_text(_LOADER.format(package=package))
    (folder / "code/etasweep.zip").write_bytes(code)


def how_to_load(store_uri: str, run_id: str, name: str) -> str:
    """As Markdown."""
    code = [
        "import mlflow",
        f"mlflow.set_tracking_uri({store_uri!r})",
        f"mlflow.pyfunc.load_model('runs:/{run_id}/{name}').predict(rows)",
    ]
    return "To predict:\n\n" + "\n".join(f"    {line}" for line in code)


def _signature(model: Model) -> dict[str, str]:
    """Only the outputs. Given inputs, MLflow would refuse a padded name or a `csr_array`."""
    classes = model.encoder.classes or ()
    outputs = [{"name": "prediction", "type": "any" if model.names_classes else "double"}]
    if model.names_classes and LINKS[model.link].calibrated:
        ends = [f"={label}" for label in classes] if model.weights.ndim > 1 else [""]
        outputs += [{"name": f"probability{end}", "type": "double"} for end in ends]
    return {"outputs": json.dumps(outputs)}


@cache
def _code() -> tuple[str, bytes]:
    """A package name that only this very code has, and the code as a ZIP file under that name.

    So a model meets neither a user's own `pipeline.py`, nor the code of another release.
    """
    root = Path(__file__).parents[1]
    files = sorted(file for pattern in _CODE for file in root.glob(pattern))
    texts = {file.relative_to(root).as_posix(): file.read_text("utf-8") for file in files}
    package = f"etasweep_{hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:12]}"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path, text in texts.items():
            archive.writestr(f"{package}/{path}", _OUR_IMPORT.sub(rf"\1{package}", text))
    return package, buffer.getvalue()


class _Predictor:
    def __init__(self, path: Path) -> None:
        self.model = read_model(path)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        if isinstance(rows, np.ndarray) or hasattr(rows, "tocsr"):
            return self.model.predict(rows)
        if isinstance(rows, dict):
            rows = {name: _column(cells) for name, cells in rows.items()}
        # Only bytes count, which no request can put among a DataFrame's attributes.
        if not isinstance(csv := getattr(rows, "attrs", {}).get(_CSV), bytes):
            return self.model.predict(pd.DataFrame(rows))
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "input.csv")).write_bytes(csv)
            return self.model.predict(file)


def _column(cells: Any) -> Any:
    """From JSON, MLflow makes each cell of a record an array without dimensions."""
    cells = cells if np.ndim(cells) else [cells]
    if not isinstance(cells, list | np.ndarray):
        return cells
    return [cell[()] if isinstance(cell, np.ndarray) else cell for cell in cells]


def _keep_csv(scoring: Any) -> None:
    """Have MLflow's command and server pass on a CSV file's bytes, beside their DataFrame of it.

    Their plain `read_csv` makes the label `None` a gap, and shifts rows that end in a comma.
    """
    parse = scoring.parse_csv_input

    def parse_and_keep(csv_input: str | TextIO, schema: object = None) -> pd.DataFrame:
        if isinstance(csv_input, str):
            frame, content = parse(csv_input, schema), Path(csv_input).read_bytes()
        else:
            text = csv_input.read()
            frame, content = parse(io.StringIO(text), schema), text.encode()
        frame.attrs[_CSV] = content
        return frame

    scoring.parse_csv_input = parse_and_keep


def _load_pyfunc(path: str) -> _Predictor:
    """Stored models name this module and MLflow calls this name: neither may change."""
    scoring = sys.modules.get("mlflow.pyfunc.scoring_server")
    if scoring and scoring.parse_csv_input.__module__ == scoring.__name__:  # still MLflow's own
        _keep_csv(scoring)
    return _Predictor(Path(path))
