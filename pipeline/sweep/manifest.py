"""What a sweep stores so that it can be resumed and repeated."""

import hashlib
import platform
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pipeline.core.threads import blas_description
from pipeline.errors import UserError
from pipeline.results.files import FORMAT_VERSION, Json
from pipeline.sweep.plan import plan_round
from pipeline.sweep.study import Study

_LIBRARIES = ("etasweep", "numpy", "scipy", "numba", "pandas", "pyarrow", "hydra-core")
_SETTINGS = ("eta", "lambda", "objective", "init", "seed", "loss", "penalty", "solver", "schedule")


def new_manifest(study: Study, original: Json | None = None) -> Json:
    """For a new sweep, or for a replay of an original's plan."""
    sweep = study.sweep
    return {
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "name": sweep.name,
        "created": datetime.now(UTC).isoformat(),
        "command": sweep.command,
        "description": sweep.description,
        "rerun_of": original["id"] if original else None,
        "parameters": [*_SETTINGS, *sweep.grids[0].labels, "budget"],
        "constants": sweep.constants,
        "datasets": describe_datasets(study),
        "environment": environment(sweep.own_code),
        "configs": sweep.configs,
        "plan": original["plan"] if original else plan_round(study, study.first_round(), 0, 0),
    }


def describe_datasets(study: Study) -> list[Json]:
    return [
        {
            "dataset": first.contest,
            "name": first.dataset.name,
            "source": first.dataset.origin,
            "fingerprint": first.dataset.fingerprint,
            "n_rows": len(first.dataset.train.y) + len(first.dataset.test.y),
        }
        for first, *_ in study.contests()
    ]


def changed_data(before: list[Json], now: list[Json]) -> list[str]:
    return [
        f"the data's fingerprint: {new['source']} has {new['fingerprint'][:12]}, "
        f"and the sweep ran on {old['fingerprint'][:12]}"
        for old, new in zip(before, now, strict=True)
        if old["fingerprint"] != new["fingerprint"]
    ]


def check_same_data(study: Study, manifest: Json) -> None:
    for change in changed_data(manifest["datasets"], describe_datasets(study)):
        raise UserError(
            f"The sweep cannot go on, because of {change}. "
            "Point to the original with data.path=FILE, or start a new sweep."
        )


def environment(own_code: Iterable[Path]) -> dict[str, str]:
    package = Path(__file__).parents[1]
    files = [
        file
        for part in ("core", "data", "sweep")
        for file in sorted(package.glob(f"{part}/**/*.py"))
    ]
    code = hashlib.sha256(b"".join(file.read_bytes() for file in (*files, *own_code)))
    return {
        "code": code.hexdigest()[:16],
        "python": platform.python_version(),
        **{library: version(library) for library in _LIBRARIES},
        "blas": blas_description(),
        "machine": f"{platform.system()} {platform.machine()}",
    }
