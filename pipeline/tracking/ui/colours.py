"""The colour of each trial's run, and the legend that says in words what the colours mean."""

from collections.abc import Mapping
from colorsys import hls_to_rgb, rgb_to_hls
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import pandas as pd

from pipeline.results.tables import stepping

COLOUR_TAG = "mlflow.runColor"
WINNER = "#009E73"

_COLOURS = {
    "blue": "#1560BD",
    "orange": "#F08C00",
    "purple": "#8E3BB8",
    "brown": "#7A4A21",
    "pink": "#F0509B",
    "cyan": "#00B5CC",
    "yellow": "#C9B800",
    "grey": "#9A9A9A",
    "red": "#D7191C",
    "black": "#262626",
}
# MLflow has no markers, so unlike in the report no two outcomes may share a hue.
_OF_OUTCOME = {
    "converged": "blue",
    "completed": "blue",
    "running": "grey",
    "unfinished": "grey",
    "stalled": "purple",
    "pruned": "yellow",
    "diverged": "red",
    "failed": "black",
}
_BROKEN = ("diverged", "failed")  # these keep their colour, whatever the solver
_OF_SOLVERS = ("blue", "orange", "purple", "brown", "pink", "cyan", "yellow")
_SHADES = 7
_SHADING = 0.1  # of lightness: enough to tell two compared trials apart
_PALE = 0.8  # a lightness


@dataclass(frozen=True)
class Palette:
    """A colour says the outcome, or the solver where a sweep compares solvers."""

    solvers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, trials: pd.DataFrame) -> Self:
        solvers = stepping(trials)["solver"].unique() if "solver" in trials else ()
        if not 1 < len(solvers) <= len(_OF_SOLVERS):
            return cls()
        return cls(dict(zip(solvers, _OF_SOLVERS, strict=False)))

    def colour(self, row: Mapping[Any, Any]) -> str:
        name, pale = self._meaning(row)[1:]
        return _shade(_COLOURS[name], pale, row["trial"] % _SHADES)

    def legend(self, trials: pd.DataFrame) -> list[str]:
        """Of the colours that these trials have, as in "diverged red"."""
        rows = trials.filter(["solver", "outcome"]).drop_duplicates().to_dict("records")
        meanings = sorted(map(self._meaning, rows), key=lambda each: [*_COLOURS].index(each[1]))
        words = dict.fromkeys(f"{meaning} {name}" for meaning, name, _ in meanings)
        return [*words, *(["pale if not converged"] if any(m[2] for m in meanings) else [])]

    def _meaning(self, row: Mapping[Any, Any]) -> tuple[str, str, bool]:
        """What the trial's colour stands for, the colour's name, and whether it is pale."""
        outcome = row["outcome"]
        if not self.solvers or outcome in _BROKEN:
            return outcome, _OF_OUTCOME[outcome], False
        # The exact solver is not among those compared.
        return row["solver"], self.solvers.get(row["solver"], "grey"), outcome != "converged"


@cache
def _shade(colour: str, pale: bool, index: int) -> str:
    hue, light, saturation = rgb_to_hls(*(byte / 255 for byte in bytes.fromhex(colour[1:])))
    # Steps of three give neighbouring trials distant shades.
    change = _SHADING * (index * 3 % _SHADES / (_SHADES - 1) - 0.5)
    parts = hls_to_rgb(hue, (_PALE if pale else light) + change, saturation)
    return "#" + bytes(round(255 * part) for part in parts).hex()
