import pytest

from pipeline import api
from pipeline.report import page


@pytest.fixture(scope="session")
def overview(tmp_path_factory):
    """The main job's record, with its report built."""
    folder = tmp_path_factory.mktemp("overview")
    record = api.run("experiment=overview", "tracking=none", "report=false", output_dir=folder)
    page.build(record)
    return record
