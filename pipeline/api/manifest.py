"""What a sweep stores so that it can be resumed and repeated."""

import hashlib
import platform
import uuid
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pipeline.config.build import Sweep
from pipeline.config.passed import CODE_KEYS, GROUPS
from pipeline.core.threads import blas_description
from pipeline.errors import UserError
from pipeline.results.fingerprint import changed_code, changed_data, origins
from pipeline.results.schema import FORMAT_VERSION, Manifest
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
        "reproduced": None,
        "extends": original["extends"] if original else None,
        "tags": {key: mask_passwords(value) for key, value in sweep.site.tags.items()},
        "git": None,
        "parameters": study.parameters,
        "constants": {
            key: mask_passwords(value) if isinstance(value, str) else value
            for key, value in sweep.constants.items()
        },
        "datasets": study.task.origins(),
        "own_code": sweep.own_code,
        "environment": environment(),
        "configs": sweep.configs,
        "variants": study.variants,
        "plan": plan.entries,
    }


def check_same_data(study: Study, folder: Path, stored: Manifest) -> None:
    now = study.task.origins()
    if len(now) != len(stored["datasets"]):
        raise UserError("That would read the target another way. Start a new sweep for it.")
    for change in changed_data(origins(folder, stored), now):
        has_a_file = stored["configs"][0]["data"]["path"]
        undo = "Point to the original with data.path=FILE" if has_a_file else "Undo the change"
        raise UserError(
            f"The sweep cannot go on, because of {change}. {undo}, or start a new sweep."
        )


def edited_code(sweep: Sweep, stored: Manifest) -> list[str]:
    """The user's files that the stored trials ran in another version.

    A splitter's or a source's do not count, since all that they decide is in the data's digests.
    """
    return changed_code(stored["own_code"], sweep.own_code, (*GROUPS, *CODE_KEYS, "args"))


def unrecorded_code(sweep: Sweep, stored: Manifest) -> list[str]:
    """The user's files whose version a sweep of format 1 or 2 does not tell."""
    if stored["own_code"] is not None:
        return []
    return [file["path"] for file in sweep.own_code if set(file["parts"]) & set(GROUPS)]


def environment() -> dict[str, str]:
    return {
        "code": _package_hash(),
        "python": platform.python_version(),
        **_versions(),
        "blas": blas_description(),
        "machine": f"{platform.system()} {platform.machine()}",
    }


@cache
def _package_hash() -> str:
    """Read once, like the versions: a process goes on running the code that it imported."""
    package, parts = Path(__file__).parents[1], ("core", "data", "sweep")
    files = (file for part in parts for file in sorted(package.glob(f"{part}/**/*.py")))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@cache
def _versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}
