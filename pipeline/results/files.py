"""Atomic writes and the record's JSON files. Light to import: `etasweep list` needs no more."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import UserError

FORMAT_VERSION = 1

Json = dict[str, Any]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path`, whole and on disk, if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Json) -> None:
    with atomic(path) as scratch:
        text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Json:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def read_manifest(folder: Path) -> Json:
    manifest = read_json(folder / "manifest.json")
    if manifest["format_version"] > FORMAT_VERSION:
        raise UserError(
            f"{folder} has format version {manifest['format_version']}, and this etasweep reads "
            f"up to version {FORMAT_VERSION}. Upgrade etasweep to open it."
        )
    return manifest


def read_summary(folder: Path) -> Json:
    read_manifest(folder)
    if not (folder / "summary.json").exists():
        raise UserError(f"The sweep in {folder} is unfinished. Run `etasweep resume` on it first.")
    return read_json(folder / "summary.json")
