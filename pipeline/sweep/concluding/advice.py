"""What to do next. It names nothing that was tried."""

from pipeline.core.outcome import CONVERGED, STALLED
from pipeline.results.schema import Best
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.searching.search import LIMIT
from pipeline.sweep.spec import Zoom

_AT_ROUNDING = 1e-10  # a certificate that more epochs cannot lower
_FEW_FEATURES = 3  # a model that needs no thinning out
_LOOSE = 1e-3  # a certificate at which "converged" may still be far from the optimum


def advice(best: Best, evidence: Evidence, edge: str, stopped: str) -> str:
    """`edge` says whether the winner's λ is the smallest or the largest."""
    if stopped.startswith(LIMIT):
        rounds = max(2 * int(stopped.rpartition("=")[2]), Zoom.rounds)
        return f"to let it go on, try {evidence.adding(f'zoom.rounds={rounds}')}"
    return _to_converge(best, evidence) or _to_improve(best, evidence, edge)


def _to_converge(best: Best, evidence: Evidence) -> str:
    """Advice for a winner whose optimum no trial has found."""
    rivals = evidence.trials[evidence.trials["problem"] == best["problem"]]
    window, used = evidence.windows[best["window"]], [w.setting for w in evidence.windows.values()]
    if (rivals["outcome"] == CONVERGED).any():
        return ""
    if (best["certificate"] or 0) < _AT_ROUNDING:
        return "it is at the optimum to rounding, so a larger tol would stop it sooner"
    if evidence.trials["eta"].isna().any():
        return ""
    if window.solvable and best["outcome"] == STALLED:
        decay = (
            "" if any(not s.schedule.value.constant for s in used) else ", or schedule=inverse_sqrt"
        )
        return f"to reach the optimum, try {evidence.adding('solver=exact')}{decay}"
    if best["outcome"] == STALLED:
        if best["eta"] != rivals["eta"].min():
            return ""
        smaller = evidence.adding(f"eta={rivals['eta'].min() / 3:.2g}")
        return f"to get closer to a minimum, try {smaller}"
    longer = evidence.adding(f"epochs={10 * rivals['budget'].max()}")
    return f"to reach the optimum, try {longer}{', or solver=exact' if window.solvable else ''}"


def _to_improve(best: Best, evidence: Evidence, edge: str) -> str:
    window, used = evidence.windows[best["window"]], [w.setting for w in evidence.windows.values()]
    searched = any(g.lam.auto for g in window.grids.values())
    loss, baseline, error = best["val_loss"], best["baseline_val_loss"], best["val_se"] or 0.0
    if loss is not None and edge and not searched and best["nonzeros"]:
        side = "smaller" if edge == "smallest" else "larger"
        return f"a {side} λ may be better, so try {evidence.adding('lambda=auto')}"
    if loss is not None and baseline is not None and loss + error >= baseline:
        remedy = "look for features that say more"
        if best["lambda"] and not searched:
            remedy = f"try {evidence.adding('lambda=auto')}"
        elif (best["certificate"] or 0) > _LOOSE and best["outcome"] == CONVERGED:
            remedy = "try a smaller tol"
        return f"it is not clearly better than a constant, so {remedy}"
    many = (best["nonzeros"] or 0) > _FEW_FEATURES
    if (
        best["lambda"]
        and many
        and loss is not None
        and not any(setting.penalty.value.kink for setting in used)
    ):
        return (
            "apply it with `etasweep predict`, or for fewer features try "
            f"{evidence.adding('penalty=l1')}"
        )
    return "apply it to new rows with `etasweep predict`"
