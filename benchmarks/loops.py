"""Tunes training loops beside Optuna, on curves that both replay."""

import math
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
import optuna

from benchmarks.learning_curves import EPOCHS, SEEDS, SEEN, UNSEEN
from benchmarks.measure import duration, row, table, timed
from pipeline import api

PRUNERS = "NopPruner", "MedianPruner", "SuccessiveHalvingPruner", "HyperbandPruner"
BUDGETS = 200, 450, 600  # epochs: a third of twenty whole trials, our default, and twenty
QUIET = "tracking=none", "report=false"


def judged(task, seed, choice):
    """The loss of a choice on three seeds that its tuner never saw, over the least anywhere.

    A run that blows up at once counts as a model that was not trained.
    """
    untrained = task.curves[:, 0, 0, 0, 0].mean()
    others = [(seed + i) % SEEDS for i in (3, 4, 5)]

    def loss(curves):
        return np.fmin.reduce(curves[others], axis=-1, initial=untrained).mean(axis=0)

    return loss(task.at(**choice)) / loss(task.curves).min()


def by_optuna(task, seed, pruner, budgets):
    """TPE's best trial once each budget of epochs is spent. A trial counts by its best epoch."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    limits = {"max_resource": EPOCHS} if pruner == "HyperbandPruner" else {}
    study = optuna.create_study(
        study_name=f"{seed}",  # it seeds Hyperband's brackets
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=getattr(optuna.pruners, pruner)(**limits),
    )
    spent, best, found = 0, (np.inf, None), {}
    while spent < max(budgets):
        trial, least, pruned = study.ask(), 1e30, False
        trial.suggest_float("eta", task.etas[0], task.etas[-1], log=True)
        trial.suggest_float("lam", task.lams[0], task.lams[-1], log=True)
        if len(task.dropouts) > 1:
            trial.suggest_float("dropout", task.dropouts[0], task.dropouts[-1])
        for epoch, loss in enumerate(task.at(**trial.params)[seed], 1):
            spent, least = spent + 1, np.fmin(least, loss)
            best = min(best, (least, trial.params), key=lambda pair: pair[0])
            if spent in budgets:
                found[spent] = best[1]
            trial.report(least, epoch)
            if not np.isfinite(loss) or (pruned := epoch < EPOCHS and trial.should_prune()):
                break
        if pruned:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, least)
    return [found[budget] for budget in budgets]


def by_etasweep(task, start, budget, shift=1.0):
    """Its winner, and the epochs that it took. `shift` moves its grid off the round values."""
    spent = []

    def train(eta, lam, seed, epochs, dropout=0.0):
        # It sees three seeds, however many it asks for. The other three judge its winner.
        for loss in task.at(eta, lam, dropout)[(start + seed % 3) % SEEDS]:
            spent.append(1)
            yield loss

    keys = {"eta": "{:g}..{:g}".format(*task.etas[[0, -1]] * shift)}
    keys["lam"] = "{:g}..{:g}".format(*task.lams[[0, -1]] * shift)
    if len(task.dropouts) > 1:
        keys["args__dropout"] = f"0..{task.dropouts[-1]}"
    with TemporaryDirectory() as folder:
        keys |= {"zoom__budget": budget / EPOCHS, "output_dir": folder}
        best = api.run(*QUIET, train=train, epochs=EPOCHS, **keys).best
    assert len(spent) <= budget
    choice = {"eta": best["eta"], "lam": best["lambda"], "dropout": best.get("args.dropout", 0.0)}
    return choice, len(spent)


def loops():
    for name, tasks in {"tasks kept from tuning": UNSEEN, "tasks tuned on": SEEN}.items():
        runs = [(task, seed) for task in tasks for seed in range(SEEDS)]
        found = {}  # by tuner and budget: a loss for each run
        for pruner in PRUNERS:
            choices = [by_optuna(*run, pruner, BUDGETS) for run in runs]
            for budget, own in zip(BUDGETS, zip(*choices, strict=True), strict=True):
                losses = [judged(*run, choice) for run, choice in zip(runs, own, strict=True)]
                found[f"Optuna {optuna.__version__}, {pruner}", budget] = losses
        for tuner, shift in {"etasweep": 1.0, "etasweep, ranges ÷ 2": 0.5}.items():
            for budget in BUDGETS[:2]:
                choices = [by_etasweep(*run, budget, shift)[0] for run in runs]
                pairs = zip(runs, choices, strict=True)
                found[tuner, budget] = [judged(*run, choice) for run, choice in pairs]

        table(name, *(f"{budget} epochs" for budget in BUDGETS))
        for tuner in dict.fromkeys(tuner for tuner, _ in found):
            each = (found.get((tuner, budget)) for budget in BUDGETS)
            row(tuner, *(f"{geometric_mean(own):.3f}" if own else "" for own in each))
        rivals = (key for key in found if key[1] == BUDGETS[-1])
        shown = ("etasweep", BUDGETS[0]), min(rivals, key=lambda key: geometric_mean(found[key]))
        table("task", *(f"{tuner}, {budget} epochs" for tuner, budget in shown))
        for i, task in enumerate(tasks):
            each = (found[key][i * SEEDS : (i + 1) * SEEDS] for key in shown)
            row(task.name, *(f"{geometric_mean(own):.3f}" for own in each))


def loop_overhead():
    """Of a loop that does nothing: a whole search, and a long trial, beside one short trial."""

    def train(eta, lam, epochs, dropout=0.0):
        floor = math.log10(eta / 0.02) ** 2 + math.log10(lam / 0.003) ** 2 + (dropout - 0.3) ** 2
        for epoch in range(epochs):
            yield {"val_loss": floor + 1 / (1 + epoch), "train_loss": 1.0}

    def once(**keys):
        with TemporaryDirectory() as folder:
            return timed(lambda: api.run("report=false", train=train, output_dir=folder, **keys))

    table("overhead", "a trial, with its epochs", "a further epoch")
    for tracking in ("none", "mlflow"):
        single = {"eta": 0.1, "lam": 0.1, "tracking": tracking}
        search = {"args__dropout": "0..0.5", "zoom__budget": 50, "tracking": tracking}
        cases = single | {"epochs": 10}, single | {"epochs": 10_010}, search | {"epochs": 10}
        (_, base), (_, long), (found, whole) = (
            min((once(**keys) for _ in range(5)), key=lambda pair: pair[1]) for keys in cases
        )
        each = (whole - base) / (len(found.trials) - 1)
        row(f"tracking={tracking}", duration(each), duration((long - base) / 10_000))
