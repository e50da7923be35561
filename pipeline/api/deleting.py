"""Deletes sweeps: first it finds and checks all that would go, and then it removes that."""

import os
import shutil
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline.data.wording import count
from pipeline.errors import UserError
from pipeline.results import catalog, listing
from pipeline.results.lock import locked
from pipeline.tracking import erase
from pipeline.tracking.address import DATABASE, Address, explain, find
from pipeline.tracking.receipt import read_receipt
from pipeline.tracking.stores import database
from pipeline.tracking.stores.connect import connect
from pipeline.tracking.stores.store import Store
from pipeline.tracking.worker import TrackingError


@dataclass(frozen=True)
class _Place:
    """An MLflow store. Without an address, it is the output folder's own."""

    home: Path
    address: Address | None

    def __str__(self) -> str:
        return str(self.address or self.home / DATABASE)

    @contextmanager
    def reached(self, otherwise: str) -> Iterator[None]:
        try:
            yield
        except (TrackingError, sqlite3.Error) as error:
            cause = explain(error, self.address)
            raise UserError(f"Cannot delete from MLflow at {self}: {cause}. {otherwise}") from None


@dataclass(frozen=True)
class _Target:
    name: str
    folder: Path | None  # None if only its runs are left
    logged: dict[_Place, erase.Held]
    remarks: list[str]


_UNTOUCHED = "Nothing was deleted. With tracking=none, only the folder is."
_CUT_SHORT = "Some runs may be gone. The same command deletes the rest."


def delete(
    sweeps: Sequence[str | Path], changes: Mapping[str, str], confirm: Callable[[str], bool]
) -> list[str]:
    """`confirm` is told what would go. Returns the names of the sweeps that were deleted."""
    if not sweeps:
        raise UserError("Name the sweeps to delete. `etasweep list` shows them.")
    for key, value in changes.items():
        if key not in ("output_dir", "tracking.uri") and (key, value) != ("tracking", "none"):
            raise UserError(
                f"delete takes the names of sweeps, and no {key}=. `etasweep list` can filter."
            )
    home = catalog.output_dir(changes)
    found = {str(sweep): catalog.only(sweep, home) for sweep in sweeps}
    folders = list({f.resolve(): f for f in found.values() if f}.values())
    with ExitStack() as stack:
        for folder in folders:
            _check_is_only_a_sweep(folder)
            stack.enter_context(locked(folder))
        survey = _Survey(stack, changes, folders)
        targets = [survey.of_folder(folder) for folder in folders]
        targets += [survey.of_runs(name, home) for name, folder in found.items() if not folder]
        _check_unregistered(targets)
        if not confirm("\n".join(line for target in targets for line in _describe(target))):
            return []
        _check_unregistered(targets)  # again, since the answer may have taken hours
        for target in targets:
            for place, held in target.logged.items():
                with place.reached(_CUT_SHORT):
                    held.erase()
        # Without its manifest nothing can resume a sweep, so its lock may then be let go.
        for folder in folders:
            (folder / "manifest.json").unlink()
    for folder in folders:
        shutil.rmtree(folder)  # follows no link
    return [target.name for target in targets]


