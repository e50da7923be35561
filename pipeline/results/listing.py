"""One entry for each sweep of an output folder, and filters on them.

Only the few keys that an entry needs are decoded, since a folder may hold thousands of sweeps.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any, Literal

import msgspec

from pipeline.errors import UserError, nearest
from pipeline.results.schema import FORMAT_VERSION, OPTIONS, Config
from pipeline.results.scores import shown_score

Status = Literal["finished", "unfinished", "unreadable"]

_OWN_KEYS = ("name", "task", "status", "tags", "experiment")  # beside those of a config


class _Manifest(msgspec.Struct):
    format_version: int
    id: str
    created: str
    parameters: list[str]
    constants: dict[str, Any]
    datasets: list[dict[str, Any]]
    configs: list[dict[str, Any]]
    rerun_of: str | None = None
    reproduced: bool | None = None
    extends: dict[str, Any] | None = None
    tags: dict[str, str] = {}
    git: dict[str, Any] | None = None


class _Summary(msgspec.Struct):
    outcomes: dict[str, int]
    best: dict[str, Any] | None
    best_eta: dict[str, Any] | None = None


@dataclass
class Entry:
    folder: Path
    status: Status = "unreadable"
    manifest: _Manifest | None = None
    trials: int | None = None
    best: dict[str, Any] = field(default_factory=dict)
    """The winner's row, with the best η if the winner took no steps."""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def id(self) -> str | None:
        return self.manifest.id if self.manifest else None

    @property
    def rerun_of(self) -> str | None:
        return self.manifest.rerun_of if self.manifest else None

    @property
    def extends(self) -> str | None:
        return self.manifest.extends["id"] if self.manifest and self.manifest.extends else None

    def values(self, key: str) -> list[Any]:
        """Every value that a setting or a tag has in this sweep."""
        if key == "status":
            return [self.status]
        if key == "name":  # as it was given, or with its date
            return [self.name.split("_", 2)[-1], self.name]
        if not (manifest := self.manifest):
            return []
        head, _, rest = key.partition(".")
        if head == "tags":
            return [manifest.tags[rest]] if rest in manifest.tags else []
        if key == "task":
            return self.values("function") or self.values("train") or self.values("data")
        if key == "data":
            return list(dict.fromkeys(origin["name"] for origin in manifest.datasets))
        if head in OPTIONS and head not in manifest.parameters:  # such as a loop's solver
            return []
        found = [value for config in manifest.configs for value in values_in(config, key)]
        if "auto" in found and key in OPTIONS and key in self.best:
            found.append(self.best[key])
        return list({str(value): value for value in found}.values())

    def row(self) -> dict[str, Any]:
        """As `api.sweeps` has it."""
        manifest, best = self.manifest, self.best
        metric, score, test = shown_score(manifest.configs[0], best) if manifest else (None,) * 3
        git = (manifest and manifest.git) or {}
        return {
            "name": self.name,
            "created": manifest and manifest.created,
            "status": self.status,
            "task": ", ".join(self.values("task")) or None,
            "solver": ", ".join(self.values("solver")) or None,
            "trials": self.trials,
            "eta": best.get("eta"),
            "lambda": best.get("lambda"),
            "metric": metric,
            "score": score,
            "test_score": test,
            "commit": git.get("commit"),
            "dirty": git.get("dirty"),
            "id": self.id,
            "folder": str(self.folder),
            **{f"tags.{key}": value for key, value in (manifest.tags if manifest else {}).items()},
        }


def values_in(config: Mapping[str, Any], key: str) -> list[Any]:
    """Of a dotted key; for a group, the name of its option."""
    value: Any = config["choices"] if key in config["choices"] else config
    # The name of an argument may itself hold dots, as a Hydra app's keys do.
    for part in key.split(".", 1 if key.startswith("args.") else -1):
        value = value.get(part) if isinstance(value, dict) else None
    return [v for v in (value if isinstance(value, list) else [value]) if v is not None]


def read(folder: Path) -> Entry:
    """Of a damaged sweep, as much as can be read."""
    entry = Entry(folder)
    try:
        manifest = msgspec.json.decode((folder / "manifest.json").read_bytes(), type=_Manifest)
        if manifest.format_version > FORMAT_VERSION or "choices" not in manifest.configs[0]:
            return entry
        entry.manifest = manifest
        summary = msgspec.json.decode((folder / "summary.json").read_bytes(), type=_Summary)
    except FileNotFoundError:
        entry.status = "unfinished"
    except OSError, IndexError, msgspec.DecodeError:
        pass
    else:
        entry.status, entry.trials = "finished", sum(summary.outcomes.values())
        entry.best = summary.best or {}
        if entry.best and entry.best.get("eta") is None and summary.best_eta:
            entry.best["eta"] = summary.best_eta.get("eta")
    return entry


def entries(output_dir: Path, filters: Mapping[str, str] | None = None) -> list[Entry]:
    """Oldest first. A filter's value may list alternatives with commas, and hold a `*`."""
    filters, known = filters or {}, [*Config.__annotations__, *_OWN_KEYS]
    for key in filters:
        if key == "tags" or key.partition(".")[0] not in known:
            advice = nearest(key.partition(".")[0], known)
            raise UserError(f"There is no setting {key!r}. {advice} A tag is tags.NAME=VALUE.")
    found = [read(file.parent) for file in output_dir.glob("sweeps/[!.]*/manifest.json")]
    for key, wanted in filters.items():
        choices = [wanted, *wanted.split(",")]
        found = [e for e in found if any(_is(key, v, c) for v in e.values(key) for c in choices)]
    return sorted(found, key=lambda entry: entry.manifest.created if entry.manifest else "")


def _is(key: str, value: object, wanted: str) -> bool:
    text = str(value)
    if isinstance(value, bool):
        return text.lower() == wanted.lower()
    if isinstance(value, int | float):
        try:
            return value == float(wanted)
        except ValueError:
            pass
    if key.endswith("path") and wanted.strip("./"):  # stored in full, and typed by its end
        return PurePath(text).match(wanted)
    return text == wanted or fnmatchcase(text, wanted)
