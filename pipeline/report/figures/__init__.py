"""A figure per file, each a `FigureFunction`."""

from pipeline.report.figures import (
    classes,
    convergence,
    descent,
    effects,
    keys,
    methods,
    objectives,
    over_time,
    path,
    recovery,
    residuals,
    stability,
    starts,
    step_size,
    steps,
    weights,
    zoom,
)
from pipeline.report.plot import FigureFunction
from pipeline.results.record import Record

# By the name of their files, in the page's order.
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

OF_ANY_TASK = ("zoom", "stability", "convergence", "step_size", "methods", "keys")
"""The others need a table."""


def left_off(record: Record) -> set[str]:
    """The figures that would change no decision in this sweep. `lead` or `export` draws them."""
    matters = {"stability": stability.matters(record), "path": path.matters(record)}
    return {name for name in matters if not matters[name]} - {record.manifest["configs"][0]["lead"]}
