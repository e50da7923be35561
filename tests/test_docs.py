"""The docs' code runs and prints what they show. docs/development.md says how to mark a block."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from unittest import mock

import pytest

from pipeline import cli
from pipeline.config import site
from tests.end_to_end.command import in_process
from tests.examples import FENCE, ROOT, blocks, write_tables

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The commands of speed.md are benchmarks, which take minutes.
WITH_CODE = [page for page in PAGES if page.name != "speed.md" and blocks(page)]
IN_FULL = "<!-- runs with the report and MLflow -->"
QUIET = {"tracking": None, "report": False}


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A reader's working folder. What a page imports or sets there ends with the test."""
    write_tables(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(os.environ):
        yield tmp_path
        if "mlflow" in sys.modules:
            sys.modules["mlflow"].set_tracking_uri(None)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def run_python(code, names):
    file = Path(f"block_{len(list(Path().glob('block_*.py')))}.py").resolve()
    file.write_text(code, encoding="utf-8")  # so that a traceback can show its lines
    with redirect_stdout(StringIO()) as printed:
        exec(compile(code, file, "exec"), names)
    return printed.getvalue()


def run_command(line):
    match shlex.split(line, comments=True):
        case []:
            return ""
        case ["etasweep", *words]:
            return in_process(Path.cwd(), *words).stdout
        case ["python", "-c", code]:
            return run_python(code, {})
        case ["python", *words]:
            done = subprocess.run([sys.executable, *words], capture_output=True, encoding="utf-8")
            assert done.returncode == 0, done.stderr
            return done.stdout
    pytest.fail(f"Cannot run {line!r}. Put <!-- not run: REASON --> above its block.")


def run_page(page):
    names, printed = {"__name__": "__main__"}, None
    for block in blocks(page):
        if block.skipped:
            printed = None
        elif block.file:
            block.write(Path.cwd())
            printed = None
        elif block.language == "python":
            printed = run_python(block.code, names)
        elif block.language == "sh":
            printed = "".join(map(run_command, block.code.replace("\\\n", "").splitlines()))
        else:
            assert block.language, f"Name the language of this block:\n{block.code}"
            if block.language == "text" and printed is not None and not block.before:
                assert shows(block.code, printed), f"{page.name} should show:\n{printed}"


def shows(shown, printed):
    shown, printed = (re.sub(r"\d{4}-\d\d-\d\d_\d{6}", "DATE", text) for text in (shown, printed))
    return re.search(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL)


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, folder, monkeypatch):
    if IN_FULL not in text_of(page):
        full = site.Site
        monkeypatch.setattr(
            site, "Site", lambda *args, **keys: replace(full(*args, **keys), **QUIET)
        )
    run_page(page)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```sh\netasweep run no_such_key=1\n```", AssertionError),
        ("```sh\nmake sweep\n```", pytest.fail.Exception),
        ("```\netasweep list\n```", AssertionError),
        ("```python\n1 / 0\n```", ZeroDivisionError),
        ("```python\nprint(1.25)\n```\n\n```text\n1.3...\n```", AssertionError),
    ],
)
def test_a_wrong_page_fails(text, error, folder):
    (page := folder / "page.md").write_text(text)
    with pytest.raises(error):
        run_page(page)


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings}

    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", text_of(page))):
            file, _, anchor = link.partition("#")
            target = page.parent / (file or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken


def test_the_readme_lists_every_page_and_the_reference_every_command():
    index = text_of(PAGES[0]).partition("## Documentation")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in index] == []
    reference = text_of(ROOT / "docs/commands.md")
    assert [name for name in cli._COMMANDS if f"`etasweep {name}" not in reference] == []
