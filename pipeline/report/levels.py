"""The levels of a text column, whose weights mean something only beside each other."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from pipeline.report.views import for_each_class
from pipeline.results.record import Record


def bases(record: Record, weights: pd.DataFrame) -> dict[str, str]:
    """For each level that is shown as a difference, the commonest level of its column.

    Where a penalty has left some of a column's levels at 0, the others already are differences
    from those, and stay as they are. Two levels are always one difference.
    """
    columns = defaultdict(list)
    for level, base in (record.model.against if record.model else {}).items():
        columns[base].append(level)
    never_zero = set(weights.columns[(weights != 0).all()])
    return {
        level: base
        for base, levels in columns.items()
        if len(levels) == 2 or never_zero.issuperset(for_each_class(record, levels))
        for level in levels
    }


def differences(record: Record, weights: pd.DataFrame, bases: Mapping[str, str]) -> pd.DataFrame:
    """`weights` with each of these levels less its base, and without the bases themselves."""
    sides = (for_each_class(record, list(side)) for side in (bases.keys(), bases.values()))
    pairs = {
        level: base
        for level, base in zip(*sides, strict=True)
        if level in weights and base in weights
    }
    found = weights.copy()
    found[list(pairs)] = weights[list(pairs)].to_numpy() - weights[list(pairs.values())].to_numpy()
    return found.drop(columns=list(set(pairs.values())))
