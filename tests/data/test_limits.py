"""The memory that a table may take."""

import psutil
import pytest

from pipeline.data import limits

V1, V2 = "memory.limit_in_bytes", "memory.max"


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/", {V2: 5000}, 5000),
        ("0::/a/b", {f"a/{V2}": 5000, f"a/b/{V2}": "max"}, 5000),
        ("4:memory:/docker/a\n1:cpu:/\n0::/", {f"memory/{V1}": 5000}, 5000),
        ("4:memory:/job", {f"memory/{V1}": 2**63 - 4096, f"memory/job/{V1}": 5000}, 5000),
        ("4:memory:/", {f"memory/{V1}": 2**63 - 4096}, psutil.virtual_memory().total),
    ],
)
def test_the_tightest_control_group_counts(tmp_path, monkeypatch, own, files, expected):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    assert limits.memory.__wrapped__() == expected
