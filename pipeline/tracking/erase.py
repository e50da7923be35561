"""Finds what a store holds of one sweep, and removes exactly that."""

import re
from dataclasses import dataclass

from pipeline.tracking.stores.store import Store, Stored
from pipeline.tracking.ui.view import VIEW_TAG

_ID = re.compile(r"[0-9a-f]{32}")  # of a run, or of a logged model after its "m-"


@dataclass(frozen=True)
class Held:
    """A sweep in one store."""

    store: Store
    sweep_id: str
    parents: list[Stored]
    trials: list[Stored]
    models: list[str]

    @property
    def runs(self) -> list[Stored]:
        """The parents are last, so that a removal that was cut short can still be named."""
        return [*self.trials, *self.parents]

    def registered(self) -> list[str]:
        """The versions in the model registry that were made from its runs or models."""
        own = {*(run.id for run in self.runs), *(id.removeprefix("m-") for id in self.models)}
        return [name for name, origin in self.store.versions() if own & {*_ID.findall(origin)}]

    def erase(self) -> None:
        for experiment_id in {run.experiment_id for run in self.runs}:
            self.store.tag_experiment(experiment_id, {VIEW_TAG + self.sweep_id: None})
        self.store.erase([], self.models)
        runs, size = self.runs, self.store.chunk_size()
        for first in range(0, len(runs), size):
            self.store.erase(runs[first : first + size], [])


def held(store: Store, sweep_id: str) -> Held:
    """A run is the sweep's by both of its tags. Users may give their own runs the sweep's id."""
    parents, trials = (
        store.find(None, {"role": role, "sweep_id": sweep_id}) for role in ("sweep", "trial")
    )
    models = [model for parent in parents for model in store.models_of(parent.id)]
    return Held(store, sweep_id, parents, trials, models)


def parents_named(store: Store, name: str) -> list[Stored]:
    """The parent runs with this id or folder name."""
    if _ID.fullmatch(name):
        run = store.get(name)
        return [run] if run and run.tags.get("role") == "sweep" else []
    # A folder's name holds nothing that could end a quote in a search.
    is_a_name = re.fullmatch(r"[\w.-]+", name)
    return store.find(None, {"role": "sweep", "sweep": name}) if is_a_name else []
