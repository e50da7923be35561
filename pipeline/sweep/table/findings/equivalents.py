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
_ONE_HOT = 'OneHotEncoder(handle_unknown="ignore", sparse_output=False)'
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
    prediction = "p = Xw + b" if setting.data.intercept else "p = Xw"
    if rows.offset is not None:
        prediction += " + log(exposure)"
    weight = "" if rows.weights is None else "weightᵢ "
    loss = f"{mean}Σ {weight}{window.loss.value.formula}"
    if lam and window.data.exempt:
        penalty += f" over the weights of all columns but {', '.join(window.data.exempt)}"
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
    if not (penalty.is_elastic_net and _is_plain(window, encoder, rows)):
        return None
    total = penalty.kink + penalty.curvature
    found = loss.estimator(lam * total, penalty.kink / (total or 1.0), len(rows.y))
    steps = _encoding(window, encoder, rows)
    if found is None or steps is None:
        return None
    name, arguments = found
    stays_sparse = encoder.sparse and not any(column.levels for column in encoder.columns)
    if scaler := _SCALERS.get(data.scale):
        centres = data.intercept and not stays_sparse
        steps.append(scaler if centres else "StandardScaler(with_mean=False)")
    if not data.intercept:
        arguments.append("fit_intercept=False")
    if stays_sparse and name in ("Ridge", "LinearRegression"):  # these then solve by iteration
        arguments.append("tol=1e-10")
    model = f"{name}({', '.join(arguments)})"
    return f"make_pipeline({', '.join(steps)}, {model})" if steps else model


def _is_plain(window: TableWindow, encoder: Encoder, rows: Rows) -> bool:
    """Whether pandas and scikit-learn's transformers would make the same rows of the table."""
    data = window.setting.data
    if window.data.respelt.cells or any(c.kind not in ("number", "text") for c in encoder.columns):
        return False
    if window.workload.classes and not window.loss.value.classifies:
        return False
    if rows.weights is not None or rows.offset is not None:
        return False
    if data.missing or data.text or data.expand or data.exempt:
        return False
    # MinMaxScaler always shifts the columns, and takes no sparse ones.
    return data.scale != "minmax" or (data.intercept and not encoder.sparse)


def _encoding(window: TableWindow, encoder: Encoder, rows: Rows) -> list[str] | None:
    """The step that gives numbers without gaps, if one is needed. None if there can be none."""
    texts = [column.name for column in encoder.columns if column.levels]
    used = {encoder.target, *(column.name for column in encoder.columns)}
    unused = [name for name in encoder.layout if name not in used]
    imputer = "SimpleImputer()" if gaps_by_feature(rows.X).any() else None
    if imputer and window.setting.data.path:  # a file may mark its gaps with text, such as `?`
        imputer = f"make_pipeline({_AS_NUMBERS}, {imputer})"
    if not (texts or unused):
        return [imputer] if imputer else []
    # pandas reads these names otherwise than we do, so the code must not mention them.
    respelt = window.data.respelt.names
    if (encoder.from_array and unused) or respelt.intersection(texts):
        return None
    parts, for_numbers = [f"({_ONE_HOT}, {texts!r})"] if texts else [], imputer or "'passthrough'"
    if respelt.intersection(unused):
        numbers = [column.name for column in encoder.columns if not column.levels]
        if respelt.intersection(numbers):
            return None
        parts.append(f"({for_numbers}, {numbers!r})")
    else:
        if unused:
            parts.append(f'("drop", {unused!r})')
        parts.append(f"remainder={for_numbers}")
    return [f"make_column_transformer({', '.join(parts)})"]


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
    if window.data.exempt:
        words.append(f"exempt={list(window.data.exempt)!r}")
    if options:
        words.append(f"options={options!r}")
    return f"{name}({', '.join(words)})"
