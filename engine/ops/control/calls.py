from functools import partial
from typing import Any

import numpy as np

from engine.base.errors import require
from engine.format.schema import OPAQUE
from engine.ir.closures import Closure, boxed
from engine.ir.graph import Shape
from engine.ir.spec import Spec
from engine.opdef.operator import Operator
from engine.opdef.parameters import attribute
from engine.opdef.samples import cells, listed
from engine.ops.control import staging

_NUMBERS = cells(2, 3, first=1)


def _require_one(spec: Spec, wanted: str) -> None:
    template = "{node} needs one {wanted}, but {condition} has the shape {shape}"
    require(spec.size == 1, "condition-size", template, wanted=wanted, condition=spec, shape=spec.shape)


def _require_functions(*specs: Spec) -> None:
    for spec in specs:
        template = "{node} needs a function value, such as a PartialFusion makes, but {x} is {dtype}"
        require(spec.dtype == OPAQUE, "not-a-function", template, x=spec, dtype=spec.dtype)


class FunctionValued(Operator):
    shape_rule = "A function value has no shape. Shapes are checked inside each subgraph that a Call may enter."
    accepts = "fiubO"
    raw = True
    makes_handle = True
    folds = False

    def infer(self, *specs: Any, **_: Any) -> Any:
        return ()

    def dtypes(self, *specs: Spec) -> np.dtype:
        return OPAQUE


class PartialFusion(FunctionValued):
    """Makes a function value: a subgraph, with this node's inputs bound in order to its inputs. Nothing runs yet.

    Each branch of an If and the body of a Loop is such a value, so that a Switch can choose one before a Call runs it.
    """

    sub_graph_index: int = attribute("The subgraph that a Call will enter.")

    numpy = "y = (sub_graph_index, (first, *arguments))  # like functools.partial(subgraph, first, *arguments)"
    aliases = "Python functools.partial, ONNX If Loop"
    example = {"first": _NUMBERS, "sub_graph_index": 1, "stage": staging.partial}
    subgraph_parameter = "sub_graph_index"

    def compute(self, first: np.ndarray | None = None, *arguments: np.ndarray) -> np.ndarray:
        return boxed(Closure(self.sub_graph_index, () if first is None else (first, *arguments)))

    def abstract_eval(self, *arguments: Spec) -> list[Closure]:
        return [Closure(self.sub_graph_index, arguments)]


class Switch(FunctionValued):
    """Chooses one of two function values. The Call that follows enters it, which is how an If and a Loop branch."""

    numpy = "y = if_true if condition else if_false"
    aliases = "ONNX If Loop, PyTorch cond, TensorFlow cond while_loop"
    example = {"condition": listed(True, "bool"), "x": _NUMBERS, "stage": partial(staging.branch, "Switch")}
    accepts = "b"

    def infer(self, condition: Spec, if_true: Spec, if_false: Spec) -> tuple[()]:
        _require_functions(if_true, if_false)
        _require_one(condition, "true or false")
        return ()

    def compute(self, condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray) -> np.ndarray:
        return if_true if condition.item() else if_false

    def abstract_eval(self, condition: Spec, if_true: Spec, if_false: Spec) -> list[Closure]:
        chosen = [if_true, if_false] if condition.value is None else [if_true if condition.value.all() else if_false]
        return Closure.candidates(*chosen)


class SwitchLayer(FunctionValued):
    """Chooses one of several function values by its number, as when a model picks one of a list of layers."""

    numpy = "y = (first, *others)[index.item()]"
    aliases = "TensorFlow switch_case"
    example = {"index": listed(1, "int32"), "x": _NUMBERS, "stage": partial(staging.branch, "SwitchLayer")}
    accepts = "iu"

    def infer(self, index: Spec, *functions: Spec) -> tuple[()]:
        _require_functions(*functions)
        _require_one(index, "number")
        return ()

    def _chosen(self, index: np.ndarray) -> int:
        count = len(self.inputs) - 1
        template = "{node} is given the index {index}, but has {count} function(s) to choose from"
        require(-count <= index.item() < count, "index-range", template, index=index.item(), count=count)
        return index.item()

    def compute(self, index: np.ndarray, first: np.ndarray, *others: np.ndarray) -> np.ndarray:
        return (first, *others)[self._chosen(index)]

    def abstract_eval(self, index: Spec, *functions: Spec) -> list[Closure]:
        return Closure.candidates(*(functions if index.value is None else [functions[self._chosen(index.value)]]))


class Call(FunctionValued):
    """Enters the subgraph of a function value, with any further inputs after those that are bound to it.

    At the end of a subgraph it is a jump, from which nothing returns: a loop is two subgraphs that jump to each other.
    Anywhere else the run comes back to it, and its outputs are those of the last subgraph that ran.
    """

    shape_rule = (
        "The outputs are those of the subgraph. A shape that differs between branches or turns waits for a run."
    )
    numpy = """subgraph, bound = function
y0, *others = (*bound, *arguments)  # the values with which the subgraph starts"""
    aliases = "ONNX If Loop, TensorFlow PartitionedCall"
    example = {"x": _NUMBERS, "stage": staging.call}
    calls = True

    def infer(self, function: Spec, *arguments: Spec) -> list[Any]:
        _require_functions(function)
        return [None] * len(self.node.outputs)

    def compute(self, function: np.ndarray, *arguments: np.ndarray) -> tuple[np.ndarray, ...]:
        """The values with which the subgraph starts."""
        return (*Closure.within(function).arguments, *arguments)


class Assert(Operator):
    """Stops the run if its condition is false. Its other inputs are the values to report then."""

    summarize: int = attribute("How many cells of each of the other inputs are reported.")

    shape_rule = "The condition is one true or false. An output, if there is one, repeats it."
    numpy = """assert condition, details
y = condition"""
    aliases = "PyTorch _assert, TensorFlow debugging.Assert"
    example = {"condition": listed(True, "bool"), "summarize": 3}
    accepts = "b"
    output_counts = (0, 1)
    folds = False  # a branch may assert a constant false to refuse some inputs, which is not an error in the graph

    def infer(self, condition: Spec, *details: Spec) -> Shape:
        _require_one(condition, "true or false")
        return condition.shape

    def compute(self, condition: np.ndarray, *details: np.ndarray) -> np.ndarray:
        shown = [
            x.flat[: min(self.summarize, 16)].tolist() for x in details if x.dtype != OPAQUE and self.summarize > 0
        ]
        template = "{node} stops the run, because {condition} is false" + ("; it reports {shown}" if shown else "")
        require(condition.item(), "assertion", template, condition=self.inputs[0], shown=shown)
        return condition
