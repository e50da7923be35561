"""The winner's objective as a formula, and as code for an estimator."""

import json
import re
from typing import Any

from pipeline.data.encoding.encoder import Encoder, gaps_by_feature
from pipeline.data.spec import TEXT_FIELDS, DataSpec
from pipeline.data.splitting.splitters import Rows
from pipeline.data.wording import number
from pipeline.sweep.spec import Option
from pipeline.sweep.table.window import TableWindow

_SCALERS = {"standard": "StandardScaler()", "minmax": "MinMaxScaler()"}
_AS_NUMBERS = 'FunctionTransformer(lambda X: X.apply(lambda x: to_numeric(x, "coerce")))'
_MODULES = {
    "pandas": "to_numeric",
    "sklearn.pipeline": "make_pipeline",
    "sklearn.compose": "make_column_transformer",
    "sklearn.impute": "SimpleImputer",
    "sklearn.preprocessing": "OneHotEncoder StandardScaler MinMaxScaler FunctionTransformer",
    "sklearn.linear_model": "LinearRegression Ridge Lasso ElasticNet LogisticRegression "
    "TweedieRegressor",
    "pipeline.api": "SweepRegressor SweepClassifier",
}
_READING = ("drop", "text", "numbers", "missing", "decimal", "date_order", "scale", "intercept")


def formula(window: TableWindow, lam: float) -> str:
    setting, rows = window.setting, window.data.train
    mean = "(1/n) " if setting.objective == "average" else ""
    penalty = f" + {number(lam, 4)} {setting.penalty.value.formula}" if lam else ""
    prediction = (
        "p = Xw" + " + b" * setting.data.intercept + " + log(exposure)" * (rows.offset is not None)
    )
    loss = f"{mean}Σ {'weightᵢ ' * (rows.weights is not None)}{window.loss.value.formula}"
    return f"J = {loss}{penalty}, with {prediction} and n = {number(window.problem.design.mass, 9)}"


def estimator(
    window: TableWindow, lam: float, encoder: Encoder, rows: Rows
) -> tuple[str | None, str | None]:
    """Code with the same minimiser on these rows, and its imports; or None for both.

    It takes the table without the target. It is scikit-learn's own where that can do it.
    """
    code = _theirs(window, lam / window.scale, encoder, rows) or _ours(window, lam / window.scale)
    called = set(re.findall(r"(\w+)\(", code or ""))
    found = {
        module: [name for name in names.split() if name in called]
        for module, names in _MODULES.items()
    }
    lines = [f"from {module} import {', '.join(names)}" for module, names in found.items() if names]
    return code, "\n".join(lines) or None


def _theirs(window: TableWindow, lam: float, encoder: Encoder, rows: Rows) -> str | None:
    loss, penalty, data = window.loss.value, window.setting.penalty.value, window.setting.data
    respelt = window.data.respelt
    plain = not respelt.cells and all(c.kind in ("number", "text") for c in encoder.columns)
    labels = window.workload.classes and not loss.classifies
    special = rows.weights is not None or rows.offset is not None or data.missing or data.text
    # MinMaxScaler always shifts the columns, and takes no sparse ones.
    shifts = data.scale == "minmax" and (encoder.sparse or not data.intercept)
    if not (plain and penalty.is_elastic_net) or labels or special or shifts or data.expand:
        return None
    total = penalty.kink + penalty.curvature
    if (found := loss.estimator(lam * total, penalty.kink / (total or 1.0), len(rows.y))) is None:
        return None
    (name, arguments), scaler = found, _SCALERS.get(data.scale)
    texts = [column.name for column in encoder.columns if column.levels]
    if not data.intercept or (encoder.sparse and not texts):
        scaler = scaler and "StandardScaler(with_mean=False)"
    arguments += ["fit_intercept=False"] * (not data.intercept)
    arguments += ["tol=1e-10"] * (
        name in ("Ridge", "LinearRegression") and encoder.sparse and not texts
    )
    used = {encoder.target, *(column.name for column in encoder.columns)}
    unused = [name for name in encoder.layout if name not in used]
    if encoder.from_array and unused:
        return None
    imputer = "SimpleImputer()" if gaps_by_feature(rows.X).any() else None
    if imputer and data.path:  # a file may mark its gaps with text, such as `?`
        imputer = f"make_pipeline({_AS_NUMBERS}, {imputer})"
    if texts or unused:
        labelled = f'(OneHotEncoder(handle_unknown="ignore", sparse_output=False), {texts!r}), '
        numbers = imputer or repr("passthrough")
        rest = f'("drop", {unused!r}), ' * bool(unused) + f"remainder={numbers}"
        named = [*texts, *unused]
        if respelt.names.intersection(unused):
            others = [column.name for column in encoder.columns if not column.levels]
            rest, named = f"({numbers}, {others!r})", [*texts, *others]
        if respelt.names.intersection(named):
            return None
        imputer = f"make_column_transformer({labelled * bool(texts)}{rest})"
    steps = [*filter(None, (imputer, scaler)), f"{name}({', '.join(arguments)})"]
    return f"make_pipeline({', '.join(steps)})" if steps[1:] else steps[0]


def _ours(window: TableWindow, lam: float) -> str | None:
    setting, usual = window.setting, DataSpec()
    parts: dict[str, Option[Any]] = {"loss": window.loss, "penalty": setting.penalty}
    if not all(type(part.value).__module__.startswith("pipeline.") for part in parts.values()):
        return None
    options = {
        f"{group}.{key}": value
        for group, part in parts.items()
        for key, value in (json.loads(part.config) if part.config[0] == "{" else {}).items()
        if key != "_target_"
    }
    keys = (*_READING, "expand", *(key for key in TEXT_FIELDS if key != "target"))
    given = {key: getattr(setting.data, key) for key in keys}
    options |= {
        f"data.{k}": list(v) if isinstance(v, tuple) else v
        for k, v in given.items()
        if v != getattr(usual, k)
    }
    name = "SweepClassifier" if window.loss.value.classifies else "SweepRegressor"
    words = [f"{group}={part.name!r}" for group, part in parts.items()] + [f"lam={lam:.6g}"]
    return f"{name}({', '.join(words + [f'options={options!r}'] * bool(options))})"
