"""How large a table may be."""

import os
from functools import cache
from pathlib import Path

import psutil

from pipeline.errors import UserError

MAX_COLUMNS = 5_000_000
# The encoded table, its scaled copy, and room for the solvers.
_COPIES = 3
_CGROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def memory() -> int:
    """Bytes of memory in this machine, or the least that a control group above us allows."""
    limits = [int(psutil.virtual_memory().total)]
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else []:
        _, controllers, path = line.split(":", 2)  # version 2 names no controllers
        name, group = "memory.limit_in_bytes" if controllers else "memory.max", Path(path[1:])
        files = [_CGROUPS / controllers / folder / name for folder in (group, *group.parents)]
        texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
        limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)


def require_room(label: str, rows: int, columns: int, stored: int | None = None) -> None:
    """Refuse a table that cannot be fitted in memory. `stored` counts a sparse one's entries."""
    if columns > MAX_COLUMNS:
        raise UserError(
            f"{label} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Use fewer."
        )
    needed = _COPIES * (8 * rows * columns if stored is None else 12 * stored)
    if needed > memory():
        raise UserError(
            f"{label} is too large: about {rows:,} rows × {columns:,} columns need "
            f"{needed / 1e9:,.1f} GB of memory, and there are {memory() / 1e9:,.1f} GB. "
            "Use a sample of the rows, fewer columns or a larger machine."
        )
