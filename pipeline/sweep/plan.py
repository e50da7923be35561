"""Groups trials into batches. The plan is stored, so a rerun repeats the very same arithmetic."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from pipeline.results.files import Json
from pipeline.sweep.axis import tidy
from pipeline.sweep.batch import Batch, Member
from pipeline.sweep.budget import batch_limit
from pipeline.sweep.study import Study, Trial


def plan_round(study: Study, trials: Sequence[Trial], number: int, first_id: int) -> list[Json]:
    """Trials that differ only in η, λ, start and objective share a batch."""
    alike = [replace(window.setting, objective="") for window in study.windows]
    kinds = [alike.index(setting) for setting in alike]
    groups = defaultdict(list)
    for trial_id, trial in enumerate(trials, first_id):
        grid = study.sweep.grids[trial.grid]
        shuffle = grid.seed if grid.setting.solver.value.stochastic else None
        kind = kinds[study.window_of[trial.grid].id]
        groups[kind, shuffle, trial.budget].append((trial_id, trial))

    plan = []
    for (kind, _, budget), members in groups.items():
        window = study.windows[kind]
        limit = study.sweep.batch_trials or batch_limit(window.problem, window.setting, budget)
        count = -(-len(members) // limit)
        for i in range(count):
            share = members[i * len(members) // count : (i + 1) * len(members) // count]
            plan.append(
                {
                    "round": number,
                    "budget": budget,
                    "trial": [trial_id for trial_id, _ in share],
                    "config": [trial.grid for _, trial in share],
                    "eta": [trial.eta for _, trial in share],
                    "lambda": [trial.lam for _, trial in share],
                }
            )
    return plan


def batches_of(study: Study, plan: Sequence[Json]) -> list[Batch]:
    problems: dict[Hashable, int] = {}
    losses = [{w.loss.config for w in windows} for windows in study.contests()]
    batches = []
    for index, entry in enumerate(plan):
        members = []
        columns = (entry[key] for key in ("trial", "config", "eta", "lambda"))
        for trial, config, eta, lam in zip(*columns, strict=True):
            grid, window = study.sweep.grids[config], study.window_of[config]
            penalty = (window.setting.penalty.config, tidy(lam / window.scale, 10)) if lam else None
            key = window.workload, window.loss.config, penalty
            problem = problems.setdefault(key, len(problems))
            start = grid.init, grid.seed, grid.setting.objective, grid.labels
            members.append(Member(trial, window.id, problem, eta, lam, *start))
        # A batch leaves the table behind: its workload carries the rows.
        setting = replace(window.setting, data=replace(window.setting.data, source=None))
        batches.append(
            Batch(
                id=index,
                round=entry["round"],
                workload=window.workload,
                contest=window.contest,
                setting=setting,
                loss=window.loss,
                budget=entry["budget"],
                common_score=len(losses[window.contest]) > 1,
                members=tuple(members),
            )
        )
    return batches
