"""The bytes of a file, compressed or not."""

import bz2
import gzip
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

_HEAD_BYTES = 1 << 23
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}


@dataclass(frozen=True)
class Head:
    """The start of a file, up to the end of a line."""

    data: bytes
    share: float  # of the whole file, from which its size is estimated before it is read


def open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        opener = _opener(file)
    return opener(path, "rb") if opener else path.open("rb")


def read_head(path: Path) -> Head:
    with path.open("rb") as file:
        opener = _opener(file)
        stream = opener(file) if opener else file
        data = stream.read(_HEAD_BYTES)
        # In UTF-16 a line ends in the middle of a character.
        if b"\0" not in data:
            data += stream.readline(8 * _HEAD_BYTES)
        return Head(data, max(file.tell(), 1) / max(path.stat().st_size, 1))


def _opener(file: IO[bytes]) -> Any:
    start = file.read(8)
    file.seek(0)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
