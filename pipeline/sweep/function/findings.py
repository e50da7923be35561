"""A function's winner: its weights, its test score, and what the verdict says of them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.function.calling import FunctionLoss
from pipeline.core.loop import solve
from pipeline.core.trials import Points
from pipeline.data.wording import count, number, with_error
from pipeline.errors import UserError
from pipeline.results.candidates import Candidate
from pipeline.results.starts import found_by
from pipeline.sweep.concluding.evidence import Addition, Evidence
from pipeline.sweep.concluding.steps import settings
from pipeline.sweep.function.landscape import landscape
from pipeline.sweep.function.minima import best_of, end_of, starts
from pipeline.sweep.function.setting import first_weights
from pipeline.sweep.function.window import RECORDED_WEIGHTS, FunctionWindow
from pipeline.sweep.table.findings import cautions
from pipeline.sweep.table.findings.insights import describe_data
from pipeline.sweep.table.findings.split import describe_split, scored_rows

_SPELT = 6  # weights that the verdict prints
_NAMED = 4  # windows, besides the winner's
_RANDOM = "init=normal", "seed=range(0,8)"


def findings(evidence: Evidence, windows: Mapping[int, FunctionWindow]) -> Addition:
    own, winner, history = Addition(), evidence.winner, evidence.history
    window = windows[winner.window] if winner else next(iter(windows.values()))
    if rows := window.rows:
        split = describe_split(rows)
        own.facts["data"], own.facts["split"] = describe_data(rows), split
        own.files["split.parquet"] = scored_rows(rows, window.dataset)
        own.cautions += [
            *cautions.shared_with_test(rows.data),
            *cautions.of_far_test_cells(own.facts),
        ]
        own.with_lambda.append(split["line"])
    bests = {each.id: best for each in windows.values() if (best := best_of([each], history))}
    bests |= {winner.window: winner} if winner else {}
    found = {id: starts(windows[id], history, best) for id, best in bests.items()}
    if found:
        own.files["starts.parquet"] = pd.concat(found.values())
    if (drawn := landscape(windows, evidence.tables, found)) is not None:
        own.files["landscape.parquet"] = drawn
    if not winner:
        own.result, own.next_step = _without_winner(evidence, window)
        return own

    weights = _weights(window, evidence, winner)
    own.files["winner.parquet"] = pd.DataFrame({"dataset": window.dataset, "weight": weights})
    if window.rows:
        own.files[f"inputs-{window.dataset + 1}.json"] = window.rows.inputs
        if len(window.rows.data.test.y):
            test = FunctionLoss(window.problem.loss.function, window.rows.test)
            own.scores["test_loss"] = test.evaluate(weights[None])[0][0]
    row = evidence.tables.trials.loc[winner.trial]
    own.result = [_result(window, row, weights, own.scores.get("test_loss"))]
    own.result += _of_starts(evidence, found, winner)
    own.remarks = list(_of_the_others(evidence, windows, bests, winner))
    if row["saddle"]:
        own.cautions.append(
            "Caution: it rests on a saddle, not in a minimum. The gradient is zero in a direction "
            "in which the function falls, as in a net whose weights all start at zero."
        )
        own.first_step = f"start from random weights with {evidence.commands.extend(_RANDOM[0])}"
    elif _lacks_a_bias(window, weights):
        own.cautions.append(
            "Caution: its loss would be under half as large if y had a mean of 0. So the function "
            "seems to lack a bias: X is centred, and has no column of ones."
        )
        own.first_step = "add a weight that is added to every prediction, and count it in `start`"
    elif _still_falling(evidence, winner):
        own.cautions.append(
            "Caution: the function is still falling, and no more gently than at the start. It may "
            "have no lowest value."
        )
        own.first_step = "check the function's sign, since it is minimised"
    elif not (window.rows or any(len(each) > 1 for each in found.values())):
        words = _RANDOM[1:] if window.uses_seed(window.grids[min(window.grids)]) else _RANDOM
        own.next_step = f"see if other starts end lower, with {evidence.commands.extend(*words)}"
    return own


def _weights(window: FunctionWindow, evidence: Evidence, winner: Candidate) -> Array:
    """Where they are too many to be stored for each trial, the winner runs once more."""
    history = evidence.history
    if window.problem.size <= RECORDED_WEIGHTS:
        return end_of(window, history, winner.trial)
    grid = history.plan.grid_of(winner.trial)
    start = first_weights(grid, window.rows.features if window.rows else 0)
    eta, lam, scale = np.array([[winner.eta], [winner.lam], [window.scale]])
    point = Points(eta, lam, scale, start[None])
    return solve(window.problem, window.method(winner.budget, grid.seed), point).weights[0]


def _result(window: FunctionWindow, row: pd.Series, weights: Array, test: float | None) -> str:
    if window.rows is None:
        what = "penalised value" if row["lambda"] else "value"
        place = f", at w = [{', '.join(number(w, 4) for w in weights)}]"
        found = f"The winner reaches the {what} {number(row['final_objective'], 4)}"
        return f"{found}{place if len(weights) <= _SPELT else ''}."
    losses = [f"{number(row['train_loss'])} in training"]
    if window.validated:
        losses.insert(0, f"{with_error(row['val_loss'], row['val_se'])} in validation")
    if test is None:
        return f"The loss is {', and '.join(losses)}."
    rows = count(len(window.rows.data.test.y), "unseen row")
    return f"On {rows} the loss is {number(test)}. It is {', and '.join(losses)}."


def _name(evidence: Evidence, trial: int) -> str:
    """The settings that tell a trial's window from the others."""
    return settings(evidence.tables.trials.loc[trial], evidence.other_keys)


