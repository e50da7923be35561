"""A table given from Python."""

from pipeline.data.spec import Supplied


class InMemory(Supplied):
    """A DataFrame, or a dense or sparse array, with `y` unless `data.target` names a column.

    The data is never changed. Two sources are equal only if they are the same object.
    """

    def load(self) -> Supplied:
        return self
