"""A fitted linear model with its preprocessing, as plain data."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, cast

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.core.links import LINKS
from pipeline.data.encoding.encoder import Encoder


class ModelJson(TypedDict):
    features: list[str]
    weights: list[float]
    intercept: float
    fill: list[float]
    link: str
    encoder: object  # see `Encoder`


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    weights: np.ndarray  # per feature, in the user's units
    intercept: float
    fill: np.ndarray  # per feature, the value of a missing cell
    link: str  # a key of LINKS

    @property
    def names_classes(self) -> bool:
        """Whether a prediction is a label, and not a number."""
        classes = self.encoder.classes
        return bool(classes and (LINKS[self.link].classifies or isinstance(classes[0], str | bool)))

    @property
    def against(self) -> dict[str, str]:
        """For each level of a text column, that of most training rows."""
        found, start, names = dict[str, str](), 0, self.encoder.features
        for column in self.encoder.columns:
            if column.width > 1:
                span = slice(start, start + column.width)
                found |= dict.fromkeys(names[span], names[start + int(self.fill[span].argmax())])
            start += column.width
        return found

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

        `probability` is that of the positive class, `encoder.classes[1]`. Each column with unseen
        levels or filled cells gives a `UserWarning`.
        """
        X, unmatched = self.encoder.transform(table, **keys)
        for line in unmatched:
            warnings.warn(line, stacklevel=2)
        link, classes = LINKS[self.link], self.encoder.classes
        mean = link.mean(self.linear(X))
        index = table.index if isinstance(table, pd.DataFrame) else None
        if not self.names_classes:
            return pd.DataFrame({"prediction": mean}, index=index)
        found = pd.DataFrame({"prediction": np.array(classes)[(mean > 0.5).astype(int)]}, index)
        return found.assign(probability=np.clip(mean, 0, 1)) if link.calibrated else found

    def to_json(self) -> ModelJson:
        return {
            "features": list(self.encoder.features),
            "weights": self.weights.tolist(),
            "intercept": float(self.intercept),
            "fill": self.fill.tolist(),
            "link": self.link,
            "encoder": self.encoder.to_json(),
        }

    @classmethod
    def from_json(cls, content: Mapping[str, object]) -> Self:
        data = cast(ModelJson, content)
        weights, fill = np.array([data["weights"], data["fill"]], dtype=np.float64)
        encoder = Encoder.from_json(data["encoder"])
        # Format 1 knew two links. A model logged to MLflow has no manifest to give its version.
        link = data.get("link") or ("logit" if content["logistic"] else "identity")
        return cls(encoder, weights, data["intercept"], fill, link)
