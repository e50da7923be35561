"""The user's own Python files that a part runs, and their digests."""

import ast
import hashlib
import site
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

# By file, the module's spec and digest when it was first seen. A reload makes a new spec.
_first_seen: dict[Path, tuple[object, str]] = {}


def files_of(target: str, kind: object, folders: Sequence[str]) -> dict[str, Path]:
    """By module: the files that define a function or a class, and the user's that they import."""
    bases = getattr(kind, "__mro__", ())
    modules = [target.rpartition(".")[0], *(base.__module__ for base in bases)]
    found = {name: file for name in modules if (file := _file(name)) and not _is_ours(name)}
    roots = [Path(folder) for folder in folders]
    for name, file in found.items():
        if not is_installed(file):
            roots += root_of(name, file)
    waiting = list(found)
    while waiting:
        importer = waiting.pop()
        for name in _imports(importer, found[importer]):
            if name not in found and not _is_ours(name) and (file := _under(roots, name)):
                found[name] = file
                waiting.append(name)
    return found


def root_of(module: str, file: Path) -> Sequence[Path]:
    """The folder from which a module is imported, unless its name does not follow its path."""
    return file.parents[module.count(".") + (file.stem == "__init__") :][:1]


def digest_of(name: str, file: Path) -> str:
    """A process runs a file as it was imported, so after an edit it matches neither version."""
    now = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
    if name not in sys.modules:
        return now
    spec = sys.modules[name].__spec__
    if file not in _first_seen or _first_seen[file][0] is not spec:
        _first_seen[file] = spec, now
    first = _first_seen[file][1]
    return now if now == first else f"{first} and then {now}"


def is_installed(file: Path) -> bool:
    return any(map(file.is_relative_to, [*site.getsitepackages(), site.getusersitepackages()]))


def _is_ours(name: str) -> bool:
    """Whether a module comes with etasweep or with Python."""
    top = name.partition(".")[0]
    return top == "pipeline" or (top in sys.stdlib_module_names and top != "__main__")


def _file(name: str) -> Path | None:
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def _under(roots: Sequence[Path], name: str) -> Path | None:
    """A module's file, if it lies there. One that a function imports may not be loaded yet."""
    stem = name.replace(".", "/")
    files = (root / end for root in roots for end in (f"{stem}/__init__.py", f"{stem}.py"))
    loaded = _file(name)
    return next((file for file in files if file.is_file() and loaded in (None, file)), None)


def _imports(module: str, file: Path) -> Iterator[str]:
    """Every name in the file's import statements that may be a module."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    with suppress(SyntaxError, ValueError):  # a compiled extension has no source to read
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
