"""The sweeps in an output folder: making a new one, and finding the others."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path

from pipeline.errors import UserError, nearest
from pipeline.results.files import move, read_json, read_manifest, write_json, writing
from pipeline.results.schema import Manifest

RUN_ID = re.compile(r"[0-9a-f]{32}")
DATED = re.compile(r"\d{4}-\d\d-\d\d_\d{6}_")  # how a sweep's folder begins


def output_dir(changes: Mapping[str, str]) -> Path:
    return Path(changes.get("output_dir", "outputs")).expanduser().resolve()


def adopt(output_dir: Path, download: Callable[[Path], Path]) -> Path:
    """Put a sweep that was made elsewhere among the others, whole or not at all."""
    with writing(output_dir):
        (output_dir / "sweeps").mkdir(parents=True, exist_ok=True)
        aside = tempfile.TemporaryDirectory(dir=output_dir / "sweeps", prefix=".")
    with aside as scratch:
        fetched = download(Path(scratch, "sweep"))
        manifest = read_manifest(fetched)
        folder = output_dir / "sweeps" / _file_name(manifest["name"])
        if folder.exists() and read_manifest(folder)["id"] != manifest["id"]:
            folder = folder.with_name(f"{folder.name}-{_file_name(manifest['id'])[:8]}")
        return folder if folder.exists() else move(fetched, folder)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.") or "sweep"


def create(output_dir: Path, manifest: Manifest) -> Path:
    """A new sweep's folder, which never exists without its manifest. Sets the manifest's name."""
    stem = f"{datetime.now():%Y-%m-%d_%H%M%S}_{_file_name(manifest['name'][:50])}"
    scratch = output_dir / "sweeps" / f".{manifest['id']}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    try:
        while True:
            manifest["name"] = next(names)
            folder = scratch.with_name(manifest["name"])
            write_json(scratch / "manifest.json", manifest)
            try:
                return move(scratch, folder)
            except OSError:
                if not folder.exists():
                    raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def sweeps(output_dir: Path) -> list[Path]:
    """Oldest first, and a damaged one before all, so that it is never taken for the newest."""
    found = (manifest.parent for manifest in output_dir.glob("sweeps/[!.]*/manifest.json"))
    return sorted(found, key=lambda folder: _entry(folder / "manifest.json", "created"))


def _entry(file: Path, key: str) -> str:
    """Of a JSON file; empty if it cannot be read."""
    try:
        return str(read_json(file)[key])
    except UserError, KeyError, TypeError:
        return ""


def find(sweep: str | Path | None, output_dir: Path) -> Path | None:
    """A sweep by its folder, name or run id; or else the default. None for a foreign run id."""
    for folder in [Path(sweep).expanduser(), output_dir / "sweeps" / sweep] if sweep else []:
        if (folder / "manifest.json").is_file():
            return folder.resolve()
    known, name = sweeps(output_dir), str(sweep)
    if sweep and RUN_ID.fullmatch(name):
        return next((folder for folder in known if name in _ids(folder)), None)
    if not sweep and known:
        return _default(known)
    if matches := _named(name, known) if sweep else []:
        return matches[-1]
    raise unknown(name if sweep else None, output_dir)


def only(sweep: str | Path, output_dir: Path) -> Path | None:
    """As `find`, but a name must fit one sweep alone, and a link is not followed."""
    name, known = str(sweep), sweeps(output_dir)
    places = [Path(sweep).expanduser(), output_dir / "sweeps" / sweep] if name else []
    places = [Path(os.path.abspath(place)) for place in places]  # noqa: PTH100 - keeps a link
    found = [place for place in places if (place / "manifest.json").is_file()]
    if RUN_ID.fullmatch(name):
        found += [folder for folder in known if name in _ids(folder)]
    # NAME-2 may be a second NAME, which makes this one unclear. Alone, it is another name.
    elif any(folder.name.endswith(f"_{name}") for folder in _named(name, known)):
        found += _named(name, known)
    # Of a link and the sweep that it leads to, neither stands for the other.
    matches = list({f.parent.resolve() / f.name: f for f in found}.values())
    if len(matches) > 1:
        listed = "".join(f"\n  {folder}" for folder in matches)
        raise UserError(f"{name!r} fits {len(matches)} sweeps. Give their full names:{listed}")
    return matches[0] if matches else None


def _named(name: str, known: list[Path]) -> list[Path]:
    """The name that a user gave follows the date and time."""
    given = re.compile(rf"[\d-]+_\d+_{re.escape(name)}(-\d+)?")
    return [folder for folder in known if given.fullmatch(folder.name)]


def unknown(name: str | None, output_dir: Path) -> UserError:
    advice = "Start one with `etasweep run`, or name another folder with output_dir=FOLDER."
    if name is not None and (known := sweeps(output_dir)):
        advice = nearest(name, [folder.name for folder in reversed(known)])
    named = "" if name is None else f"{name!r} "
    return UserError(f"There is no sweep {named}in {output_dir}. {advice}")


def _default(known: list[Path]) -> Path:
    """The newest, but for a rerun that may hold another model than its original."""
    for folder in reversed(known):
        if not doubt_about(folder):
            return folder
    raise UserError(f"Name a sweep. {known[-1].name} is {doubt_about(known[-1])}.")


def doubt_about(folder: Path) -> str | None:
    """What keeps a finished rerun from standing in for its original."""
    try:
        manifest = read_manifest(folder)
    except UserError:
        return None
    if not manifest["rerun_of"] or manifest["reproduced"]:
        return None
    if manifest["reproduced"] is False:
        return "a rerun that did not reproduce its original"
    return "a rerun with no recorded comparison" if (folder / "summary.json").exists() else None


def files_read(manifest: Manifest) -> list[str]:
    """The user's tables and code that a sweep ran on."""
    tables = (
        config["data"][key] for config in manifest["configs"] for key in ("path", "test_path")
    )
    code = (file["path"] for file in manifest["own_code"] or ())
    return list(dict.fromkeys(str(path) for path in (*tables, *code) if path))


def holder_of(file: Path) -> Path | None:
    """The folder of the stored sweep that a file lies in."""
    folders = file.resolve().parents
    return next((f for f in folders if _entry(f / "manifest.json", "format_version")), None)


def _ids(folder: Path) -> tuple[str, str]:
    return _entry(folder / "manifest.json", "id"), _entry(folder / "tracking.json", "run_id")


def home_of(folder: Path, otherwise: Path) -> Path:
    """The output folder that holds a sweep now, wherever it first ran."""
    return folder.parents[1] if folder.parent.name == "sweeps" else otherwise
