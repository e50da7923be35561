"""`data.expand=auto`: a search for λ under each further expansion, before the sweep's own.

The sweep then races step sizes on one problem, and only one expanded table is in memory at a time.
"""

from collections.abc import Callable
from dataclasses import replace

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
from pipeline.sweep.task import Task


def attempts(grid: Grid, data: Dataset, new_task: Callable[[], Task]) -> list[Attempt]:
    """`none`, and then each expansion on top of those that were kept."""
    if not grid.setting.validation.value.scores:
        raise UserError(
            "data.expand=auto chooses by validation, and validation=none has none. Name the "
            "expansions, as in data.expand=[log,splines], or use validation=kfold."
        )

    def best(kinds: tuple[str, ...]) -> Candidate | None:
        own = replace(grid, setting=expanded(grid.setting, kinds), spans={}, labels={})
        study = Study(new_task(), [own], Zoom())
        history = search(Plan(study)).history
        return choose([c for window in study.windows for c in history.field(window)])

    kept, leader = Expander((), data.encoder, data.train), best(())
    found = [_attempt((), "kept", leader, None)]
    for kind in EXPANSIONS:
        more = Expander((*kept.kinds, kind), data.encoder, data.train)
        try:
            if kind not in more.whole.kinds:  # no column suits it
                continue
        except TooLarge:
            found.append(_attempt(more.kinds, "too_large", None, None))
            continue
        rival = best(more.kinds)
        gains = rival and (not leader or beats(rival, leader))
        found.append(_attempt(more.kinds, "kept" if gains else "dropped", rival, leader))
        if gains:
            kept, leader = more, rival
    return found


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
