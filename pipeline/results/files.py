"""Atomic writes and the record's JSON files. Light to import: `etasweep list` needs no more."""

import errno
import json
import os
import sys
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from pipeline.errors import UserError
from pipeline.results.migrations import upgrade_manifest, upgrade_summary
from pipeline.results.schema import FORMAT_VERSION, Manifest, Summary

_PATIENCE_SECONDS = 5.0  # for another program, such as a virus scanner, to close a file


class Damaged(UserError):
    """A file of the record is missing or cannot be read."""

    def __init__(self, path: Path, error: Exception) -> None:
        self.fault = f"{path} is missing or damaged ({error})."
        derived = path.name != "manifest.json" and (path.parent / "manifest.json").exists()
        remedy = "`etasweep resume` computes it again." if derived else "Restore it from a copy."
        super().__init__(f"{self.fault} {remedy}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise Damaged(path, error) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Put around nothing but the writing, or it takes the blame for other failures."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        raise UserError(
            f"Cannot write to {path}: {error.strerror or error}. Earlier sweeps and finished "
            f"batches are intact. {'Free some space' if full else 'Make the folder writable'}, "
            "or choose another place."
        ) from error


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """A scratch path that becomes `path`, whole, if the block succeeds.

    Unless it is `durable`, a power cut may leave it damaged.
    """
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            if durable:
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
            move(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)


def move(source: Path, target: Path) -> Path:
    """Rename a file or folder. Windows refuses that while a reader has either open, so it waits."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return source.replace(target)
        except PermissionError:
            # Windows gives the same error for a folder that is in the way, which will not pass.
            if sys.platform != "win32" or target.is_dir() or time.monotonic() > deadline:
                raise
        time.sleep(0.02)


def write_json(path: Path, content: Mapping[str, object]) -> None:
    """A number that is not finite is written as null."""
    with atomic(path) as scratch:
        scratch.write_bytes(msgspec.json.format(to_json(content), indent=1) + b"\n")


def to_json(content: object) -> bytes:
    return msgspec.json.encode(content, enc_hook=lambda array: array.tolist())


def as_stored(content: object) -> Any:
    """With NumPy's types as Python's, and with None for every number that is not finite."""
    return json.loads(to_json(content))


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_manifest(folder: Path) -> Manifest:
    manifest = read_json(folder / "manifest.json")
    with reading(folder / "manifest.json"):
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{folder} has format version {manifest['format_version']}, and this etasweep "
                f"reads up to version {FORMAT_VERSION}. Upgrade etasweep to open it."
            )
        upgrade_manifest(manifest)
        msgspec.convert(manifest, Manifest, strict=False)
    return manifest


def read_summary(folder: Path) -> Summary:
    version, path = read_manifest(folder)["format_version"], folder / "summary.json"
    if not path.exists():
        raise UserError(f"The sweep in {folder} is unfinished. Run `etasweep resume` on it first.")
    summary = read_json(path)
    with reading(path):
        upgrade_summary(summary, version)
        msgspec.convert(summary, Summary)
    return summary
