import re
import sys

import pytest

from pipeline.errors import UserError
from pipeline.report import page
from tests.examples import write_examples
from tests.report.reading import figure_names, figure_texts, page_text


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The example in the docs, and two more functions, as the module `my_figures`."""
    write_examples(tmp_path, "report.md")
    more = "\ndef nothing(record):\n    return None\n\ndef broken(record):\n    return 1 / 0\n"
    with (tmp_path / "my_figures.py").open("a") as file:
        file.write(more)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_figures", None)


def test_the_example_in_the_docs_joins_the_report(run, module):
    record = run("eta=0.1 lambda=1")
    path = page.build(record, ["my_figures.overfit", "my_figures.nothing"])
    assert figure_names(path) == [
        "convergence",
        "weights",
        "residuals",
        "my_figures_overfit",
    ]
    assert "training loss" in figure_texts(record, "my_figures_overfit")
    assert (record.folder / "tables/my_figures_overfit.csv").exists()


def test_a_broken_figure_warns_and_the_rest_of_the_report_stands(run, module):
    with pytest.warns(RuntimeWarning, match="my_figures_broken"):
        path = page.build(run("eta=0.1 lambda=1"), ["my_figures.broken"])
    assert "ZeroDivisionError" in page_text(path) and "weights" in figure_names(path)


@pytest.mark.parametrize("path", ["my_figures.missing", "no_such_module.plot", "my_figures", "a b"])
def test_a_wrong_path_is_named(overview, module, path):
    with pytest.raises(UserError, match=re.escape(repr(path))):
        page.build(overview, [path])
