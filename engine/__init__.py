"""Loads, checks, edits, runs and saves MindSpore Lite models. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.build import Builder as Builder
    from engine.debugger import Debugger as Debugger
    from engine.diagnose.fixes import suggest as suggest
    from engine.errors import Diagnostic as Diagnostic
    from engine.errors import ModelError as ModelError
    from engine.errors import ModelFileError as ModelFileError
    from engine.errors import UsageError as UsageError
    from engine.examples import example as example
    from engine.infer import check as check
    from engine.loading import load as load
    from engine.memory import set_budget as set_budget
    from engine.model import Model as Model
    from engine.ops import operators as operators
    from engine.running import run as run
    from engine.saving import save as save
    from engine.saving import to_bytes as to_bytes

# Imported on first use, so that a command starts up with only the parts that it needs.
_HOMES = {
    "Builder": "build",
    "Debugger": "debugger",
    "Diagnostic": "errors",
    "Model": "model",
    "ModelError": "errors",
    "ModelFileError": "errors",
    "UsageError": "errors",
    "check": "infer",
    "example": "examples",
    "load": "loading",
    "operators": "ops",
    "run": "running",
    "save": "saving",
    "set_budget": "memory",
    "suggest": "diagnose.fixes",
    "to_bytes": "saving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"engine.{_HOMES[name]}"), name)
    return globals()[name]
