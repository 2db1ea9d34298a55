"""Turns what the analysis found into ordinary edits."""

from collections.abc import Sequence

import numpy as np

from engine.base import limits
from engine.base.errors import Diagnostic, ModelError, Violation
from engine.ir.graph import Graph, Node
from engine.ir.weights import stored_values
from engine.model.draft import Ref
from engine.model.edits import Edit, SetParameter
from engine.model.surgery import Connect, Constant, Operand
from engine.ops import traits
from engine.repair.retarget.shape_nodes import ShapeNodes
from engine.sizing.algebra import Expr, as_expr, product
from engine.sizing.baked.analysis import symbol_of
from engine.sizing.baked.findings import RULE, Amount, Findings, Repeat, Rewrite, evaluated
from engine.sizing.baked.move import Move
from engine.sizing.baked.parameters import as_attributes

_TO_THE_END = 2**31 - 1


def edits_for(graph: Graph, findings: Findings, move: Move) -> list[Edit]:
    """All but those of the inputs themselves."""
    writer = _Writer(graph, findings, move)
    for rewrite in findings.rewrites:
        if rewrite.applies(move.points):
            writer.rewrite(rewrite)
    for repeat in findings.repeats:
        if repeat.applies(move.points):
            writer.repeat(repeat)
    for amount in findings.amounts:
        if amount.applies(move.points):
            writer.amount(amount)
    return writer.edits


class _Writer:
    def __init__(self, graph: Graph, findings: Findings, move: Move) -> None:
        self.graph, self.findings, self.move, self.fixed = graph, findings, move, move.fixed
        self.edits: list[Edit] = []
        self.nodes = ShapeNodes(graph, {symbol_of(axis): axis for axis in move.axes}, self.edits)

    def _at_new_size(self, formulas: Sequence[Expr]) -> list[Expr]:
        """With only the symbols of free axes left."""
        return [formula.substituted(self.fixed) for formula in formulas]

    def _set(self, node: Node, name: str, value: object) -> None:
        self.edits.append(SetParameter(*Ref.to(node), name, None, value))

    def _connect(self, node: Node, position: int, source: Operand) -> None:
        self.edits.append(Connect(*Ref.to(node), position, source))

    def rewrite(self, rewrite: Rewrite) -> None:
        node, held, position = rewrite.node, rewrite.held, rewrite.position
        sizes = self.findings.shapes.get(node.inputs[0], ()) if node.inputs else ()
        if held.whole and sizes and list(rewrite.wanted) == [sizes[axis or 0] for axis in held.axes]:
            self._set(node, held.whole, True)
            return
        entries = self._without_formulas(rewrite, self._at_new_size(sizes))
        is_free = any(entry.symbols for entry in entries)
        if is_free and held.slides:
            if any(entry != 0 for entry in rewrite.stored):  # no mode pads only the odd sizes
                self._set(node, "pad_mode", "SAME")
        elif is_free:
            self._compute(rewrite, entries)
        elif position is not None:
            self._set(node, held.name, evaluated(entries, {}))
        else:
            for name, value in as_attributes(node, held, evaluated(entries, {})).items():
                self._set(node, name, value)

    def _without_formulas(self, rewrite: Rewrite, sizes: Sequence[Expr]) -> list[Expr]:
        """The entries, spelt as numbers that hold at every size wherever the operator has such."""
        use, entries = rewrite.held.use, self._at_new_size(rewrite.wanted)
        free = [place for place, entry in enumerate(entries) if entry.symbols]
        # Where a factor is split, a -1 could swallow a remainder, and the model would run at a size that it misreads.
        may_rest = use == "parts" or (use == "regrouping" and product(entries) == product(sizes))
        if use == "regrouping" and may_rest and not free:
            return [old if old == -1 else new for old, new in zip(rewrite.stored, entries)]
        for place in free:
            axis = place if use == "regrouping" else rewrite.held.axes[place] if rewrite.held.axes else None
            short = (entries[place] - sizes[axis]).number if axis is not None and axis < len(sizes) else None
            if short == 0 and use in ("regrouping", "stop"):
                entries[place] = as_expr(0 if use == "regrouping" else _TO_THE_END)
            elif short and short < 0 and use in ("stop", "index"):
                entries[place] = as_expr(short)
        free = [place for place in free if entries[place].symbols]
        if may_rest and len(free) == 1 and -1 not in entries:
            entries[free[0]] = as_expr(-1)
        return entries

    def _compute(self, rewrite: Rewrite, entries: Sequence[Expr]) -> None:
        node, name, position = rewrite.node, rewrite.held.name, rewrite.position
        if position is None:
            position = traits(node).parameters[name].position(len(node.inputs) + 1)
            if position != len(node.inputs):
                message = f"{node.name} has the size in its {name}, which only takes numbers: give that axis a size."
                raise ModelError([Diagnostic("error", RULE, node.name, message, node.index)])
            if name in node.attributes:
                self._set(node, name, None)
            self._connect(node, position, self.nodes.tensor(entries))
            return
        old = self.graph.tensors[node.inputs[position]]
        if old.data is None:  # a number in its place drops the nodes that computed the old size
            self._set(node, name, evaluated(rewrite.wanted, self.move.old))
        self._connect(node, position, self.nodes.tensor(entries, old.shape if old.data else None))

    def amount(self, amount: Amount) -> None:
        (size,) = self._at_new_size([amount.size])
        if size.symbols:
            source: Operand = self.nodes.power(size, amount.power)
        else:
            with np.errstate(divide="ignore"):  # as for the unbiased variance of one value
                number = np.float64(size.offset) ** amount.power
            shape = self.graph.tensors[amount.node.inputs[amount.position]].shape or ()
            source = Constant.of(np.full(shape, number, np.float32))
        self._connect(amount.node, amount.position, source)

    def repeat(self, repeat: Repeat) -> None:
        node, wanted = repeat.node, self._at_new_size(repeat.wanted)
        tensor = self.graph.tensors[node.inputs[repeat.position]]
        source: Operand = Ref.to(tensor)
        if tensor.data is not None:
            once = stored_values(tensor)[tuple(slice(1 if size.symbols else None) for size in repeat.wanted)]
            shape = [1 if size.symbols else size.offset for size in wanted]
            try:
                limits.reserve(shape, once.itemsize, "a constant")
            except Violation as violation:
                raise ModelError([violation.at(node.name, node.index)]) from None
            source = Constant.of(np.broadcast_to(once, shape))
        if tensor.data is None or any(size.symbols for size in wanted):
            source = self.nodes.node("BroadcastTo", source, self.nodes.tensor(wanted))
        self._connect(node, repeat.position, source)
