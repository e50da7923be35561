"""The facts on η as sentences. The verdict, the cards and the captions all use these."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from pipeline.data.wording import count, number
from pipeline.results.schema import StepFacts
from pipeline.results.tables import settings_of


def eta_name(eta: float, L: float | None, digits: int = 3) -> str:
    """With `L`, also as the multiple of 1/L that it was typed as."""
    return number(eta, digits) + (f" ({number(eta * L, digits)}/L)" if L else "")


def goal(gap: float | None) -> str:
    """What a cost is counted to, after the word "to"."""
    return f"come within a gap of {gap:g}" if gap else "converge"


@dataclass(frozen=True, eq=False)
class StepWords:
    facts: StepFacts
    trials: pd.DataFrame
    """Indexed by their ids."""
    gap: float | None
    typed_in_l: bool

    @cached_property
    def _seeds(self) -> pd.DataFrame:
        """The trials of the best η, one for each seed."""
        same = self.trials[self.trials["window"] == self.facts["window"]]
        setting = settings_of(same)
        return same[setting == setting[self.facts["trial"]]]

    def eta(self, value: float | None) -> str:
        L = self.trials["L"][self.facts["trials"][0]] if self.typed_in_l else None
        return eta_name(value or 0.0, L)

    @property
    def ending(self) -> str:
        """How the best η fares, such as "converges in 78 epochs"."""
        seeds, cost = self._seeds, self.facts["cost"]
        if cost is None:
            return f"does not {goal(self.gap)} in {count(round(seeds['epochs'].mean()), 'epoch')}"
        said = f"comes within a gap of {self.gap:g}" if self.gap else "converges"
        if (seeds["gradients"] > seeds["epochs"]).any():
            said += f" at the cost of {count(round(cost), 'plain epoch')}"
        else:
            said += f" in {count(round(cost), 'epoch')}"
        return f"{said} on average over {len(seeds)} seeds" if len(seeds) > 1 else said

    def best(self, method: str = "", *, with_lambda: bool = False, only: bool = False) -> str:
        """`only` says that no other step size or method was tried."""
        where = f", at λ = {number(self.facts['lambda'])}" if with_lambda else ""
        if self.facts["trial"] is None:
            least = self.eta(self.trials["eta"][self.facts["trials"][0]])
            return f"No step lowered the objective{where}, not even at η = {least}."
        eta = f"η = {self.eta(self.facts['eta'])}" + (f" with {method}" if method else "") + where
        if only:
            return f"The step size is {eta}: it {self.ending}."
        if self.facts["cost"] is None:
            return f"The best step size so far is {eta}, but {self.ending}."
        return f"The best step size is {eta}: it {self.ending}."

    @property
    def good(self) -> str:
        low, high = self.facts["good"] or (0.0, 0.0)
        return f"from {self.eta(low)} to {self.eta(high)}" if high > low else ""

    def limits(self) -> list[str]:
        """The good step sizes, and the edge."""
        said = [f"Each η tried {self.good} takes at most twice as long."] if self.good else []
        holds, diverges = self.facts["holds_at"], self.facts["diverges_at"]
        if holds and diverges:
            edge = f"{self.eta(holds)} and {self.eta(diverges)}"
            said.append(f"Steps begin to diverge between η = {edge}.")
        return said

    def as_rival(self, method: str) -> str:
        if self.facts["trial"] is None:
            return f"With {method}, no step lowered the objective."
        good = f"; good {self.good}" if self.good else ""
        return f"With {method}, η = {self.eta(self.facts['eta'])} {self.ending}{good}."
