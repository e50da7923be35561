"""A linear model's weights, from their rows in the weights table."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.data.model import INTERCEPT, Model
from pipeline.results.tables import Tables


def weights_of(
    tables: Tables, trial: int, features: Sequence[str], classes: Sequence[object] = ()
) -> Array:
    """In the user's units, with the intercept last. With `classes`, a row for each."""
    table = tables.unframed("weights")
    own = np.flatnonzero(table["trial"] == trial)

    def places(column: str, names: Sequence[str]) -> Array:
        """Among `names`. One that is not there gets a place past their end."""
        labels, known = pd.Categorical(table[column])[own], dict(zip(names, count()))
        found = [known.get(name, len(names)) for name in labels.categories.tolist()]
        return np.array(found, dtype=int)[labels.codes]

    weights = np.zeros((len(classes) + 1, len(features) + 2))
    rows = places("class", [*map(str, classes)]) if classes else 0
    weights[rows, places("feature", [*features, INTERCEPT])] = np.asarray(table["weight"])[own]
    return weights[:-1, :-1] if classes else weights[0, :-1]


def model_of(tables: Tables, trial: int, base: Model) -> Model:
    """A trial's weights, with the rest of a model of its window."""
    classes = base.encoder.classes or () if base.link == "softmax" else ()
    table = weights_of(tables, trial, base.features, classes)
    return replace(base, weights=table[..., :-1], intercept=table[..., -1][()])


def columns_of(model: Model) -> dict[str, str]:
    """For each feature, the column of the user's table that it comes from, or the pair of them."""
    return dict(zip(model.features, map(" × ".join, _sources(model)), strict=True))


def columns_used(model: Model) -> int:
    """The columns with a weight, for any of their levels and any class."""
    has_weight = np.abs(np.atleast_2d(model.weights)).sum(axis=0)
    return len({name for names in compress(_sources(model), has_weight) for name in names})


def _sources(model: Model) -> list[list[str]]:
    names = [column.name for column in model.encoder.columns for _ in column.features]
    inputs = (term.inputs if term else [j] for j, term in enumerate(model.expansion.makers))
    return [[names[j] for j in own] for own in inputs]
