import io
import json
import shutil
import subprocess
import sys

import pytest

import engine
from engine.base.shell import command_line, quote_for_windows
from engine.files.edits.command import edit_arguments
from inspector.cli.terminal import Terminal

WORDS = [
    "a.b=1,-2,3",
    "x:1,96,96,3",
    "1,2",
    "a,",
    "1e-06",
    "010",
    "--set",
    "a/b.c=1,-2,[3]",
    "#3",
    "my net.ms",
    "it's",
    "*norm*",
    "a&b|c;d",
    "(x)<y>^z",
    "@图",
    "-x.y",
    "~",
    "{a,b}",
]
SHELLS = {"sh": ["-c"], "bash": ["-c"], "pwsh": ["-NoProfile", "-Command"], "cmd": ["/c"]}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_reads_the_words_back(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"no {shell}")
    script = tmp_path / "echo.py"
    script.write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    line = f"{sys.executable} {command_line([str(script), *WORDS])}"
    assert json.loads(subprocess.check_output([shell, *SHELLS[shell], line])) == WORDS


@pytest.mark.parametrize("name", ["$HOME", "%PATH%", "`id`", 'a"b', "a\\", "wow!"])
def test_a_name_that_some_shell_would_expand_gives_way_to_its_index(name):
    net = engine.Builder("net")
    model = net.model(net.add("Softmax", name, net.input("x", (2, 2)), axis=[0]))
    assert command_line(edit_arguments(model, model.edit(0, axis=[1]).edits)) == '--set "0.axis=[1]"'


@pytest.mark.parametrize(
    ("word", "quoted"),
    [(r"C:\my nets\a.ms", r'"C:\my nets\a.ms"'), ("C:\\nets\\", r'"C:\nets\\"'), (r"a\"&b", r'"a\\""&b"')],
)
def test_on_windows_no_backslash_or_quote_ends_the_quoting(word, quoted):
    """By the C runtime's rules. A Windows Python under Wine's cmd.exe read these forms back."""
    assert quote_for_windows(word) == quoted


class Console(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "variable", "value", "coloured"),
    [
        (Console, "TERM", "xterm", True),
        (Console, "TERM", "dumb", False),
        (Console, "NO_COLOR", "1", False),
        (io.StringIO, "TERM", "xterm", False),
    ],
)
def test_colour_is_sent_only_where_it_shows(monkeypatch, stream, variable, value, coloured):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv(variable, value)
    Terminal(out := stream(), "auto").line(("error", "error"))
    assert ("\x1b" in out.getvalue()) == coloured
