"""Takes a node through its rule, and sees which constants have to be as long as a size that moves."""

from collections.abc import Sequence

import numpy as np

from engine.base.traversal import post_order
from engine.inference.stages import Resolved
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.ir.weights import stored_values
from engine.sizing.algebra import Expr
from engine.sizing.baked.findings import Repeat, Tie
from engine.sizing.baked.judge import Equation
from engine.sizing.baked.state import State, formulas
from engine.sizing.tracer import Step

Joined = dict[int, dict[int, Expr]]  # by the position of an input and its axis, the size that it has to have


def table_behind(state: State, tensor: int) -> int | None:
    """The largest constant that a tensor is, or is computed from."""
    graph = state.graph

    def sources(index: int) -> Sequence[int]:
        return () if index in state.from_data else graph.sources(index)

    stored = {index: data.size for index in post_order([tensor], sources) if (data := graph.tensors[index].data)}
    return max(stored, key=stored.__getitem__, default=None)


def join(state: State, old: Resolved, node: Node, specs: list[Spec]) -> Step:
    """`node` is that of `old`, with formulas in its attributes."""
    step, equations = state.step(node, specs)
    if (numbers := {side.number for equation in equations for side in equation} - {None}) and (
        joined := _joined(state, old, node, specs, numbers)
    ):
        fitted = list(specs)
        for position, sizes in joined.items():
            wanted = [sizes.get(axis, size) for axis, size in enumerate(formulas(specs[position]))]
            fitted[position] = state.resized(specs[position], wanted, value=None)
        step, equations = state.step(node, fitted)
        kept = {size for spec in step.resolved.outputs for size in formulas(spec)}
        for position, sizes in joined.items():
            _fit(state, old, position, sizes, formulas(fitted[position]), kept)
    for a, b in () if step.underived else equations:
        if a.symbols and b.symbols:
            state.unknowns.equate(a, b)
        elif _is_size_of(specs, size := a if a.symbols else b) or state.old(size) > 1:
            state.unknowns.fix(size)
            state.ties.append(Tie(old.node, size))
    return step


def _is_size_of(specs: Sequence[Spec], size: Expr) -> bool:
    """Other equations with a number, such as for a remainder, let many sizes pass."""
    return any(size in formulas(spec) for spec in specs)


def _joined(state: State, old: Resolved, node: Node, specs: list[Spec], numbers: set[int | None]) -> Joined:
    """Give each axis of a constant that has one of these sizes a symbol, and see what the rule equates it with."""
    assert old.op
    places: dict[Expr, tuple[int, int]] = {}
    marked = list(specs)
    for position in old.op.positions:
        if specs[position].tensor not in state.from_data and specs[position].dims:
            sizes = list(formulas(specs[position]))
            for axis, size in enumerate(sizes):
                if size.number in numbers:
                    sizes[axis] = state.tracer.symbol(f"#{position}.{axis}", size.offset)
                    places[sizes[axis]] = position, axis
            marked[position] = state.resized(specs[position], sizes, value=None)
    found = _followed(state.step(node, marked)[1], set(places)) if places else {}
    joined: Joined = {}
    for mark, size in found.items():
        position, axis = places[mark]
        joined.setdefault(position, {})[axis] = size
    return joined


def _followed(equations: Sequence[Equation], marks: set[Expr]) -> dict[Expr, Expr]:
    """The moving size that each mark equals, directly or through other marks."""
    names = {name for mark in marks for name in mark.symbols}
    found: dict[Expr, Expr] = {}
    for _ in marks:
        for a, b in (*equations, *((b, a) for a, b in equations)):
            size = found.get(b, b)
            if a in marks and size.symbols and size.symbols.isdisjoint(names):
                found.setdefault(a, size)
    return found


def _fit(
    state: State, old: Resolved, position: int, sizes: dict[int, Expr], wanted: tuple[Expr, ...], kept: set[Expr]
) -> None:
    """`kept` are the sizes of the outputs. An axis that is not among them is summed over, as that of a weight is."""
    assert old.op
    node, spec, tied = old.node, old.inputs[position], False
    multiplies = old.outputs[0].dims is not None and old.op.multiply_adds(old.outputs[0].shape) > 0
    for axis, size in sizes.items():
        trained = multiplies and (size not in kept or spec.shape[axis] > 1) and not _is_state(state, spec)
        if trained:
            state.unknowns.fix(size)
        if trained or not _repeats(state, spec, axis):
            state.ties.append(Tie(node, size, table_behind(state, spec.tensor), trained))
            tied = True
    if not tied:
        state.repeats.append(Repeat(node, position, spec.shape, wanted))


def _is_state(state: State, spec: Spec) -> bool:
    """Zeros are no weights, but what a recurrent layer starts from."""
    tensor = state.graph.tensors[spec.tensor]
    return tensor.data is not None and not stored_values(tensor).any()


def _repeats(state: State, spec: Spec, axis: int) -> bool:
    tensor = state.graph.tensors[spec.tensor]
    if tensor.data is None:
        return spec.shape[axis] == 1
    if tensor.quantisation and tensor.dtype.kind != "f" and tensor.dtype.itemsize == 1:  # a copy would lose its scale
        return False
    values = stored_values(tensor)
    return bool(values.size and np.all(values == values.take([0], axis)))
