"""What a sweep of a loop found, as facts and then in a few lines."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import stdev
from typing import Any

from pipeline.core.outcome import DIVERGED, FAILED, PRUNED
from pipeline.data.wording import count, number, with_error
from pipeline.results.files import as_stored
from pipeline.results.schema import NO_FACTS, Finding, StepFacts
from pipeline.results.scores import Metric
from pipeline.sweep.concluding.evidence import Evidence
from pipeline.sweep.concluding.steps import settings
from pipeline.sweep.loop.lanes import Lane, Run, mean
from pipeline.sweep.loop.trial import Launcher
from pipeline.sweep.searching.proposal import Stop

_NAMED = 6  # rivals


@dataclass(frozen=True)
class Result:
    """A lane's winner."""

    lane: Lane
    run: Run
    repeats: Sequence[Run]

    @property
    def error(self) -> float | None:
        """The standard error of its mean over seeds."""
        scores = [run.score for run in self.repeats]
        return stdev(scores) / math.sqrt(len(scores)) if scores[1:] else None


def conclusion(
    evidence: Evidence, lanes: Sequence[Lane], metric: Metric, app: Launcher | None
) -> Finding:
    results = [Result(lane, w, lane.repeats(w)) for lane in lanes if (w := lane.winner)]
    results.sort(key=lambda result: mean(result.repeats))
    steps = [_step_facts(each) for each in results if "eta" in dict(each.run.place)]
    steps = steps if lanes[0].keys else steps[:1]  # listed values of η have no neighbours
    words = _Words(evidence, metric, app)
    best = None
    if results:
        row = evidence.tables.trials.loc[results[0].run.trial].to_dict()
        repeats = results[0].repeats
        best = as_stored(row | {"seeds": len(repeats), "mean_score": mean(repeats)})
    lines = [*words.result(results, steps), *words.failures(), *words.work(lanes, results)]
    return {
        **NO_FACTS,
        "metric": metric.name,
        "verdict": "\n".join(lines),
        "details": [f"The winner is trial {best['trial']}."] if best else [],
        "best": best,
        "best_1se": None,
        "best_eta": best if steps else None,
        "step_sizes": steps,
    }


def _step_facts(result: Result) -> StepFacts:
    lane, winner, eta = result.lane, result.run, result.run.at("eta")
    line, lam = lane.line(winner, "eta"), dict(winner.place).get("lambda", 0.0)

    def is_good(value: float) -> bool:
        return line[value].score <= winner.score + lane.noise

    sides = [x for x in reversed(line) if x <= eta], [x for x in line if x >= eta]
    weaker = [run for run in lane.runs if dict(run.place).get("lambda", 0.0) <= lam]
    diverged = (run.at("eta") for run in weaker if run.outcome == DIVERGED)
    edge = min((value for value in diverged if value > eta), default=None)
    return {
        "window": lane.window,
        "lambda": lam,
        "trials": [run.trial for run in line.values()],
        "trial": winner.trial,
        "eta": eta,
        "cost": None,
        "good": [[*takewhile(is_good, side)][-1] for side in sides],
        "holds_at": edge and max(x for x, run in line.items() if x < edge and not run.broke),
        "diverges_at": edge,
    }


