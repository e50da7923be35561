"""What a sweep stores so that it can be resumed and repeated."""

import hashlib
import platform
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pipeline.config.build import Sweep
from pipeline.core.threads import blas_description
from pipeline.errors import UserError
from pipeline.results.compare import changed_data
from pipeline.results.schema import FORMAT_VERSION, Manifest, Origin
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.study import Study
from pipeline.tracking.address import mask_passwords

_LIBRARIES = ("etasweep", "numpy", "scipy", "numba", "pandas", "pyarrow", "hydra-core")


def new_manifest(sweep: Sweep, plan: Plan, original: Manifest | None) -> Manifest:
    study = plan.study
    return {
        "format_version": FORMAT_VERSION,
        "id": uuid.uuid4().hex,
        "name": mask_passwords(sweep.name),
        "created": datetime.now(UTC).isoformat(),
        "command": sweep.command,
        "description": sweep.description and mask_passwords(sweep.description),
        "rerun_of": original["id"] if original else None,
        "extends": original["extends"] if original else None,
        "parameters": study.parameters,
        "constants": {
            key: mask_passwords(value) if isinstance(value, str) else value
            for key, value in sweep.constants.items()
        },
        "datasets": describe_datasets(study),
        "environment": environment(sweep.own_code),
        "configs": sweep.configs,
        "variants": study.variants,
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
    if len(study.datasets()) != len(manifest["datasets"]):
        raise UserError("That would read the target another way. Start a new sweep for it.")
    for change in changed_data(manifest["datasets"], describe_datasets(study)):
        raise UserError(
            f"The sweep cannot go on, because of {change}. "
            "Point to the original with data.path=FILE, or start a new sweep."
        )


def environment(own_code: Iterable[Path]) -> dict[str, str]:
    code = _package_hash().copy()
    for file in own_code:
        code.update(file.read_bytes())
    return {
        "code": code.hexdigest()[:16],
        "python": platform.python_version(),
        **_versions(),
        "blas": blas_description(),
        "machine": f"{platform.system()} {platform.machine()}",
    }


@cache
def _package_hash() -> "hashlib._Hash":
    """Read once, like the versions: a process goes on running the code that it imported."""
    package, parts = Path(__file__).parents[1], ("core", "data", "sweep")
    files = (file for part in parts for file in sorted(package.glob(f"{part}/**/*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files))


@cache
def _versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}
