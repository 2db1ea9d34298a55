"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# From the bottom up. A folder imports only from itself and from the lines before its own.
LAYERS = [
    "engine.base",
    "engine.format",
    "engine.ir",
    "engine.opdef",
    "engine.kernels",
    "engine.ops",
    "engine.quirks",
    "engine.inference",
    "engine.sizing",
    "engine.model",
    "engine.execution engine.saving engine.files",
    "engine.explain engine.analysis",
    "engine.compare engine.repair engine.teaching",
    "engine",
    "sample_models",
    "inspector",
    "inspector.state",
    "inspector.views",
    "inspector.workbench inspector.compare inspector.learn inspector.cli inspector.page inspector.server",
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("engine", "inspector", "sample_models")
    for path in (ROOT / package).rglob("*.py")
}


def imported_by(path):
    """At any depth, but for names that only annotations use."""
    found, tree = set(), ast.parse(path.read_bytes())
    tree.body = [
        part for part in tree.body if not (isinstance(part, ast.If) and ast.unparse(part.test) == "TYPE_CHECKING")
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found


# `engine` itself only hands on the public names, for programs outside it.
IMPORTS = {module: imported_by(path) for module, path in MODULES.items() if module != "engine"}


def level(module):
    return LEVELS[max((name for name in LEVELS if f"{module}.".startswith(f"{name}.")), key=len)]


def test_no_module_imports_from_a_layer_above_its_own():
    upward = [(a, b) for a, names in IMPORTS.items() for b in names & MODULES.keys() if level(b) > level(a)]
    assert not upward
    assert not [module for module, names in IMPORTS.items() if module.startswith("engine.") and "engine" in names]


def test_imports_have_no_cycle():
    order = TopologicalSorter({module: names & IMPORTS.keys() for module, names in IMPORTS.items()}).static_order()
    assert set(order) == set(IMPORTS)


def test_the_engine_needs_nothing_of_the_page_and_the_product_nothing_of_its_tests():
    for module, names in IMPORTS.items():
        packages = {name.split(".")[0] for name in names}
        assert not packages & {"tests", "benchmarks", "docs"}, module
        if not module.startswith("inspector"):
            assert not packages & {"streamlit", "plotly"}, module
        if "pandas" in packages and not module.startswith("inspector"):
            # The frames of the Python API may import it, but only when they are asked for.
            top = [part for part in ast.parse(MODULES[module].read_bytes()).body if "pandas" in ast.unparse(part)]
            assert not [part for part in top if isinstance(part, ast.Import | ast.ImportFrom)], module
