"""The bytes of a file, compressed or not."""

import bz2
import gzip
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

_HEAD_BYTES = 1 << 23
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_OPENERS |= {b"BZh%d1AY" % level: bz2.open for level in range(1, 10)}


@dataclass(frozen=True)
class Head:
    """The start of a file, up to the end of a line."""

    data: bytes
    share: float  # of the whole file, from which its size is estimated before it is read


def open_bytes(path: Path) -> IO[bytes]:
    return (_opener(path) or open)(path, "rb")


def read_head(path: Path) -> Head:
    with path.open("rb") as file:
        stream = opener(file) if (opener := _opener(path)) else file
        data = stream.read(_HEAD_BYTES)
        # Zero bytes suggest UTF-16, where stopping at a \n byte would cut a character in two.
        if b"\0" not in data:
            data += stream.readline(8 * _HEAD_BYTES)
        return Head(data, max(file.tell(), 1) / max(path.stat().st_size, 1))


def _opener(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
