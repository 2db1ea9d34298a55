"""mypy, with the project's settings, rejects operators whose methods disagree about their inputs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mypy")

ROOT = Path(__file__).parents[2]
# By class: its base, the inputs of each method, and the methods that mypy must reject.
CASES = {
    "Agrees": ("Operator", {"compute": "a b", "infer": "a b", "populate": "a b", "dtypes": "a b", "links": "a b"}, ""),
    "TooFew": ("Operator", {"compute": "a b", "infer": "a"}, "infer"),
    "TooMany": ("Operator", {"compute": "a", "infer": "a b"}, "infer"),
    "Others": (
        "Operator",
        {"compute": "a b", "populate": "a", "dtypes": "", "links": "a b c"},
        "populate dtypes links",
    ),
    "Optional": ("Operator", {"compute": "a b?", "infer": "a b?", "populate": "a *rest"}, ""),
    "NeedsTheOptional": ("Operator", {"compute": "a b?", "infer": "a b"}, "infer"),
    "NeverGiven": ("Operator", {"compute": "a", "infer": "a b?"}, "infer"),
    "Repeats": ("Operator", {"compute": "*xs", "infer": "first *rest", "populate": "a b"}, "populate"),
    "TooManyBeforeTheRest": ("Operator", {"compute": "a", "infer": "a b *rest"}, "infer"),
    "OneInput": ("Operator", {"infer": "a"}, ""),
    "InheritsInfer": ("OneInput", {"compute": "a b"}, "infer"),
    "OnlyComputes": ("Operator", {"compute": "a b"}, ""),
    "InheritsCompute": ("OnlyComputes", {"infer": "a"}, "infer"),
}


def source():
    lines = ["from typing import Any", "from engine.opdef.operator import Operator"]
    for name, (base, methods, _) in CASES.items():
        lines.append(f"class {name}({base}):")
        for method, inputs in methods.items():
            arguments = [f"{x[:-1]}: Any = None" if x.endswith("?") else f"{x}: Any" for x in inputs.split()]
            lines.append(f"    def {method}({', '.join(['self', *arguments])}) -> Any: return None")
    return "\n".join(lines)


def test_mypy_rejects_each_wrong_method_and_no_other(tmp_path):
    (tmp_path / "added.py").write_text(source())
    command = [sys.executable, "-m", "mypy", str(tmp_path / "added.py")]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    rejected = re.findall(r'error: "(\w+)" of "(\w+)" takes .*\[operator-inputs\]', printed)
    expected = [(method, name) for name, (_, _, wrong) in CASES.items() for method in wrong.split()]
    assert sorted(rejected) == sorted(expected), printed
    assert printed.count("error:") == len(expected), printed
    assert '"infer" of "TooFew" takes 1 input(s), but "compute" takes 2' in printed
