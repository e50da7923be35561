"""One process at a time may write to a sweep's folder."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import UserError
from pipeline.results.files import writing


def locked(folder: Path) -> AbstractContextManager[object]:
    """The system frees the lock when its process ends, however it ends."""
    with writing(folder):
        try:
            return FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise UserError(f"The sweep in {folder} is still running in another process.") from None
