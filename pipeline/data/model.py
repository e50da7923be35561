"""A fitted linear model with its preprocessing, as plain data."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NotRequired, Self, TypedDict, cast

import msgspec
import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.core.arrays import Matrix
from pipeline.core.links import LINKS
from pipeline.data.encoding.encoder import Encoder
from pipeline.data.expansion.terms import Expansion, Term
from pipeline.data.ranges import far_cells, far_zeros
from pipeline.data.wording import count, number, quoted
from pipeline.errors import UserError

INTERCEPT = "(intercept)"
_EXPANDED_CELLS = 2_000_000  # that are held at once


class ModelJson(TypedDict):
    features: list[str]
    weights: list[float] | list[list[float]]
    intercept: float | list[float]
    fill: list[float]
    range: NotRequired[list[list[float]]]
    link: str
    encoder: object  # see `Encoder`
    terms: NotRequired[object]  # see `Term`


@dataclass(frozen=True, eq=False)
class Model:
    encoder: Encoder
    weights: np.ndarray  # per feature, in the user's units; under softmax, a row for each class
    intercept: np.ndarray | float
    fill: np.ndarray  # per feature, the value of a missing cell
    link: str  # a key of LINKS
    span: tuple[np.ndarray, np.ndarray] | None = None
    """Per encoded feature, its range in training, rounded. Models before 0.3.0 lack it."""
    terms: tuple[Term, ...] = ()

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self.encoder.features, self.terms)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the weights."""
        return self.expansion.features

    @property
    def names_classes(self) -> bool:
        """Whether a prediction is a label, and not a number."""
        classes = self.encoder.classes
        recoded = classes and (isinstance(classes[0], str | bool) or classes[0] > classes[1])
        return bool(classes and (LINKS[self.link].classifies or recoded))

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
        """Xw + b on encoded rows, with missing numbers filled: (n,), or (classes, n)."""
        if not self.terms:
            return self._linear(X)
        step = max(_EXPANDED_CELLS // self.expansion.added, 1)
        parts = (X[start : start + step] for start in range(0, X.shape[0] or 1, step))
        return np.concatenate([self._linear(self.expansion(part)) for part in parts], axis=-1)

    def _linear(self, X: Matrix) -> np.ndarray:
        p = np.asarray(X @ self.weights.T, dtype=np.float64)
        # Only rows with a gap are copied.
        rows = np.flatnonzero(np.isnan(p if p.ndim == 1 else p[:, 0]))
        gappy = X[rows]
        if isinstance(gappy, np.ndarray):
            np.copyto(gappy, self.fill, where=np.isnan(gappy))
        else:
            data = np.where(np.isnan(gappy.data), self.fill[gappy.indices], gappy.data)
            gappy = sparse.csr_array((data, gappy.indices, gappy.indptr), shape=gappy.shape)
        p[rows] = gappy @ self.weights.T
        return (p + self.intercept).T

    def mean(self, table: Any, **keys: Any) -> tuple[np.ndarray, list[str]]:
        """The predicted mean or the classes' chances, and what in the table did not match."""
        X, exposure, unmatched = self.encoder.transform(table, **keys)
        with np.errstate(over="ignore"):
            return LINKS[self.link].mean(self.linear(X)) * exposure, unmatched + self._far(X)

    def _far(self, X: Matrix) -> list[str]:
        """A line for each column with cells far outside its range in training."""
        if self.span is None:
            return []
        rows, features = far_cells(X, *self.span)
        if sparse.issparse(X):
            rows, features = np.hstack([(rows, features), far_zeros(X, *self.span)])
        dated = {c.name for c in self.encoder.columns if c.kind == "date"} if len(rows) else ()
        lines = []
        for j, first, times in zip(
            *np.unique(features, return_index=True, return_counts=True), strict=True
        ):
            name, values = self.encoder.features[j], (X[rows[first], j], *(e[j] for e in self.span))
            cell, low, high = (
                np.datetime64(int(v // 1), "D") if name in dated else number(v, 6) for v in values
            )
            lines.append(
                f"Column {quoted(name)}: the model extrapolates to {count(times, 'cell')} far "
                f"outside the training range of {low} to {high}, such as {cell}."
            )
        return lines

    def predict(self, table: Any, threshold: float | None = None, **keys: Any) -> pd.DataFrame:
        """A row for each row of a path, DataFrame or matrix. `keys` replace reader keys.

        `probability` is that of the positive class, which `attrs["positive"]` names. Each column
        with unseen levels, filled cells or cells far outside the training range gives a
        `UserWarning`.
        """
        classes = self.encoder.classes or ()
        chances = self.names_classes and LINKS[self.link].calibrated
        if threshold is not None and not (chances and len(classes) == 2 and 0 <= threshold <= 1):
            raise UserError(
                f"The threshold {threshold} cannot be used. It is a probability from 0 to 1, for a "
                "model that gives the probability of one of two classes."
            )
        mean, unmatched = self.mean(table, **keys)
        for line in unmatched:
            warnings.warn(line, stacklevel=2)
        index = table.index if isinstance(table, pd.DataFrame) else None
        if not self.names_classes:
            return pd.DataFrame({"prediction": mean}, index=index)
        if len(classes) > 2:
            columns = {
                f"probability={label}": own for label, own in zip(classes, mean, strict=True)
            }
            return pd.DataFrame(
                {"prediction": np.array(classes)[mean.argmax(axis=0)], **columns}, index
            )
        positive = mean > (0.5 if threshold is None else threshold)
        found = pd.DataFrame({"prediction": np.array(classes)[positive.astype(int)]}, index)
        if chances:
            found["probability"], found.attrs["positive"] = np.clip(mean, 0, 1), classes[1]
        return found

    @property
    def coefficients(self) -> pd.Series[float] | pd.DataFrame:
        """By feature, and then the intercept. Under softmax, with a column for each class."""
        names = pd.Index([*self.features, INTERCEPT], name="feature")
        table = np.c_[np.atleast_2d(self.weights), self.intercept]
        if self.weights.ndim == 1:
            return pd.Series(table[0], names, name="weight")
        return pd.DataFrame(table.T, names, pd.Index(self.encoder.classes, name="class"))

    def to_json(self) -> ModelJson:
        content: ModelJson = {
            "features": list(self.features),
            "weights": self.weights.tolist(),
            "intercept": np.asarray(self.intercept).tolist(),
            "fill": self.fill.tolist(),
            "link": self.link,
            "encoder": self.encoder.to_json(),
        }
        if self.span is not None:
            content["range"] = [end.tolist() for end in self.span]
        if self.terms:
            content["terms"] = msgspec.to_builtins(self.terms)
        return content

    @classmethod
    def from_json(cls, content: Mapping[str, object]) -> Self:
        data = cast(ModelJson, content)
        weights, fill = np.array(data["weights"], np.float64), np.array(data["fill"], np.float64)
        encoder = Encoder.from_json(data["encoder"])
        # Format 1 knew two links. A model logged to MLflow has no manifest to give its version.
        link = data.get("link") or ("logit" if content["logistic"] else "identity")
        ends = np.array(data.get("range", ()), np.float64)
        span = (ends[0], ends[1]) if len(ends) else None
        intercept = np.array(data["intercept"], np.float64)[()]
        terms = msgspec.convert(data.get("terms", ()), tuple[Term, ...])
        return cls(encoder, weights, intercept, fill, link, span, terms)
