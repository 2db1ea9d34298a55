"""Every size of a model as a formula of its dynamic axes, and the conditions under which it runs."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.inference.infer import check
from engine.ir.graph import Graph, Key, Shape
from engine.sizing.algebra import Expr
from engine.sizing.assumed import assumed_shapes, at_assumed_sizes
from engine.sizing.notation import written
from engine.sizing.trace import traced
from engine.sizing.verifying import verified
from engine.sizing.words import Rule, rules_of, shared_names

Formulas = tuple[int | str | None, ...]  # None for a size that the data decides, or that could not be derived


class Sizes:
    """docs/sizes.md describes it. Formulas and conditions are Python expressions of the names in `inputs`."""

    def __init__(self, graph: Graph) -> None:
        unknown = [tensor.index for tensor in graph.inputs if tensor.shape is None]
        assumed = assumed_shapes(graph) if unknown else {}
        ranks = {index: len(assumed[index]) for index in unknown}
        graph = graph.assume({index: (-1,) * rank for index, rank in ranks.items()})
        self._graph, self._trace = graph, traced(graph)
        self._shapes, self.doubts = verified(graph, self._trace)
        self._names = shared_names(self._trace)
        self._written: dict[Expr, int | str] = {}
        self.axes = self._trace.axes
        for index, rank in ranks.items():
            self.doubts.append(f"{graph.tensors[index].name} has no stored shape, and is assumed to have {rank} axes.")

    def __repr__(self) -> str:
        return f"<Sizes {self.inputs} -> {self.outputs} if {self.conditions}>"

    @cached_property
    def inputs(self) -> list[Formulas]:
        shapes: dict[int, Any] = {t.index: list(t.shape or ()) for t in self._graph.inputs}
        for name, axis in self.axes.items():
            shapes[axis.tensor][axis.axis] = written(self._names[name]) if name in self._names else name
        return [tuple(shape) for shape in shapes.values()]

    @cached_property
    def outputs(self) -> list[Formulas | None]:
        return [self.shape(index) for index in self._graph.output_indices]

    @cached_property
    def rules(self) -> list[Rule]:
        return rules_of(self._graph, self._trace)

    @property
    def conditions(self) -> list[str]:
        return [condition for rule in self.rules for condition in rule.conditions]

    def shape(self, tensor: Key) -> Formulas | None:
        """Of any tensor; None if not even its rank is known."""
        index = self._graph.tensor(tensor).index
        if index in self._graph.input_indices:
            return self.inputs[self._graph.input_indices.index(index)]
        formulas = self._shapes.get(index)
        return None if formulas is None else tuple(map(self._shortest, formulas))

    def _shortest(self, formula: Expr | None) -> int | str | None:
        if formula is None:
            return None
        if formula not in self._written:
            short = self._trace.facts.shortest(formula)
            self._written[formula] = written(short) if short.number is None else short.number
        return self._written[formula]

    def first_failure(self, sizes: Mapping[str, Any]) -> np.ndarray:
        """The index of the first node that fails, or -1, at a size or an array of sizes for each of `axes`."""
        if missing := self.axes.keys() - sizes.keys():
            raise UsageError(f"Give a size for {', '.join(sorted(missing))}.")
        found = np.full(np.broadcast_shapes(*map(np.shape, sizes.values())), -1)
        for requirement in reversed(self._trace.requirements):
            found = np.where(requirement.condition.at(sizes), found, requirement.node)
        return found


def sizes(model: Graph) -> Sizes:
    """The sizes that a model takes and gives."""
    if model.reports.sizes is None:
        model.reports.sizes = Sizes(model)
    return model.reports.sizes


def dynamic_shape(graph: Graph, tensor: Key) -> Shape | None:
    """A tensor's shape, with -1 on the axes that vary; None if not even its rank is known."""
    index = graph.tensor(tensor).index
    spec = check(graph).specs[index]
    if spec and spec.dims is not None:
        return spec.dims
    if (formulas := sizes(graph).shape(index)) is not None:
        return tuple(size if isinstance(size, int) else -1 for size in formulas)
    spec = check(at_assumed_sizes(graph)).specs[index]
    return None if spec is None or spec.dims is None else (-1,) * spec.rank
