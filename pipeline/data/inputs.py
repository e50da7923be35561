"""Turns raw rows into the X that a user's function was trained on."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pipeline.core.arrays import Array, Matrix
from pipeline.core.linear.design import to_dense
from pipeline.data.encoding.encoder import Encoder

_ARRAYS = ("fill", "centre", "factor")


@dataclass(frozen=True, eq=False)
class Inputs:
    encoder: Encoder
    fill: Array
    centre: Array
    factor: Array

    def scaled(self, encoded: Matrix) -> Array:
        X = to_dense(encoded)
        return (np.where(np.isnan(X), self.fill, X) - self.centre) * self.factor

    def of(self, table: Any, **reading: Any) -> Array:
        """For a path, a DataFrame or a matrix. Unseen levels and filled cells give warnings."""
        X, _, unmatched = self.encoder.transform(table, **reading)
        for line in unmatched:
            warnings.warn(line, stacklevel=3)
        return self.scaled(X)

    def to_json(self) -> dict[str, object]:
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return {
            "features": list(self.encoder.features),
            **arrays,
            "encoder": self.encoder.to_json(),
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls(Encoder.from_json(content["encoder"]), *(np.array(content[n]) for n in _ARRAYS))
