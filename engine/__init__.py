"""Loads, checks, edits, runs and saves MindSpore Lite models. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from engine.analysis.accelerators import placement as placement
    from engine.analysis.audit import audit as audit
    from engine.base.cores import set_threads as set_threads
    from engine.base.errors import Diagnostic as Diagnostic
    from engine.base.errors import ModelError as ModelError
    from engine.base.errors import ModelFileError as ModelFileError
    from engine.base.errors import UsageError as UsageError
    from engine.base.memory import set_budget as set_budget
    from engine.compare.compare import compare_with as compare_with
    from engine.compare.runtime.driver import RealRuntime as RealRuntime
    from engine.compare.tolerance import Tolerance as Tolerance
    from engine.execution.debugger import Debugger as Debugger
    from engine.execution.running import run as run
    from engine.files.edits.listing import load_edits as load_edits
    from engine.files.edits.listing import save_edits as save_edits
    from engine.model.builder import Builder as Builder
    from engine.model.loading import load as load
    from engine.model.model import Model as Model
    from engine.ops import operators as operators
    from engine.repair.fixes import suggest as suggest
    from engine.repair.float16 import float16_cure as float16_cure
    from engine.repair.retarget.retargeting import retarget as retarget
    from engine.repair.workaround.search import workaround as workaround
    from engine.saving.save import save as save
    from engine.saving.save import to_bytes as to_bytes
    from engine.sizing.baked.check import check as check
    from engine.sizing.formulas import sizes as sizes
    from engine.teaching.examples import example as example

# Imported on first use, so that a command starts up with only the parts that it needs.
_MODULES = {
    "Builder": "model.builder",
    "Debugger": "execution.debugger",
    "Diagnostic": "base.errors",
    "Model": "model.model",
    "ModelError": "base.errors",
    "ModelFileError": "base.errors",
    "UsageError": "base.errors",
    "audit": "analysis.audit",
    "check": "sizing.baked.check",
    "RealRuntime": "compare.runtime.driver",
    "Tolerance": "compare.tolerance",
    "compare_with": "compare.compare",
    "example": "teaching.examples",
    "float16_cure": "repair.float16",
    "load": "model.loading",
    "load_edits": "files.edits.listing",
    "operators": "ops",
    "retarget": "repair.retarget.retargeting",
    "placement": "analysis.accelerators",
    "run": "execution.running",
    "save": "saving.save",
    "save_edits": "files.edits.listing",
    "set_budget": "base.memory",
    "set_threads": "base.cores",
    "sizes": "sizing.formulas",
    "suggest": "repair.fixes",
    "to_bytes": "saving.save",
    "workaround": "repair.workaround.search",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"engine.{_MODULES[name]}"), name)
    return globals()[name]
