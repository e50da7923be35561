"""The MLflow UI on the embedded store, opened at one sweep's comparison."""

import signal
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd

from pipeline.errors import UserError
from pipeline.results.files import read_manifest
from pipeline.results.record import Tables
from pipeline.tracking import address
from pipeline.tracking.receipt import read_receipt
from pipeline.tracking.stores import database
from pipeline.tracking.stores.connect import connect
from pipeline.tracking.trials import Translator
from pipeline.tracking.ui.view import WORKFLOW, save_view, view_route
from pipeline.tracking.worker import TrackingError, Worker


def serve(
    output_dir: Path, folder: Path | None, port: int, announce: Callable[[str], None]
) -> None:
    """Announce one link, and serve until Ctrl-C or SIGTERM.

    A sweep that was logged to an http server needs no second one: its link there is announced.
    """
    receipt = read_receipt(folder) if folder else {}
    if receipt.get("link"):
        announce(receipt["link"])
        return
    if uri := receipt.get("uri"):
        raise UserError(
            f"This sweep is tracked at {address.parse(uri)}, not in {output_dir}. "
            + (
                "Run `etasweep resume` to log it there."
                if address.parse(uri).is_http
                else "Open that store with `mlflow ui --backend-store-uri`."
            )
        )
    if not 0 <= port <= 65535:
        raise UserError(f"There is no port {port}. Choose one from 1 to 65535, or 0 for any.")
    if not database.exists(output_dir):
        raise UserError(f"{output_dir} holds no MLflow store yet. Start with `etasweep run`.")
    try:
        with _until_interrupted():
            route = _route(output_dir, folder, receipt.get("run_id"))
            arguments = (database.RELATIVE_URI, database.artifact_root(output_dir), port)
            server = Worker("pipeline.tracking.ui.server:Server", *arguments, cwd=output_dir)
            with closing(server):
                announce(f"{server.url()}/{route}")
                server.wait()
    except (TrackingError, sqlite3.Error) as error:
        raise UserError(
            f"The MLflow UI cannot serve {output_dir / address.DATABASE}: "
            f"{address.explain(error, None)}. If the file is damaged, move it away, and "
            "`etasweep resume` logs a sweep again."
        ) from None


def _route(output_dir: Path, folder: Path | None, run_id: str | None) -> str:
    with closing(connect(output_dir, None)) as store:
        run = store.get(run_id) if run_id else None
        if folder is None or run is None or not run.active:
            return f"#/experiments?{WORKFLOW}"
        # An unfinished sweep has no view yet, and an old one's has made room for newer ones.
        manifest = read_manifest(folder)
        trials = None
        if Tables.exist(folder):
            with (folder / "trials.parquet").open("rb") as file:
                trials = pd.read_parquet(file)
        save_view(store, run.experiment_id, Translator(manifest), trials)
        return view_route(run.experiment_id, manifest["id"])


@contextmanager
def _until_interrupted() -> Iterator[None]:
    in_main = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if in_main else None
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        if previous is not None:
            signal.signal(signal.SIGTERM, previous)
