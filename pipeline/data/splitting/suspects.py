"""Columns by which the rows might have had to be split, where only the user can know."""

import re
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.data.encoding.columns import kind_of
from pipeline.data.reading.table import Table
from pipeline.data.spec import Reading
from pipeline.data.splitting.structure import dates_of, is_usable, labels_of, moments_of
from pipeline.data.splitting.ties import Ties

_NAMED = re.compile(
    r"(?i:(?:^|[\W_])(?:id|subject|patient|participant|person|customer|client|user)(?:$|[\W_]))"
    r"|[a-z]I[Dd]$|(?i:(?:subject|patient|customer|client|user|person)id$)"
)
_LEAST_NAMED, _LEAST_UNNAMED = 6, 20  # groups; a few unnamed ones are the levels of a category
_LARGEST = 0.2  # of the rows, in one group
_REPEATED = 0.25  # of the rows, at least, share their group with another
_ALIKE, _UNRELATED = 0.7, 0.75  # see `_differences`
_SAMPLE = 20_000
_NUMBERS = 30  # columns of whole numbers that are looked at, from the left
_MOST, _MOST_TIMES = 2, 3


def unused_time(
    table: Table, rows: Array, reading: Reading, without: Collection[str]
) -> list[Ties]:
    """The first columns of dates, and of numbers named like one."""
    named = (n for n in table.numeric if n.casefold() in ("year", "timestamp") and n not in without)
    numbers = filter(is_usable, (moments_of(table, name, rows, reading) for name in named))
    found = chain(dates_of(table, rows, reading), numbers)
    return list(islice((time for time in found if time.column not in without), _MOST_TIMES))


def identifiers(
    table: Table, rows: Array, y: Array, without: Collection[str], text: Collection[str]
) -> list[Ties]:
    """The likeliest repeated identifiers: by their name, then by how alike their targets are.

    What the user has called `text` is a category, unless it is named like an identifier.
    """
    sample = np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE), replace=False)
    ranked, ranks = [], None
    for name in _candidates(table, rows[sample[:50]], without):
        named, labels = bool(_NAMED.search(name)), name in table.cells
        if name in text and not named:
            continue
        values = (table.cells[name].codes if labels else table.number_column(name))[rows[sample]]
        sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
        if len(sizes) < (_LEAST_NAMED if named else _LEAST_UNNAMED) or not (
            1 < sizes.max() <= _LARGEST * len(sample)
        ):
            continue
        ranks = pd.Series(y[sample]).rank().to_numpy() if ranks is None else ranks
        within, between = _differences(values, ranks)
        if named or labels or (within < _ALIKE * min(between, 1) and between > _UNRELATED):
            ranked.append((named, -within, name))
    found = []
    for *_, name in sorted(ranked, reverse=True):
        if name in table.cells and kind_of(table.cells[name]) in ("date", "time"):
            continue
        codes = labels_of(table, name, rows)
        codes = np.where(codes < 0, len(rows) + np.arange(len(rows)), codes)
        if (np.bincount(codes)[codes] > 1).mean() >= _REPEATED:
            found.append(Ties("group", codes, name))
        if len(found) == _MOST:
            break
    return found


def _candidates(table: Table, rows: Array, without: Collection[str]) -> Iterator[str]:
    yield from (name for name in table.cells if name not in without)
    if isinstance(table.numbers, np.ndarray):
        whole = np.count_nonzero(np.modf(table.numbers[rows])[0] ** 2 > 0, axis=0) == 0
        names = [name for name, j in table.numeric.items() if whole[j] and name not in without]
        yield from (name for i, name in enumerate(names) if i < _NUMBERS or _NAMED.search(name))


def _differences(values: Array, y: Array) -> tuple[float, float]:
    """Of two targets at one value, and at neighbouring values, squared and over that of any two.

    Unlike a measurement's, an identifier's neighbours are no more alike than any two.
    """
    order = np.argsort(values, kind="stable")
    same, squares = np.diff(values[order]) == 0, np.diff(y[order]) ** 2 / (2 * (y.var() or 1))
    return squares[same].mean(), squares[~same].mean()
