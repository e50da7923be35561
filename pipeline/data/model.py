"""A fitted linear model with its preprocessing, as plain data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.data.encoding.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    weights: np.ndarray  # per feature, in the user's units
    intercept: float
    fill: np.ndarray  # per feature, the value of a missing cell
    logistic: bool

    def linear(self, X: Matrix) -> np.ndarray:
        """Xw + b on encoded rows, with missing numbers filled."""
        p = np.asarray(X @ self.weights, dtype=np.float64)
        # Only rows with a gap are copied.
        rows = np.flatnonzero(np.isnan(p))
        gappy = X[rows]
        if isinstance(gappy, np.ndarray):
            np.copyto(gappy, self.fill, where=np.isnan(gappy))
        else:
            data = np.where(np.isnan(gappy.data), self.fill[gappy.indices], gappy.data)
            gappy = sparse.csr_array((data, gappy.indices, gappy.indptr), shape=gappy.shape)
        p[rows] = gappy @ self.weights
        return p + self.intercept

    def predict(self, table: Any, **keys: Any) -> pd.DataFrame:
        """A row for each row of a path, DataFrame or matrix. `keys` replace reader keys.

        `probability` is that of the positive class, `encoder.classes[1]`.
        """
        p = self.linear(self.encoder.transform(table, **keys))
        index = table.index if isinstance(table, pd.DataFrame) else None
        classes = self.encoder.classes
        if classes is None or not (self.logistic or isinstance(classes[0], str | bool)):
            return pd.DataFrame({"prediction": p}, index=index)
        if self.logistic:
            positive, probability = p > 0, np.exp(-np.logaddexp(0, -p))
        else:
            positive, probability = p > 0.5, np.clip(p, 0, 1)
        labels = np.array(classes)[positive.astype(int)]
        return pd.DataFrame({"prediction": labels, "probability": probability}, index=index)

    def to_json(self) -> dict[str, Any]:
        return {
            "features": list(self.encoder.features),
            "weights": self.weights.tolist(),
            "intercept": float(self.intercept),
            "fill": self.fill.tolist(),
            "logistic": bool(self.logistic),
            "encoder": self.encoder.to_json(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(
            Encoder.from_json(data["encoder"]),
            np.array(data["weights"], dtype=np.float64),
            data["intercept"],
            np.array(data["fill"], dtype=np.float64),
            data["logistic"],
        )
