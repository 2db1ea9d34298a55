"""Puts formulas in the place of the sizes that a node's parameters hold, and takes the node through its rule."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.inference.stages import Resolved
from engine.ir.graph import Node
from engine.ir.spec import Spec
from engine.opdef.held import Held
from engine.sizing.algebra import Expr, as_expr
from engine.sizing.baked.findings import Factors, Rewrite
from engine.sizing.baked.paddings import Paddings
from engine.sizing.baked.readings import Reader
from engine.sizing.baked.state import State, formulas, moves
from engine.sizing.baked.wholes import in_rows, pooled, regrouped, tie_positions
from engine.sizing.symbolic import expr_of

_MOST_ENTRIES = 12  # the paddings of six axes


class Reading(NamedTuple):
    """A node with formulas in its parameters, or with the factors of its output where those say it all."""

    node: Node
    specs: list[Spec]
    output: tuple[Factors, ...] | None = None


def read(state: State, old: Resolved, specs: list[Spec], paddings: Paddings) -> Reading:
    op, reading = old.op, Reading(old.node, specs)
    if op is None or op.waiting or any(spec.dims is None for spec in old.inputs):
        return reading
    if _computes_parameter(old) and not any(map(moves, specs)):
        return reading
    x = specs[op.positions[0]] if op.positions else None
    starts: Sequence[Expr] = ()
    for held in op.held_sizes():
        names = op.input_names(len(specs))
        position = names.index(held.name) if held.name in names else None
        spec = None if position is None else specs[position]
        if x and spec and (held.use == "coordinates" or (held.use == "index" and spec.size != 1)):
            tie_positions(state, old.node, held, spec, x)
            continue
        if x and spec and held.use == "rows":
            return reading._replace(output=in_rows(state, old, x, spec) if moves(x) and x.size else None)
        if not (stored := _entries(old.node, held, spec)):
            continue
        found = Rewrite(old.node, held, position, stored, stored, stored)
        if held.use in ("regrouping", "window"):
            assert x
            whole = regrouped if held.use == "regrouping" else pooled
            return reading._replace(output=whole(state, found, x, old.outputs[0]) if moves(x) else None)
        if x and held.use == "padding":
            wanted = paddings.wanted(old.node, held, stored, x)
        else:
            wanted = _wanted(Reader(state, old.node, x), held, stored, formulas(x) if x else (), starts)
        starts = wanted
        if wanted != stored:
            state.rewrites.append(found._replace(wanted=wanted))
            reading = _with(state, reading, held, position, wanted)
    return reading


def _computes_parameter(old: Resolved) -> bool:
    """Whether it only works on a shape or on paddings, whose lengths are ranks and not sizes."""
    return all(
        spec.value is not None and spec.dtype.kind in "ib" and spec.size <= _MOST_ENTRIES
        for spec in (*old.inputs, *old.outputs)
    )


def _entries(node: Node, held: Held, spec: Spec | None) -> tuple[Expr, ...]:
    """Nothing, unless they are known whole numbers."""
    if spec is not None:
        known = spec.value is not None and spec.dtype.kind == "i"
        return tuple(map(expr_of, spec.known().flat)) if known else ()
    values = [node.attributes.get(name, 0) for name in held.attributes] or node.attributes.get(held.name, ())
    return tuple(map(as_expr, values if isinstance(values, list | tuple) else [values]))


def _with(state: State, reading: Reading, held: Held, position: int | None, wanted: Sequence[Expr]) -> Reading:
    node, specs = reading.node, list(reading.specs)
    if position is not None:
        spec = specs[position]
        specs[position] = spec._replace(value=state.tracer.value(wanted, spec.dtype, spec.shape))
        return Reading(node, specs)
    sizes = tuple(map(state.tracer.size, wanted))
    return Reading(node._replace(attributes={**node.attributes, **as_attributes(node, held, sizes)}), specs)


def as_attributes(node: Node, held: Held, entries: tuple[int, ...]) -> dict[str, int | tuple[int, ...]]:
    if held.attributes:
        return dict(zip(held.attributes, entries))
    return {held.name: entries if isinstance(node.attributes[held.name], tuple) else entries[0]}


def _wanted(
    reader: Reader, held: Held, stored: tuple[Expr, ...], shape: Sequence[Expr], starts: Sequence[Expr]
) -> tuple[Expr, ...]:
    """An entry that the model computes from its input is right as it is."""
    if held.use == "parts":
        whole = shape[held.axes[0] or 0]
        is_stored = whole.symbols and not any(entry.symbols for entry in stored)
        return tuple(reader.parts([entry.offset for entry in stored], whole)) if is_stored else stored
    wanted = list(stored)
    for place, entry in enumerate(stored):
        axis = held.axes[place] if place < len(held.axes) else None
        size, value = None if axis is None else shape[axis], entry.number
        if value is None:
            continue
        if held.use == "extent":
            wanted[place] = reader.extent(value)
        elif held.use == "stretch":
            wanted[place] = reader.stretch(value, size)
        elif axis is None or size is None:
            continue
        elif held.use == "resampling":
            wanted[place] = reader.resampling(value, size, axis)
        elif held.use == "index":
            wanted[place] = reader.index(value, size)
        elif held.use == "stop" and place < len(starts) and reader.is_centred(starts[place], value, size):
            wanted[place] = size - starts[place]
        elif held.use != "length":
            wanted[place] = reader.position(value, size, held.use == "start")
        elif value > 0 and starts:
            start = starts[place]
            is_one_cell = value == 1 < reader.state.old(size)
            end = start + 1 if is_one_cell else reader.position(reader.state.old(start) + value, size)
            wanted[place] = end - start
    return tuple(wanted)
