"""The winner's objective as a formula, and as a scikit-learn estimator."""

from pipeline.data.wording import number
from pipeline.sweep.planning.window import Window

_SCALERS = {"standard": "StandardScaler()", "minmax": "MinMaxScaler()"}


def formula(window: Window, lam: float) -> str:
    setting = window.setting
    mean = "(1/n) " if setting.objective == "average" else ""
    penalty = f" + {number(lam, 4)} {setting.penalty.value.formula}" if lam else ""
    prediction = "p = Xw + b" if setting.data.intercept else "p = Xw"
    loss = f"{mean}Σ {window.loss.value.formula}"
    return f"J = {loss}{penalty}, with {prediction} and n = {window.problem.design.n}"


def scikit_learn(window: Window, lam: float, rows: int) -> str | None:
    """Code for an estimator with the same minimiser on these many rows, if there is one."""
    loss, penalty, data = window.loss.value, window.setting.penalty.value, window.setting.data
    if not penalty.is_elastic_net:
        return None
    if data.scale == "minmax" and not data.intercept:
        return None  # MinMaxScaler always shifts the columns
    total = penalty.kink + penalty.curvature
    alpha, ratio = lam / window.scale * total, penalty.kink / (total or 1.0)
    if (found := loss.estimator(alpha, ratio, rows)) is None:
        return None
    name, arguments = found
    scaler = _SCALERS.get(data.scale)
    if not data.intercept:
        arguments.append("fit_intercept=False")
        scaler = scaler and "StandardScaler(with_mean=False)"
    estimator = f"{name}({', '.join(arguments)})"
    return f"make_pipeline({scaler}, {estimator})" if scaler else estimator
