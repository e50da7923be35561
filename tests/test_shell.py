import json
import subprocess
import sys

import pytest

from pipeline.shell import command_line

ON_WINDOWS = {
    r"output_dir=C:\Users\Zoë\out": r"output_dir=C:\Users\Zoë\out",
    "C:\\My files\\": '"C:\\My files\\\\"',
    "eta=1,2": '"eta=1,2"',
    "R&D>it's": '"R&D>it\'s"',
    'data.text=["a & b"]': '"data.text=[""a & b""]"',
    "5%": '"5%"',
    "%PATH%": '""%"PATH"%""',
    "": '""',
}


def test_the_platforms_shell_passes_each_word_on_as_it_is():
    words = [*ON_WINDOWS, "$HOME `x` *", 'a\\"b']
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    printed = subprocess.check_output(command_line(sys.executable, "-c", echo, *words), shell=True)
    assert json.loads(printed) == words


@pytest.mark.parametrize("word", ON_WINDOWS)
def test_windows_gets_double_quotes_and_keeps_its_backslashes(word, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(sys, "platform", "win32")
        line = command_line("etasweep", word)
    assert line == f"etasweep {ON_WINDOWS[word]}"
