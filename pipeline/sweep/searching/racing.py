"""Where methods are compared, tunes each one's η for the cost that the verdict gives."""

from collections.abc import Sequence

from pipeline.results import race
from pipeline.results.record import Tables
from pipeline.sweep.planning.plan import Plan
from pipeline.sweep.planning.window import Trial
from pipeline.sweep.searching.selection import Candidate, choose
from pipeline.sweep.searching.zoom import propose_around


def further_steps(plan: Plan, field: Sequence[Candidate], done: Sequence[Tables]) -> list[Trial]:
    study, found = plan.study, list[Trial]()
    methods = {(w.setting.solver, w.setting.schedule) for w in study.windows if w.takes_steps}
    if len(methods) < 2 or not study.zoom.rounds:
        return []
    tables = Tables.concat(done)
    for windows in study.datasets():
        own = {window.id: window for window in windows if window.solvable}
        best = choose([candidate for candidate in field if candidate.window in own])
        trials = race.entrants(
            tables.trials[tables.trials["window"].isin(own)], best.problem if best else None
        )
        for _, row in race.standings(trials, tables.curves, study.ranged, study.gap)[0].iterrows():
            if not row["diverged"] and plan.age(row["window"]) <= study.zoom.rounds:
                ends = row["eta"], row["eta_from"], row["eta_to"]
                found += propose_around(
                    own[row["window"]], plan.trials[row["window"]], row["lambda"], *ends
                )
    return plan.unknown(found)
