"""What a file of test rows shares with the training rows, which makes its scores too good."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from pipeline.core.arrays import Array
from pipeline.core.linear.design import to_dense
from pipeline.data.encoding.columns import Column
from pipeline.data.reading.spelling import label_key
from pipeline.data.reading.table import Cells, Table
from pipeline.data.splitting.copies import copies, row_hashes
from pipeline.data.splitting.splitters import Rows

_CHANCE = 1e-3  # that so many new rows would have a twin, below which they are copies
_FILLED = 0.25  # of the cells. A fuller table is written out, where copies are told by their values


@dataclass(frozen=True)
class Overlap:
    rows: int
    """Test rows that are copies of a training row."""
    groups: int = 0
    """Groups of the test rows that also have training rows."""
    test_groups: int = 0
    """All groups of the test rows; 0 unless the split is by a column that the file has too."""


def shared_rows(columns: Sequence[Column], train: Rows, test: Rows) -> int:
    """Rows that repeat by nature do not count, unless both sides hold just the same rows."""
    n, y = len(train.y), np.r_[train.y, test.y]
    table = _joined(columns, train, test)
    trained, tested = np.split(row_hashes(table, y), [n])
    equal = int(np.isin(tested, trained).sum())
    if not equal or np.array_equal(np.sort(trained), np.sort(tested)):
        return equal
    from scipy.special import bdtrc  # slow to import

    # A new row has a twin in training about as often as a training row has. Twice that allows
    # for the error of this estimate.
    twins = n - (np.unique(trained, return_counts=True)[1] == 1).sum()
    if bdtrc(equal - 1, len(tested), min(2 * (twins + 1) / n, 1.0)) < _CHANCE:
        return equal
    first = copies(table, np.arange(len(y)), y, ())  # a few rows, if their values are rare
    return 0 if first is None else int((first[n:] < n).sum())


def with_groups(overlap: Overlap, known: Cells, table: Table, name: str, rows: Array) -> Overlap:
    """`known` are the groups in training, and `rows` those of the test file's `table`."""
    if (column := table.match(name)) is None:
        return overlap
    tested = {*map(label_key, table.as_typed([column]).column(column, rows).values)} - {""}
    shared = tested & {*map(label_key, known.values)}
    return replace(overlap, groups=len(shared), test_groups=len(tested))


def _joined(columns: Sequence[Column], train: Rows, test: Rows) -> Table:
    """Both sides, with each column's indicators as one code, since they are no separate facts."""
    parts = [train.X, test.X]
    if train.X.shape[1] > len(columns):
        owners = np.repeat(np.arange(len(columns)), [column.width for column in columns])
        features = np.arange(len(owners))
        codes = 1.0 + features - np.searchsorted(owners, owners)
        parts = [X @ sparse.csr_array((codes, (features, owners))) for X in parts]
    if sparse.issparse(train.X) and parts[0].nnz < _FILLED * np.prod(parts[0].shape):
        numbers = sparse.vstack(parts, format="csr")
    else:
        numbers = np.vstack([*map(to_dense, parts)])
    names = tuple(column.name for column in columns)
    return Table("both sides", names, numbers, {name: j for j, name in enumerate(names)}, {}, 0)
