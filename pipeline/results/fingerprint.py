"""What differs between two sweeps' fingerprints: the digests of their data and of own code."""

from collections.abc import Collection, Mapping
from pathlib import Path

from pipeline.data.fingerprint import folds_digest
from pipeline.results.files import Damaged
from pipeline.results.schema import Manifest, Origin, OwnFile
from pipeline.results.tables import read_table

# One edit can alter several digests. The first of these that differs names it best.
_NAMES = {
    "target": "rows or their split",
    "groups": "groups",
    "times": "times",
    "weights": "weights",
    "exposure": "exposure",
    "folds": "folds",
    "rows": "rows",
}


def origins(folder: Path, manifest: Manifest) -> list[Origin]:
    """A stored sweep's data sets. Format 2 has no digests, but once finished it lists its folds."""
    found = manifest["datasets"]
    if all(origin["digests"] for origin in found):
        return found
    try:
        scored = read_table(folder / "split.parquet").query("fold > 0")
    except Damaged:
        return found

    def digest(dataset: int) -> str:
        folds = scored[scored["dataset"] == dataset].groupby("fold")["row"]
        return folds_digest([lines.to_numpy() for _, lines in folds])

    return [origin | {"digests": {"folds": digest(origin["dataset"])}} for origin in found]


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    """Of the aspects that both have a digest of."""
    return [aspect for aspect in one if other.get(aspect, one[aspect]) != one[aspect]]


def changed_data(before: list[Origin], now: list[Origin]) -> list[str]:
    changes = []
    for old, new in zip(before, now, strict=True):
        aspects = differing(old["digests"], new["digests"])
        if old["fingerprint"] != new["fingerprint"]:
            aspects.append("rows")
        if aspects:
            what = next((_NAMES[aspect] for aspect in _NAMES if aspect in aspects), aspects[0])
            changes.append(f"the data's fingerprint: {new['source']} differs in its {what}")
    return changes


def changed_code(
    before: list[OwnFile] | None, now: list[OwnFile], parts: Collection[str] | None = None
) -> list[str]:
    """The files that are not as they were; with `parts`, only those that these kinds run."""
    digests = {file["module"]: file["digest"] for file in before or ()}
    return [
        file["path"]
        for file in now
        if digests.get(file["module"], file["digest"]) != file["digest"]
        and (parts is None or any(part in parts for part in file["parts"]))
    ]
