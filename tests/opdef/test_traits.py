"""Generic code asks an operator for its traits, and never compares its name."""

import ast
from pathlib import Path

from engine.ops import OPERATORS

ROOT = Path(__file__).parents[2]


def names_compared(source):
    """The operators' names that stand in a comparison, alone or in a collection."""
    comparisons = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Compare))
    constants = (part for node in comparisons for part in ast.walk(node) if isinstance(part, ast.Constant))
    return [constant.value for constant in constants if constant.value in OPERATORS]


def test_generic_code_compares_no_operator_name():
    assert names_compared("node.kind in ('Call', 'Cast') or kind == 'Crop'") == ["Call", "Cast", "Crop"]
    folders = ("base", "format", "ir", "opdef", "kernels", "inference", "model", "execution", "saving", "analysis")
    paths = [path for folder in folders for path in (ROOT / "engine" / folder).rglob("*.py")]
    assert not {path.name: names for path in paths if (names := names_compared(path.read_bytes()))}
