"""Parameters that are read as a whole: targets, pooling windows, rows and stored positions."""

from collections.abc import Sequence
from itertools import pairwise

from engine.base.errors import phrase
from engine.inference.stages import Resolved
from engine.ir.graph import Node, Shape
from engine.ir.spec import Spec
from engine.opdef.held import Held
from engine.sizing.algebra import as_expr, product
from engine.sizing.baked.findings import Doubt, Factors, Rewrite, Tie
from engine.sizing.baked.joins import table_behind
from engine.sizing.baked.regrouping import Regrouping
from engine.sizing.baked.state import State, formulas
from engine.sizing.baked.unknowns import Guess

_USUAL_WINDOW = 3  # pooling windows up to this are part of an architecture, whatever they cover
_MOST_BINS = 8  # that adaptive pooling is asked for


def tie_positions(state: State, node: Node, held: Held, indices: Spec, x: Spec) -> None:
    """Stored positions on an axis that moves are a table. Positions that the model counts out move with it."""
    table = table_behind(state, indices.tensor)
    if table is not None and indices.tensor not in state.from_data and indices.tensor not in state.specs:
        sizes = [formulas(x)[axis] for axis in held.axes if axis is not None]
        state.ties += [Tie(node, size, table) for size in sizes if size.symbols]


def in_rows(state: State, old: Resolved, x: Spec, weights: Spec) -> tuple[Factors, ...]:
    """A moving factor within a row would spill into further rows."""
    count, width = old.outputs[0].shape
    rows, depth = _regroup(state, old.node, x, (count, old.inputs[0].size // count))
    for size in (factor for factor in depth if factor.symbols):
        state.unknowns.fix(size)
    state.ties.append(Tie(old.node, product(depth), table_behind(state, weights.tensor), trained=True))
    return rows, (as_expr(width),)


def _regroup(
    state: State, node: Node, x: Spec, target: Shape, computed: Sequence[int] = (), rest: int | None = None
) -> list[Factors]:
    factors = [factor for axis in state.factors_of(x) for factor in axis]
    found = Regrouping(state, factors, target, computed, rest).result()
    shapes = f"{phrase(target)} of {phrase(tuple(map(int, x.shape)))}"
    sentence = f"{node.name} makes {shapes}, which does not show the axis that grows."
    state.doubts += [state.unless_kept(node, factor, sentence) for factor in found.unclear]
    state.unplaced += [state.unless_kept(node, factor, sentence) for factor in found.unplaced]
    for axis in found.axes:
        for outer, inner in pairwise(axis):
            if outer in state.counts and state.counts[outer][0] == inner:
                del state.counts[outer]  # the two are one axis again
    state.counts |= {outer: (inner, state.unless_kept(node, outer, sentence)) for outer, inner in found.splits}
    return found.axes


def regrouped(state: State, found: Rewrite, x: Spec, old: Spec) -> tuple[Factors, ...] | None:
    if not old.size:
        return None
    node, sizes = found.node, formulas(x)
    meant = [sizes[axis] if entry == 0 else entry for axis, entry in enumerate(found.stored)]
    computed = [axis for axis, entry in enumerate(meant) if entry.symbols]
    rest = meant.index(as_expr(-1)) if -1 in meant else None
    axes = _regroup(state, node, x, old.shape, computed, rest)
    for axis in computed:
        if product(axes[axis]) != meant[axis] and not any(factor.symbols for factor in axes[axis]):
            axes[axis] = (meant[axis],)
    wanted = tuple(meant[axis] if axis in computed else product(group) for axis, group in enumerate(axes))
    if rest is not None:
        others = [axis for axis in range(len(meant)) if axis != rest]
        is_right = all(meant[axis] == wanted[axis] for axis in others)
        meant[rest] = wanted[rest] if is_right else product(sizes) // product(meant[axis] for axis in others)
    state.rewrites.append(found._replace(meant=tuple(meant), wanted=wanted))
    return tuple(axes)


def pooled(state: State, found: Rewrite, x: Spec, old: Spec) -> tuple[Factors, ...]:
    """An exporter writes adaptive pooling as windows of the size that it came to. Only one over all is moved."""
    node, output, wanted = found.node, list(state.factors_of(x)), list(found.stored)
    for place, axis in enumerate(found.held.axes):
        assert axis is not None
        size, window, count = formulas(x)[axis], found.stored[place].offset, old.shape[axis]
        if not size.symbols:
            output[axis] = (as_expr(count),)
            continue
        sentence = f"{node.name} pools {count * window} cells into {count}: its window may be fixed, or that count."
        if count == 1 and window > _USUAL_WINDOW:
            wanted[place], readings = size, [as_expr(1), size - window + 1]
        elif count <= _MOST_BINS and window > 2:
            readings = [size // window, as_expr(count)]
        else:
            output[axis] = (size // window,)
            continue
        guess = Guess(readings, sentence)
        output[axis] = (state.unknowns.new(node, count, lambda guess=guess: guess),)  # type: ignore[misc]
        state.doubts.append(Doubt(node, sentence, (output[axis][0], readings[0])))
    state.rewrites.append(found._replace(wanted=tuple(wanted)))
    return tuple(output)
