"""Builds the task of a training loop."""

import inspect
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pipeline.config.parts import Parts
from pipeline.core.signatures import signature_of
from pipeline.errors import UserError, nearest
from pipeline.results.schema import Config
from pipeline.sweep.axis import ETA, LAMBDA, parse_values
from pipeline.sweep.spec import NONE, Grid, Option

if TYPE_CHECKING:
    from pipeline.sweep.task import Task

_OFFERED = {"eta": "eta", "lam": "lambda", "seed": "seed", "epochs": "epochs"}  # with their keys
_EPOCHS = 30  # for `auto`, where the loop has no default of its own
_OF_OUR_SOLVERS = (
    *("data", "validation", "loss", "penalty", "solver", "schedule", "init", "objective", "tol"),
    *("gap", "curve_spacing", "refit", "batch_trials", "function", "gradient", "start", "batched"),
)


def task() -> Task:
    from pipeline.sweep.loop.task import LoopTask  # late, so that a mistake is refused quickly

    return LoopTask()


def name(grid: Grid) -> str:
    return grid.setting.train.name.strip("<>")


def unused(config: Config) -> Mapping[str, str]:
    return dict.fromkeys(_OF_OUR_SOLVERS, "train= loads its own data and takes its own steps")


def grid(config: Config, parts: Parts) -> Grid:
    from pipeline.results.scores import metric_of
    from pipeline.sweep.loop.task import Setting

    train, args = parts.code(config, "train"), parts.arguments(config)
    signature = signature_of(train.value)
    takes = frozenset(_OFFERED.keys() & signature.parameters.keys())
    _check_call(train.name, signature, takes, args.value)
    eta, lam = parse_values(ETA, config["eta"]), parse_values(LAMBDA, config["lambda"])
    if any(eta.relative) or any(lam.relative):
        raise UserError("A loop has no L and no lambda_max. Give eta and lambda as numbers.")
    for argument, default in (("eta", "auto"), ("lam", "auto"), ("seed", 0)):
        if argument not in takes and config.get(key := _OFFERED[argument]) != default:
            raise UserError(f"{key} does not apply here: {train.name} has no parameter {argument}.")
    epochs = None if config["epochs"] == "auto" else config["epochs"]
    if "epochs" in takes and not epochs:
        own = signature.parameters["epochs"].default
        epochs = own if isinstance(own, int) and own > 0 else _EPOCHS
    setting = Setting(train, args, metric_of(config), epochs, takes)
    return Grid(setting, Option(NONE, NONE, None), config["seed"], eta, lam, {})


def _check_call(
    train: str, signature: inspect.Signature, takes: frozenset[str], args: Mapping[str, object]
) -> None:
    for name in args.keys() & takes:
        raise UserError(f"Write {_OFFERED[name]}= in place of args.{name}=.")
    parameters = signature.parameters
    if not any(each.kind == each.VAR_KEYWORD for each in parameters.values()):
        for name in args.keys() - parameters.keys():
            raise UserError(f"{train} has no parameter {name!r}. {nearest(name, parameters)}")
    try:
        signature.bind(**dict.fromkeys(takes), **args)
    except TypeError as error:
        raise UserError(
            f"{train} cannot be called: {error}. It is passed eta, lam, seed and epochs if it "
            "names them, and any other argument as args.NAME=VALUE."
        ) from None
