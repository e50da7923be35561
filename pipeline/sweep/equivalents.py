"""The winner's objective as a formula, and as a scikit-learn estimator."""

from pipeline.core.losses.huber import Huber
from pipeline.core.losses.logistic import Logistic
from pipeline.core.penalties.elastic_net import ElasticNet
from pipeline.core.penalties.l1 import L1
from pipeline.sweep.study import Window

_SCALERS = {"standard": "StandardScaler()", "minmax": "MinMaxScaler()"}


def formula(window: Window, lam: float) -> str:
    setting = window.setting
    mean = "(1/n) " if setting.objective == "average" else ""
    penalty = f" + {lam:.4g} {setting.penalty.value.formula}" if lam else ""
    prediction = "p = Xw + b" if setting.data.intercept else "p = Xw"
    loss = f"{mean}Σ {window.loss.value.formula}"
    return f"J = {loss}{penalty}, with {prediction} and n = {window.problem.design.n}"


def scikit_learn(window: Window, lam: float) -> str | None:
    """Code for an estimator with the same minimiser on the same rows, if there is one."""
    loss, penalty, data = window.loss.value, window.setting.penalty.value, window.setting.data
    if not (penalty.quadratic or type(penalty) in (L1, ElasticNet)):
        return None
    if data.scale == "minmax" and not data.intercept:
        return None  # MinMaxScaler always shifts the columns
    # scikit-learn's penalty is alpha (ratio ‖w‖₁ + (1 − ratio) ‖w‖₂² / 2), beside a mean loss.
    n, total = window.problem.design.n, penalty.kink + penalty.curvature
    alpha, ratio = lam / window.scale * total, penalty.kink / (total or 1.0)
    mix = f"l1_ratio={ratio:.6g}"
    if type(loss) is Logistic:
        C = f"C={1 / (n * alpha):.6g}" if alpha else 'C=float("inf")'
        name, arguments = "LogisticRegression", [C, *([mix, 'solver="saga"'] if ratio else [])]
    elif type(loss) is Huber:
        name, arguments = "SGDRegressor", ['loss="huber"', f"epsilon={loss.delta:g}"]
        arguments += ['penalty="elasticnet"', f"alpha={alpha:.6g}", mix]
    elif not loss.quadratic:
        return None
    elif not alpha:
        name, arguments = "LinearRegression", []
    elif not ratio:
        name, arguments = "Ridge", [f"alpha={n * alpha / loss.curvature:.6g}"]
    else:
        name = "Lasso" if ratio == 1 else "ElasticNet"
        arguments = [f"alpha={alpha / loss.curvature:.6g}", *([mix] if ratio < 1 else [])]
    scaler = _SCALERS.get(data.scale)
    if not data.intercept:
        arguments.append("fit_intercept=False")
        scaler = scaler and "StandardScaler(with_mean=False)"
    estimator = f"{name}({', '.join(arguments)})"
    return f"make_pipeline({scaler}, {estimator})" if scaler else estimator
