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
        f"Likely leak: {target!r} is determined exactly by {names}, so a perfect fit exists. "
        "Leave out with data.drop=[…] whatever is not known before the target is."
    )


def separated(target: str) -> str:
    return (
        f"Possible leak: the features separate the two classes of {target!r} without a single "
        "error in training. If that is genuine, the probabilities are still likely too confident."
    )


def without_winner(trials: pd.DataFrame, field: Sequence[Candidate]) -> list[str]:
    if field:
        return [
            "No winner: with validation=none, nothing chooses between values of λ or between "
            "different objectives."
        ]
    gentlest = trials.loc[trials["L"].idxmin()]
    L, solver = gentlest["L"], gentlest["solver"]
    why = "every trial diverged"
    if not trials["diverged"].all():
        why = "every setting diverged in a validation fold or for one of its seeds"
    at = f" at λ = {gentlest['lambda']:.3g}" if trials["L"].max() > 1.01 * L else ""
    caveats = {"sgd": "SGD needs far less", "accelerated": "with momentum the limit is lower"}
    caveat = caveats.get(solver, "a fold's own limit can be a little lower")
    factor = 0.01 if solver == "sgd" else 1.0
    return [
        f"No winner: {why}.",
        f"Gradient descent is stable for η below 2/L = {2 / L:.3g}{at}; {caveat}.",
        f"Next: try eta={factor / L:.3g}, which is {factor:g}/L{at}, or eta=auto.",
    ]


def with_winner(
    entry: Json, field: Sequence[Candidate], swept: Sequence[str], stop_reason: str
) -> list[str]:
    best, simpler = entry["best"], entry["best_1se"]
    others = [key for key in swept if key not in ("eta", "lambda", "seed", "budget")]
    point = f"η = {best['eta']:.3g} ({best['eta'] * best['L']:.3g}/L), λ = {best['lambda']:.3g}"
    setting = ", ".join(filter(None, [point, settings(best, others)]))
    sentences = [
        f"The winner is trial {best['trial']}: {setting}.",
        *_scores(best, "loss" in swept),
    ]
    sentences.append(_convergence(best, field))
    peers = [candidate for candidate in field if candidate.window == best["window"]]
    reached = {candidate.lam for candidate in peers if candidate.converged}
    short = {c.lam for c in peers if c.unfinished and c.lam < best["lambda"]} - reached
    if reached and short and not any(lam < best["lambda"] for lam in reached):
        sentences.append(
            "Every smaller λ ran out of epochs, so more epochs could change the winner."
        )
    if simpler and simpler["lambda"] > best["lambda"]:
        sentences.append(
            f"The simplest model tried within one standard error has λ = {simpler['lambda']:.3g} "
            f"(trial {simpler['trial']}, validation loss {simpler['val_loss']:.4g})."
        )
    elif simpler and any(candidate.lam > best["lambda"] for candidate in peers):
        sentences.append("No larger λ that was tried is within one standard error.")
    return [*sentences, f"The zoom stopped because {stop_reason}.", f"Next: {_advice(best, peers)}"]


def _scores(best: Json, several_losses: bool) -> Iterator[str]:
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
        why = "its worse side where it oscillates"
        why = "mean squared error, since the losses differ" if several_losses else why
        yield f"It was ranked by {why}, and scores {best['score']:.4g}."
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


def _advice(best: Json, peers: Sequence[Candidate]) -> str:
    lams = [candidate.lam for candidate in peers]
    if best["outcome"] != CONVERGED:
        if best["certificate"] < 1e-10:
            return "it is at the optimum to rounding, so a larger tol would stop it sooner."
        if best["loss"] == "huber" and not any(
            c.converged and c.lam <= best["lambda"] for c in peers
        ):
            return "huber converges slowly if loss.delta is far below a typical error, so raise it."
        if best["outcome"] == STALLED:
            return "to get closer to the optimum, use a smaller η or schedule=inverse_sqrt."
        faster = ", or solver=accelerated" if best["solver"] != "accelerated" else ""
        return f"to reach the optimum, try epochs={10 * best['budget']}{faster}."
    if best["val_loss"] + best["val_se"] >= best["baseline_val_loss"]:
        if min(lams) == max(lams) > 0:
            return "it does no better than a constant, so try lambda=auto."
        if best["certificate"] > 1e-3:
            return "it does no better than a constant, so try a smaller tol."
        return "it does no better than a constant, so look for features that say more."
    if min(lams) < max(lams) == best["lambda"]:
        return "the best λ is the largest that was tried, so try larger ones or lambda=auto."
    if best["penalty"] == "l2":
        return "apply it with `etasweep predict`, or try penalty=l1 for fewer features."
    return "apply it to new rows with `etasweep predict`."
