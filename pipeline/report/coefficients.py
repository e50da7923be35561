"""A linear model's weights as figures show them. The levels of a text column are differences."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pipeline.results.ranking import rows_of
from pipeline.results.record import Record

_FOR = " → "


def weights_of(record: Record, trials: pd.DataFrame) -> pd.DataFrame:
    """Weights in the user's units, zeros included: a row per trial, a column per feature."""
    own = rows_of(record.weights, trials)
    if outputs(record):
        own = own.assign(feature=own["feature"].astype(str) + _FOR + own["class"].astype(str))
    wide = own.pivot(index="trial", columns="feature", values="weight")
    return wide.reindex(index=trials["trial"], columns=spreads(record).index).fillna(0.0)


def outputs(record: Record) -> list[str]:
    """The classes, where each has weights of its own."""
    classes = record.data["classes"] or []
    return [str(label) for label in classes] if len(classes) > 2 else []


def for_each_class(record: Record, features: Sequence[str]) -> list[str]:
    """The names of the weights. With several classes, each has one for every feature."""
    return [f"{name}{_FOR}{c}" for c in outputs(record) for name in features] or list(features)


def spreads(record: Record) -> pd.Series:
    """Of each weight's feature, the standard deviation. A weight times it compares."""
    data = record.data
    names = for_each_class(record, data["features"])
    return pd.Series(np.resize(np.array(data["spreads"], float), len(names)), names)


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
