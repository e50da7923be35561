"""A model as a `Pipeline` of scikit-learn's classes and pandas' functions, with none of ours."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn import config_context, linear_model
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import check_array

from pipeline.data.encoding.columns import MISSING_LEVEL, Column
from pipeline.data.model import Model
from pipeline.data.reading.spelling import INVISIBLE, MISSING, NO_VALUE, USUAL_WIDTH, readings
from pipeline.data.wording import quoted
from pipeline.errors import UserError


def pipeline_of(model: Model) -> Pipeline:
    """Its steps keep their own containers, whatever `transform_output` is now or later."""
    with config_context(transform_output="default"):
        return _pipeline(model).set_output(transform="default")


def _pipeline(model: Model) -> Pipeline:
    encoder = model.encoder
    for what in _inexpressible(model):
        raise UserError(
            f"scikit-learn's classes cannot express {what}. Use `predict`, or api.SweepRegressor."
        )
    ends = np.cumsum([column.width for column in encoder.columns])
    places = {
        c.name: np.arange(end - c.width, end) for c, end in zip(encoder.columns, ends, strict=True)
    }
    example = {c.name: _example(c, model.fill[places[c.name][0]]) for c in encoder.columns}
    numbers = [column.name for column in encoder.columns if column.kind == "number"]
    marks = encoder.reading.missing
    codes = [*marks, *(code for mark in marks if (code := readings(mark)[0]) is not None)]
    blank = [_call(pd.DataFrame.replace, to_replace=codes, value=np.nan)] if marks else []
    gaps = rf"(?i)^\s*({'|'.join(map(re.escape, sorted(NO_VALUE)))})\s*$"
    no_value = [*blank, _replacing(gaps, np.nan)]

    def filler() -> Any:
        """An imputer learns the one row that it is fitted on. Terms must see the gaps first."""
        keys = {"dtype": float, "accept_sparse": True, "ensure_all_finite": "allow-nan"}
        return _call(check_array, **keys) if model.terms else SimpleImputer()

    if encoder.from_array:
        if marks:
            raise UserError("scikit-learn's classes cannot express data.missing in an array.")
        chosen = [encoder.layout.index(name) for name in numbers]
        rows = np.zeros((1, len(encoder.layout)))
        rows[0, chosen] = model.fill[: len(chosen)]
        parts: list[Any] = [("numbers", filler(), chosen)]
    else:
        rows = pd.DataFrame([example])
        parts = [("numbers", make_pipeline(*no_value, filler()), numbers)]
    others = [column for column in encoder.columns if column.kind != "number"]
    for i, column in enumerate(others):
        is_date = column.kind == "date"
        steps = [*no_value, *_dates(column), filler()] if is_date else blank + _labels(column)
        if encoder.fragile_labels(column):  # a gap may be such a label, so it is refused
            steps = [_call(check_array, dtype=object), _call(pd.DataFrame), *steps]
        parts.append((f"{column.kind}{i}", make_pipeline(*steps), [column.name]))
    columns = ColumnTransformer(parts, sparse_threshold=0 if model.terms else 0.3).fit(rows)
    order = np.concatenate(
        [places[name] for name in (*numbers, *(column.name for column in others))]
    )
    names = [] if encoder.from_array else [("names", _names(encoder.layout).fit(rows))]
    if model.terms:
        return Pipeline([*names, ("columns", columns), *_expanded(model, np.argsort(order))])
    linear = _linear(model, model.weights[..., order])
    return Pipeline([*names, ("columns", columns), ("model", linear)])


def _expanded(model: Model, places: np.ndarray) -> list[tuple[str, Any]]:
    """The steps after encoding. `places` says where that leaves each encoded feature."""
    parts: list[Any] = [("encoded", "passthrough", places)]
    for i, term in enumerate(model.terms):
        steps = make_pipeline(*map(FunctionTransformer, term.steps()))
        parts.append((f"term{i}", steps, places[list(term.inputs)]))
    used = model.expansion.columns(model.terms)
    return [
        ("terms", ColumnTransformer(parts).fit(np.ones((1, len(places))))),
        ("features", _call(np.take, indices=used, axis=1)),
        ("gaps", SimpleImputer().fit(model.fill[None])),
        ("model", _linear(model, model.weights)),
    ]


def _inexpressible(model: Model) -> list[str]:
    encoder = model.encoder
    found = [f"the exposure {quoted(encoder.exposure)}"] if encoder.exposure else []
    for column in encoder.columns:
        spelling = "clock times" if column.kind == "time" else f"unit {quoted(column.unit.strip())}"
        if column.kind == "time" or column.unit:
            found.append(f"the {spelling} of {quoted(column.name)}")
        if len(set(_keys(column))) < len(column.levels):
            found.append(f"labels of {quoted(column.name)} that differ only as 1 and 01 do")
    if model.names_classes and model.link in ("identity", "log"):
        found.append("classes that were fitted by a loss for numbers")
    return found


def _call(function: Any, **keys: Any) -> FunctionTransformer:
    return FunctionTransformer(function, kw_args=keys)


def _replacing(pattern: str, value: object) -> FunctionTransformer:
    return _call(pd.DataFrame.replace, to_replace=pattern, value=value, regex=True)


def _names(layout: tuple[str, ...]) -> Pipeline:
    """From pandas' names to ours, also for a column without a name or with a repeated one."""
    made_up: dict[str, str] = {}
    for j, name in enumerate(layout):
        if name == f"column{j + 1}":
            made_up |= dict.fromkeys({"", str(j), f"Unnamed: {j}"} - {*layout}, name)
        elif repeat := re.fullmatch(r"(.*) \((\d+)\)", name):
            made_up[f"{repeat[1]}.{int(repeat[2]) - 1}"] = name
    respellings = str, partial(re.sub, r"\s+", " "), str.strip, made_up
    return make_pipeline(*(_call(pd.DataFrame.rename, columns=each) for each in respellings))


