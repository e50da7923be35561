"""A table given from Python."""

from dataclasses import dataclass
from typing import Any

from pipeline.data.spec import Supplied


@dataclass(frozen=True, eq=False, repr=False)
class InMemory:
    """A DataFrame, or a dense or sparse array, with `y` unless `data.target` names a column.

    The data is never changed. Two sources are equal only if they are the same object.
    """

    table: Any
    y: Any = None

    def load(self) -> Supplied:
        return Supplied(self.table, self.y)
