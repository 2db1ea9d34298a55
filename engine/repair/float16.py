"""Cures for what overflows in float16. Each is held to the model's float32 outputs before it is offered."""

import math
from contextlib import suppress

import numpy as np

from engine.analysis.audit import audit
from engine.analysis.overflow import Overflow, agree, overflows_inside, peak_of
from engine.base.errors import ModelError, UsageError, some_of
from engine.base.progress import tracked
from engine.execution.debugger import Debugger
from engine.execution.running import Inputs
from engine.inference import float16
from engine.inference.precision import real_values
from engine.inference.stages import Resolved, real_inputs
from engine.model.model import Model
from engine.ops.activation import Activation
from engine.ops.elementwise.binary import AddFusion, DivFusion, MulFusion, PowFusion, RealDiv
from engine.ops.elementwise.unary import Rsqrt, Sqrt, Square
from engine.ops.matrix import MatMulFusion
from engine.ops.pooling import AvgPoolFusion
from engine.ops.reduction.reduce import ReduceFusion
from engine.repair.fix import Fix
from engine.repair.workaround.parts import softplus
from engine.repair.workaround.steps import edits_for

NO_CURE = "No edit was found that keeps the float32 outputs and ends the overflow: run this model in float32."
MASK = 10_000.0  # exp(-10000) is 0 in any precision, and several such masks can still be added in float16
_SURELY_A_MASK = 1e9
_HEADROOM = 4  # for inputs that are larger than those at hand
_MOST_HALVINGS = 14  # float16 holds 2¹⁴ and its inverse exactly
_SAME = 1e-4  # as a share of an output's largest value


def float16_cure(model: Model, inputs: Inputs) -> Fix | None:
    """Edits that keep the float16 overflows of these inputs from the outputs. None if there is no need or no cure."""
    run = Debugger(model, inputs, float16=True)
    overflows = audit(run).overflows
    assert overflows
    if overflows.first_harmful is None:
        return None
    run.float16 = False
    cures = _Cures(run)
    for overflow in tracked(overflows.found, "Curing the overflows", len(overflows.found)):
        with suppress(UsageError):  # an edit that the graph refuses is no cure
            cures.add(overflow)
    if not cures.done or not _holds(run, Debugger(cures.model, inputs)):
        return None
    evidence = ("the float32 outputs stay as they are", "no float16 overflow then reaches an output")
    edits = tuple(edit for edit in cures.model.edits if edit not in model.edits)
    description = some_of(cures.done, 3)
    return Fix(overflows.first_harmful.node.name, description, cures.model, edits, evidence, tuple(cures.doubts))


def _holds(original: Debugger, cured: Debugger) -> bool:
    try:
        expected = [original.tensor(index) for index in original.model.output_indices]
        if not all(agree(cured.tensor(i), y, _SAME) for i, y in zip(cured.model.output_indices, expected)):
            return False
        cured.float16 = True
        overflows = audit(cured).overflows
        return bool(overflows and overflows.first_harmful is None) and all(
            agree(cured.tensor(i), y) for i, y in zip(cured.model.output_indices, expected)
        )
    except ModelError:
        return False


