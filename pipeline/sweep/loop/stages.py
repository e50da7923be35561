"""The search for a loop. Each stage looks at one lane, and asks for the trials that it lacks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from pipeline.core.outcome import DIVERGED, FAILED, PRUNED
from pipeline.sweep.axis import Axis, adjacent, refine, rounded
from pipeline.sweep.loop.lanes import FINALISTS, PROBE, RACED, WHOLE, Lane, Place, Run, moved

_STEP = 10**0.5  # between neighbours. For a range that is not logarithmic, a quarter of it
_SEEDS = 3  # on which finalists run, if the budget lasts
_EDGE_SEEDS = 4  # enough to expose 80% of the leaders that would diverge on every third seed
_PATIENCE = 2  # after so many whole trials fail and none completes, the fault is not one η's
_FAR_BELOW = 1e3  # a loop that diverges this many times below its least η diverges at any η
_ROOMY = 10  # whole trials. A smaller budget gains more from new values than from new seeds


class Wish(NamedTuple):
    place: Place
    seed: int
    purpose: str


@dataclass(frozen=True)
class _Dear(Axis):
    """An axis whose trials are dear, so that a gap gets one new value, close to the best."""

    def between(self, one: float, other: float) -> list[float]:
        if (ratio := max(one / other, other / one)) <= self.resolution:
            return []
        step = min(math.sqrt(ratio), _STEP)
        return [one * step if other > one else one / step]


_COARSE = _Dear("", "", "", takes_zero=False, resolution=1.2 * _STEP, reach=(_STEP,))
_FINE = _Dear("", "", "", takes_zero=False, resolution=2.0, reach=(_STEP,))


def first(lane: Lane, searching: bool) -> list[Wish]:
    """A few epochs at each first value of η; or without a search, whole trials on the grid."""
    if searching and lane.keys:
        key = next(iter(lane.keys))
        places = [moved(lane.start, key, value) for value in lane.keys[key].first]
        return [Wish(place, lane.seeds[0], PROBE) for place in places]
    values = [
        sorted({*lane.keys[key].first, *lane.keys[key].typed}) if key in lane.keys else [value]
        for key, value in lane.start
    ]
    places = [tuple(zip(dict(lane.start), each, strict=True)) for each in product(*values)]
    return [Wish(place, seed, WHOLE) for place in places for seed in lane.seeds]


def find_a_leader(lane: Lane) -> Iterator[Wish]:
    """The best probe runs to the end. If all have diverged, smaller steps are tried."""
    failures = sum(run.outcome == FAILED and run.purpose == WHOLE for run in lane.runs)
    if lane.leader or not lane.keys or failures >= _PATIENCE:
        return
    probes = [run for run in lane.runs if run.purpose == PROBE and run.place not in lane.tried]
    if probes:
        yield Wish(min(probes, key=lambda run: run.score).place, lane.seeds[0], WHOLE)
    elif "eta" in lane.keys and any(run.outcome == DIVERGED for run in lane.runs):
        key, least = lane.keys["eta"], min(run.at("eta") for run in lane.runs)
        for eta in (least / 10, least / 100) if least > key.first[0] / _FAR_BELOW else ():
            yield Wish(moved(lane.start, "eta", key.span.plain(eta)), lane.seeds[0], PROBE)


def at_the_edge(lane: Lane) -> Iterator[Wish]:
    """A leader just below an η that diverges may hold by luck, so other seeds probe it."""
    leader = lane.leader
    if not (leader and lane.takes_seed and "eta" in lane.keys and len(leader.scores) > lane.probe):
        return
    above = (run.at("eta") / leader.at("eta") for run in lane.runs if run.outcome == DIVERGED)
    if any(1 < ratio <= _COARSE.resolution for ratio in above):
        done = {run.seed for run in lane.runs if run.place == leader.place}
        unused = max(lane.seeds) + _SEEDS
        seeds = range(unused, unused + _EDGE_SEEDS)
        yield from (Wish(leader.place, seed, PROBE) for seed in seeds if seed not in done)


def typed_values(lane: Lane) -> Iterator[Wish]:
    if leader := lane.leader:
        for name, key in lane.keys.items():
            done = {run.at(name) for run in lane.tried.values()}
            yield from _raced(lane, leader, name, (x for x in key.typed if x not in done))


def eta_by_score(lane: Lane) -> Iterator[Wish]:
    return _beside(lane, "eta", _COARSE)


def lambda_from_above(lane: Lane) -> Iterator[Wish]:
    """From the strongest λ down, until one keeps up with the leader under its weak λ.

    The best λ tends to lie just below those that do harm, and these are pruned early.
    """
    leader, key = lane.leader, lane.keys.get("lambda")
    if not (leader and key and lane.pace) or leader.at("lambda") != key.first[0]:
        return
    done = {run.at("lambda"): run for run in lane.tried.values()}
    level = 0
    for lam in reversed(key.first):
        if lam not in done:
            yield from _raced(lane, leader, "lambda", [lam])
            return
        behind = lane.behind(done[lam])
        level += behind <= lane.pace.noise
        if behind <= 0 or level == 2:  # one may be level because its help and its harm cancel
            return


def other_ranges(lane: Lane) -> Iterator[Wish]:
    """Their first values, one key at a time."""
    for name, key in lane.keys.items():
        done = {run.at(name) for run in lane.tried.values()}
        new = [value for value in key.first if value not in done]
        if lane.leader and new and name not in ("eta", "lambda"):
            return _raced(lane, lane.leader, name, new)
    return iter(())


def neighbours(lane: Lane) -> Iterator[Wish]:
    """A step either way in each key. Past an edge, that makes the range grow."""
    for name in lane.keys:
        yield from _beside(lane, name, _COARSE)


def second_chances(lane: Lane) -> Iterator[Wish]:
    """The next larger η runs to the end if it was pruned while it still improved.

    Under a decaying schedule, a large step can trail for long and win at the last.
    """
    if (leader := lane.leader) and "eta" in lane.keys:
        for run in _next_to(lane, leader, "eta"):
            is_larger = run.at("eta") > leader.at("eta")
            if is_larger and run.outcome == PRUNED and run.scores[-1] == run.score:
                yield Wish(run.place, run.seed, WHOLE)


def finer(lane: Lane) -> Iterator[Wish]:
    for name in lane.keys:
        yield from _beside(lane, name, _FINE)


def more_seeds(lane: Lane) -> Iterator[Wish]:
    """The finalists on one further seed at a time, so that they are compared on the same ones."""
    count = _SEEDS if lane.takes_seed and lane.keys else 0
    for seed in range(max(lane.seeds) + 1, max(lane.seeds) + 1 + count - len(lane.seeds)):
        if wishes := _repeated(lane, [seed]):
            return iter(wishes)
    return iter(())


def runner_up(lane: Lane) -> Iterator[Wish]:
    """A pruned trial runs to the end if further seeds show that the leader's lead may be luck."""
    if lane.leader and len(lane.repeats(lane.leader)) > 1:
        pruned = [run for run in lane.tried.values() if run.outcome == PRUNED]
        second = (lane.behind(run) for run in lane.ranking[1:FINALISTS])
        if (run := min(pruned, key=lane.behind, default=None)) and (
            lane.behind(run) < min([lane.noise, *second])
        ):
            yield Wish(run.place, run.seed, WHOLE)


