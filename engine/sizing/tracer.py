"""Takes one node through its operator's own rules, on sizes that are formulas."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import Violation
from engine.inference.stages import Resolved, diagnosed, halted, resolve
from engine.ir.closures import boxed
from engine.ir.graph import Graph, Node
from engine.ir.spec import Spec
from engine.kernels.cellwise import Cellwise
from engine.opdef.operator import Operator
from engine.opdef.outlines import Counting, DataSized, Measuring
from engine.ops import traits
from engine.sizing.algebra import Expr, as_expr, product, symbol
from engine.sizing.branches import Explorer, Outcome
from engine.sizing.cells import MOST_CELLS, Cells, computed, formulas_in, from_formulas
from engine.sizing.conditions import ALWAYS, NEVER, Condition, all_of, parts_of
from engine.sizing.facts import Facts
from engine.sizing.symbolic import SymInt, Underivable, expr_of, sym_int

_LONGEST_FORMULA = 600  # characters of its key
_AMOUNTS = ("shape", "count", "per-axis", "per-axis-sides")  # roles of parameters
_MOST_AMOUNTS = 8
_MEMORY = 12
_CELL = "_cell"  # any one cell of a tensor


class Step(NamedTuple):
    resolved: Resolved  # "wrong" only if no size passes; what has no formula has no dims
    condition: Condition = ALWAYS  # what it adds to the tracer's facts
    assumed: Condition = ALWAYS  # the part of that which is only the example's branch, such as for a rank
    underived: bool = False  # it may have conditions that are missing


class Tracer:
    """Holds the symbols, their values in the example, and what is known of them."""

    def __init__(self, graph: Graph, example: Mapping[str, int], judge: type[Explorer] = Explorer) -> None:
        self.graph = graph
        self.example = dict(example)
        self.judge = judge(Facts(list(example), _MEMORY), self.example)
        self.found = self.judge.found
        self._ends: dict[int, Sequence[Expr]] = {}  # by tensor, the two extreme values of one that counts positions

    @property
    def facts(self) -> Facts:
        return self.judge.facts

    def assume(self, condition: Condition) -> None:
        self.judge.facts = self.facts.assuming(condition)

    def symbol(self, name: str, example: int) -> Expr:
        """A further size, of at least 1."""
        self.example[name] = example
        return symbol(name)

    def size(self, formula: Expr | int) -> int:
        """For a Spec's dims, or a node's attributes."""
        return sym_int(as_expr(formula), self.judge)

    def value(self, formulas: Sequence[Expr | int], dtype: np.dtype, shape: Sequence[int] | None = None) -> np.ndarray:
        """For a Spec's value: a vector of integers, unless it has another shape."""
        dims = (len(formulas),) if shape is None else tuple(shape)
        return from_formulas(map(as_expr, formulas), dims, dtype, self.judge)

    def step(self, node: Node, specs: Sequence[Spec]) -> Step:
        """The node's outputs and its condition, which is not assumed yet."""
        if not any(map(_is_symbolic, specs)) and not _holds_formula(tuple(node.attributes.values())):
            return Step(resolve(self.graph, node, specs))
        specs = [self._current(spec) for spec in specs]
        hidden = [spec._replace(value=None) if isinstance(spec.value, Cells) else spec for spec in specs]
        is_abstract = bool(traits(node).abstract_eval)
        for folding in (False,) if is_abstract else (True, False):
            with suppress(Underivable):
                if not is_abstract:
                    return self._explored(node, specs, folding)
                step = self._abstract(self._explored(node, hidden, folding))
                return step._replace(underived=any(isinstance(spec.value, Cells) for spec in specs))
        unsized = [spec._replace(dims=None) if _holds_formula(spec.dims) else spec for spec in hidden]
        return Step(resolve(self.graph, node, unsized, inferring=is_abstract), underived=True)

    def with_found_amounts(self, node: Node, specs: Sequence[Spec]) -> Sequence[Spec]:
        """With new symbols for sizes that come as data, such as TopK's k, so that ranks and other axes stay known."""
        definition, shown = traits(node), list(specs)
        for name, position in definition.operand_positions(len(specs)).items() if definition.parameters else ():
            spec = specs[position]
            if spec.value is not None or spec.dims is None or _holds_formula(spec.dims) or spec.dtype.kind != "i":
                continue
            holds_sizes = spec.dtype.itemsize >= 4  # a narrower type would overflow
            if definition.parameters[name].role in _AMOUNTS and spec.size <= _MOST_AMOUNTS and holds_sizes:
                amounts = [expr_of(size) for size in self._found([None] * spec.size)]
                shown[position] = spec._replace(value=self.value(amounts, spec.dtype, spec.dims))
        return shown

    def _current(self, spec: Spec) -> Spec:
        """As what has been assumed since it was made simplifies it."""
        dims = tuple(self._simplified(size) if isinstance(size, SymInt) else size for size in spec.dims or ())
        return spec if all(map(is_, dims, spec.dims or ())) else spec._replace(dims=dims)

    def _simplified(self, size: SymInt) -> int:
        formula = self.facts.simplified(size.expr.substituted(self.facts.definitions))
        return size if formula == size.expr else self.size(formula)

    def _explored(self, node: Node, specs: Sequence[Spec], folding: bool) -> Step:
        shown = self._with_ends(node, specs)
        outcome = self.judge.explore(lambda: self._branch(node, specs, shown, folding))
        resolved, values = outcome.detail
        parts = [part for part in parts_of(outcome.holds, "and") if not self.facts.proves(part)]
        if outcome.holds == NEVER or not outcome.form:
            return Step(resolved, all_of(*parts))
        numbers = [self.facts.simplified(number.substituted(self.facts.definitions)) for number in outcome.numbers]
        if any(len(number.key) > _LONGEST_FORMULA for number in numbers):
            raise Underivable
        formulas, outputs = iter(numbers), []
        for spec, (rank, count), value in zip(resolved.outputs, outcome.form, values):
            dims = None if rank is None else tuple(self.size(next(formulas)) for _ in range(rank))
            cells = None if count is None else self._cells([next(formulas) for _ in range(count)], spec, value)
            outputs.append(spec._replace(dims=dims, value=cells))
        resolved = self._outlined(resolved._replace(inputs=specs, outputs=outputs))
        condition = all_of(*map(self.facts.reduced, parts))
        return Step(self._with_counting(resolved), condition, self.facts.reduced(outcome.assumed))

    def _cells(self, formulas: list[Expr], spec: Spec, traced: np.ndarray) -> np.ndarray:
        """`traced` is the value on one branch. Its floats know how they were rounded, so they stay if they can."""
        value = from_formulas(iter(formulas), spec.shape, spec.dtype, self.judge)
        same = isinstance(value, Cells) and spec.dtype.kind == "f"
        return traced if same and formulas == formulas_in(traced, spec.dtype, self.judge) else value

    def _branch(self, node: Node, specs: Sequence[Spec], shown: Sequence[Spec], folding: bool) -> Outcome:
        try:
            resolved = resolve(self.graph, node, shown, inferring=False)
            values = self._folded(resolved, specs) if folding and resolved.status == "fine" else None
        except Violation as violation:
            resolved, values = halted(node, specs, diagnosed(node, violation)), None
        except (TypeError, ValueError, IndexError, ArithmeticError):  # numpy's, on what is no plain number
            raise Underivable from None
        values = values or [None] * len(resolved.outputs)
        if resolved.status == "wrong":
            return Outcome(NEVER, detail=(resolved, values))
        form, numbers = [], []
        for spec, value in zip(resolved.outputs, values):
            cells = [] if value is None else formulas_in(value, spec.dtype, self.judge)
            form.append((None if spec.dims is None else spec.rank, None if value is None else len(cells)))
            numbers += [*map(expr_of, spec.dims or ()), *cells]
        return Outcome(ALWAYS, tuple(form), numbers, (resolved, values))

    def _folded(self, resolved: Resolved, specs: Sequence[Spec]) -> Sequence[np.ndarray | None] | None:
        op, outputs = resolved.op, resolved.outputs
        assert op
        if isinstance(op, Measuring):
            return [Cells(op.measure(specs[0].shape), outputs[0].dtype, self.judge)]
        if not op.folds or op.updates or resolved.converts or any(spec.value is None for spec in specs):
            return None
        if any(_holds_formula(spec.dims) or spec.size > MOST_CELLS for spec in outputs):
            return None
        if _holds_formula(tuple(op.populated.values())) or not any(isinstance(spec.value, Cells) for spec in op.inputs):
            return None  # kernels read their parameters as plain numbers
        results = computed(op, [specs[position].known() for position in op.positions], self.judge)
        return [Cells(result.reshape(spec.shape), spec.dtype, self.judge) for result, spec in zip(results, outputs)]

    def _abstract(self, step: Step) -> Step:
        """With what inference knows of a list or a function."""
        resolved = step.resolved
        if not resolved.op or resolved.status == "wrong":
            return step
        value = boxed(resolved.op.abstract_eval(*resolved.op.inputs))
        return step._replace(resolved=resolved._replace(outputs=[s._replace(value=value) for s in resolved.outputs]))

    def _outlined(self, resolved: Resolved) -> Resolved:
        """With a new symbol for each size that the data decides."""
        op = resolved.op
        if not isinstance(op, DataSized) or op.waiting or resolved.status != "deferred":
            return resolved
        outlines = iter(op.outlines(*op.inputs))
        outputs = [
            spec if spec.dims is not None else spec._replace(dims=tuple(self._found(next(outlines))))
            for spec in resolved.outputs
        ]
        return resolved._replace(outputs=outputs)

    def _found(self, outline: Sequence[int | None]) -> Iterator[int]:
        for size in outline:
            if size is None:
                name = f"_found{len(self.found)}"
                self.found.add(name)
                size = self.size(self.symbol(name, 3) - 1)  # nothing may be found
            yield size

    def _with_ends(self, node: Node, specs: Sequence[Spec]) -> Sequence[Spec]:
        """Indices that count up to a size stand in with their two ends, so that the rule checks their range."""
        if not any(spec.tensor in self._ends for spec in specs):
            return specs
        shown = list(specs)
        for place, (name, spec) in enumerate(zip(traits(node).input_names(len(specs)), specs)):
            if name == "indices" and spec.value is None and spec.tensor in self._ends:
                shape = (2, *(1,) * (spec.rank - 1))
                shown[place] = spec._replace(value=self.value(self._ends[spec.tensor], spec.dtype, shape))
        return shown

    def _with_counting(self, resolved: Resolved) -> Resolved:
        """Note the extreme values of a result that is too long to have cells."""
        op = resolved.op
        if not op or len(resolved.outputs) != 1:
            return resolved
        (output,) = resolved.outputs
        if output.value is not None or output.dims is None or output.dtype.kind != "i":
            return resolved
        if not isinstance(op, Counting) and not any(spec.tensor in self._ends for spec in op.inputs):
            return resolved
        count = product(map(expr_of, output.dims))
        with suppress(Underivable):
            if self.facts.bounds(count)[0] >= 1:
                ends = self._ends[output.tensor] = self._result_ends(op, count)
                if count == 1:
                    value = self.value(ends[:1], output.dtype, output.dims)
                    return resolved._replace(outputs=[output._replace(value=value)])
        return resolved

    def _result_ends(self, op: Operator, count: Expr) -> Sequence[Expr]:
        if isinstance(op, Counting):
            return [expr_of(end) for end in op.ends()]
        source, *others = sorted(op.inputs, key=lambda spec: spec.tensor not in self._ends)
        ends = self._ends[source.tensor]
        if op.moves and not others and count.divided(product(map(expr_of, source.shape))) is not None:
            return ends  # no cell is left out
        if not isinstance(op, Cellwise) or any(spec.value is None or spec.value.size != 1 for spec in others):
            raise Underivable
        cell = self.value([self.symbol(_CELL, 1)], source.dtype)
        arrays = [cell if spec is source else spec.known() for spec in op.inputs]

        def apply() -> Outcome:
            return Outcome(ALWAYS, (), [expr_of(computed(op, arrays, self.judge)[0].item())])

        (result,) = self.judge.explore(apply).numbers
        if _CELL in (result - symbol(_CELL) * result.terms.get(tuple(symbol(_CELL).atoms), 0)).symbols:
            raise Underivable  # only a linear step is sure to take extremes to extremes
        return [result.substituted({_CELL: end}) for end in ends]


def _is_symbolic(spec: Spec) -> bool:
    return isinstance(spec.value, Cells) or SymInt in map(type, spec.dims or ())


def _holds_formula(value: Any) -> bool:
    return any(map(_holds_formula, value)) if isinstance(value, tuple | list) else isinstance(value, SymInt)
