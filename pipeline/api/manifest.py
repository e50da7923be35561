"""What a sweep stores so that it can be resumed and repeated."""

import hashlib
import platform
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pipeline.config.build import Sweep
from pipeline.core.threads import blas_description
from pipeline.errors import UserError
from pipeline.results.compare import changed_data
from pipeline.results.schema import FORMAT_VERSION, Manifest, Origin
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.study import Study

_LIBRARIES = ("etasweep", "numpy", "scipy", "numba", "pandas", "pyarrow", "hydra-core")


def new_manifest(sweep: Sweep, plan: Plan, original: Manifest | None) -> Manifest:
    study = plan.study
    return {
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "name": sweep.name,
        "created": datetime.now(UTC).isoformat(),
        "command": sweep.command,
        "description": sweep.description,
        "rerun_of": original["id"] if original else None,
        "parameters": study.parameters,
        "constants": sweep.constants,
        "datasets": describe_datasets(study),
        "environment": environment(sweep.own_code),
        "configs": sweep.configs,
        "plan": plan.entries,
    }


def describe_datasets(study: Study) -> list[Origin]:
    return [
        {
            "dataset": first.dataset,
            "name": first.data.name,
            "source": first.data.origin,
            "fingerprint": first.data.fingerprint,
            "n_rows": len(first.data.train.y) + len(first.data.test.y),
        }
        for first, *_ in study.datasets()
    ]


def check_same_data(study: Study, manifest: Manifest) -> None:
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
