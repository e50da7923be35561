"""The embedded store's file: creating and migrating it safely, and following a moved folder."""

import os
import re
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from pipeline.results.files import atomic, move
from pipeline.tracking.address import DATABASE, parse
from pipeline.tracking.stores.store import NOTE_TAG
from pipeline.tracking.worker import Worker

# Opened from its own folder, so no path has to survive being quoted in a URI.
RELATIVE = parse(f"sqlite:///{DATABASE}")
CLIENT = "pipeline.tracking.stores.client:ClientStore"
LOCK_SECONDS = 10.0

_ARTIFACTS = "mlflow-artifacts"
_SCHEMA = "pipeline.tracking.stores.schema:Schema"
_OUR_ROOT = re.compile(rf"(file:.*/{_ARTIFACTS})(/.*)?")
_BEFORE_PATH = re.compile(r"^file:(///(?=\w:)|//(?=/))?")  # of C:/a, /a or //host/a
_LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_NOTES = (("tags", "key", "value"), ("logged_model_tags", "tag_key", "tag_value"))
_WAIT_SECONDS = 600  # for another process to create or migrate a database


def artifact_root(output_dir: Path) -> str:
    return (output_dir.resolve() / _ARTIFACTS).as_uri()


def uri_of(root: str) -> str:
    """Of the database that lies beside these artifacts, from any working folder."""
    folder = unquote(_BEFORE_PATH.sub("", root)).removesuffix(_ARTIFACTS)
    return "sqlite:///" + folder.replace("%", "%25").replace("?", "%3F") + DATABASE


def exists(output_dir: Path) -> bool:
    path = output_dir / DATABASE
    return path.is_file() and path.stat().st_size > 0


def open_database(output_dir: Path, tell: Callable[[str], None] = print) -> sqlite3.Connection:
    """A connection to a database of the installed MLflow, whose artifacts lie in this folder."""
    output_dir.mkdir(parents=True, exist_ok=True)
    with FileLock(output_dir / f".{DATABASE}.lock", timeout=_WAIT_SECONDS):
        for scratch in output_dir.glob(f".????????.{DATABASE}*"):  # left by a kill
            scratch.unlink()
        if not exists(output_dir):
            _create(output_dir)
        _bring_up_to_date(output_dir, tell)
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
        with FileLock(template.with_suffix(".lock"), timeout=_WAIT_SECONDS):
            if not _sound(template):
                shutil.rmtree(building, ignore_errors=True)
                building.mkdir(exist_ok=True)
                move(_build(Path(tempfile.mkdtemp(dir=building))), template)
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
    Worker(CLIENT, RELATIVE, cwd=folder).close()
    return folder / DATABASE


def _create(output_dir: Path) -> None:
    """MLflow's own creation survives neither a kill nor a second process, so it happens aside."""
    path = output_dir / DATABASE
    with tempfile.TemporaryDirectory() as aside:
        try:
            template = cached_template()
        except OSError, RuntimeError:  # an unwritable cache, or no home folder
            template = _build(Path(aside))
        # SQLite would play a deleted database's journal into the new one.
        Path(f"{path}-journal").unlink(missing_ok=True)
        with atomic(path) as scratch:
            shutil.copyfile(template, scratch)
            with closing(_connect(scratch)) as connection:
                update = "UPDATE experiments SET artifact_location = ?"
                connection.execute(update, (artifact_root(output_dir),))
                connection.execute(f"PRAGMA user_version = {_stamp(connection)}")


def _revision(connection: sqlite3.Connection) -> str:
    return connection.execute("SELECT max(version_num) FROM alembic_version").fetchall()[0][0]


def _stamp(connection: sqlite3.Connection) -> int:
    """Marks this schema as checked by this MLflow. The check imports MLflow, which takes 2 s."""
    return zlib.crc32(f"{_revision(connection)} {version('mlflow')}".encode()) >> 1


def _bring_up_to_date(output_dir: Path, tell: Callable[[str], None]) -> None:
    with closing(_connect(output_dir / DATABASE)) as live:
        if live.execute("PRAGMA user_version").fetchall() == [(_stamp(live),)]:
            return
        # With output_dir=. the file may be one that MLflow made for the user's other work.
        query = "SELECT 1 FROM experiments WHERE experiment_id = 0 AND artifact_location LIKE ?"
        foreign = live.execute(query, (f"%{output_dir.resolve().name}/mlruns/0",)).fetchall()
        with closing(Worker(_SCHEMA, RELATIVE, cwd=output_dir)) as schema:
            if foreign:
                schema.check(False)  # refuses an older one
            older = schema.is_older()
        if older:
            backup = output_dir / f"{DATABASE}.{_revision(live)}.backup"
            _migrate(live, backup)
            tell(f"The store was migrated to MLflow {version('mlflow')}. The old one is {backup}.")
        live.execute(f"PRAGMA user_version = {_stamp(live)}")


def _migrate(live: sqlite3.Connection, backup: Path) -> None:
    """A migration that is cut off ruins a database, so a copy is migrated and then copied back."""
    # The lock lasts until the connection closes, so that no write to the original gets lost.
    live.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    with atomic(backup) as scratch, closing(_connect(scratch)) as copy:
        live.backup(copy)
    try:
        shutil.copyfile(backup, scratch)
        address = parse(f"sqlite:///{scratch.name}")
        with closing(Worker(_SCHEMA, address, cwd=scratch.parent)) as schema:
            schema.migrate()
        with closing(_connect(scratch)) as migrated:
            migrated.backup(live)  # in one transaction
    finally:
        scratch.unlink(missing_ok=True)


def _relocate(connection: sqlite3.Connection, root: str) -> None:
    """MLflow stores artifact locations as absolute URIs, which still name the old place."""
    locations = connection.execute(
        "SELECT artifact_location FROM experiments UNION "
        "SELECT storage_location FROM model_versions JOIN runs ON run_uuid = run_id"
    ).fetchall()
    roots = {match[1] for (uri,) in locations if (match := _OUR_ROOT.fullmatch(uri or ""))}
    for old in roots - {root}:
        with transaction(connection):
            for table, column in _LOCATIONS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": root},
                )
            # So does the code in a note that says how to load a model.
            for table, key, value in _NOTES:
                connection.execute(
                    f"UPDATE {table} SET {value} = replace({value}, ?, ?) WHERE {key} = ?",
                    (repr(uri_of(old)), repr(uri_of(root)), NOTE_TAG),
                )
