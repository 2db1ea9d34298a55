"""The type checker holds a row's condition to the fields of its operators."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mypy")

ROOT = Path(__file__).parents[2]
ROWS = """\
from engine.ops.movement.crop import Crop
from engine.ops.pooling import AvgPoolFusion, MaxPoolFusion
from engine.quirks.table import Pattern, Quirk, named

QUIRKS = [
    Quirk(Crop, "right", lambda s: s.op.offsets, ""),
    Quirk((AvgPoolFusion, MaxPoolFusion), "right", lambda s: s.op.strides, ""),
    Pattern(Crop, "right", lambda s: s.op.offsets and s.readers(s.y), ""),
    Quirk(Crop, "wrong", lambda s: s.op.ofsets, ""),
    Pattern(Crop, "wrong", lambda s: s.op.ofsets, ""),
    Quirk((Crop, MaxPoolFusion), "wrong", lambda s: s.op.offsets, ""),
    Quirk(named("Crop"), "wrong", lambda s: s.op.offsets, ""),
    Quirk(Crop, "wrong", lambda s: s.readers(s.y), ""),
    Quirk(Crop, "wrong", lambda s: s.op.offsets, "", build="2.0-x86"),
]
"""


def test_mypy_refuses_exactly_the_wrong_rows(tmp_path):
    (tmp_path / "rows.py").write_text(ROWS)
    command = [sys.executable, "-m", "mypy", str(tmp_path / "rows.py")]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    refused = {int(line) for line in re.findall(r"rows\.py:(\d+): error", said)}
    assert refused == {number for number, line in enumerate(ROWS.splitlines(), 1) if '"wrong"' in line}, said
