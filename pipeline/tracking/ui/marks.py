"""What a finished sweep's runs are given for its view: ranks, colours, and which are charted."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, zip_longest

import pandas as pd

from pipeline.results import ranking
from pipeline.results.record import Record
from pipeline.results.schema import Kind
from pipeline.tracking.stores.store import Run
from pipeline.tracking.trials import Translator
from pipeline.tracking.ui.colours import COLOUR_TAG, WINNER, Palette

FIRST_SCREEN = 100  # runs that the UI loads at first
_MOST_NEEDED = 70  # of those, which leaves room for every outcome
_LEADERS = 5


def marks(
    record: Record, translator: Translator, run_ids: Mapping[int, str], recolour: bool
) -> list[Run]:
    """What to add to each trial's run. Without `recolour`, a colour that the user chose stays."""
    parts, palette = ranking.by_dataset(record), Palette.of(record.trials)
    orders = [_in_order(part) for part in parts]
    ranks = {trial: rank for order in orders for rank, trial in enumerate(order["trial"], 1)}
    charted = _first_screen(record.trials, _in_turns(map(_needed, parts, orders, strict=True)))
    winners = {each["best"]["trial"] for each in record.summary["winners"] if each["best"]}
    axis, places = lambda_axis(translator, record.trials)
    runs = []
    for row, place in zip(record.trials.to_dict("records"), places, strict=True):
        trial, won = row["trial"], row["trial"] in winners
        if trial not in run_ids:
            continue
        tags = {"charted": str(trial in charted).lower()} | ({"winner": "true"} if won else {})
        if recolour:
            tags[COLOUR_TAG] = WINNER if won else palette.colour(row)
        metrics = [("rank", float(ranks[trial]), 0), *translator.named_score(row)]
        metrics += [(axis, place, 0)] if math.isfinite(place) else []
        name = f"winner {translator.name(row)}" if won else ""
        runs.append(
            Run(run_ids[trial], name=name, start=translator.start, tags=tags, metrics=metrics)
        )
    return runs


def lambda_axis(translator: Translator, trials: pd.DataFrame) -> tuple[str, list[float]]:
    """The metric by which λ is charted, and each trial's value of it.

    λ = 0 has no logarithm. It stands a decade or more below the others, and the name says where.
    """
    key, rows = translator.axis("lambda"), trials[["lambda", "scale"]].to_dict("records")
    logs = pd.Series([translator.place("lambda", row) for row in rows])
    if logs.isna().all() or logs.notna().all():
        return key, logs.tolist()
    zero = math.floor(logs.min()) - 1.0
    return f"{key} with 0 at {zero:g}", logs.fillna(zero).tolist()


def _in_order(part: Record) -> pd.DataFrame:
    """By the rule that chose the winner. Trials that a longer run replaced come last."""
    return pd.concat([ranking.ranked(part), part.trials]).drop_duplicates("trial")


def _needed(part: Record, ordered: pd.DataFrame) -> Iterator[int]:
    """The trials without which the charts would contradict the verdict, the most needed first."""
    summary, by_id = part.summary, ordered.set_index("trial")
    yield from (
        c["trial"] for c in (summary["best"], summary["best_eta"], summary["best_1se"]) if c
    )
    yield from ordered["trial"][:_LEADERS]
    # For each method, the verdict names the best η, the good ones and the edge.
    methods: dict[tuple[object, ...], list[int]] = {}
    for facts in summary["step_sizes"]:
        runs = by_id.loc[facts["trials"]]
        etas = [facts["eta"], *(facts["good"] or ()), facts["holds_at"], facts["diverges_at"]]
        named = [trial for eta in etas for trial in runs.index[runs["eta"] == eta]]
        method = tuple(runs.filter(["solver", "schedule"]).iloc[0])
        methods.setdefault(method, []).extend(named)
    settings = (key for key in summary["swept"] if key not in ("eta", "lambda", "budget"))
    bests = (ordered.drop_duplicates(key)["trial"] for key in settings)
    # λ = 0 is a setting of its own: no penalty.
    unpenalised = ordered[ordered["lambda"] == 0].drop_duplicates("kind")["trial"]
    yield from _in_turns([*methods.values(), *bests, unpenalised])


def _in_turns(lists: Iterable[Iterable[int]]) -> list[int]:
    """The first of each, then the second of each, and so on, without repeats."""
    turns = chain.from_iterable(zip_longest(*lists))
    return list(dict.fromkeys(trial for trial in turns if trial is not None))


def _first_screen(trials: pd.DataFrame, needed: list[int]) -> set[int]:
    """Those needed, then equal shares of the exact trials and each outcome, spread over η and λ."""
    shown = set(needed[:_MOST_NEEDED])
    rest = trials[~trials["trial"].isin(shown)].sort_values(["window", "lambda", "eta"])
    kinds = sorted(
        (rows for _, rows in rest.groupby(["outcome", rest["kind"] == Kind.EXACT])), key=len
    )
    for left, rows in zip(range(len(kinds), 0, -1), kinds, strict=True):
        shown.update(ranking.evenly(rows, (FIRST_SCREEN - len(shown)) // left)["trial"].tolist())
    return shown
