"""How large a table may be."""

from pathlib import Path

import psutil

from pipeline.errors import UserError

MAX_COLUMNS = 5_000_000
# The encoded table, its scaled copy, and room for the solvers.
COPIES = 3
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory() -> int:
    """Bytes of memory in this machine, or in this container if that is less."""
    total = int(psutil.virtual_memory().total)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    return min(total, int(limit)) if limit.isdigit() else total


def require_room(label: str, rows: int, columns: int, stored: int | None = None) -> None:
    """Refuse a table that cannot be fitted in memory. `stored` counts a sparse one's entries."""
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{label} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use fewer."
        )
    needed = COPIES * (8 * rows * columns if stored is None else 12 * stored)
    if needed > memory():
        raise UserError(
            f"{label} is too large: about {rows:,} rows × {columns:,} columns need "
            f"{needed / 1e9:,.1f} GB of memory, and there are {memory() / 1e9:,.1f} GB. "
            "Use a sample of the rows, fewer columns or a larger machine."
        )
