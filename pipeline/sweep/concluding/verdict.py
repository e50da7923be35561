"""The result of a sweep in plain sentences."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pipeline.core.outcome import CONVERGED, STALLED
from pipeline.results.schema import Best, Choice
from pipeline.sweep.planning.study import Study, Window
from pipeline.sweep.searching.selection import Candidate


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


def without_winner(study: Study, trials: pd.DataFrame, field: Sequence[Candidate]) -> list[str]:
    if field:
        return [
            "No winner: with validation=none, nothing chooses between values of λ or between "
            "different objectives."
        ]
    gentlest = trials.loc[trials["L"].idxmin()]
    L, solver = gentlest["L"], study.windows[gentlest["window"]].setting.solver.value
    why = "every trial diverged"
    if not trials["diverged"].all():
        why = "every setting diverged in a validation fold or for one of its seeds"
    at = f" at λ = {gentlest['lambda']:.3g}" if trials["L"].max() > 1.01 * L else ""
    sentences, factor = [f"No winner: {why}."], solver.safe_eta
    if limit := solver.stable_below:
        sentences.append(
            f"Steps are stable for η below {limit:g}/L = {limit / L:.3g}{at}; {solver.caveat}."
        )
    return [*sentences, f"Next: try eta={factor / L:.3g}, which is {factor:g}/L{at}, or eta=auto."]


def with_winner(
    study: Study,
    best: Best,
    simpler: Choice | None,
    field: Sequence[Candidate],
    swept: Sequence[str],
    stop_reason: str,
) -> list[str]:
    window, eta = study.windows[best["window"]], best["eta"] or 0.0
    others = [key for key in swept if key not in ("eta", "lambda", "seed", "budget")]
    point = f"η = {eta:.3g} ({eta * best['L']:.3g}/L), λ = {best['lambda']:.3g}"
    setting = ", ".join(filter(None, [point, settings(best, others)]))
    sentences = [
        f"The winner is trial {best['trial']}: {setting}.",
        *_scores(best, window.loss.value.baseline, study.has_several_losses(window.dataset)),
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
    return [
        *sentences,
        f"The zoom stopped because {stop_reason}.",
        f"Next: {_advice(window, best, peers)}",
    ]


def _scores(best: Best, constant: str, several_losses: bool) -> Iterator[str]:
    if best["val_loss"] is not None:
        error = "" if best["val_se"] is None else f" ± {best['val_se']:.3g}"
        yield (
            f"Its validation loss is {best['val_loss']:.4g}{error}, against "
            f"{best['baseline_val_loss']:.4g} for predicting {constant}."
        )
    if best["seeds"] > 1 and best["mean_score"] is not None:
        yield f"It won by its mean score over {best['seeds']} seeds, {best['mean_score']:.4g}."
    if best["score"] is not None and best["score"] != best["val_loss"]:
        why = "its worse side where it oscillates"
        why = "mean squared error, since the losses differ" if several_losses else why
        yield f"It was ranked by {why}, and scores {best['score']:.4g}."
    if best["test_loss"] is not None:
        names = {"test_r2": "R²", "test_accuracy": "accuracy", "test_auc": "AUC"}
        known = {name: best.get(key) for key, name in names.items()}
        extras = "".join(f"; {name} is {x:.3f}" for name, x in known.items() if x is not None)
        yield (
            f"Its test loss is {best['test_loss']:.4g}, against "
            f"{best['baseline_test_loss']:.4g} for predicting {constant}{extras}."
        )


def _convergence(best: Best, field: Sequence[Candidate]) -> str:
    epochs = f"{best['epochs']:,} epoch{'s' * (best['epochs'] != 1)}"
    if best["outcome"] == CONVERGED:
        return f"It converged in {epochs}."
    state = "had stalled" if best["outcome"] == STALLED else "was still improving"
    sentence = f"It did not converge: it {state} after {epochs}."
    if any(candidate.converged for candidate in field) and best["score"] is not None:
        sentence += " Its gain over the best converged trial comes from stopping early."
    return sentence


def _advice(window: Window, best: Best, peers: Sequence[Candidate]) -> str:
    lams, certificate = [candidate.lam for candidate in peers], best["certificate"] or 0.0
    setting, loss = window.setting, window.loss.value
    if best["outcome"] != CONVERGED:
        if certificate < 1e-10:
            return "it is at the optimum to rounding, so a larger tol would stop it sooner."
        if loss.if_slow and not any(c.converged and c.lam <= best["lambda"] for c in peers):
            return f"{loss.if_slow}."
        if best["outcome"] == STALLED:
            return "to get closer to the optimum, use a smaller η or schedule=inverse_sqrt."
        faster = "" if setting.solver.value.accelerates else ", or solver=accelerated"
        return f"to reach the optimum, try epochs={10 * best['budget']}{faster}."
    scored, baseline = best["val_loss"], best["baseline_val_loss"]
    if scored is not None and baseline is not None and scored + (best["val_se"] or 0) >= baseline:
        if min(lams) == max(lams) > 0:
            return "it does no better than a constant, so try lambda=auto."
        if certificate > 1e-3:
            return "it does no better than a constant, so try a smaller tol."
        return "it does no better than a constant, so look for features that say more."
    if min(lams) < max(lams) == best["lambda"]:
        return "the best λ is the largest that was tried, so try larger ones or lambda=auto."
    if setting.penalty.value.quadratic and best["lambda"]:
        return "apply it with `etasweep predict`, or try penalty=l1 for fewer features."
    return "apply it to new rows with `etasweep predict`."