def typed_seeds(lane: Lane) -> Iterator[Wish]:
    return iter(_repeated(lane, lane.seeds))


def _repeated(lane: Lane, seeds: Iterable[int]) -> list[Wish]:
    done = {(run.place, run.seed) for run in lane.runs}
    wanted = product([run.place for run in lane.ranking[:FINALISTS]], seeds)
    return [Wish(*each, WHOLE) for each in wanted if each not in done]


def _raced(lane: Lane, leader: Run, key: str, values: Iterable[float]) -> Iterator[Wish]:
    places = (moved(leader.place, key, value) for value in values)
    return (Wish(place, leader.seed, RACED) for place in places if place not in lane.tried)


def _next_to(lane: Lane, leader: Run, key: str) -> list[Run]:
    line = lane.line(leader, key)
    return [line[value] for value in adjacent(list(line), leader.at(key))]


def _beside(lane: Lane, name: str, axis: Axis) -> Iterator[Wish]:
    leader, key = lane.leader, lane.keys.get(name)
    if not (leader and key) or not (best := key.span.warped(leader.at(name))):
        return
    beside = [run for run in _next_to(lane, leader, name) if key.span.warped(run.at(name))]
    if name == "lambda" and best == key.first[0]:
        # Unless the next λ does harm, this one is too weak to be felt, and so are its neighbours.
        felt = [run for run in beside if run.at(name) <= max(key.first[:2])]
        if _is_level(lane, felt):
            return
    if axis is _FINE:
        if _is_level(lane, beside):
            return
        beside = [min(beside, key=lambda run: run.steady)]
    may_grow = axis is _COARSE and leader.at(name) not in key.span.scale.bounds
    tried = sorted([best, *(key.span.warped(run.at(name)) for run in beside)])
    found = refine(axis, tried, best, lambda edge: may_grow and edge == best)
    yield from _raced(lane, leader, name, sorted({*map(key.span.plain, found)}))


def _is_level(lane: Lane, runs: Iterable[Run]) -> bool:
    assert lane.leader and lane.pace
    return all(run.steady <= lane.leader.steady + lane.pace.noise for run in runs)


class Stage(NamedTuple):
    ask: Callable[[Lane], Iterable[Wish]]
    is_typed: bool = False
    """Whether its trials run whatever the budget."""


STAGES = {
    "leader": Stage(find_a_leader, is_typed=True),
    "eta": Stage(eta_by_score),
    "edge": Stage(at_the_edge),
    "lambda": Stage(lambda_from_above),
    "typed": Stage(typed_values, is_typed=True),
    "ranges": Stage(other_ranges),
    "neighbours": Stage(neighbours),
    "chances": Stage(second_chances),
    "finer": Stage(finer),
    "runner-up": Stage(runner_up),
    "typed seeds": Stage(typed_seeds, is_typed=True),
    "seeds": Stage(more_seeds),
}


def granted(stage: Stage, lane: Lane) -> tuple[list[Wish], bool]:
    """The trials that the budget pays for even if none is pruned, and whether it refused any."""
    wishes = list(stage.ask(lane))
    if stage.is_typed or not wishes:
        return wishes, False
    left = lane.budget * lane.length - lane.spent
    each = lane.probe if wishes[0].purpose == PROBE else lane.length
    if stage.ask is not more_seeds and lane.takes_seed and lane.budget >= _ROOMY:
        left -= FINALISTS * max(len(lane.seeds) - 1, 1) * lane.length
    room = max(math.floor(rounded(left / each)), 0)
    if stage.ask is more_seeds and room < len(wishes):  # all finalists or none
        return [], all(len(lane.repeats(run)) == 1 for run in lane.ranking)
    return wishes[:room], room < len(wishes)
