"""The result of a sweep in plain sentences."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pipeline.core.outcome import CONVERGED, STALLED
from pipeline.results.files import Json
from pipeline.sweep.selection import Candidate


def settings(row: Any, keys: Sequence[str]) -> str:
    values = ((key, row[key]) for key in keys if not pd.isna(row[key]))
    return ", ".join(f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in values)


def leak(target: str, sources: Sequence[str]) -> str:
    names = ", ".join(map(repr, sources[:5])) + (" and others" if len(sources) > 5 else "")
    return (
        f"Likely leak: {target!r} is determined exactly by {names}, so the fit is perfect. "
        "Leave out with data.drop=[…] whatever is not known before the target is."
    )


def without_winner(trials: pd.DataFrame, field: Sequence[Candidate]) -> list[str]:
    if field:
        return [
            "No winner: with validation=none, nothing chooses between values of λ or between "
            "different objectives."
        ]
    steepest = trials.loc[trials["L"].idxmax()]
    L, sampled = steepest["L"], steepest["solver"] == "sgd"
    why = "every trial diverged"
    if not trials["diverged"].all():
        why = "every setting diverged in a validation fold or for one of its seeds"
    factor = 0.01 if sampled else 1.0
    return [
        f"No winner: {why}.",
        f"Gradient descent is stable for η below 2/L = {2 / L:.3g}"
        + ("; SGD needs less." if sampled else "; a fold's own limit can be a little lower."),
        f"Next: try eta={factor / L:.3g}, which is {factor:g}/L, or eta=auto.",
    ]


def with_winner(
    entry: Json, field: Sequence[Candidate], swept: Sequence[str], stop_reason: str
) -> list[str]:
    best, simpler = entry["best"], entry["best_1se"]
    others = [key for key in swept if key not in ("eta", "lambda", "seed", "budget")]
    point = f"η = {best['eta']:.3g} ({best['eta'] * best['L']:.3g}/L), λ = {best['lambda']:.3g}"
    setting = ", ".join(filter(None, [point, settings(best, others)]))
    sentences = [f"The winner is trial {best['trial']}: {setting}.", *_scores(best)]
    sentences.append(_convergence(best, field))
    if simpler and simpler["lambda"] > best["lambda"]:
        sentences.append(
            f"The simplest model within one standard error has λ = {simpler['lambda']:.3g} "
            f"(trial {simpler['trial']}, validation loss {simpler['val_loss']:.4g})."
        )
    elif simpler and best["lambda"]:
        sentences.append("No larger λ that was tried is within one standard error.")
    return [*sentences, f"The zoom stopped because {stop_reason}.", f"Next: {_advice(best, field)}"]


def _scores(best: Json) -> Iterator[str]:
    constant = "the class shares" if best["loss"] == "logistic" else "the mean"
    constant = "a constant" if best["loss"] == "huber" else constant
    if not math.isnan(best["val_loss"]):
        yield (
            f"Its validation loss is {best['val_loss']:.4g} ± {best['val_se']:.3g}, against "
            f"{best['baseline_val_loss']:.4g} for predicting {constant}."
        )
    if best["seeds"] > 1 and not math.isnan(best["mean_score"]):
        yield f"It won by its mean score over {best['seeds']} seeds, {best['mean_score']:.4g}."
    if not math.isnan(best["score"]) and best["score"] != best["val_loss"]:
        yield f"The losses differ, so mean squared error ranks them: it scores {best['score']:.4g}."
    if not math.isnan(best["test_loss"]):
        names = {"test_r2": "R²", "test_accuracy": "accuracy", "test_auc": "AUC"}
        known = [key for key in names if not math.isnan(best.get(key, math.nan))]
        extras = "".join(f"; {names[key]} is {best[key]:.3f}" for key in known)
        yield (
            f"Its test loss is {best['test_loss']:.4g}, against "
            f"{best['baseline_test_loss']:.4g} for predicting {constant}{extras}."
        )


def _convergence(best: Json, field: Sequence[Candidate]) -> str:
    epochs = f"{best['epochs']:,} epoch{'s' * (best['epochs'] != 1)}"
    if best["outcome"] == CONVERGED:
        return f"It converged in {epochs}."
    state = "had stalled" if best["outcome"] == STALLED else "was still improving"
    sentence = f"It did not converge: it {state} after {epochs}."
    if any(candidate.converged for candidate in field) and not math.isnan(best["score"]):
        sentence += " Its gain over the best converged trial comes from stopping early."
    return sentence


def _advice(best: Json, field: Sequence[Candidate]) -> str:
    if best["outcome"] == STALLED:
        return "to get closer to the optimum, use a smaller η or schedule=inverse_sqrt."
    if best["outcome"] != CONVERGED:
        faster = "" if best["solver"] == "accelerated" else ", or solver=accelerated"
        return f"to reach the optimum, try epochs={10 * best['budget']}{faster}."
    if best["val_loss"] + best["val_se"] >= best["baseline_val_loss"]:
        return "it does no better than a constant, so look for features that say more."
    lams = [c.lam for c in field if c.window == best["window"]]
    if min(lams) < max(lams) == best["lambda"]:
        return "the best λ is the largest that was tried, so try larger ones or lambda=auto."
    if best["penalty"] == "l2":
        return (
            "apply it with `etasweep predict`, or try penalty=l1 for a model with fewer features."
        )
    return "apply it to new rows with `etasweep predict`."
