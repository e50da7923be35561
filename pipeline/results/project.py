"""The user's folder around a sweep: where its files are now, and which commit it is at."""

import os
import subprocess
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from pipeline.results.catalog import files_read, home_of
from pipeline.results.schema import Git, Manifest

_GIT_SECONDS = 10  # after which a sweep starts without its commit
_WRITTEN = ("sweeps", "comparisons", "hydra", "mlflow", ".mlflow")  # how our outputs' names begin


def as_found(manifest: Manifest, folder: Path) -> Manifest:
    """The manifest of the sweep in `folder`, with the paths of this copy of the project.

    A file is looked for where it lay relative to the output folder, then at its old path, and
    last where it lay relative to the working folder. The sweep's digests tell if it differs.
    """
    manifest = deepcopy(manifest)
    first = manifest["configs"][0]
    old_home, old_cwd = first["output_dir"], next(iter(first["code_folders"]), ".")
    home = home_of(folder, Path(old_home))

    def now(path: object) -> str:
        places = (
            _moved(str(path), old_home, home),
            str(path),
            _moved(str(path), old_cwd, Path.cwd()),
        )
        return next(filter(os.path.exists, places), str(path))

    for config in manifest["configs"]:
        for key in ("path", "test_path"):
            config["data"][key] = config["data"][key] and now(config["data"][key])
        # The old folders come last, for when only the output folder has moved.
        folders = config["code_folders"]
        config["code_folders"] = list(dict.fromkeys([*map(now, folders), *folders]))
    for file in manifest["own_code"] or ():
        file["path"] = now(file["path"])
    return manifest


def _moved(path: str, old: str, new: Path) -> str:
    """Where `path` would be, had it moved along with the folder `old`."""
    try:
        return str((new / os.path.relpath(path, old)).resolve())
    except ValueError:  # they were on different drives
        return path


def git_state(manifest: Manifest) -> Git | None:
    """Of the folder that the sweep was started in. None if that is in no repository."""
    first = manifest["configs"][0]
    with suppress(OSError, subprocess.SubprocessError):
        found = _git(first["code_folders"][0], "rev-parse", "--show-toplevel", "HEAD")
        top, commit = found.strip().rsplit("\n", 1)
        changes = _git(top, "status", "--porcelain", "-z", "--no-renames", "-unormal").split("\0")
        outputs = tuple(str(Path(first["output_dir"], name)) for name in _WRITTEN)
        read = [Path(file) for file in files_read(manifest)]

        def matters(state: str, path: Path) -> bool:
            """An untracked file does only if the sweep read it."""
            if state == "??":
                return any(file.is_relative_to(path) for file in read)
            return not str(path).startswith(outputs)

        dirty = any(matters(line[:2], Path(top, line[3:])) for line in changes if line)
        return {"commit": commit, "dirty": dirty}
    return None


def _git(folder: str, *words: str) -> str:
    command = ["git", "--no-optional-locks", "-C", folder, *words]
    return os.fsdecode(
        subprocess.run(command, capture_output=True, check=True, timeout=_GIT_SECONDS).stdout
    )
