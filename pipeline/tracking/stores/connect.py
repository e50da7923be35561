"""The choice between the two writers."""

from contextlib import ExitStack
from pathlib import Path
from typing import cast

from pipeline.tracking.stores import bulk, database
from pipeline.tracking.stores.store import Store
from pipeline.tracking.worker import Worker


def connect(output_dir: Path, uri: str | None) -> Store:
    """The store at `uri`, or else the embedded one, which is created if need be."""
    if uri is not None:
        return cast(Store, Worker(database.CLIENT, uri))
    root = database.artifact_root(output_dir)
    with ExitStack() as stack:
        connection = database.open_database(output_dir)
        stack.callback(connection.close)
        if bulk.knows(connection):
            stack.pop_all()
            return bulk.BulkStore(connection, root)
    return cast(Store, Worker(database.CLIENT, database.RELATIVE_URI, root, cwd=output_dir))
