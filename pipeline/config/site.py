"""Where a sweep runs and what it writes. None of it changes a result."""

import os
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.parts import importing_from, locate
from pipeline.config.values import switch, whole
from pipeline.results.files import Json
from pipeline.sweep.spec import Cluster
from pipeline.tracking.address import Address, find

SITE_KEYS = ("output_dir", "tracking", "executor", "report", "figures")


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


def build_site(config: Json) -> Site:
    output_dir, tracking, cluster = Path(config["output_dir"]), None, None
    if node := config["tracking"]:
        experiment = node["experiment"] or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "etasweep"
        tracking = Tracking(find(node["uri"], output_dir), str(experiment))
    if node := config["executor"]:
        workers = node["workers"] and whole("executor.workers", node["workers"], 1)
        cluster = Cluster(node["address"], workers)
    figures = tuple(config["figures"])
    with importing_from(config["code_folders"]):
        for figure in figures:
            locate("figures", figure)
    return Site(output_dir, tracking, cluster, switch("report", config["report"]), figures)


def storable(config: Json, site: Site) -> Json:
    """The config with its tracking as the site understood it, and without credentials."""
    if site.tracking is None:
        return config
    address = config["tracking"]["uri"] and site.tracking.address
    tracking = {"uri": address.shown if address else None, "experiment": site.tracking.experiment}
    return config | {"tracking": tracking}
