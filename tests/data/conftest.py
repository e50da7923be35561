from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from pipeline.data.dataset import Dataset, load
from pipeline.data.spec import DataSpec


@pytest.fixture
def write(tmp_path: Path) -> Callable[..., str]:
    def write(content: str | bytes, name: str = "table.csv") -> str:
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def loaded(write: Callable[..., str]) -> Callable[..., Dataset]:
    """Load a file with this content. The target is `y`, and every row is a training row."""

    def loaded(content: str | bytes, **keys: Any) -> Dataset:
        return load(DataSpec(**{"path": write(content), "target": "y", "test_fraction": 0, **keys}))

    return loaded
