"""`data.expand=auto`: a search for λ under each further expansion, before the sweep's own.

The sweep then races step sizes on one problem, and only one expanded table is in memory at a time.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from pipeline.data.dataset import Dataset
from pipeline.data.expansion.learning import Expander, TooLarge
from pipeline.data.spec import EXPANSIONS
from pipeline.errors import UserError
from pipeline.results.candidates import Candidate, beats, choose
from pipeline.results.schema import Attempt
from pipeline.results.tables import standard_error
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.study import Study
from pipeline.sweep.searching.search import search
from pipeline.sweep.spec import Grid, Zoom
from pipeline.sweep.table.setting import Setting
from pipeline.sweep.table.window import TableWindow
from pipeline.sweep.task import Task


def attempts(grid: Grid, data: Dataset, new_task: Callable[[], Task]) -> list[Attempt]:
    """`none`, and then each expansion on top of those that were kept, until none gains."""
    if not grid.setting.validation.value.scores:
        raise UserError(
            "data.expand=auto chooses by validation, and validation=none has none. Name the "
            "expansions, as in data.expand=[log,splines], or use validation=kfold."
        )

    def best(kinds: tuple[str, ...]) -> Candidate | None:
        own = replace(grid, setting=expanded(grid.setting, kinds), spans={}, labels={})
        study = Study(new_task(), [own], Zoom())
        for window in cast(list[TableWindow], study.windows):
            # Looking below a plateau would take most of the time. The sweep itself still does.
            if kinds and not window.loss.value.quadratic:
                window.weak_lambda = math.inf
        history = search(Plan(study)).history
        return choose([c for window in study.windows for c in history.field(window)])

    kept: tuple[str, ...] = ()
    leader, waiting, passed_over = best(kept), list(EXPANSIONS), list[str]()
    found = [_attempt(kept, "kept", leader, None)]
    while waiting:
        kind = waiting.pop(0)
        kinds = *kept, kind
        try:
            if kind not in Expander(kinds, data.encoder, data.train).whole.kinds:
                continue  # no column suits it
        except TooLarge:
            found.append(_attempt(kinds, "too_large", None, None))
            continue
        rival = best(kinds)
        gains = rival and (not leader or _gains(kind, rival, leader, grid.setting))
        found.append(_attempt(kinds, "kept" if gains else "dropped", rival, leader))
        if gains:  # the errors that it removes may have hidden what an earlier one gains
            kept, leader, waiting, passed_over = kinds, rival, waiting + passed_over, []
        else:
            passed_over.append(kind)
    return found


def _gains(kind: str, rival: Candidate, leader: Candidate, setting: Setting) -> bool:
    """By more than a standard error, which pays for the further features.

    Under a log link, any gain does for `log`. It adds no feature, and without it a long tail is
    exponentiated: that ruins rows which are too rare for the folds to show it.
    """
    if kind == "log" and setting.loss and setting.loss.value.link_name == "log":
        return rival.score < leader.score
    return beats(rival, leader)


def chosen(tried: list[Attempt]) -> Attempt:
    return [each for each in tried if each["outcome"] == "kept"][-1]


def expanded(setting: Setting, kinds: tuple[str, ...]) -> Setting:
    return replace(setting, data=replace(setting.data, expand=kinds))


def _attempt(
    kinds: tuple[str, ...], outcome: str, best: Candidate | None, before: Candidate | None
) -> Attempt:
    error = standard_error(before.folds - best.folds) if best and before else None
    return {
        "expand": list(kinds),
        "outcome": outcome,
        "lambda": best.lam if best else None,
        "score": best.score if best else None,
        "gain_se": float(error) if error is not None and error >= 0 else None,
    }
