"""The embedded store's file: creating it safely, and following a folder that has moved."""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from pipeline.results.files import atomic
from pipeline.tracking.address import DATABASE, parse
from pipeline.tracking.worker import Worker

# Opened from its own folder, so no path has to survive being quoted in a URI.
RELATIVE_URI = f"sqlite:///{DATABASE}"
CLIENT = "pipeline.tracking.stores.client:ClientStore"
LOCK_SECONDS = 10.0

_ARTIFACTS = "mlflow-artifacts"
_OUR_ROOT = re.compile(rf"(file:.*/{_ARTIFACTS})(/\d+)?")
_CREATION_SECONDS = 120


def artifact_root(output_dir: Path) -> str:
    return (output_dir.resolve() / _ARTIFACTS).as_uri()


def exists(output_dir: Path) -> bool:
    path = output_dir / DATABASE
    return path.is_file() and path.stat().st_size > 0


def open_database(output_dir: Path) -> sqlite3.Connection:
    """A connection to a whole database whose artifacts lie in this folder."""
    if not exists(output_dir):
        _create(output_dir)
    connection = _connect(output_dir / DATABASE)
    try:
        _relocate(connection, artifact_root(output_dir))
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    # A transaction that began by reading could not wait for the write lock.
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def cached_template() -> Path:
    """An empty database of the installed MLflow, which takes it seconds to create."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    template = cache / "etasweep" / f"mlflow-{version('mlflow')}.db"
    if not _sound(template):
        building = template.with_suffix(".building")
        template.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(template.with_suffix(".lock"), timeout=_CREATION_SECONDS):
            if not _sound(template):
                shutil.rmtree(building, ignore_errors=True)
                building.mkdir(exist_ok=True)
                _build(Path(tempfile.mkdtemp(dir=building))).replace(template)
                shutil.rmtree(building, ignore_errors=True)
    return template


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=LOCK_SECONDS, isolation_level=None)


def _sound(path: Path) -> bool:
    if path.is_file():
        with suppress(sqlite3.Error), closing(_connect(path)) as connection:
            check = "SELECT quick_check FROM pragma_quick_check, alembic_version"
            return connection.execute(check).fetchone() == ("ok",)
    return False


def _build(folder: Path) -> Path:
    Worker(CLIENT, parse(RELATIVE_URI), cwd=folder).close()
    return folder / DATABASE


def _create(output_dir: Path) -> None:
    """MLflow's own creation survives neither a kill nor a second process, so it happens aside."""
    path = output_dir / DATABASE
    output_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as aside:
        try:
            template = cached_template()
        except (OSError, RuntimeError):  # an unwritable cache, or no home folder
            template = _build(Path(aside))
        with FileLock(output_dir / f".{DATABASE}.lock", timeout=_CREATION_SECONDS):
            if exists(output_dir):
                return
            # SQLite would play a deleted database's journal into the new one.
            for stale in [*output_dir.glob(f".*.{DATABASE}*"), Path(f"{path}-journal")]:
                stale.unlink(missing_ok=True)
            with atomic(path) as scratch:
                shutil.copyfile(template, scratch)
                with closing(_connect(scratch)) as connection:
                    update = "UPDATE experiments SET artifact_location = ?"
                    connection.execute(update, (artifact_root(output_dir),))


def _relocate(connection: sqlite3.Connection, root: str) -> None:
    """MLflow stores artifact locations as absolute URIs, which still name the old place."""
    locations = connection.execute("SELECT artifact_location FROM experiments").fetchall()
    roots = {match[1] for (uri,) in locations if (match := _OUR_ROOT.fullmatch(uri or ""))}
    for old in roots - {root}:
        with transaction(connection):
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": root},
                )
