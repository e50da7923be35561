"""The keys that say how our own solvers take steps, on a table or on a function."""

import math
from typing import Any

from pipeline.config.parts import Parts
from pipeline.config.values import one_of
from pipeline.core.check import overlooked
from pipeline.core.objective import OBJECTIVES
from pipeline.core.solvers.exact import Exact
from pipeline.errors import UserError
from pipeline.results.schema import Config
from pipeline.sweep.axis import ETA, LAMBDA, Value, Values, parse_values
from pipeline.sweep.spec import Grid

_MAX_CURVE = 100_000  # points


def stepping(config: Config, parts: Parts) -> dict[str, Any]:
    """The fields of a `Stepping`."""
    penalty, solver = parts.option(config, "penalty"), parts.option(config, "solver")
    schedule = parts.option(config, "schedule")
    reason = solver.value.refusal(penalty.value, schedule.value)
    if not reason and parts.own_code and not isinstance(solver.value, Exact):
        reason = overlooked(solver.value, penalty.value, schedule.value)
    if reason:
        raise UserError(
            f"solver={solver.name} cannot run with penalty={penalty.name} and "
            f"schedule={schedule.name}: {reason}."
        )
    epochs = None if config["epochs"] == "auto" else config["epochs"]
    spacing = config["curve_spacing"]
    if min(3 / (spacing or 1e-300), epochs or math.inf) > _MAX_CURVE:
        raise UserError(
            f"curve_spacing={spacing:g} records too many points. Give epochs of at most "
            f"{_MAX_CURVE:,}, or a larger spacing."
        )
    return {
        "penalty": penalty,
        "solver": solver,
        "schedule": schedule,
        "objective": one_of("objective", config["objective"], OBJECTIVES),
        "epochs": epochs,
        "tol": config["tol"],
        "spacing": spacing,
    }


def grid_of(setting: Any, config: Config, parts: Parts) -> Grid:
    penalty = setting.penalty
    eta, lam = parse_values(ETA, config["eta"]), parse_values(LAMBDA, config["lambda"])
    if penalty.value.quadratic and not penalty.value.curvature:
        lam = Values((Value(0.0),))
    if any(lam.relative) and not 0 < penalty.value.kink < math.inf:
        raise UserError(
            f"penalty={penalty.name} has no lambda_max: no λ is the least that gives all zeros. "
            "Give lambda as a number, or use penalty=l1 or penalty=elastic_net."
        )
    return Grid(setting, parts.option(config, "init"), config["seed"], eta, lam, {})