def _of_starts(
    evidence: Evidence, found: Mapping[int, pd.DataFrame], winner: Candidate
) -> Iterator[str]:
    if len(own := found[winner.window]) > 1:
        name = _name(evidence, winner.trial)
        subject = f"With {name}, the" if name else "The"
        yield f"{subject} {count(len(own), 'start')} {found_by(own, evidence.tables.trials)}."


def _of_the_others(
    evidence: Evidence,
    windows: Mapping[int, FunctionWindow],
    bests: Mapping[int, Candidate],
    winner: Candidate,
) -> Iterator[str]:
    """Those that came to rest elsewhere, since their cost alone would flatter them."""
    lines, saddles = [], evidence.tables.trials["saddle"]
    for id, best in bests.items():
        name, window = _name(evidence, best.trial), windows[id]
        is_higher = best.objective - window.level > winner.objective and not window.validated
        if saddles[best.trial] and not saddles[winner.trial]:
            lines.append(f"With {name}, it rests on a saddle.")
        elif is_higher and best.converged:
            value = number(best.objective * window.scale, 4)
            lines.append(f"With {name}, it converges to a higher minimum, {value}.")
    return iter(lines[:_NAMED])


def _lacks_a_bias(window: FunctionWindow, weights: Array) -> bool:
    if window.rows is None or window.rows.workload.classes:
        return False
    (X, y), loss = window.rows.training, window.problem.loss
    with suppress(UserError):  # it may take only counts, say
        centred = FunctionLoss(loss.function, (X, y - y.mean())).evaluate(weights[None])[0][0]
        return bool(0 < centred < loss.evaluate(weights[None])[0][0] / 2)
    return False


def _still_falling(evidence: Evidence, winner: Candidate) -> bool:
    curves = evidence.tables.curves
    curve = curves[curves["trial"] == winner.trial]
    values, slopes = curve["objective_value"], curve["certificate"]
    is_below = values.iloc[-1] < min(values.iloc[0], 0.0) and values.is_monotonic_decreasing
    return not winner.converged and is_below and slopes.iloc[-1] >= slopes.iloc[0]


def _without_winner(evidence: Evidence, window: FunctionWindow) -> tuple[list[str], str | None]:
    """Why there is none, and the next step."""
    if any(c.usable for c in evidence.field):
        return ["No winner: it takes data and validation to choose between penalties."], None
    trials = evidence.trials
    why = "every trial diverged" if trials["diverged"].all() else "no setting held in every fold"
    curves = evidence.tables.curves
    ends = curves[curves["trial"].isin(trials["trial"])].groupby("trial")["objective_value"]
    if (ends.last() < ends.first().clip(upper=0)).all():
        return [f"No winner: {why}, by falling without end. Check the function's sign."], None
    eta = f"eta={trials['eta'].min() / 100:.1g}" if window.eta_moves else "eta=auto"
    return [f"No winner: {why}."], f"try smaller steps with {evidence.commands.extend(eta)}"
