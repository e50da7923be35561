"""The two stages for η: the cheapest step size, and then how far one can stray from it."""

import math
from dataclasses import replace

from pipeline.core.outcome import UNFINISHED
from pipeline.results.schema import Kind
from pipeline.results.step_sizes import GOOD, LEVEL, StepSizes
from pipeline.sweep.axis import ETA, filled, refine, rounded
from pipeline.sweep.planning.first import first_trials_at
from pipeline.sweep.searching.history import History
from pipeline.sweep.searching.numbers import leads_its_family
from pipeline.sweep.searching.proposal import Proposal, Stop
from pipeline.sweep.searching.race import Heat, Limits, against_the_best, race
from pipeline.sweep.spec import Trial
from pipeline.sweep.task import Window

_EDGE = 2.0  # the ratio within which the first step size that diverges is found
_GOOD_ENDS = 1.5  # and that for the ends of the good ones
_FURTHEST = 1e5  # times the best η: seek no edge beyond, since a line search never diverges
_TINY = (10, 100, 1000)  # the factors below its first values at which a solver must descend


def eta_by_cost(window: Window, history: History) -> Proposal:
    if window.kind == Kind.EXACT:
        return Proposal()
    return _tuned(window, history, history.best_lambda(window))


def eta_limits(window: Window, history: History) -> Proposal:
    """At the λ where solvers are compared: the good step sizes, and where they diverge."""
    if window.kind == Kind.EXACT or not leads_its_family(window, history):
        return Proposal()
    lam = history.shared_lambda(window)
    tuned, steps = _tuned(window, history, lam), history.step_sizes(window, lam)
    if history.plan.unplanned(tuned.trials) or not (steps and steps.best and window.eta_moves):
        return tuned
    edge, heat = _towards_the_edge(steps), None
    if steps.best.arrived:
        limits = _limits(window, history, steps)
        heat = against_the_best(steps, [*edge, *_good_ends(steps, limits)], limits)
    if heat is None:  # the edge is sought even without an allowance, in short runs
        heat = Heat(edge, window.epochs)
    return Proposal(_trials(window, history, steps, *heat), tuned.stop)


def _tuned(window: Window, history: History, lam: float | None) -> Proposal:
    if lam is None or not window.is_searched:
        return Proposal()
    first = first_trials_at(window, lam, guided=history.working_guide(window) is not None)
    steps = history.step_sizes(window, lam)
    if not steps or history.plan.unplanned(first):
        return Proposal(first)
    if not steps.best:
        usual = window.first_etas(lam)
        smaller = [*usual, *(min(usual) / factor for factor in _TINY)] if window.eta_moves else []
        etas = [eta for eta in smaller if eta < steps.etas[0]]
        return Proposal(_trials(window, history, steps, etas, window.epochs), Stop.NO_DESCENT)

    new = _beside_the_best(steps) if window.eta_moves else []
    heat = race(steps, new, _limits(window, history, steps))
    stop = Stop.ETA_FOUND if window.eta_moves else None
    if heat is None:
        # A range that was typed is refined whatever it costs.
        is_auto = all(grid.eta.auto for grid in window.grids.values())
        heat, stop = Heat([] if is_auto else new, steps.best.budget), Stop.WORK
    return Proposal(_trials(window, history, steps, *heat), stop)


def _beside_the_best(steps: StepSizes) -> list[float]:
    best, costs = steps.best, {run.eta: run.cost for run in steps.runs}
    assert best

    def level(eta: float) -> bool:
        return best.arrived and costs[eta] <= LEVEL * best.cost

    return refine(ETA, steps.etas, best.eta, lambda edge: edge == best.eta, level)


def _towards_the_edge(steps: StepSizes) -> list[float]:
    assert steps.best
    if diverged := steps.first_diverged:
        holds = steps.beside(diverged, -1)
        return filled(holds.eta, diverged.eta, _EDGE) if holds else []
    top = steps.etas[-1]
    return [10 * top, 100 * top] if top < _FURTHEST * steps.best.eta else []


def _good_ends(steps: StepSizes, limits: Limits) -> list[float]:
    """On each side: the neighbour that was stopped too soon to tell, or else values up to it."""
    assert steps.best
    found, enough = [], min(GOOD * steps.best.epochs, limits.most)
    for side in (-1, 1):
        end = steps.good_end(side)
        beyond = steps.beside(end, side)
        if beyond is None:
            found += [end.eta / 10] if side < 0 else []  # `_towards_the_edge` goes upwards
        elif beyond.outcome == UNFINISHED and not beyond.arrived and beyond.budget < enough:
            found.append(beyond.eta)
        else:
            found += filled(end.eta, beyond.eta, _GOOD_ENDS)
    return found


def _limits(window: Window, history: History, steps: StepSizes) -> Limits:
    assert steps.best
    lam = steps.best.lam
    starts = sum(
        c.seeds
        for c in history.field(window)
        if (c.lam, c.eta, c.budget) == (lam, steps.best.eta, steps.best.budget)
    )
    spent, allowance = history.epochs_spent(window, lam), history.zoom.work * window.allowance
    limits = Limits(window.epochs, window.most_epochs, allowance, spent, starts)
    if history.by_score(window):  # scores compare only among trials of one length
        return replace(limits, most=window.epochs, allowance=math.inf)
    return limits


def _trials(
    window: Window, history: History, steps: StepSizes, etas: list[float], budget: int
) -> list[Trial]:
    """New values get three digits, so that the η that is printed is the one that ran."""
    kind, scale = Kind.RACE if history.working_guide(window) else Kind.STEPS, window.scale
    tried, lam = set(steps.etas), steps.runs[0].lam
    etas = [eta if eta in tried else rounded(eta * scale, 3) / scale for eta in etas]
    return [trial for eta in etas for trial in window.trials(eta, lam, budget, kind)]
