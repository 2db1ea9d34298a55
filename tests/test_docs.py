"""The manual's examples run, and say what it says they do."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import engine
import sample_models
from docs import operators
from engine.opdef.operator import REGISTERED
from inspector.cli import main
from tests.ops import test_operator_laws as laws

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(sample_models.FOLDER, tmp_path / "sample_models")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name)
def test_commands_print_what_is_shown(page, scratch, capsys):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        assert main(shlex.split(command)[1:]) != 2
        pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in shown)
        printed = capsys.readouterr().out
        assert re.fullmatch(pattern, printed), printed


def test_the_python_examples_hold(scratch):
    exec("".join(blocks(ROOT / "docs" / "python.md", "python")), {})
    assert not engine.check(engine.load("fixed.ms")).errors


def test_the_operator_that_the_manual_adds_obeys_the_laws():
    (source,) = blocks(ROOT / "docs" / "architecture.md", "python")
    assert "SmoothL1Loss" not in REGISTERED
    try:
        exec(source, {"__name__": "engine.ops.elementwise.added"})
        for name, law in vars(laws).items():
            if name.startswith("test_"):
                law("SmoothL1Loss")
    finally:
        REGISTERED.pop("SmoothL1Loss")


def test_the_operator_page_is_current():
    assert operators.PAGE.read_text("utf-8") == operators.text()
    assert f"{len(engine.operators())} of the format's" in PAGES[0].read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