class _Survey:
    """Finds each sweep's runs. The stores stay open until `stack` closes."""

    def __init__(self, stack: ExitStack, changes: Mapping[str, str], going: list[Path]) -> None:
        self._stack, self._changes, self._going = stack, changes, {f.resolve() for f in going}
        self._stores: dict[_Place, Store] = {}
        self._entries: dict[Path, list[listing.Entry]] = {}

    def of_folder(self, folder: Path) -> _Target:
        home, receipt, own = folder.parents[1], read_receipt(folder), listing.read(folder)
        staying = self._staying(home) if own.id else []
        remarks = [
            f"{other.name} {relation} it, and stays whole."
            for other in staying
            for id, relation in ((other.extends, "extends"), (other.rerun_of, "is a rerun of"))
            if id == own.id
        ]
        if copy := next((other for other in staying if other.id == own.id), None):
            return _Target(
                folder.name, folder, {}, [f"Its runs stay: {copy.name} is a copy of it."]
            )
        logged = {}
        for place in self._places(home, receipt.get("uri")):
            with place.reached(_UNTOUCHED):
                store = self._store(place)
                # A damaged manifest gives no id, but the parent run has it too.
                parents = [] if own.id else erase.parents_named(store, folder.name)
                ids = [p.tags["sweep_id"] for p in parents if p.id == receipt.get("run_id")]
                if sweep_id := own.id or next(iter(ids), None):
                    logged[place] = erase.held(store, sweep_id)
        return _Target(folder.name, folder, logged, remarks)

    def of_runs(self, name: str, home: Path) -> _Target:
        """A sweep whose folder is gone, by its full name or its run id."""
        logged, staying = {}, self._staying(home)
        for place in self._places(home, None):
            with place.reached("Nothing was deleted."):
                parents = erase.parents_named(self._store(place), name)
                ids = {parent.tags["sweep_id"] for parent in parents if parent.active}
                if len(ids) > 1:
                    raise UserError(f"{name} names several sweeps in {place}. Give a run id.")
                if owner := next((entry for entry in staying if entry.id in ids), None):
                    raise UserError(f"{name} is now the folder {owner.name}. Give that name.")
                # In the folder's own store, a sweep without a folder cannot be running.
                if place.address and any(p.active and p.status == "RUNNING" for p in parents):
                    raise UserError(f"{name} is still running, says {place}.")
                if ids:
                    logged[place] = erase.held(self._store(place), ids.pop())
        if not logged:
            raise catalog.unknown(name, home)
        return _Target(name, None, logged, [])

    def _staying(self, home: Path) -> list[listing.Entry]:
        if home not in self._entries:
            entries = listing.entries(home)
            self._entries[home] = [e for e in entries if e.folder.resolve() not in self._going]
        return self._entries[home]

    def _places(self, home: Path, logged_to: str | None) -> list[_Place]:
        """The folder's own store too, where a sweep may have been before it went to a server."""
        if self._changes.get("tracking") == "none":
            return []
        uri = self._changes.get("tracking.uri") or logged_to
        address = find(uri, home) if uri else None
        own = [_Place(home, None)] if database.exists(home) else []
        return [*own, _Place(home, address)] if address else own

    def _store(self, place: _Place) -> Store:
        if place not in self._stores:
            store = connect(place.home, place.address, warnings.warn)
            self._stores[place] = self._stack.enter_context(closing(store))
        return self._stores[place]


def _check_is_only_a_sweep(folder: Path) -> None:
    if folder.is_symlink():
        raise UserError(
            f"{folder} is a link to {folder.resolve()}. Remove the link yourself, or name that."
        )
    is_ours = listing.read(folder).id or catalog.DATED.match(folder.name)
    if folder.parent.name != "sweeps" or not is_ours:
        raise UserError(f"{folder} is not a sweep in an output folder, so it is left alone.")
    for file in _files(folder):
        if file.name == DATABASE or (file.name == "manifest.json" and file.parent != folder):
            raise UserError(f"{folder} holds other work: {file}. Move that away first.")


def _check_unregistered(targets: list[_Target]) -> None:
    for target in targets:
        for place, held in target.logged.items():
            with place.reached(_UNTOUCHED):
                versions = held.registered()
            if versions:
                raise UserError(
                    f"The model of {target.name} is registered, as {', '.join(versions)}. "
                    "Delete that in MLflow's model registry first. Nothing was deleted."
                )


def _files(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def _describe(target: _Target) -> Iterator[str]:
    yield target.name
    if target.folder:
        sizes = [file.lstat().st_size for file in _files(target.folder) if file.name != ".lock"]
        yield f"  {target.folder}: {count(len(sizes), 'file')}, {sum(sizes) / 1e6:,.1f} MB"
    for place, held in target.logged.items():
        if held.runs:
            what = f"{count(len(held.runs), 'run')}, {count(len(held.models), 'model')}"
            kept = " (MLflow keeps them as deleted, until `mlflow gc`)" if place.address else ""
            yield f"  {place}: {what} and its view{kept}"
    yield from (f"  {remark}" for remark in target.remarks)
