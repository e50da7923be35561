"""Logs a sweep in the background. No failure of the store reaches the sweep."""

import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pipeline.core.outcome import RUNNING
from pipeline.errors import UserError
from pipeline.results.files import write_json
from pipeline.results.record import Record
from pipeline.results.schema import Manifest
from pipeline.results.tables import Tables
from pipeline.tracking.address import DATABASE, Address, explain, find, parse
from pipeline.tracking.receipt import RECEIPT, Receipt, read_receipt
from pipeline.tracking.session import Session
from pipeline.tracking.stores import database
from pipeline.tracking.stores.connect import connect, public_uri
from pipeline.tracking.stores.store import Status, Store
from pipeline.tracking.worker import TrackingError

# A store that failed at least this long ago gets a second chance at the end.
RETRY_SECONDS = 30.0
_EXIT_SECONDS = 4.0  # for the parent run to be marked as killed, before the command ends anyway


@dataclass(frozen=True)
class Logged:
    run_id: str | None
    complete: bool
    link: str | None  # to the comparison of trials, on an http server
    problem: str | None


def prepare(output_dir: Path, address: Address | None) -> None:
    """Build the cached empty database while a folder's first sweep reads its data."""

    def warm() -> None:
        # If this fails, so does the tracker's own attempt, which reports it.
        with suppress(Exception):
            database.cached_template()

    if address is None and not database.exists(output_dir):
        threading.Thread(target=warm, daemon=True).start()


def update(output_dir: Path, record: Record, uri: str | None, warn: Callable[[str], None]) -> None:
    """Send a logged sweep's files again. One that is not in its store stays out of it."""
    receipt, address = read_receipt(record.folder), None
    if not (run_id := receipt.get("run_id")):
        return
    try:
        address = find(uri, output_dir) if (uri := uri or receipt.get("uri")) else None
        if address or database.exists(output_dir):
            with closing(connect(output_dir, address, warn)) as store:
                if (run := store.get(run_id)) and run.active:
                    where = public_uri(output_dir, address)
                    session = Session(store, where, record.manifest, "", run_id, lambda: False)
                    session.conclude(record, receipt | {"complete": True})
    except (TrackingError, UserError, sqlite3.Error, OSError) as error:
        cause = explain(error, address)
        warn(f"The report did not reach MLflow: {cause}. `etasweep resume` sends it later.")


class Tracker:
    """A context manager. Its one thread owns the store, and is the one that calls `warn`."""

    def __init__(
        self,
        output_dir: Path,
        folder: Path,
        manifest: Manifest,
        address: Address | None,
        experiment: str,
        warn: Callable[[str], None],
    ) -> None:
        self._output_dir = output_dir.absolute()
        self._folder = folder.absolute()
        self._manifest = manifest
        self._address = address
        self._warn = warn
        self._receipt: Receipt = {
            "uri": address.shown if address else None,
            "experiment": experiment,
            "run_id": None,
            "complete": False,
            "link": None,
        }
        self._store: Store | None = None
        self._session: Session | None = None
        self._problem: str | None = None
        self._failed_at: float | None = None
        self._leaving = threading.Event()
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[Tables] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="tracker", daemon=True)

    def __enter__(self) -> Self:
        self._jobs.put(lambda: self._attempt(lambda session: None))
        self._thread.start()
        return self

    def log(self, tables: Tables) -> None:
        """Queue a batch. Finished ones that wait together share a commit, which is slow."""
        if RUNNING in tables.trials["outcome"].tolist():
            self._jobs.put(lambda: self._attempt(lambda session: session.log(tables)))
        else:
            self._finished.put(tables)
            self._jobs.put(self._log_finished)

    def _log_finished(self) -> None:
        waiting = [self._finished.get() for _ in range(self._finished.qsize())]
        self._attempt(lambda session: session.log(*waiting))

    def finish(self, record: Record) -> Logged:
        """Log whatever the store lacks, end the parent run, and wait for that."""
        done = threading.Event()
        self._jobs.put(lambda: self._finish(record))
        self._jobs.put(done.set)
        done.wait()
        receipt = self._receipt
        return Logged(receipt["run_id"], receipt["complete"], receipt["link"], self._problem)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        status: Status = "FAILED" if isinstance(error, Exception) else "KILLED"
        self._leaving.set()
        # A thread that is still connecting will write nothing, so there is no need to wait.
        connected = self._store is not None
        self._jobs.put(lambda: self._session.abandon(status) if self._session else None)
        self._jobs.put(self._disconnect)
        self._jobs.put(None)
        self._thread.join(_EXIT_SECONDS if connected else 0)

    def _work(self) -> None:
        while job := self._jobs.get():
            # `_attempt` has reported any failure. The thread must live on, or `finish` would hang.
            with suppress(Exception):
                job()

    def _attempt(self, step: Callable[[Session], None]) -> None:
        if self._problem or self._leaving.is_set():
            return
        try:
            if session := self._session or self._begin():
                step(session)
        except Exception as error:
            self._fail(error)

    def _begin(self) -> Session | None:
        earlier = read_receipt(self._folder)
        address, before = self._address, earlier.get("uri")
        if (before and parse(before).place) == (address and address.place):
            self._receipt |= {"run_id": earlier.get("run_id"), "link": earlier.get("link")}
        if not earlier:
            write_json(self._folder / RECEIPT, self._receipt)
        self._store = connect(self._output_dir, address, self._warn, create=True)
        if self._leaving.is_set():
            return None
        experiment, known_id = self._receipt["experiment"], self._receipt["run_id"]
        where = public_uri(self._output_dir, address)
        session = Session(
            self._store, where, self._manifest, experiment, known_id, self._leaving.is_set
        )
        self._session = session
        self._receipt["run_id"] = session.run_id
        if address and address.is_http:
            self._receipt["link"] = f"{address.place.rstrip('/')}/{session.route}"
        # Keep a receipt that says complete: the store has it all, even if this attempt fails.
        if earlier != self._receipt | {"complete": True}:
            write_json(self._folder / RECEIPT, self._receipt)
        return session

    def _finish(self, record: Record) -> None:
        def conclude(session: Session) -> None:
            whole = self._receipt | {"complete": True}
            if session.conclude(record, whole):
                write_json(self._folder / RECEIPT, whole)
                self._receipt = whole

        if self._failed_at is not None and time.monotonic() - self._failed_at >= RETRY_SECONDS:
            self._problem = None
        self._attempt(conclude)

    def _fail(self, error: Exception) -> None:
        address = self._address
        where = address or self._output_dir / DATABASE
        self._problem = f"Cannot log to MLflow at {where}: {explain(error, address)}."
        first = self._failed_at is None
        self._failed_at = time.monotonic()
        self._receipt["complete"] = False
        try:
            if first and not self._leaving.is_set():
                self._warn(
                    f"{self._problem} The sweep's files are not affected, and `etasweep resume` "
                    "logs the rest later."
                )
        finally:
            self._disconnect()

    def _disconnect(self) -> None:
        store, self._store, self._session = self._store, None, None
        if store is not None:
            store.close()
