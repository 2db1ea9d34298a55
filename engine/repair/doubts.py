"""What is not proven about a fix. Passing shapes prove nothing of the values, and neither do the stored shapes."""

from collections.abc import Sequence

import numpy as np

from engine.base.errors import counted, some_of
from engine.inference.report import Report
from engine.ir.graph import Node
from engine.model.edits import Edit, Resize
from engine.model.model import Model
from engine.model.parameters import Parameter
from engine.ops import traits
from engine.repair.evidence import Change
from engine.repair.trials import Warnings

_EXACT_TYPES = ("int32", "int64", "float32", "float64")  # narrower ones may be the fault themselves


def of_value(change: Change) -> tuple[str, ...]:
    name = change.before.node.name
    return (
        f"Only shapes speak for the new {change.parameter.name} of {name}: another value may give the same shapes"
        " and other results.",
    )


def of_retyping(node: Node, parameter: Parameter, dtype: np.dtype) -> tuple[str, ...]:
    """None where the constant keeps every number, and the node does the same with them in either type."""
    definition = traits(node)
    declared = definition.parameters.get(parameter.name)
    if declared and not declared.real:
        return ()  # sizes and axes, which can only be integers
    old = np.dtype(parameter.type)
    is_copied = definition.input_names(len(node.inputs))[parameter.position or 0] in definition.moves
    same_kind = old.kind == dtype.kind and dtype.name in _EXACT_TYPES
    if same_kind and (np.can_cast(old, dtype) or (is_copied and dtype.kind == "i")):
        return ()
    return (f"{node.name} may give other results with {parameter.name} as {dtype} than as {old}.",)


def of_other_edits(searched: Model, fixed: Model, own: Sequence[Edit]) -> tuple[str, ...]:
    """The user's edits that stay in the fixed model, but for those that the fix's `own` edits repeat."""
    staying = set(fixed.edits).difference(own)
    kept = [edit.name for edit in searched.edits if edit in staying and not isinstance(edit, Resize)]
    if not kept:
        return ()
    return (
        f"It keeps {counted(len(kept), 'earlier edit')} ({some_of(kept)}), whose effect on the values is unchecked.",
    )


def of_report(report: Report, new_warnings: Warnings) -> tuple[str, ...]:
    """What the check of the fixed model leaves open."""
    doubts = []
    shown = [
        warning
        for warning in report.warnings
        if (warning.node_index, warning.rule) in new_warnings or warning.rule == "baked-size"
    ]
    if shown:
        doubts.append(f"It leaves {counted(len(shown), 'warning')}, beginning with: {shown[0].message}")
    if unverified := [node.node.name for node in report.nodes.values() if node.status == "unverified"]:
        doubts.append(f"The engine cannot check {some_of(unverified)}.")
    return tuple(doubts)
