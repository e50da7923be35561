"""The result of a sweep in plain sentences. Each is computed from the trials."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.outcome import CONVERGED, STALLED
from pipeline.data.dataset import Dataset
from pipeline.data.wording import count, number, quoted, with_error
from pipeline.results.record import stepping
from pipeline.results.schema import Best, Choice, OtherSplit, Winner
from pipeline.sweep.concluding.advice import advice
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.concluding.insights import far_cells
from pipeline.sweep.planning.window import Window
from pipeline.sweep.searching.selection import beats

_RARE = 0.25  # of the rows: accuracy then says little of the positive class
_REJECTIONS = {
    "diverged": "diverged",
    "uncertified": "did not reach the optimum",
    "worse": "was worse than a constant, at least in some rows",
}


@dataclass(frozen=True)
class Approach:
    """How near the best step size came to an optimum."""

    trial: Choice
    gap: float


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
        f"Possible leak: the features separate the classes of {target!r} without a single "
        "error in training. If that is genuine, the probabilities are still likely too confident."
    )


def shared_with_test(data: Dataset) -> list[str]:
    """A caution for the rows, and one for the groups, that a test file shares with training."""
    cautions, shared = [], data.overlap
    if shared and shared.rows:
        cautions.append(
            f"Caution: training has a copy of {shared.rows:,} of the test file's "
            f"{count(len(data.test.y), 'row')}, so the test scores do not hold for new rows. "
            "Remove the copies from one of the files."
        )
    if shared and shared.groups:
        cautions.append(
            f"Caution: training has rows of {shared.groups:,} of the test file's "
            f"{count(shared.test_groups, 'group')} of {quoted(data.train.ties.column)}, so the "
            "test scores do not hold for new groups. Keep each group in one of the files."
        )
    return cautions


def other_split(other: OtherSplit, best: Best, window: Window) -> str:
    """For a split under which the winner is clearly worse."""
    name, data = quoted(other["column"]), window.setting.data
    if other["kind"] == "time":
        ours, theirs = "rows from the same period", f"rows with a later {name}"
        keys = f"data.time={shlex.quote(other['column'])}" + " data.fold=null" * bool(data.fold)
        keys = "validation=kfold" if window.data.train.ties.kind == "time" else keys
    else:
        ours, theirs = f"rows whose {name} training has seen", f"a new {name}"
        keys = f"data.group={shlex.quote(other['column'])}"
        keys += " data.time=none" * (data.time not in ("auto", "none"))
    return (
        f"Caution: the validation loss is {number(best['val_loss'], 4)} for {ours}, but "
        f"{number(other['val_loss'], 4)} for {theirs}, against "
        f"{number(other['baseline_val_loss'], 4)} there for predicting "
        f"{window.loss.value.baseline}. If you will predict such rows, run again with {keys}."
    )


def without_optimum(trials: pd.DataFrame) -> Iterator[str]:
    if (trials["diverged"] & trials["eta"].isna()).any():
        yield (
            "Without a penalty no optimum exists: the features separate the classes, so larger "
            "weights always lower the loss. Any λ above 0 has one."
        )


def without_winner(evidence: Evidence) -> Iterator[str]:
    trials = evidence.trials
    if evidence.field:
        yield (
            f"The {count(len(trials), 'trial')} ran with validation=none, so nothing chooses a "
            "winner between values of λ or between different objectives."
        )
        return
    why = "every trial diverged"
    if not trials["diverged"].all():
        why = "every setting diverged in a validation fold or for one of its seeds"
    steps = stepping(trials)
    scored = trials[~trials["diverged"] & (trials["diverged_folds"] == 0)]
    if any(not np.isfinite(folds).all() for folds in scored["score_folds"]):
        yield (
            "No winner: no setting has a finite score in every validation fold, since some "
            "predictions there are far off."
        )
        if not trials["lambda"].any():
            yield "Next: hold the weights back, as with penalty=l2 lambda=auto."
        return
    yield f"No winner: {why}." if len(steps) else "No winner."
    yield from without_optimum(trials)
    if len(steps):
        gentlest = steps.loc[steps["L"].idxmin()]
        L, solver = gentlest["L"], evidence.windows[gentlest["window"]].setting.solver.value
        at = f" at λ = {number(gentlest['lambda'])}" if steps["L"].max() > 1.01 * L else ""
        if limit := solver.stable_below:
            bound = f"{limit:g}/L = {number(limit / L)}{at}"
            yield f"Steps are stable for η below {bound}; {solver.caveat}."
        factor = min(solver.safe_eta, float(f"{(steps['eta'] * steps['L']).min() / 2:.1g}"))
        yield f"Next: try {evidence.adding(f'eta={factor / L:.3g}')}, which is {factor:g}/L{at}."


def saved(winner: Winner) -> Iterator[str]:
    """Which rows the saved model has seen, where the test rows were to join."""
    if why := winner.get("refit_rejected"):
        yield f"The saved model lacks the test rows: with them, its fit {_REJECTIONS[why]}."
    elif refit := winner["refit"]:
        rows = f"all {refit['n_rows']:,} rows"
        if refit["tamed_cells"]:
            rows += ", with far-off test cells as the nearest value in training"
        yield f"After the test, the saved model was fitted again on {rows}."


def with_winner(
    evidence: Evidence, winner: Winner, approach: Approach | None, stopped: str
) -> Iterator[str]:
    best, simpler, refit = winner["best"], winner["best_1se"], winner["refit"]
    assert best
    window = evidence.windows[best["window"]]
    peers = [c for c in evidence.field if c.window in (window.id, window.guide)]
    yield f"The winner is trial {best['trial']}: {_point(best, evidence.swept)}."
    yield from _scores(best, window, evidence.metric)
    if cells := winner["data"].get("far_test_cells"):
        yield f"The test scores include what is far outside the training rows: {far_cells(cells)}."
    yield from evidence.split
    yield from without_optimum(evidence.trials)
    yield from _convergence(best, evidence, approach)
    yield from evidence.methods
    lams = evidence.trials["lambda"][evidence.trials["window"].isin([window.id, window.guide])]
    edge = _edge(best["lambda"], lams)
    if edge:
        yield f"Its λ is the {edge} that was tried."
    reached = {candidate.lam for candidate in peers if candidate.converged}
    smaller = {lam for lam in lams if lam < best["lambda"]}
    if reached and smaller and smaller <= {c.lam for c in peers if c.unfinished} - reached:
        yield "Every smaller λ ran out of epochs, so more epochs could change the winner."
    if refit:
        yield f"The saved model uses {refit['used']:,} of {count(refit['features'], 'feature')}."
    else:
        total = count(len(window.workload.features), "feature")
        yield f"It uses {evidence.features(best):,} of {total}."
    if simpler and simpler["lambda"] > best["lambda"]:
        used = refit["used_1se"] if refit and winner["model_1se"] else evidence.features(simpler)
        yield (
            "The simplest model tried within one standard error has "
            f"λ = {number(simpler['lambda'])} and uses {used:,} "
            f"(trial {simpler['trial']}, validation loss "
            f"{number(simpler['val_loss'], 4)}): `predict --trial 1se`."
        )
    yield f"The zoom stopped because {stopped}."
    yield f"Next: {advice(best, evidence, edge, stopped)}."


def _edge(lam: float, lams: pd.Series) -> str:
    if lams.min() == lams.max() or not lam:
        return ""
    return "smallest" if lam == lams.min() else "largest" if lam == lams.max() else ""


def _step(trial: Choice) -> str:
    eta = trial["eta"] or 0.0
    return f"η = {number(eta)} ({number(eta * trial['L'])}/L)"


def _point(best: Best, swept: Sequence[str]) -> str:
    unsaid = ["eta", "lambda", "seed", "budget"]
    if best["eta"] is None:
        unsaid += "solver", "schedule", "init"
    how = "the exact optimum at" if best["eta"] is None else f"{_step(best)},"
    others = settings(best, [key for key in swept if key not in unsaid])
    return ", ".join(filter(None, [f"{how} λ = {number(best['lambda'])}", others]))


def _scores(best: Best, window: Window, metric: str | None) -> Iterator[str]:
    constant = window.loss.value.baseline
    if best["val_loss"] is not None:
        yield (
            f"Its validation loss is {with_error(best['val_loss'], best['val_se'])}, against "
            f"{number(best['baseline_val_loss'], 4)} for predicting {constant}."
        )
    if best["seeds"] > 1 and best["mean_score"] is not None:
        mean = number(best["mean_score"], 4)
        yield f"It won by its mean score over {best['seeds']} seeds, {mean}."
    if best["score"] is not None and window.setting.metric:
        test = best.get("test_metric")
        also = "" if test is None else f", and {number(test, 4)} in the test"
        yield (
            f"It was ranked by {metric}, which is {number(-best['score'], 4)} in validation{also}."
        )
    elif best["score"] is not None and best["score"] != best["val_loss"]:
        why = "its worse side where it oscillates"
        why = "mean squared error, since the losses differ" if metric else why
        yield f"It was ranked by {why}, and scores {number(best['score'], 4)}."
    if best["test_loss"] is not None:
        names = {"test_r2": "R²", "test_accuracy": "accuracy", "test_auc": "AUC"}
        known = {name: best.get(key) for key, name in names.items()}
        said = {name: f"; {name} is {x:.3f}" for name, x in known.items() if x is not None}
        if (usual := best.get("baseline_test_accuracy")) is not None:
            said["accuracy"] += f", against {usual:.3f} for the commonest class"
        extras = "".join(said.values())
        yield (
            f"Its test loss is {number(best['test_loss'], 4)}, against "
            f"{number(best['baseline_test_loss'], 4)} for predicting {constant}{extras}."
        )
    elif best["baseline_test_loss"] is not None:
        yield "Its test loss is infinite: the prediction for some row is too far off."
    recall, precision = best.get("test_recall"), best.get("test_precision")
    targets = window.problem.targets
    if recall is not None and targets.mean(window.workload.truth(targets)) < _RARE:
        flags = "it flags no row" if precision is None else f"its precision {precision:.3f}"
        trade = " `predict --threshold` trades one for the other." * (
            targets.loss.link_name == "logit"
        )
        rare = quoted(window.workload.classes[1])
        yield f"For the rare class {rare}, its recall is {recall:.3f} and {flags}.{trade}"


def _ending(trial: Choice) -> str:
    states = {CONVERGED: "met tol in", STALLED: "had stalled after"}
    state = states.get(trial["outcome"], "was still improving after")
    return f"{state} {count(trial['epochs'], 'epoch')}"


def _convergence(best: Best, evidence: Evidence, approach: Approach | None) -> Iterator[str]:
    rivals = [c for c in evidence.field if c.problem == best["problem"]]
    optimum = min((c for c in rivals if c.converged), key=lambda c: not c.exact, default=None)
    if best["eta"] is None:
        met = "within" if best["outcome"] == CONVERGED else "above"
        yield f"Its certificate is {best['certificate']:.1g}, which is {met} tol."
    elif best["outcome"] == CONVERGED:
        yield f"It converged in {count(best['epochs'], 'epoch')}."
    else:
        level = ", but scores level with the optimum" if optimum and optimum.exact else ""
        yield f"It did not converge: it {_ending(best)}{level}."
    if approach:
        near = approach.trial
        yield (
            f"No step size reached it. The best is {_step(near)} with solver={near['solver']} "
            f"(trial {near['trial']}): it {_ending(near)}, at a relative gap of "
            f"{approach.gap:.1g}."
        )
    elif (
        best["eta"] is None
        and evidence.trials["eta"][evidence.trials["problem"] == best["problem"]].any()
    ):
        yield "Every step size that was tried at this λ diverged, on all rows or in a fold."
    early = [c for c in rivals if optimum and not c.converged and beats(c, optimum)]
    if early and optimum:
        gainer = min(early, key=lambda c: c.score)
        yield (
            f"Trial {gainer.trial} gains from stopping short of the optimum at this λ: it scores "
            f"{number(gainer.score, 4)} against {number(optimum.score, 4)}, by more than a "
            "standard error."
        )
