"""What the verdict and its details say of a table's winner, in the user's terms."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from pipeline.core.outcome import CONVERGED
from pipeline.data.model import Model
from pipeline.data.wording import count, number, quoted
from pipeline.results.schema import Best, Choice, Kind, TaskFacts
from pipeline.results.tables import stepping
from pipeline.results.weights import columns_used
from pipeline.shell import shortest
from pipeline.sweep.concluding.evidence import Commands, Evidence
from pipeline.sweep.table.findings.cautions import is_no_better
from pipeline.sweep.table.findings.final_scores import Predicted, hit_rates
from pipeline.sweep.table.window import TableWindow

_LOOSE = 1e-3  # a certificate at which "converged" may still be far from the optimum
_NO_FINITE_SCORE = (
    "No winner: no setting has a finite score in every validation fold, since some predictions "
    "there are far off."
)
_REJECTIONS = {
    "diverged": "diverged",
    "uncertified": "did not reach the optimum",
    "worse": "was worse than a constant, at least in some rows",
}


def result(window: TableWindow, best: Best, trained: Predicted) -> list[str]:
    """What is predicted, and how well on rows that the fit has not seen."""
    workload, tested = window.workload, best["baseline_test_loss"] is not None
    target = quoted(window.data.encoder.target)
    rows = f"On {count(len(window.data.test.y), 'unseen row')}" if tested else "In validation"
    if best.get("test_accuracy") is not None:
        usual = quoted(workload.classes[workload.commonest])
        lines = [
            f"{rows} it gets {target} right {_share(best['test_accuracy'])} of the time; always "
            f"guessing {usual} gets {_share(best['baseline_test_accuracy'])}."
        ]
    elif tested:
        lines = [f"{rows} {_by_loss(window, best['test_loss'], best['baseline_test_loss'])}."]
    elif best["val_loss"] is not None:
        lines = [f"{rows} {_by_loss(window, best['val_loss'], best['baseline_val_loss'])}."]
    else:
        lines = [f"It predicts {target}, but was scored on no unseen rows."]

    if workload.labels(window.loss.value) == 2:
        if tested:
            lines.append(_alarms(window, "It", best.get("test_recall"), best.get("test_precision")))
        else:
            lines.append(_alarms(window, "In training it", *hit_rates(trained)))
    if (metric := window.setting.metric) and (score := best["mean_score"]) is not None:
        test = best.get("test_metric")
        also = "" if test is None else f", and {number(test, 4)} in the test"
        lines.append(f"Its {metric} is {number(-score, 4)} in validation{also}.")
    if best["kind"] == Kind.EXACT and best["outcome"] != CONVERGED:
        lines.append("The solver could not certify this fit, so it may not be the best one.")
    return lines


def _share(value: float | None) -> str:
    """Only all and none are rounded to 100% and 0%."""
    share = value or 0.0
    digits = next((n for n in range(6) if 0 < round(100 * share, n) < 100), 0)
    return f"{share:.{digits}%}"


def _by_loss(window: TableWindow, loss: float | None, constant: float | None) -> str:
    target, own = quoted(window.data.encoder.target), window.loss.value
    if loss is None or constant is None:
        return f"its loss for {target} is infinite: some prediction is too far off"
    if own.quadratic:  # the root of the mean squared error is in the target's own units
        ours, theirs = (math.sqrt(2 * value / own.curvature) for value in (loss, constant))
        said = f"with a typical error of {number(ours)}"
    else:
        said, theirs = f"with a {window.loss.name} loss of {number(loss)}", constant
    return f"it predicts {target} {said}; always guessing {own.baseline} gives {number(theirs)}"


def _alarms(window: TableWindow, who: str, recall: float | None, precision: float | None) -> str:
    positive = quoted(window.workload.classes[1])
    if recall is None or math.isnan(recall):
        return f"None of those rows is {positive}, so they cannot show how many it finds."
    if precision is None or math.isnan(precision):
        return f"{who} finds none of the {positive} rows: it never guesses {positive}."
    return (
        f"{who} finds {_share(recall)} of the {positive} rows, and {_share(precision)} of its "
        f"{positive} guesses are right."
    )


def columns_kept(window: TableWindow, saved: Model) -> list[str]:
    """Only a penalty with a kink drops columns."""
    if not window.setting.penalty.value.kink:
        return []
    total = count(len(saved.encoder.columns), "column")
    return [f"The model keeps {columns_used(saved):,} of {total}."]


def rows_of_the_model(facts: TaskFacts) -> Iterator[str]:
    """Which rows the saved model has seen, where the test rows were to join."""
    if why := facts["refit_rejected"]:
        yield f"The saved model lacks the test rows: with them, its fit {_REJECTIONS[why]}."
    elif refit := facts["refit"]:
        rows = f"all {refit['n_rows']:,} rows"
        if refit["tamed_cells"]:
            rows += ", with far-off test cells as the nearest value in training"
        yield f"The saved model was then fitted again on {rows}."


def without_optimum(evidence: Evidence) -> Iterator[str]:
    trials = evidence.trials
    if (trials["diverged"] & (trials["kind"] == Kind.EXACT)).any():
        yield (
            "Without a penalty no optimum exists: the features separate the classes, so larger "
            "weights always lower the loss. Any λ above 0 has one."
        )


def without_winner(
    evidence: Evidence, windows: Mapping[int, TableWindow]
) -> tuple[list[str], str | None]:
    """Why there is none, and the next step."""
    trials, steps, extend = evidence.trials, stepping(evidence.trials), evidence.commands.extend
    if not next(iter(windows.values())).validated and any(c.usable for c in evidence.field):
        return [
            f"The {count(len(trials), 'trial')} ran with validation=none, so nothing chooses a "
            "winner between values of λ or between different objectives."
        ], None
    held = trials[(trials["kind"] != Kind.RACE) & ~trials["diverged"]]
    if not np.isfinite(held["score"][held["diverged_folds"] == 0]).all():
        remedy = "hold the weights back with penalty=l2 lambda=auto"
        return [_NO_FINITE_SCORE], None if trials["lambda"].any() else remedy
    if steps.empty:
        return ["No winner.", *without_optimum(evidence)], None

    why = "every trial diverged"
    if not trials["diverged"].all():
        why = "every setting diverged in a validation fold or for one of its seeds"
    lines = [f"No winner: {why}.", *without_optimum(evidence)]
    gentlest = steps.loc[steps["L"].idxmin()]
    L, solver = gentlest["L"], windows[gentlest["window"]].setting.solver.value
    at = f" at λ = {number(gentlest['lambda'])}" if steps["L"].max() > 1.01 * L else ""
    if limit := solver.stable_below:
        bound = f"{limit:g}/L = {number(limit / L)}{at}"
        lines.append(f"Steps are stable for η below {bound}; {solver.caveat}.")
    factor = min(solver.safe_eta, float(f"{(steps['eta'] * steps['L']).min() / 2:.1g}"))
    return lines, f"try {extend(f'eta={factor / L:.3g}')}, which is {factor:g}/L{at}"


def next_step(window: TableWindow, best: Best, commands: Commands, offer: str | None) -> str | None:
    """`offer` is the command that tries richer features. A caution names it for a poor model."""
    if is_no_better(best):
        if best["lambda"] and not window.lambda_is_auto:
            return f"let validation choose λ with {commands.extend('lambda=auto')}"
        if best["outcome"] == CONVERGED and (best["certificate"] or 0) > _LOOSE:
            return f"its tol is loose, so try {commands.extend('tol=1e-6')}"
        look = "look for columns that say more about the target"
        return f"try those features, or {look}" if offer else look
    predict = _to_predict(window, commands)
    return f"try richer features with {offer}, or {predict}" if offer and predict else predict


def _to_predict(window: TableWindow, commands: Commands) -> str | None:
    if commands.in_memory or not commands.sweep:
        return "apply it to new rows with `predict`"
    if not (path := window.setting.data.path):
        return None  # nobody has new rows of a built-in table
    which = ["--winner", str(window.dataset + 1)] if commands.datasets > 1 else []
    command = commands.line("predict", shortest(Path(path)), "--out", "predictions.csv", *which)
    return f"put your new rows in place of the file in {command}"


def details(window: TableWindow, best: Best, metric: str | None) -> Iterator[str]:
    """What the page's cards do not say of the scores."""
    if best["seeds"] > 1 and best["mean_score"] is not None:
        yield f"It won by its mean over {best['seeds']} seeds. The model is that of the first."
    if best["score"] != best["val_loss"] and not window.setting.metric:
        why = "its worse side where it oscillates"
        if metric:
            why = "mean squared error, since the losses differ"
        yield f"It was ranked by {why}, and scores {number(best['score'], 4)}."
    if (auc := best.get("test_auc")) is not None:
        said = f"Its AUC is {auc:.3f} in the test."
        if window.loss.value.link_name == "logit":
            said += " `predict --threshold` trades how many it finds for how often it is right."
        yield said


def simpler_model(window: TableWindow, choice: Choice, model: Model) -> str:
    """Of the one-standard-error choice."""
    kept = f" and keeps {count(columns_used(model), 'column')}"
    return (
        f"The simplest model within one standard error has λ = {number(choice['lambda'])}"
        f"{kept if window.setting.penalty.value.kink else ''}: `predict --trial 1se`."
    )
