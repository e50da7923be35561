"""A sweep's record, back from its parent run."""

import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

from pipeline.errors import UserError
from pipeline.results.files import read_manifest
from pipeline.tracking.address import DATABASE, Address, explain
from pipeline.tracking.stores import database
from pipeline.tracking.stores.connect import connect
from pipeline.tracking.stores.store import PARENT_TAG
from pipeline.tracking.worker import TrackingError


def fetch(run_id: str, output_dir: Path, address: Address | None, into: Path) -> Path:
    """Download the record of this sweep, or of this trial's sweep, as the folder `into`."""
    where = address or output_dir / DATABASE
    unknown = UserError(
        f"There is no run {run_id!r} in {where}. Check the id, and set MLFLOW_TRACKING_URI if "
        "the sweep was logged elsewhere."
    )
    if address is None and not database.exists(output_dir):
        raise unknown
    try:
        with closing(connect(output_dir, address, warnings.warn)) as store:
            run = store.get(run_id)
            if run is None:
                raise unknown
            role = run.tags.get("role")
            if role not in ("sweep", "trial"):
                raise UserError(
                    f"Run {run_id} in {where} is not etasweep's. Give a sweep's run id."
                )
            into.mkdir(parents=True, exist_ok=True)
            store.download(run.tags[PARENT_TAG] if role == "trial" else run.id, into.absolute())
    except (TrackingError, sqlite3.Error) as error:
        raise UserError(
            f"Cannot read run {run_id} from {where}: {explain(error, address)}. "
            "The sweep's folder can be given instead."
        ) from None
    if not (into / "summary.json").exists():
        raise UserError(
            f"Run {run_id} in {where} holds no finished record. Run `etasweep resume` where the "
            "sweep's folder is."
        )
    read_manifest(into)  # refuses a newer format
    return into
