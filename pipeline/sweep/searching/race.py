"""The race among step sizes at one λ: more epochs for those that may still win, within a budget."""

from dataclasses import dataclass

from pipeline.core.outcome import STALLED, UNFINISHED
from pipeline.results.candidates import Candidate
from pipeline.results.step_sizes import GOOD, StepSizes
from pipeline.sweep.axis import rounded

_GROWTH = 4  # from one budget to the next. A longer run starts anew, so this wastes at most a third
_HEATS = 0.5  # of the allowance is for all contenders, and the rest for a final run of the leader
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

    def afford(self, etas: int, budget: int, share: float) -> bool:
        return self.spent + etas * self.starts * budget <= share * self.allowance


def race(steps: StepSizes, new: list[float], limits: Limits) -> tuple[list[float], int] | None:
    """The step sizes to run next, among `new` and those tried, and their budget.

    None if there are some to run, but the allowance is spent.
    """
    best = steps.best
    assert best
    if best.arrived:
        behind = [run.eta for run in contenders(steps) if run.budget < best.epochs]
        return within_reach(steps, [*new, *behind], limits)

    now = max(run.budget for run in steps.runs)
    longer = min(_GROWTH * now, limits.most)
    grows = now < limits.most
    etas = [*new, *(run.eta for run in contenders(steps))]
    if grows and limits.afford(len(etas), longer, _HEATS):
        return etas, longer
    etas = [*new, *(run.eta for run in contenders(steps) if run.budget < now)]
    if etas and limits.afford(len(etas), now, _HEATS if grows else 1.0):
        return etas, now
    rest = min((limits.allowance - limits.spent) / limits.starts, limits.most)
    if rest >= 2 * best.budget:  # the leader goes on alone, and makes way if it begins to bounce
        alone = _GROWTH * best.budget
        return [best.eta], alone if rest > _GROWTH * alone else int(rounded(rest, 2))
    return None if etas or grows else ([], now)


def contenders(steps: StepSizes) -> list[Candidate]:
    """The runs that more epochs could put ahead, the leader among them.

    A larger step often overshoots at first and overtakes later, so it stays in while it improves.
    A smaller one that is behind can win only if the leader fails, so just the next one stays in.
    """
    assert steps.best
    found = []
    for run in steps.runs:
        below, above = steps.beside(run, -1), steps.beside(run, 1)
        at_the_lead = steps.best in (below, run, above)
        improves = run.outcome == UNFINISHED or bool(below and below.outcome == UNFINISHED)
        open_ended = run.outcome in (UNFINISHED, STALLED) and not run.arrived
        if open_ended and (at_the_lead or (run.eta > steps.best.eta and improves)):
            found.append(run)
    return found


def telling_budget(steps: StepSizes, limits: Limits) -> int:
    """Long enough to tell whether a step size is good, beside a best that has arrived."""
    assert steps.best
    enough = rounded(1.05 * GOOD * steps.best.epochs, 2)  # rounding takes off at most a twentieth
    return int(min(max(enough, limits.first), limits.most))


def within_reach(
    steps: StepSizes, etas: list[float], limits: Limits
) -> tuple[list[float], int] | None:
    """As `race`, for step sizes that are to be held against a best that has arrived."""
    budget = telling_budget(steps, limits)
    return (etas, budget) if not etas or limits.afford(len(etas), budget, _OVERTIME) else None
