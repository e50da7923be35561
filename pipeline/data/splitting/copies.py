"""Rows that are copies of one another, beyond what chance explains.

A model that has seen a row scores too well on its copy. But in a table of a few labels, new rows
repeat old ones too, and keeping those apart would understate it.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.core.arrays import Array
from pipeline.core.threads import parallel_map
from pipeline.data.reading.table import Table

_CHANCE = 1e-3  # that a row would have a twin, below which its twin is a copy
_LEAST_ROWS = 20  # different ones; fewer are the cases of a design, however they look
_SAMPLE = 2_000  # rows that say how common a value is
_UNSEEN = 0.1  # of one row: the count of a value that no other row has
_CONFLICTS = 0.2  # of the repeated features, with several targets: then features repeat by nature
_FEW = 8
_BLOCK = 100_000  # cells that are hashed at once, within the CPU's cache
_ODD = np.uint64(0x9E3779B97F4A7C15)


def copies(table: Table, rows: Array, y: Array, without: Collection[str]) -> Array | None:
    """For each row the position of its first copy, or None if there is none.

    Copies agree in the target `y` and in every column, apart from those that label the rows.
    """
    unused = {*without, *table.unnamed}
    numbers = np.delete(np.arange(table.numbers.shape[1]), _labels(table, unused))
    codes = [
        c.codes for n, c in table.cells.items() if n not in unused and len(c.values) < len(table)
    ]
    at, features = np.arange(len(rows)), np.zeros(len(rows), dtype=np.uint64)
    # The first column tells most tables' rows apart, and a few more nearly all.
    parts = slice(1), slice(1, _FEW), slice(_FEW, None)
    for part in [slice(None)] if sparse.issparse(table.numbers) else parts:
        if len(numbers[part]) or codes[part]:
            features += _hashed(table, numbers[part], codes[part], rows[at], part.start or 0)
            if not len(again := _repeated(features)):
                return None
            at, features = at[again], features[again]

    kinds, twins = pd.factorize(features)[0], pd.factorize(features + _mixed(y[at]))[0]
    first, heads = np.arange(len(rows)), np.empty(twins.max() + 1, dtype=int)
    heads[twins[::-1]] = np.arange(len(at))[::-1]
    first[at] = at[heads[twins]]
    times = np.bincount(first, minlength=len(rows))
    different, repeated = np.flatnonzero(times), np.flatnonzero(times > 1)
    if len(different) < _LEAST_ROWS or not len(repeated):
        return None
    sample = different[:: len(different) // _SAMPLE + 1]
    chance = _share(y[repeated], y[sample], np.isin(repeated, sample))
    targets = np.bincount(kinds[heads])[np.bincount(kinds) > 1]
    if (targets > 1).mean() > _CONFLICTS:
        chance *= targets.mean()
    else:
        chance = _by_features(
            table, numbers, codes, rows[repeated], rows[sample], chance * len(different)
        )
    copied = np.zeros(len(rows), dtype=bool)
    copied[repeated] = chance < _CHANCE
    return np.where(copied[first], first, np.arange(len(rows))) if copied.any() else None


def row_hashes(table: Table, y: Array) -> Array:
    """One for each row of a table of numbers, equal where all cells and the target are."""
    every = np.arange(table.numbers.shape[1])
    return _hashed(table, every, [], np.arange(len(table)), 0) + _mixed(y)


def _labels(table: Table, unused: Collection[str]) -> Array:
    """The unused columns of `table.numbers`, and those with another whole number in every row."""
    found = [table.numeric[name] for name in unused if name in table.numeric]
    if isinstance(table.numbers, np.ndarray):
        whole = np.flatnonzero(np.count_nonzero(np.modf(table.numbers[:3])[0], axis=0) == 0)
        for rows in (slice(_FEW), slice(_SAMPLE), slice(None)):
            cells = np.sort(table.numbers[rows, whole], axis=0)
            whole = whole[(cells[1:] > cells[:-1]).all(axis=0)]
        found += whole.tolist()
    return np.array(found, dtype=int)


def _repeated(hashes: Array) -> Array:
    """The positions of those that occur twice. Sorting shows soonest that all do, or none."""
    rising = np.sort(hashes)
    twice = np.r_[False, rising[1:] == rising[:-1], False]
    if (share := np.mean(twice[1:] | twice[:-1])) > 0.5 or not share:
        return np.arange(len(hashes) if share else 0)
    return np.flatnonzero(pd.Index(hashes).isin(rising[twice[1:]]))


def _mixed(values: Array) -> Array:
    """A number's bits, stirred so that sums of them rarely agree. 0 and −0 give 0."""
    bits = (values + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    return bits ^ (bits >> np.uint64(29))


def _hashed(table: Table, numbers: Array, codes: list[Array], rows: Array, salt: int) -> Array:
    factors = np.random.default_rng(salt).bit_generator.random_raw(len(numbers) + len(codes)) | 1
    if sparse.issparse(table.numbers):
        cells, of_column = table.numbers[rows], np.zeros(table.numbers.shape[1], np.uint64)
        of_column[numbers] = factors[: len(numbers)]
        sums = np.r_[np.uint64(0), np.cumsum(_mixed(cells.data) * of_column[cells.indices])]
        hashes = np.diff(sums[cells.indptr])
    else:

        def block(rows: Array) -> Array:
            return _mixed(table.numbers[np.ix_(rows, numbers)]) @ factors[: len(numbers)]

        blocks = np.array_split(rows, 1 + len(rows) * len(numbers) // _BLOCK)
        hashes = np.concatenate(parallel_map(block, blocks))
    for column, factor in zip(codes, factors[len(numbers) :], strict=True):
        hashes += _mixed(column[rows]) * factor
    return hashes


def _share(values: Array, sample: Array, sampled: Array) -> Array:
    """How much of the sample has each of the values, without its own row."""
    seen, counts = np.unique(sample, return_counts=True)
    times = np.append(counts, 0)[pd.Index(seen).get_indexer(values)] - sampled
    return np.maximum(times, _UNSEEN) / len(sample)


def _by_features(
    table: Table, numbers: Array, codes: list[Array], rows: Array, sample: Array, chance: Array
) -> Array:
    """Lowers `chance` by how rare each row's cells are, until it is low enough."""
    columns: list[Array] = codes
    if sparse.issparse(table.numbers):
        filled = np.maximum((table.numbers[sample][:, numbers] != 0).sum(axis=0), 1) / len(sample)
        chance = chance * np.exp((table.numbers[rows][:, numbers] != 0) @ np.log(filled))
    else:
        columns = [*(table.numbers[:, j] for j in numbers), *codes]
    sampled = np.isin(rows, sample)
    for column in columns:
        if not (open := chance >= _CHANCE).any():
            break
        chance[open] *= _share(column[rows[open]], column[sample], sampled[open])
    return chance
