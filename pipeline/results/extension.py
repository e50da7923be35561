"""What an extension added to its original and what that changed, for the terminal and the page."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pipeline.data.wording import count, number
from pipeline.results.files import as_stored
from pipeline.results.listing import values_in
from pipeline.results.ranking import over_seeds
from pipeline.results.record import Record
from pipeline.results.schema import Extended, Winner
from pipeline.results.scores import shown_score

_ROUNDING = 1e-9  # a typed value is stored with fewer digits
_AXES = {"eta": "η", "lambda": "λ"}


def sentences(record: Record) -> list[str]:
    """There are none for a sweep that extends no other."""
    if not (old := record.manifest["extends"]):
        return []
    added, new = old.get("added", {}), len(record.trials) - old["trials"]
    values = " ".join(_spelt(key, values) for key, values in added.items())
    lines = [
        f"It extends {old['name']}{f' by `{values}`' if values else ''}, and adds "
        f"{count(new, 'trial')} to its {old['trials']:,}.",
        *_idle(record, old),
    ]
    winners = record.summary["winners"]
    for winner, before in zip(winners, old.get("chosen", []), strict=False):
        where = f"For {winner['data']['name']}: " if winners[1:] and winner["data"] else ""
        lines.append(where + " ".join(_changes(record, winner, before, old["trials"])))
    return lines


def _spelt(key: str, values: list[Any]) -> str:
    return f"{key}={','.join(str(v).lower() if isinstance(v, bool) else str(v) for v in values)}"


def _idle(record: Record, old: Extended) -> Iterator[str]:
    """A sentence for the added values that made no new trial, at all or under some solver."""
    configs, trials = record.manifest["configs"], record.trials
    new = trials[trials["trial"] >= old["trials"]]
    entries = record.manifest["plan"]
    ran = {c for e in entries if e["round"] >= old["rounds"] for c in e["config"]}
    added: Mapping[str, list[Any]] = old.get("added", {})
    for key, values in added.items():
        if key.partition(".")[0] in ("zoom", "gap"):  # these steer the search, and set no trial
            continue
        if held := old["held"].get(key):
            yield f"`{_spelt(key, held)}` made no new trial: the original had that already."
        idle: dict[str, list[Any]] = {}
        for value in (value for value in values if value not in (held or ())):
            if key in _AXES:
                # A range or a multiple of 1/L cannot be told from the zoom's own values.
                is_text = isinstance(value, str)
                made = new[key] > 0 if is_text else np.isclose(new[key], value, _ROUNDING, 0)
                under = [] if made.any() else [""]
            else:
                having = [i for i, config in enumerate(configs) if value in values_in(config, key)]
                solvers = {i: str(configs[i]["choices"].get("solver")) for i in having}
                busy = {solvers[i] for i in ran.intersection(having)}
                under = sorted(set(solvers.values()) - busy) if busy else [""]
            for solver in under:
                idle.setdefault(solver, []).append(value)
        for solver, own in idle.items():
            where = f" under `solver={solver}`" if solver else ""
            why = ", since nothing there is random" if key == "seed" else ""
            yield f"`{_spelt(key, own)}` made no new trial{where}{why}."


def _changes(record: Record, winner: Winner, before: Mapping[str, Any], kept: int) -> Iterator[str]:
    """`before` has the original's choices among its trials, which are the first `kept` here."""
    trials = record.trials.head(kept)
    trials = trials.assign(mean_score=over_seeds(trials)["score"])
    was, step_was = (
        None if trial is None else as_stored(trials.loc[trial].to_dict())
        for trial in (before["best"], before["best_eta"])
    )
    best, step = winner["best"], winner["best_eta"]
    if was and best and was["trial"] == best["trial"]:
        yield "The winner is the same."
    elif was and best:
        (name, old, _), (_, new, _) = (shown_score(record.config, row) for row in (was, best))
        score = ""
        if old is not None and new is not None:
            old_text, new_text = number(old, 5), number(new, 5)
            moves = (
                f"stays at {new_text}"
                if old_text == new_text
                else f"goes from {old_text} to {new_text}"
            )
            score = f", and {name} {moves}"
        yield f"The winner changes {_difference(record, was, best)}{score}."
    else:
        yield f"It had {'a' if was else 'no'} winner, and now has {'one' if best else 'none'}."
    # A loop's best η is its winner's, and has no cost to compare.
    if step_was and step and step_was["trial"] != step["trial"] and record.task != "loop":
        steps = (f"η = {number(row['eta'])} ({_run(row)})" for row in (step_was, step))
        yield "The best step size changes from {} to {}.".format(*steps)


def _run(row: Mapping[str, Any]) -> str:
    how = [row.get("solver"), f"{row['outcome']} after {count(row['epochs'], 'epoch')}"]
    return ", ".join(filter(None, how))


def _difference(record: Record, was: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """As in "from λ = 1 to λ = 0.2", with the settings in which the two differ."""
    keys = [key for key in record.manifest["parameters"] if was[key] != now[key]]

    def side(row: Mapping[str, Any]) -> str:
        words = (
            f"{_AXES[key]} = {number(row[key])}" if key in _AXES else f"`{key}={_text(row[key])}`"
            for key in keys
            if row[key] is not None
        )
        return f"trial {row['trial']} ({', '.join(words)})".removesuffix(" ()")

    return f"from {side(was)} to {side(now)}"


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
