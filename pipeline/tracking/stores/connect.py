"""The choice between the two writers."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import cast

from pipeline.tracking.address import Address
from pipeline.tracking.stores import bulk, database
from pipeline.tracking.stores.store import Store
from pipeline.tracking.worker import SchemaError, Worker


def connect(
    output_dir: Path, address: Address | None, tell: Callable[[str], None], create: bool = False
) -> Store:
    """The store at `address`, or else the embedded one. `tell` hears of a migration."""
    if address is not None:
        return cast(Store, Worker(database.CLIENT, address, create))
    if not (create or database.exists(output_dir)):
        raise SchemaError("there is no MLflow store yet. Start with `etasweep run`")
    root = database.artifact_root(output_dir)
    with ExitStack() as stack:
        connection = database.open_database(output_dir, tell)
        stack.callback(connection.close)
        if bulk.knows(connection):
            stack.pop_all()
            return bulk.BulkStore(connection, root)
    return cast(Store, Worker(database.CLIENT, database.RELATIVE, False, root, cwd=output_dir))


def public_uri(output_dir: Path, address: Address | None) -> str:
    """What a reader gives MLflow to open the same store, with a login of their own."""
    if address is None:
        return database.uri_of(database.artifact_root(output_dir))
    return address.place if address.is_http else address.shown
