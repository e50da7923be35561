"""The MLflow UI on a sweep's store, opened at one sweep's comparison."""

import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from pipeline.errors import UserError
from pipeline.results.files import read_manifest
from pipeline.results.record import read_record
from pipeline.tracking.address import DATABASE, explain, find, parse
from pipeline.tracking.receipt import read_receipt
from pipeline.tracking.session import MARKED, Session
from pipeline.tracking.stores import database
from pipeline.tracking.stores.connect import connect
from pipeline.tracking.stores.store import Store
from pipeline.tracking.ui.view import WORKFLOW, save_view, view_route
from pipeline.tracking.worker import TrackingError, Worker

_SERVER = "pipeline.tracking.ui.server:Server"
_EXPERIMENTS = f"#/experiments?{WORKFLOW}"
_LOG_IT = "`etasweep resume SWEEP tracking=mlflow` logs it. The link shows the others."


def serve(
    output_dir: Path,
    folder: Path,
    port: int,
    announce: Callable[[str], None],
    uri: str | None = None,
) -> None:
    """Serve the store at `uri`, or else the sweep's, until interrupted, and announce a link.

    An http server has a UI of its own, so the link into that is announced instead.
    """
    receipt = read_receipt(folder)
    logged_to = receipt.get("uri")
    address = find(uri or logged_to, output_dir) if uri or logged_to else None
    if address and address.is_http:
        link = receipt.get("link") if parse(logged_to or "").place == address.place else None
        if link is None:
            raise UserError(f"This sweep is not at {address} yet. `etasweep resume` logs it there.")
        announce(link)
        return
    if not 0 <= port <= 65535:
        raise UserError(f"There is no port {port}. Choose one from 1 to 65535, or 0 for any.")
    try:
        with suppress(KeyboardInterrupt):
            with closing(connect(output_dir, address, announce)) as store:
                route = _route(store, folder, receipt.get("run_id"))
            if route is None:
                announce(f"The sweep {folder.name} is not in this store. {_LOG_IT}")
            if address:
                server = Worker(_SERVER, address, "mlruns", port)
            else:
                root = database.artifact_root(output_dir)
                server = Worker(_SERVER, database.RELATIVE, root, port, cwd=output_dir)
            with closing(server):
                announce(f"{server.url()}/{route or _EXPERIMENTS}")
                server.wait()
    except (TrackingError, sqlite3.Error) as error:
        where, cause = address or output_dir / DATABASE, explain(error, address)
        if type(error) is sqlite3.DatabaseError:  # its subclasses report locks and the like
            cause += ". Move the damaged file away, and `etasweep resume` logs a sweep again"
        raise UserError(f"The MLflow UI cannot serve {where}: {cause}.") from None


def _route(store: Store, folder: Path, run_id: str | None) -> str | None:
    run = store.get(run_id) if run_id else None
    if run is None or not run.active:
        return None
    # The view is saved again: an old sweep's was dropped.
    manifest = read_manifest(folder)
    try:
        record = read_record(folder) if run.status == "FINISHED" else None
    except UserError:
        record = None
    if record and MARKED not in run.tags.items():
        Session(store, "", manifest, "", run.id, lambda: False).arrange(record)
    else:
        save_view(store, run.experiment_id, manifest, record)
    return view_route(run.experiment_id, manifest["id"])
