"""The search as estimators of scikit-learn."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pipeline import api
from pipeline.api import stages
from pipeline.api.in_memory import Pending
from pipeline.api.results import Results
from pipeline.config.app import compose
from pipeline.config.overrides import from_python
from pipeline.config.passed import Passed
from pipeline.config.prepare import prepare
from pipeline.core.arrays import Array
from pipeline.core.links import LINKS
from pipeline.data.memory import InMemory
from pipeline.data.model import Model
from pipeline.data.reading.spelling import label_key
from pipeline.data.splitting.splitters import Rows, ScikitLearn, Splitter, named_rows
from pipeline.errors import UserError
from pipeline.results.schema import Config
from pipeline.sweep.spec import Option

_TARGET = "(y)"  # a name that no column is likely to have


class InputError(UserError, ValueError):
    """scikit-learn expects a `ValueError`."""


@dataclass(frozen=True)
class _Given(ScikitLearn):
    """Its `splitter` is a list of folds, as masks or indices of the rows that `fit` was given."""

    n_given: int

    def folds_of(
        self, rows: Rows, shown: Array | slice, seed: int
    ) -> Iterator[tuple[Array, Array]]:
        assert rows.lines is not None
        kept = rows.lines[shown] - 1
        for train, held in self.splitter:
            yield named_rows(train, self.n_given, kept), named_rows(held, self.n_given, kept)

    @property
    def name(self) -> str:
        return "cv"


class _Run:
    """Holds a search, with its table, only until the results are read or pickled."""

    def __init__(self, state: Results | Pending) -> None:
        self._state = state

    @property
    def results(self) -> Results:
        if isinstance(state := self._state, Pending):
            self._state = state = state.results()
        return state

    def winner(self) -> tuple[Model, float]:
        if isinstance(self._state, Pending) and (found := self._state.winner()):
            return found
        return self.results.fitted(), (self.results.best or {"lambda": np.nan})["lambda"]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Run, (self.results,)


class _Sweep(BaseEstimator):
    """A linear model whose λ is found by cross-validation on all the rows that it is given.

    `loss`, `penalty`, `lam`, `solver`, `metric`, `expand` and `exempt` are the keys of a sweep, and
    `options` holds any others, such as `{"penalty.l1_ratio": 0.2}`. `cv` is a number of folds, a
    splitter or a list of folds. With `tracking`, the sweep is stored and logged as any other.
    """

    def __init__(
        self,
        *,
        loss: str = "auto",
        penalty: str = "l2",
        lam: Any = "auto",
        solver: str = "exact",
        metric: str | None = None,
        expand: Any = "none",
        exempt: Any = (),
        cv: Any = 5,
        random_state: int | np.random.RandomState | None = 0,
        tracking: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.loss, self.penalty, self.lam, self.solver = loss, penalty, lam, solver
        self.metric, self.cv, self.random_state = metric, cv, random_state
        self.expand, self.exempt, self.tracking, self.options = expand, exempt, tracking, options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def get_metadata_routing(self) -> Any:
        """As `LassoCV` does, ask for the groups that the splitter asks for."""
        request = super().get_metadata_routing()
        wanted = get_routing_for_object(self.cv).split.requests.get("groups")
        if wanted and request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=wanted)
        return request

    def _table(self, X: Any, reset: bool) -> Any:
        """A DataFrame goes to the reader as it is, text and all."""
        if not (isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)):
            X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _search(self, X: Any, y: Array, weight: Any, groups: Any, keys: dict[str, Any]) -> None:
        X = self._table(X, reset=True)
        weight = _weights(weight, len(y))
        check_consistent_length(X, y, weight, groups)
        counted = self.cv is None or isinstance(self.cv, int | np.integer)
        keys = {
            **{key: getattr(self, key) for key in ("loss", "penalty", "lam", "solver", "metric")},
            **dict.fromkeys(("seed", "data.seed"), _seed(self.random_state)),
            **(
                {"validation.folds": min(self.cv or 5, max(len(y), 2))}
                if counted
                else {"data.time": "none", "data.copies": "none"}
            ),
            **({} if self.tracking else {"tracking": "none", "report": False}),
            **{"data.test_fraction": 0, "data.target": _TARGET, "data.expand": self.expand},
            **({"data.exempt": exempt} if (exempt := _names(self.exempt)) else {}),
            **(self.options or {}),
            **keys,
        }
        for key, value in keys.items():
            if callable(value):
                wanted = "the name of a scorer, such as 'r2'" if key == "metric" else "a name"
                raise InputError(f"{key} takes {wanted}, and not the object {value!r}.")
        try:
            words = [from_python(key, value) for key, value in keys.items()]
            table = InMemory(X, y, weight=weight, group=groups if counted else None)
            configs = compose(words) if self.tracking else deepcopy(_composed(*words))
            sweep = prepare(configs, words, None, "config", Passed(table))
            if not counted:
                folds = list(
                    check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups)
                )
                given = Option[Splitter]("cv", "cv", _Given(folds, len(y)))
                grids = (
                    replace(g, setting=replace(g.setting, validation=given)) for g in sweep.grids
                )
                sweep = replace(sweep, grids=tuple(grids))
            self._run = _Run(
                stages.start(sweep, api.Observer()) if self.tracking else Pending(sweep)
            )
            self._model, self.lambda_ = self._run.winner()
        except UserError as error:
            raise InputError(
                f"{error} (n_samples={len(y)})" if len(y) < 2 else str(error)
            ) from None
        self.features_, self.coef_ = _by_column(self._model)
        self.intercept_ = self._model.intercept

    @property
    def results_(self) -> Results:
        """The sweep. Its verdict is worked out when it is first read."""
        check_is_fitted(self)
        return self._run.results

    def _mean(self, X: Any, linear: bool = False) -> Array:
        check_is_fitted(self)
        X, model = self._table(X, reset=False), self._model
        try:
            return model.linear(model.encoder.transform(X)[0]) if linear else model.mean(X)[0]
        except UserError as error:
            raise InputError(str(error)) from None


class SweepRegressor(RegressorMixin, _Sweep):
    __doc__ = _Sweep.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        y = check_array(_vector(self, y), ensure_2d=False, dtype=np.float64, input_name="y")
        exposed = "data.exposure" in (self.options or {})
        usual = {"loss": "squared"} if self.loss == "auto" and not exposed else {}
        self._search(X, y, sample_weight, groups, usual)
        if self._model.names_classes:
            raise InputError(f"loss={self.loss} is for classes. Use SweepClassifier.")
        return self

    def predict(self, X: Any) -> Array:
        return self._mean(X)


class SweepClassifier(ClassifierMixin, _Sweep):
    __doc__ = _Sweep.__doc__

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        check_classification_targets(y := _vector(self, y))
        check_consistent_length(y, weight := _weights(sample_weight, len(y)))
        self.classes_ = np.unique(y if weight is None else y[weight != 0])
        names = [label_key(label) for label in self.classes_.tolist()]
        if len(set(names) - {""}) < len(names):
            raise InputError("Labels of y are blank, or differ only in case, spacing or width.")
        keys: dict[str, Any] = {"data.text": [_TARGET, *(self.options or {}).get("data.text", [])]}
        if len(names) == 2 and "data.positive" not in (self.options or {}):
            keys["data.positive"] = names[1]
        self._search(X, y, sample_weight, groups, keys)
        if not LINKS[(model := self._model).link].classifies:
            raise InputError(f"loss={self.loss} is for numbers. Use SweepRegressor.")
        theirs = [label_key(label) for label in model.encoder.classes or ()]
        self._order = [theirs.index(name) for name in names]
        self.coef_ = np.atleast_2d(self._scores(self.coef_))
        self.intercept_ = np.atleast_1d(self._scores(np.array(model.intercept)))
        return self

    def _scores(self, values: Array) -> Array:
        """In the order of `classes_`; of two, for the second."""
        return values[self._order] if len(self._order) > 2 else values * (self._order[1] or -1)

    def decision_function(self, X: Any) -> Array:
        return self._scores(self._mean(X, linear=True)).T

    def predict_proba(self, X: Any) -> Array:
        mean = self._mean(X)
        return (mean if mean.ndim == 2 else np.array([1 - mean, mean]))[self._order].T

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


@lru_cache(maxsize=32)
def _composed(*words: str) -> list[Config]:
    """On a small table, Hydra would take as long as the search."""
    return compose(words)


def _by_column(model: Model) -> tuple[Array, Array]:
    """The features and their weights, with 0 in the place of a column that was left out."""
    encoder = model.encoder
    widths = {column.name: column.width for column in encoder.columns}
    owners = np.repeat(np.array(encoder.layout, object), [widths.get(n, 1) for n in encoder.layout])
    used = np.array([name in widths for name in owners])
    added = len(model.features) - len(encoder.features)  # by `expand`, after all columns
    owners, used = np.pad(owners, (0, added)), np.pad(used, (0, added), constant_values=True)
    weights = np.zeros((*model.weights.shape[:-1], len(owners)))
    owners[used], weights[..., used] = model.features, model.weights
    return owners, weights


def _names(exempt: Any) -> list[str]:
    """Not positions: scikit-learn counts those from 0, and a sweep from 1."""
    names = [] if exempt is None else np.atleast_1d(np.array(exempt, dtype=object)).tolist()
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"exempt takes names of columns, as in `features_`, and not {exempt!r}.")
    return names


def _weights(given: Any, n: int) -> Array | None:
    if given is None:
        return None
    weights = np.asarray(given, dtype=float)
    return np.full(n, weights) if weights.ndim == 0 else column_or_1d(weights)


def _seed(state: Any) -> int:
    """A sweep records its seed, so one is drawn from a source of random numbers."""
    if isinstance(state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(state.bytes(4))
    if not isinstance(state, int | np.integer | None):
        raise InputError(f"random_state={state!r} must be a whole number or a RandomState.")
    return int(state or 0)


def _vector(estimator: _Sweep, y: Any) -> Array:
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    assert_all_finite(y := column_or_1d(y, warn=True), input_name="y")
    return y