def _example(column: Column, fill: float) -> object:
    if column.kind == "date":
        return pd.Timestamp(round(fill * 86_400_000_000), unit="us")
    return column.levels[0] if column.levels else fill


def _dates(column: Column) -> list[Any]:
    """They become ISO dates first, since pandas takes an order of day and month as a mere hint."""
    iso = {"dmy": r"\3-\2-\1", "mdy": r"\3-\1-\2", "ymd": r"\1-\2-\3"}
    unclear = _replacing(r"^\s*(\d\d?)[-/.] ?(?!\1\D)\d\d?[-/.].*", r"Day or month first? \g<0>")
    return [
        *[unclear] * (column.date_order is None),
        _replacing(
            r"^\s*(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d?)(?!\d)", iso[column.date_order or "dmy"]
        ),
        _replacing(r"^(?=(69|[7-9]\d)-)|(?<=[-/ ])(?=(69|[7-9]\d)$)", "19"),
        _replacing(r"^(?=\d\d-\d)", "20"),
        _call(pd.DataFrame.apply, func=pd.to_datetime, utc=True, format="mixed"),
        _call(pd.DataFrame.sub, other=pd.Timestamp(0, tz="UTC")),
        _call(pd.DataFrame.div, other=pd.Timedelta(days=1)),
    ]


def _respellings(column: Column) -> list[Callable[[Any], Any]]:
    """What makes a label the same however pandas has read it: 7, 7.0 or "007"; True or "true"."""
    return [
        methodcaller("translate", INVISIBLE | USUAL_WIDTH if column.any_width else INVISIBLE),
        partial(unicodedata.normalize, "NFC"),
        str.split,
        " ".join,
        str.casefold,
        methodcaller("removesuffix", ".0"),
        methodcaller("lstrip", "0"),
    ]


def _keys(column: Column) -> list[str]:
    keys = list(column.levels)
    for respell in _respellings(column):
        keys = [*map(respell, keys)]
    return keys


def _labels(column: Column) -> list[Any]:
    levels = _keys(column)
    gaps = sorted(MISSING - {*levels})
    return [
        _call(pd.DataFrame.astype, dtype=str),
        _call(pd.DataFrame.fillna, value=MISSING_LEVEL),
        *(_call(pd.DataFrame.map, func=respell) for respell in _respellings(column)),
        _call(pd.DataFrame.replace, to_replace=gaps, value=MISSING_LEVEL),
        OneHotEncoder(categories=[levels], handle_unknown="ignore"),
    ]


def _linear(model: Model, weights: np.ndarray) -> Any:
    """Fitted on made-up rows, so that it has all that a fit sets, and then given the weights."""
    kinds = {
        "identity": linear_model.LinearRegression,
        "proportion": linear_model.LinearRegression,
        "log": linear_model.PoissonRegressor,
        "sign": linear_model.Perceptron,
    }
    classes = np.array(model.encoder.classes if model.names_classes else (1, 2))
    rows, labels = np.eye(len(classes), weights.shape[-1]), np.arange(len(classes))
    with warnings.catch_warnings(action="ignore"):
        found = kinds.get(model.link, linear_model.LogisticRegression)().fit(rows, labels)
    found.coef_, found.intercept_ = weights, model.intercept
    if model.link == "proportion":
        outer = TransformedTargetRegressor(func=logit, inverse_func=expit, check_inverse=False)
        outer.fit(rows, np.full(len(rows), 0.5)).regressor_ = found
        return outer
    if model.names_classes:
        order = np.argsort(classes)  # scikit-learn's scorers count on sorted classes
        table = np.c_[np.atleast_2d(weights), model.intercept]
        table = table[order] if len(order) > 2 else table * (order[1] or -1)
        found.coef_, found.intercept_, found.classes_ = table[:, :-1], table[:, -1], classes[order]
    return found
