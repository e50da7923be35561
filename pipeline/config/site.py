"""Where a sweep runs and what it writes. None of it changes a result."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pipeline.config.parts import imported, importing_from
from pipeline.config.values import typed
from pipeline.errors import UserError
from pipeline.results.schema import Cell, Config, Count, Node
from pipeline.sweep.spec import Cluster
from pipeline.tracking import tags
from pipeline.tracking.address import Address, find

SITE_KEYS = ("output_dir", "tracking", "executor", "report", "figures", "tags")


@dataclass(frozen=True)
class Tracking:
    address: Address | None
    """None for the output folder's own store."""
    experiment: str


@dataclass(frozen=True)
class Site:
    output_dir: Path
    tracking: Tracking | None
    cluster: Cluster | None
    report: bool
    figures: tuple[str, ...]
    tags: dict[str, str]


def build_site(config: Config) -> Site:
    output_dir, tracking, cluster = Path(config["output_dir"]), None, None
    if node := config["tracking"]:
        experiment = node["experiment"] or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "etasweep"
        uri = cast(Address | str | None, node["uri"])
        tracking = Tracking(find(uri, output_dir), str(experiment))
    if node := config["executor"]:
        workers = typed(node["workers"], Count, "executor.workers") if node["workers"] else None
        cluster = Cluster(str(node["address"]) if node["address"] else None, workers)
    figures = tuple(config["figures"])
    with importing_from(config["code_folders"]):
        for figure in figures:
            imported("figures", figure)
    report = typed(config["report"], bool, "report")
    return Site(output_dir, tracking, cluster, report, figures, _tags(config.get("tags", {})))


def _tags(given: Mapping[str, Cell]) -> dict[str, str]:
    """As text. One without a value is left out, which is how a recipe's tag is removed."""
    for name in given:
        if not tags.NAME.fullmatch(name):
            raise UserError(f"A tag cannot be named {name!r}. Use letters, digits, _ and -.")
        if not tags.is_free(name):
            raise UserError(f"etasweep uses the tag {name} itself. Try tags.my_{name}.")
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in given.items()
        if value not in (None, "")
    }


def storable(config: Config, site: Site) -> Config:
    """The config with its tracking as the site understood it, and without credentials."""
    if site.tracking is None:
        return config
    address = site.tracking.address if config["tracking"]["uri"] else None
    tracking: Node = {
        "uri": address.shown if address else None,
        "experiment": site.tracking.experiment,
    }
    return {**config, "tracking": tracking}
