"""Where the real runtime departs from an operator's definition. Each file here is a part of the table."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from engine.base.errors import Deferred, Diagnostic
from engine.ir.graph import Graph, Tensor
from engine.ir.interval import Interval
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.ops import OPERATORS
from engine.quirks.site import AnySite, GraphSite, Inferred, Site, Survey
from engine.quirks.table import FileQuirk, Pattern, Quirk

QUIRKS: list[Quirk] = [
    quirk
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for quirk in getattr(importlib.import_module(module.name), "QUIRKS", ())
]
_PATTERNS = [quirk for quirk in QUIRKS if isinstance(quirk, Pattern)]
_PATTERN_KINDS = {kind for pattern in _PATTERNS for kind in pattern.kinds}
_FILE_QUIRKS = [quirk for quirk in QUIRKS if isinstance(quirk, FileQuirk)]


def quirks_of(kind: str) -> list[Quirk]:
    """The rows that name this operator."""
    return [quirk for quirk in QUIRKS if quirk.operators is not Operator and _covers(quirk, kind)]


def warnings_at(
    op: Operator, inputs: Sequence[Spec], outputs: Sequence[Spec], tensors: Sequence[Tensor]
) -> tuple[Diagnostic, ...]:
    """What one node shows by itself, on any build."""
    rows = _rows(op.kind, inputs[op.positions[0]].dtype if op.positions else None)
    return _holding(rows, Site(op.settled(), inputs, outputs, tensors))


def patterns_in(
    model: Graph, nodes: Mapping[int, Inferred], range_of: Callable[[Spec], Interval]
) -> dict[int, tuple[Diagnostic, ...]]:
    """What nodes show in their graph, on any build."""
    found = {}
    survey = Survey(model, nodes, range_of)
    for index, inferred in nodes.items():
        op = inferred.op
        if op and op.kind in _PATTERN_KINDS and inferred.status != "wrong":
            rows = _patterns(op.kind, inferred.inputs[op.positions[0]].dtype if op.positions else None)
            if rows and (warnings := _holding(rows, GraphSite(op.settled(), survey))):
                found[index] = warnings
    return found


def warnings_about(model: Graph) -> list[Diagnostic]:
    return [quirk.at(None) for quirk in _FILE_QUIRKS if quirk.applies(model)]


def _covers(quirk: Quirk, kind: str) -> bool:
    return issubclass(OPERATORS[kind], quirk.operators)


def _among(quirks: Iterable[Quirk], kind: str, dtype: np.dtype | None) -> list[Quirk]:
    return [quirk for quirk in quirks if _covers(quirk, kind) and (not quirk.dtypes or dtype in quirk.dtypes)]


@cache
def _rows(kind: str, dtype: np.dtype | None) -> list[Quirk]:
    return _among((quirk for quirk in QUIRKS if not isinstance(quirk, Pattern)), kind, dtype)


@cache
def _patterns(kind: str, dtype: np.dtype | None) -> list[Quirk]:
    return _among(_PATTERNS, kind, dtype)


def _holding(quirks: Iterable[Quirk], site: AnySite) -> tuple[Diagnostic, ...]:
    found: tuple[Diagnostic, ...] = ()
    for quirk in quirks:
        try:
            if quirk.applies(site):
                found += (quirk.at(site.op.node),)
        except Deferred:
            continue
    return found