class _Cures:
    def __init__(self, run: Debugger) -> None:
        self.run = run  # in float32
        self.model = run.model
        self.done: list[str] = []
        self.doubts: list[str] = []
        self._covered: set[int] = set()

    def add(self, overflow: Overflow) -> None:
        node = overflow.node
        resolved, arrays, _ = self.run.values(node.index)
        if node.index in self._covered:
            return
        if overflow.where == "input":
            if resolved.inputs[overflow.position].constant:
                self._shrink_mask(overflow, arrays[overflow.position])
        elif isinstance(resolved.op, Activation) and resolved.op.activation_type == "SOFTPLUS":
            self._split_softplus(resolved)
        elif overflow.where != "rounding":
            self._rescale(overflow, resolved, real_inputs(self.run.sized, resolved, arrays))

    def _shrink_mask(self, overflow: Overflow, array: np.ndarray) -> None:
        node, index = overflow.node, overflow.node.inputs[overflow.position]
        values = real_values(self.run.sized, index, array)
        shrunk = np.where(abs(values) >= float16.OVERFLOW, np.copysign(np.float32(MASK), values), values)
        self.model = self.model.connect(node.index, overflow.position, shrunk)
        self.done.append(f"limit the constant of {node.name} to ±{MASK:,.0f}")
        if overflow.peak < _SURELY_A_MASK:
            self.doubts.append(f"The constant of {node.name} may not be a mask: only these inputs were tried.")

    def _split_softplus(self, resolved: Resolved) -> None:
        self.model = self.model.apply(edits_for(self.model, resolved.node, softplus(resolved.inputs[0])))
        self.done.append(f"compute {resolved.node.name} as relu(x) + softplus(-|x|)")

    def _rescale(self, overflow: Overflow, resolved: Resolved, inputs: list[np.ndarray]) -> None:
        """Scale the node's input down by a power of two, and scale back at the first result after it that fits."""
        node, degree = overflow.node, _degree(resolved, overflow.node.inputs[0])
        if degree is None:
            return
        if overflow.where == "inside":
            fitting = (
                k for k in range(_MOST_HALVINGS) if not overflows_inside(resolved, [inputs[0] / 2**k, *inputs[1:]])
            )
            halvings = next(fitting, _MOST_HALVINGS) + int(math.log2(_HEADROOM))
        else:
            halvings = math.ceil(math.log2(overflow.peak * _HEADROOM / float16.LARGEST) / max(degree, 1))
        factor, name = 2.0 ** -(halvings + halvings % 2), f"{node.name}/scale_down"  # an even power has an exact root
        model = self.model.add("MulFusion", name, node.inputs[0], np.float32(factor))
        for position in (position for position, index in enumerate(node.inputs) if index == node.inputs[0]):
            model = model.connect(node.index, position, f"{name}:0")
        chain = self._carried(model, resolved, node.inputs[0], factor)
        if chain:
            self.model, covered = chain
            self._covered.update(covered)
            self.done.append(f"scale the input of {node.name} by 1/{1 / factor:,.0f} and undo that after it")

    def _carried(self, model: Model, resolved: Resolved, scaled: int, factor: float) -> tuple[Model, list[int]] | None:
        """Follow the factor through nodes that each have one reader, until it can be undone."""
        covered = []
        while (degree := _degree(resolved, scaled)) is not None:
            node, op = resolved.node, resolved.op
            covered.append(node.index)
            if op and op.ignores_scale:
                return model.edit(node.index, epsilon=op.populated["epsilon"] * factor**2), covered
            if isinstance(op, AddFusion):
                position = 1 - node.inputs.index(scaled)
                addend = real_values(model, node.inputs[position], self.run.tensor(node.inputs[position]))
                model = model.connect(node.index, position, np.asarray(addend * np.float32(factor)))
            scaled, factor = node.outputs[0], factor**degree
            fits = peak_of(self.run.tensor(scaled)) * _HEADROOM < float16.LARGEST
            if fits and abs(math.log2(factor)) <= _MOST_HALVINGS:
                return model.insert(
                    "MulFusion", f"{node.name}/scale_back", np.float32(1 / factor), after=scaled
                ), covered
            readers = set(self.run.model.consumers.get(scaled, ()))
            if len(readers) != 1 or scaled in self.run.model.output_indices:
                break
            resolved = self.run.values(readers.pop())[0]
        return None


def _degree(resolved: Resolved, scaled: int) -> float | None:
    """The power of a factor on this input by which the result is multiplied, or None if it is no power."""
    op, node = resolved.op, resolved.node
    assert op
    uses = node.inputs.count(scaled)
    if len(node.outputs) != 1 or (node.inputs[0] != scaled and not isinstance(op, AddFusion | MulFusion)):
        return None
    if op.ignores_scale:
        return 0
    if op.populated.get("activation_type", "NO_ACTIVATION") not in ("NO_ACTIVATION", "RELU"):
        return None
    match op:
        case MulFusion():
            return uses
        case MatMulFusion() if len(node.inputs) == 2:
            return uses
        case DivFusion() | RealDiv() | AvgPoolFusion() if uses == 1:
            return 1
        case AddFusion() if any(spec.constant for spec in resolved.inputs):  # the constant is scaled with it
            return 1
        case PowFusion() if not op.shift and (exponent := op.inputs[1].value) is not None and exponent.size == 1:
            return exponent.item()
        case ReduceFusion() if op.mode != "ReduceProd":
            return 2 if op.mode == "ReduceSumSquare" else 1
        case Square():
            return 2
        case Sqrt():
            return 0.5
        case Rsqrt():
            return -0.5
    return 1 if op.moves and len(op.inputs) == 1 and op.value_range is None else None
