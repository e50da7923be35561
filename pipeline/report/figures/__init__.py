"""A figure per file, each a `FigureFunction`."""

from pipeline.report.figures import (
    classes,
    convergence,
    descent,
    effects,
    keys,
    loop,
    methods,
    minima,
    objectives,
    over_time,
    path,
    recovery,
    residuals,
    stability,
    starts,
    step_size,
    steps,
    surface,
    weights,
    zoom,
)
from pipeline.report.plot import FigureFunction
from pipeline.results.record import Record

# Those of a table: by the name of their files, in the page's order.
BUILT_IN: dict[str, FigureFunction] = {
    "steps": steps.plot,
    "descent": descent.plot,
    "animation": descent.animation,
    "zoom": zoom.plot,
    "stability": stability.plot,
    "convergence": convergence.plot,
    "step_size": step_size.plot,
    "methods": methods.plot,
    "keys": keys.plot,
    "objectives": objectives.plot,
    "path": path.plot,
    "recovery": recovery.plot,
    "effects": effects.plot,
    "weights": weights.plot,
    "starts": starts.plot,
    "residuals": residuals.plot,
    "classes": classes.plot,
    "over_time": over_time.plot,
}

_NEED_NO_TABLE = ("zoom", "stability", "convergence", "step_size", "methods", "keys")
_SHARED = {name: BUILT_IN[name] for name in _NEED_NO_TABLE}
_BY_TASK: dict[str, dict[str, FigureFunction]] = {
    "table": BUILT_IN,
    "function": {"descent": surface.plot, "starts": minima.plot, **_SHARED},
    "loop": loop.FIGURES,
    "other": _SHARED,
}
_MATTERS = {"stability": stability.matters, "path": path.matters}


def built_in(record: Record) -> dict[str, FigureFunction]:
    """The figures that its task can have."""
    return _BY_TASK[record.task]


def for_the_page(record: Record) -> dict[str, FigureFunction]:
    """Without those that would change no decision in this sweep, unless one is the `lead`."""
    return {
        name: function
        for name, function in built_in(record).items()
        if name not in _MATTERS or name == record.config["lead"] or _MATTERS[name](record)
    }
