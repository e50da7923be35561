"""The race among step sizes at one λ: more epochs for those that may still win, within a budget."""

from dataclasses import dataclass
from typing import NamedTuple

from pipeline.core.outcome import STALLED, UNFINISHED
from pipeline.results.candidates import Candidate
from pipeline.results.step_sizes import GOOD, StepSizes
from pipeline.sweep.axis import rounded

_GROWTH = 4  # of the budget. Runs restart, and the shorter ones add up to a third of the last
_SHARED = 0.5  # of the allowance is for all contenders together, and the rest for the leader alone
_OVERTIME = 1.5  # times the allowance may be spent once a step size has arrived, to improve on it


@dataclass(frozen=True)
class Limits:
    """All in epochs."""

    first: int
    most: int
    """Of one trial."""
    allowance: float
    spent: float
    starts: int = 1
    """The trials that one step size takes."""

    def afford(self, heat: Heat, share: float) -> bool:
        work = len(heat.etas) * self.starts * heat.budget
        return not work or self.spent + work <= share * self.allowance


class Heat(NamedTuple):
    """The step sizes that run next, and the epochs that each may take."""

    etas: list[float]
    budget: int


def race(steps: StepSizes, new: list[float], limits: Limits) -> Heat | None:
    """The next heat, of the `new` step sizes and those that may still win.

    Returns None where the allowance cannot pay for it, and an empty heat where none is needed.
    """
    best = steps.best
    assert best
    if best.arrived:
        return against_the_best(steps, new, limits)

    now = max(run.budget for run in steps.runs)
    behind = [run.eta for run in contenders(steps) if run.budget < now]
    catching_up = Heat([*new, *behind], now)
    if limits.most == limits.first:  # budgets cannot grow, so the whole allowance is for refining
        return catching_up if limits.afford(catching_up, 1.0) else None
    if now < limits.most:
        everyone = [*new, *(run.eta for run in contenders(steps))]
        if limits.afford(longer := Heat(everyone, min(_GROWTH * now, limits.most)), _SHARED):
            return longer
    if catching_up.etas and limits.afford(catching_up, _SHARED):
        return catching_up
    rest = min((limits.allowance - limits.spent) / limits.starts, limits.most)
    if rest < 2 * best.budget:  # so little more would show nothing new
        return None
    # The leader goes on alone, in stages while there is room for two. If it begins to bounce,
    # that leaves work over for a smaller step.
    stage = _GROWTH * best.budget
    return Heat([best.eta], stage if rest > _GROWTH * stage else int(rounded(rest, 2)))


def contenders(steps: StepSizes) -> list[Candidate]:
    """The runs that more epochs could put ahead, the leader among them.

    A larger step often overshoots at first and overtakes later, so it stays in while it improves.
    A smaller one that is behind can win only if the leader fails, so just the next one stays in.
    """
    assert steps.best
    found = []
    for run in steps.runs:
        at_the_lead = steps.best in (steps.beside(run, -1), run, steps.beside(run, 1))
        may_overtake = run.eta > steps.best.eta and run.outcome == UNFINISHED
        if may_overtake or (at_the_lead and run.outcome in (UNFINISHED, STALLED)):
            found.append(run)
    return found


def against_the_best(steps: StepSizes, etas: list[float], limits: Limits) -> Heat | None:
    """Once one has arrived, others get just the epochs that tell whether they are good."""
    assert steps.best
    enough = rounded(1.05 * GOOD * steps.best.epochs, 2)  # rounding takes off at most a twentieth
    heat = Heat(etas, int(min(max(enough, limits.first), limits.most)))
    return heat if limits.afford(heat, _OVERTIME) else None
