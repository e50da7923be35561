"""A task's grids, sorted into windows."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product

from pipeline.results.schema import SETTINGS, Kind, Variant
from pipeline.sweep.spec import Grid, Trial, Zoom, check_configs
from pipeline.sweep.task import Task, Window


class Study:
    """`variants` are the values that an earlier search chose in the grids' ranges."""

    def __init__(
        self, task: Task, grids: Sequence[Grid], zoom: Zoom, variants: Sequence[Variant] = ()
    ) -> None:
        self.task, self.zoom = task, zoom
        self.typed = [task.settled(replace(grid, config=i)) for i, grid in enumerate(grids)]
        self.parameters = [*SETTINGS, *task.columns, *grids[0].labels, "budget"]
        self.ranged = list({key: None for grid in grids for key in grid.spans})
        self.families = {grid.family: grid.config for grid in reversed(self.typed) if grid.spans}
        """The first config of each."""
        self.grids: list[Grid] = []
        self.windows: list[Window] = []
        self.variants: list[Variant] = []
        self._indices: dict[Hashable, int] = {}
        self._ids: dict[Hashable, int] = {}  # of windows, by their setting
        self._windows_of: dict[int, dict[bool, Window]] = defaultdict(dict)  # by grid and exactness

        for grid in self.typed:
            firsts = {key: span.first() for key, span in grid.spans.items()}
            check_configs(len(self.grids) + math.prod(map(len, firsts.values())))
            for values in product(*firsts.values()):
                self._place(grid, dict(zip(firsts, values, strict=True)))
        self.vary(variants)

    def vary(self, variants: Sequence[Variant]) -> None:
        """Add grids at these values, and the windows that they need. No id changes."""
        for variant in variants:
            family = self.typed[variant["config"]].family
            for grid in self.typed:
                if grid.spans and grid.family == family:
                    self._place(grid, variant["values"])
        self.variants += variants

    def index(self, config: int, values: Mapping[str, float]) -> int:
        """The position in `grids` of a config at these values of its ranges."""
        return self._indices[config, *values.values()]

    def window_of(self, trial: Trial) -> Window:
        return self._windows_of[trial.grid][trial.kind == Kind.EXACT]

    def windows_of(self, grid: int) -> list[Window]:
        """Its own, and its guide."""
        return list(self._windows_of[grid].values())

    def datasets(self) -> list[list[Window]]:
        found = defaultdict(list)
        for window in self.windows:
            found[window.dataset].append(window)
        return list(found.values())

    def _place(self, typed: Grid, values: Mapping[str, float]) -> None:
        index = len(self.grids)
        if self._indices.setdefault((typed.config, *values.values()), index) < index:
            return
        grid = typed.at(values) if values else typed
        self.grids.append(grid)
        settings = self.task.settings(grid, may_guide=self.zoom.rounds > 0 or self.zoom.guided)
        own, *guide = (self._window(kind, setting, index) for kind, setting in settings.items())
        self._join(own, index)
        if own.guide is not None:
            self._join(self.windows[own.guide], index)
        elif guide:  # one grid that wants a guide brings it to all of its window
            own.guide = guide[0].id
            for member in own.grids:
                self._join(guide[0], member)

    def _window(self, kind: Kind, setting: Hashable, first_grid: int) -> Window:
        if self._ids.setdefault(setting, len(self.windows)) == len(self.windows):
            blank = Window(len(self.windows), {first_grid: self.grids[first_grid]}, kind)
            self.windows.append(self.task.window(blank, setting))
        return self.windows[self._ids[setting]]

    def _join(self, window: Window, index: int) -> None:
        window.grids[index] = self.grids[index]
        self._windows_of[index][window.kind == Kind.EXACT] = window
