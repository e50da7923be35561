"""Every option of a config group, found under conf/, so that a new one is tested by itself."""

from pathlib import Path

import numpy as np
import yaml
from hydra.utils import instantiate

CONF = Path(__file__).parents[1] / "conf"


def names(group):
    return sorted(path.stem for path in (CONF / group).glob("[!_]*.yaml"))


def options(group):
    nodes = {
        name: yaml.safe_load((CONF / group / f"{name}.yaml").read_text()) for name in names(group)
    }
    return {name: instantiate(node) for name, node in nodes.items() if node["_target_"]}


LOSSES, PENALTIES, SOLVERS, SCHEDULES, INITS = map(
    options, ("loss", "penalty", "solver", "schedule", "init")
)
LOSSES = {name: loss for name, loss in LOSSES.items() if not loss.joint}
SOLVERS = {name: solver for name, solver in SOLVERS.items() if name != "exact"}
SPLITTERS = options("validation")


def suitable(loss, y):
    """Targets for this loss, made of any numbers."""
    return next(target for target in (y, np.sign(y), np.exp(y / 4)) if not loss.refusal(target))