@dataclass(frozen=True)
class _Words:
    evidence: Evidence
    metric: Metric
    app: Launcher | None

    @property
    def names(self) -> dict[str, str]:
        keys = self.app.keys if self.app else {}
        return {"eta": keys.get("eta", "η"), "lambda": keys.get("lam", "λ")}

    def result(self, results: Sequence[Result], steps: Sequence[StepFacts]) -> Iterator[str]:
        if not results:
            yield "No winner: no setting ran to its end without diverging or failing."
            return
        first, *rivals = results
        yield f"The best {self.metric.name} is {self._score(first)}{self._setting(first)}."
        if steps and "eta" in first.lane.keys:
            yield self._step_sizes(steps[0])
        for rival in rivals[:_NAMED]:
            noise = max(first.lane.noise, rival.lane.noise)
            is_level = mean(rival.repeats) - mean(first.repeats) <= noise
            level = ", which is within the noise" if is_level else ""
            yield f"• {self._score(rival)}{self._setting(rival)}{level}."
        if rivals[_NAMED:]:
            yield f"• {len(rivals) - _NAMED:,} more do no better."
        if first.lane.takes_seed and len(first.repeats) == 1 and len(self.evidence.trials) > 1:
            yield "This rests on one seed, so a small lead may be luck."

    def _score(self, result: Result) -> str:
        over = f" over {len(result.repeats)} seeds" if result.repeats[1:] else ""
        return with_error(self.metric.sign * mean(result.repeats), result.error) + over

    def _setting(self, result: Result) -> str:
        row: Any = self.evidence.tables.trials.loc[result.run.trial]
        axes = [f"{self.names[k]} = {number(v)}" for k, v in result.run.place if k in self.names]
        others = [key for key in self.evidence.swept if key.startswith("args.")]
        named = {key.removeprefix("args.") if self.app else key: row[key] for key in others}
        words = [*axes, settings(named, list(named))]
        if len({grid.setting.epochs for grid in self.evidence.history.study.grids}) > 1:
            words.append(f"epochs={result.lane.epochs}")
        return f", with {text}" if (text := ", ".join(filter(None, words))) else ""

    def _step_sizes(self, facts: StepFacts) -> str:
        eta, (low, high) = self.names["eta"], facts["good"] or (0.0, 0.0)
        said = f"No neighbouring {eta} that was tried does as well."
        if high > low:
            said = (
                f"Each {eta} tried from {number(low)} to {number(high)} does as well, "
                "within the noise."
            )
        elif len(facts["trials"]) == 1:
            said = f"No other {eta} was tried with these settings."
        if facts["diverges_at"]:
            return f"{said} Training diverged at {eta} = {number(facts['diverges_at'])}."
        return said

    def failures(self) -> Iterator[str]:
        trials = self.evidence.trials
        failed = trials[trials["outcome"] == FAILED]
        if len(failed):
            first = failed.iloc[0]
            yield (
                f"{count(len(failed), 'trial')} failed, first trial {first['trial']}: "
                f"{first['error'].splitlines()[-1][:200].rstrip('.')}. "
                "The column `error` of the trials has each traceback."
            )

    def work(self, lanes: Sequence[Lane], results: Sequence[Result]) -> Iterator[str]:
        runs = [(lane, run) for lane in lanes for run in lane.runs]
        spent = sum(run.epochs for _, run in runs)
        cut = [lane.length - run.epochs for lane, run in runs if run.outcome == PRUNED]
        if saved := sum(max(epochs, 0) for epochs in cut):
            yield (
                f"{count(len(runs), 'trial')} took {count(spent, 'epoch')}. "
                f"Stopping {len(cut):,} of them early saved {saved:,}."
            )
        elif spent > len(runs):
            yield f"{count(len(runs), 'trial')} took {count(spent, 'epoch')}."
        stops, zoom = self.evidence.stops.values(), self.evidence.history.zoom
        commands, more = self.evidence.commands, math.ceil(2 * zoom.budget)
        if Stop.BUDGET in stops:
            words = commands.extend(f"zoom.budget={more}")
            if self.app:
                words = f"`hydra.sweeper.extend={commands.sweep} hydra.sweeper.budget={more}`"
            yield f"The budget cut the search short. Extend it with {words}."
        elif Stop.ROUNDS in stops:
            words = commands.extend(f"zoom.rounds={2 * zoom.rounds}")
            yield f"The limit of rounds cut the search short. Extend it with {words}."
        elif results and Stop.NOISE in stops:
            yield "The search ended within its budget: it found nothing better near the winner."
