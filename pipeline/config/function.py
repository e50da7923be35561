"""Builds the task of a user's own function."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pipeline.config.parts import Parts
from pipeline.config.stepping import grid_of, stepping
from pipeline.config.table import data_spec
from pipeline.core.signatures import signature_of
from pipeline.core.solvers.exact import Exact
from pipeline.errors import UserError, nearest
from pipeline.results.schema import Config
from pipeline.sweep.axis import Value, Values
from pipeline.sweep.function.setting import Setting, takes
from pipeline.sweep.spec import Grid, Option

if TYPE_CHECKING:
    from pipeline.sweep.task import Task

_UNUSED = {
    "loss": "the function is the loss",
    "metric": "a function makes no predictions to score, so its own value ranks the trials",
    "refit": "a function has no saved model to fit again",
    "gap": "a function's least value is not known, so there is no gap to it. Use tol",
    "maximise": "a function is minimised, so return its negative",
}
_NO_DATA = "the function has no data. Name a table with data.path=FILE"
_OF_A_LINEAR_MODEL = ("weight", "exposure", "expand", "exempt")


def task() -> Task:
    from pipeline.sweep.function.task import FunctionTask  # late, as for a table

    return FunctionTask()


def name(grid: Grid) -> str:
    return grid.setting.name


def unused(config: Config) -> Mapping[str, str]:
    has_data = config["choices"]["data"] is not None
    return _UNUSED | dict.fromkeys(() if has_data else ("data", "validation"), _NO_DATA)


def grid(config: Config, parts: Parts) -> Grid:
    has_data, start = config["choices"]["data"] is not None, config["start"]
    is_code = isinstance(start, str)
    setting = Setting(
        function=parts.code(config, "function"),
        gradient=parts.code(config, "gradient") if config["gradient"] else None,
        batched=config["batched"],
        start=parts.code(config, "start") if is_code else Option.of(str(start), start),
        args=parts.arguments(config),
        data=replace(data_spec(config, parts), refit=False) if has_data else None,
        validation=parts.option(config, "validation") if has_data else None,
        **stepping(config, parts),
    )
    _check_arguments(setting)
    _check_rest(setting)
    found = grid_of(setting, config, parts)
    if any(found.lam.relative):
        raise UserError("A function has no lambda_max. Give lambda as a number.")
    if found.lam.auto and not setting.validated:
        if setting.penalty.name != "l2":
            raise UserError(
                f"Without validation nothing can choose λ. Give penalty={setting.penalty.name} "
                "its strength, as in lambda=0.1."
            )
        found = replace(found, lam=Values((Value(0.0), *found.lam.items)))
    return found


def _check_arguments(setting: Setting) -> None:
    given = (setting.function, setting.gradient, setting.start)
    functions = {each.name: each.value for each in given if each and callable(each.value)}
    for key in setting.args.value:
        if not any(takes(function, key) for function in functions.values()):
            known = [p for each in functions.values() for p in signature_of(each).parameters]
            raise UserError(
                f"{setting.function.name} has no argument {key!r}. {nearest(key, known)}"
            )
    for each in filter(None, given[:2]):
        if fault := _misfit(each.value, 3 if setting.data else 1, setting.args.value):
            call, remedy = "f(w), since no data is named", "Name a table, as in data.path=FILE"
            if setting.data:
                call, remedy = "f(w, X, y), since data is named", "Leave the data out"
            raise UserError(
                f"{each.name} is called as {call}, and that fails: {fault}. {remedy}, or give a "
                "further argument as args.NAME=VALUE."
            )


def _misfit(function: Callable[..., Any], count: int, args: Mapping[str, Any]) -> str | None:
    try:
        own = {key: value for key, value in args.items() if takes(function, key)}
        signature_of(function).bind(*range(count), **own)
    except TypeError as error:
        return str(error)
    return None


def _check_rest(setting: Setting) -> None:
    solver = setting.solver
    if isinstance(solver.value, Exact):
        raise UserError("solver=exact is for linear models. A function needs steps: try solver=gd.")
    if setting.data is None and solver.value.stochastic:
        raise UserError(f"solver={solver.name} takes some rows at a time here, but {_NO_DATA}.")
    if setting.data is None and setting.start.value is None:
        raise UserError("Say where to start: start=[-1.2,1], or the number of weights, start=20.")
    for key in _OF_A_LINEAR_MODEL:
        if getattr(setting.data, key, None):
            raise UserError(f"data.{key} is for linear models. A function gets only X and y.")
