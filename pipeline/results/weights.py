"""A linear model's weights, from their rows in the weights table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.data.model import INTERCEPT, Model
from pipeline.results.tables import Tables


def weights_of(
    tables: Tables, trial: int, features: Sequence[str], classes: Sequence[object] = ()
) -> Array:
    """In the user's units, with the intercept last. With `classes`, a row for each."""
    rows = tables.weights[tables.weights["trial"] == trial]

    def row(own: pd.DataFrame) -> list[float]:
        known = dict(zip(own["feature"].tolist(), own["weight"].tolist(), strict=True))
        return [known.get(feature, 0.0) for feature in (*features, INTERCEPT)]

    return np.array([row(rows[rows["class"] == str(c)]) for c in classes] or row(rows))


def model_of(tables: Tables, trial: int, base: Model) -> Model:
    """A trial's weights, with the rest of a model of its window."""
    classes = base.encoder.classes or () if base.link == "softmax" else ()
    table = weights_of(tables, trial, base.encoder.features, classes)
    return replace(base, weights=table[..., :-1], intercept=table[..., -1][()])
