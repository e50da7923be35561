"""The stage for ranges of other numbers, such as `solver.beta`, once η and λ are tuned at each."""

from functools import partial

from pipeline.results.candidates import Candidate, choose
from pipeline.results.schema import Variant, shapes_steps
from pipeline.results.step_sizes import LEVEL, best_step
from pipeline.sweep.axis import PARABOLA
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.proposal import Proposal, Stop
from pipeline.sweep.task import Window

_SAME_GAP = 1.5  # two trials that end this many times as far from their optimum are level

Fields = dict[int, list[Candidate]]
"""The candidates at each value of a family's ranges, by the position of one grid there."""


def other_numbers(window: Window, history: History) -> Proposal:
    """Each key moves in turn, with the others at their best. The leading window asks for all."""
    grids, found, stop = history.study.grids, list[Variant](), None
    for config in _families(window, history):
        fields = _fields(config, history)
        lead = _leader(fields, history)
        stop = Stop.RANGES_FOUND if lead else stop
        if not lead or lead[0] not in window.grids:
            continue
        best = grids[lead[0]].values
        for key, span in grids[lead[0]].spans.items():
            line = {
                grids[index].values[key]: field
                for index, field in fields.items()
                if all(grids[index].values[other] == best[other] for other in best if other != key)
            }
            is_level = partial(_is_level, key, lead[1], line, history.zoom.tol)
            new = span.further(list(line), best[key], is_level)
            found += [{"config": config, "values": {**best, key: value}} for value in new]
    return Proposal(stop=stop, variants=found)


def leads_its_family(window: Window, history: History) -> bool:
    """Whether the window has the best values of its ranges. One without ranges does."""
    leaders = [_leader(_fields(config, history), history) for config in _families(window, history)]
    return not leaders or any(lead and lead[0] in window.grids for lead in leaders)


def _families(window: Window, history: History) -> list[int]:
    """The first config of each set of its grids whose ranges are refined together."""
    study = history.study
    own = (study.typed[grid.config].family for grid in window.grids.values() if grid.spans)
    return sorted({study.families[family] for family in own})


def _fields(config: int, history: History) -> Fields:
    study, plan = history.study, history.plan
    return {
        index: [
            c
            for window in study.windows_of(index)
            for c in history.field(window)
            # Starts share a window, so under a range such as `init.sigma` it has several values.
            if c.usable and (c.exact or plan.grid_of(c.trial).values == grid.values)
        ]
        for index, grid in enumerate(study.grids)
        if grid.config == config
    }


def _leader(fields: Fields, history: History) -> tuple[int, Candidate] | None:
    """The best grid and its best candidate: by the score, and at one optimum by the cost."""
    every = list(dict.fromkeys(c for field in fields.values() for c in field))
    best = choose(every)
    if not best and all(map(shapes_steps, history.study.grids[next(iter(fields))].spans)):
        least = min((c.lam for c in every), default=0.0)
        best = best_step([c for c in every if c.lam == least])
    if not best:
        return None
    same = [c for c in every if c.problem == best.problem]
    if _optimum(same) or not len(best.folds):
        best = best_step(same) or best
    return next((index, best) for index, field in fields.items() if best in field)


def _optimum(field: list[Candidate]) -> Candidate | None:
    return next((c for c in field if c.exact), None)


def _is_level(
    key: str, best: Candidate, line: dict[float, list[Candidate]], tol: float, value: float
) -> bool:
    """Whether this value does as well as the best: in cost if the key only shapes the steps."""
    optimum = _optimum([c for field in line.values() for c in field if c.problem == best.problem])
    if shapes_steps(key) and (optimum or best.arrived or not len(best.folds)):
        other = best_step([c for c in line[value] if c.problem == best.problem])
        if other and best.arrived:
            return other.cost <= LEVEL * best.cost
        if other and optimum:
            gap = best.objective - optimum.objective
            return other.objective - optimum.objective <= _SAME_GAP * gap
        return False
    other, score = choose(line[value]), (optimum or best).score
    return bool(other and other.score - score <= PARABOLA * tol * abs(score))
