import sys
import threading
from pathlib import Path

import pytest

from pipeline.errors import UserError
from pipeline.results import files


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """An open file. Other systems are given Windows' rule that it cannot be replaced."""
    files.write_json(path := tmp_path / "a.json", {"n": 1})
    replace = Path.replace

    def replace_unless_open(source, target):
        if not file.closed:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    with path.open() as file, monkeypatch.context() as patched:
        if sys.platform != "win32":
            patched.setattr(Path, "replace", replace_unless_open)
            patched.setattr(sys, "platform", "win32")
        yield file


def test_a_write_waits_for_a_reader_on_windows(reader):
    threading.Timer(0.1, reader.close).start()
    files.write_json(Path(reader.name), {"n": 2})
    assert files.read_json(Path(reader.name)) == {"n": 2}


def test_a_reader_that_stays_gives_an_error_and_keeps_the_old_file(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PATIENCE_SECONDS", 0.05)
    with pytest.raises(UserError, match=r"Cannot write to .*a\.json"):
        files.write_json(Path(reader.name), {"n": 2})
    assert [files.read_json(path) for path in tmp_path.iterdir()] == [{"n": 1}]
