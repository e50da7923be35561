"""The choice between the two writers."""

from contextlib import ExitStack
from pathlib import Path
from typing import cast

from pipeline.tracking.address import Address, parse
from pipeline.tracking.stores import bulk, database
from pipeline.tracking.stores.store import Store
from pipeline.tracking.worker import Worker


def connect(output_dir: Path, address: Address | None) -> Store:
    """The store at `address`, or else the embedded one, which is created if need be."""
    if address is not None:
        return cast(Store, Worker(database.CLIENT, address))
    root = database.artifact_root(output_dir)
    with ExitStack() as stack:
        connection = database.open_database(output_dir)
        stack.callback(connection.close)
        if bulk.knows(connection):
            stack.pop_all()
            return bulk.BulkStore(connection, root)
    return cast(Store, Worker(database.CLIENT, parse(database.RELATIVE_URI), root, cwd=output_dir))
