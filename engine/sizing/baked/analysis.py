"""One pass in running order, with each size both as the old number and as a formula of the axes that move."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from engine.base.progress import tracked
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.graph import Graph
from engine.ir.spec import Spec
from engine.sizing.algebra import Expr, as_expr, product, symbol
from engine.sizing.baked.amounts import Amounts
from engine.sizing.baked.findings import Doubt, Factors, Findings, Tie
from engine.sizing.baked.joins import join, table_behind
from engine.sizing.baked.paddings import Paddings
from engine.sizing.baked.parameters import read
from engine.sizing.baked.state import State, formulas, moves
from engine.sizing.baked.unknowns import Guess
from engine.sizing.cells import Cells

InputAxis = tuple[int, int]  # the index of an input's tensor, and one of its axes


def symbol_of(axis: InputAxis) -> str:
    return "t{}_{}".format(*axis)


def analyse(graph: Graph, moving: Collection[InputAxis], following: Collection[int] = ()) -> Findings:
    """Of a graph that passes at its own sizes. The inputs in `following` move only where they have to."""
    return _Pass(graph, moving, following).findings()


def is_batch(graph: Graph, axis: InputAxis) -> bool:
    """The first axis, or in a sequence with time first, the first of size 1."""
    shape = graph.tensors[axis[0]].shape or ()
    return len(shape) > 1 and axis[1] == (shape.index(1) if 1 in shape[:2] else 0)


class _Pass:
    def __init__(self, graph: Graph, moving: Collection[InputAxis], following: Collection[int]) -> None:
        self.graph, self.report, self.moving = graph, check(graph), moving
        example = {symbol_of(axis): (graph.tensors[axis[0]].shape or ())[axis[1]] for axis in sorted(moving)}
        self.state = State(graph, self.report, example, {symbol_of(axis) for axis in moving if is_batch(graph, axis)})
        self.nodes = [self.report.nodes[index] for index in graph.subgraphs[0].nodes if index in self.report.nodes]
        for index in graph.input_indices:
            if self.nodes and (spec := self.report.specs[index]) and spec.dims:
                sizes = [self._input_size((index, axis), n, index in following) for axis, n in enumerate(spec.dims)]
                if any(size.symbols for size in sizes):
                    self.state.note(self.state.resized(spec, sizes), tuple((size,) for size in sizes))
        self.amounts = Amounts(self.state)
        self.paddings = Paddings(self.state, self.nodes)
        self.untraced: set[int] = set()  # the tensors behind a node that has no rule for formulas

    def _input_size(self, axis: InputAxis, size: int, follows: bool) -> Expr:
        if axis in self.moving:
            return symbol(symbol_of(axis))
        if follows and size > 1:
            return self.state.unknowns.new(self.nodes[0].node, size, lambda: Guess([as_expr(size)]))
        return as_expr(size)

    def findings(self) -> Findings:
        state = self.state
        for old in tracked(self.nodes, "Following the sizes", len(self.nodes)):
            self._visit(old)
        self.amounts.finish()
        self._tie_stored_outputs()
        doubts = state.unknowns.settle()

        def final(sizes: Sequence[Expr]) -> tuple[Expr, ...]:
            return tuple(map(state.unknowns.resolved, sizes))

        def settled(found: Sequence[Doubt]) -> list[Doubt]:
            return [doubt._replace(readings=final(doubt.readings)) for doubt in found]

        batch, unplaced = state.batch, settled(state.unplaced)
        doubts += settled(state.doubts)
        return Findings(
            [r._replace(stored=final(r.stored), meant=final(r.meant), wanted=final(r.wanted)) for r in state.rewrites],
            [repeat._replace(wanted=final(repeat.wanted)) for repeat in state.repeats],
            [amount._replace(size=state.unknowns.resolved(amount.size)) for amount in state.amounts.values()],
            [tie._replace(size=state.unknowns.resolved(tie.size)) for tie in state.ties],
            doubts + [doubt for doubt in unplaced if not doubt.readings[0].symbols <= batch],
            [doubt for doubt in unplaced if doubt.readings[0].symbols <= batch],
            settled(state.lost),
            {
                index: tuple(map(final, state.factors[index]))
                for index in self.graph.output_indices
                if index in state.factors
            },
            {index: final(formulas(state.specs[index])) for index in state.factors},
        )

    def _visit(self, old: Resolved) -> None:
        state, node = self.state, old.node
        specs = [state.specs.get(spec.tensor, spec) for spec in old.inputs]
        if not state.from_data.isdisjoint(node.inputs) and not self._reads_only_shapes(old):
            state.from_data.update(node.outputs)
        if not self.untraced.isdisjoint(node.inputs):
            self.untraced.update(node.outputs)
            return
        reading = read(state, old, specs, self.paddings)
        if reading.output is not None:
            output = state.resized(old.outputs[0], map(product, reading.output), value=None)
            state.note(output, reading.output)
            self.amounts.visit(old, specs, output)
            return
        if reading.node is node and all(new is spec for new, spec in zip(reading.specs, old.inputs)):
            if old.outputs:
                self.amounts.visit(old, specs, old.outputs[0])
            return
        if old.op is None or old.op.abstract_eval or old.op.calls:
            self._lose(old, reading.specs)
            return
        outputs = join(state, old, reading.node, reading.specs).resolved.outputs
        if not all(map(self._agrees, outputs, old.outputs)):
            self._lose(old, reading.specs)
            return
        for output, before in zip(outputs, old.outputs):
            has_lost_value = output.value is None and before.value is not None
            if before.dims is not None and (moves(output) or has_lost_value or isinstance(output.value, Cells)):
                self._note_borders(output, specs)
                state.note(output, tuple(self._factors(output, specs)))
                self._doubt_grids(output)
        self.amounts.visit(old, specs, state.specs.get(old.outputs[0].tensor, old.outputs[0]))

    @staticmethod
    def _reads_only_shapes(old: Resolved) -> bool:
        return old.op is not None and bool(old.op.shape_only) and len(old.op.shape_only) == len(old.inputs)

    @staticmethod
    def _agrees(traced: Spec, old: Spec) -> bool:
        """Whether the trace gives at the old size what the check gave."""
        if old.dims is None:
            return True
        if type(traced.value) is np.ndarray and old.value is not None and not np.allclose(traced.value, old.value):
            return False
        return traced.dims is not None and tuple(map(int, traced.dims)) == old.dims

    def _lose(self, old: Resolved, specs: Sequence[Spec]) -> None:
        self.untraced.update(old.node.outputs)
        sentence = f"The sizes cannot be followed through {old.node.name}, so what comes after it is left as it is."
        sizes = {size for spec in specs for size in formulas(spec) if size.symbols} or self._all_inputs
        self.state.lost += [self.state.unless_kept(old.node, size, sentence) for size in sizes]

    @cached_property
    def _all_inputs(self) -> set[Expr]:
        return {symbol(symbol_of(axis)) for axis in self.moving}

    def _factors(self, output: Spec, inputs: Sequence[Spec]) -> Iterator[Factors]:
        """An axis that is handed on keeps the order of its factors."""
        handed_on: Mapping[Expr, Factors] = {
            size: factors
            for spec in reversed(inputs)
            if spec.tensor in self.state.factors
            for size, factors in zip(formulas(spec), self.state.factors[spec.tensor])
            if size.symbols
        }
        for size in formulas(output):
            yield handed_on.get(size) or self.state.products.get(size) or (size,)

    def _doubt_grids(self, output: Spec) -> None:
        """Attention between blocks, and not within them, may be on a grid that is fixed while its blocks grow."""
        counts = self.state.counts
        if counts:
            found = [factor for axis in self.state.factors_of(output) for factor in axis if factor in counts]
            self.state.doubts += [counts[factor][1] for factor in dict.fromkeys(found) if found.count(factor) > 1]

    def _tie_stored_outputs(self) -> None:
        """An output that is stored, and as long as a size that moves, is a table such as a detector's priors."""
        state = self.state
        for index in self.graph.output_indices:
            if self.nodes and index not in state.from_data and index not in state.specs:
                table, spec = table_behind(state, index), self.report.specs[index]
                sizes = [size for n in (spec and spec.dims) or () if n > 1 for size in state.sizes_of(n)]
                state.ties += [Tie(self.nodes[-1].node, size, table) for size in sizes[-1:] if table is not None]

    def _note_borders(self, output: Spec, inputs: Sequence[Spec]) -> None:
        """Where a new size is the sum of the inputs', a later cut may take them apart again."""
        if len(inputs) < 2 or any(len(spec.dims or ()) != output.rank for spec in inputs):
            return
        for size, *parts in zip(formulas(output), *map(formulas, inputs)):
            if size.symbols and size not in self.state.products and size == sum(parts):
                self.state.borders[size] = list(accumulate(parts[:-1]))
