from typing import Any

import numpy as np

from engine.closures import Closure, boxed
from engine.definition import Operator
from engine.errors import require
from engine.fields import attribute
from engine.format.layout import OPAQUE
from engine.spec import Spec


class FunctionValued(Operator):
    accepts = "fiubO"
    raw = True
    folds = False

    def infer(self, *specs: Any, **_: Any) -> Any:
        return ()

    def dtypes(self, *specs: Spec) -> np.dtype:
        return OPAQUE


class PartialFusion(FunctionValued):
    """Makes a function value: a subgraph, with this node's inputs bound in order to its inputs. Nothing runs yet."""

    sub_graph_index: int = attribute("The subgraph that a Call will enter.")

    def compute(self, first: np.ndarray | None = None, *arguments: np.ndarray) -> np.ndarray:
        return boxed(Closure(self.sub_graph_index, () if first is None else (first, *arguments)))

    def foresee(self, *arguments: Spec) -> list[Closure]:
        return [Closure(self.sub_graph_index, arguments)]


class Switch(FunctionValued):
    """Chooses one of two function values. The Call that follows enters it, which is how an If and a Loop branch."""

    accepts = "b"

    def infer(self, condition: Spec, if_true: Spec, if_false: Spec) -> tuple[()]:
        template = "{node} needs one true or false, but {condition} has the shape {shape}"
        require(condition.size == 1, "condition-size", template, condition=condition, shape=condition.shape)
        return ()

    def compute(self, condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray) -> np.ndarray:
        return if_true if condition.item() else if_false

    def foresee(self, condition: Spec, if_true: Spec, if_false: Spec) -> list[Closure]:
        chosen = [if_true, if_false] if condition.value is None else [if_true if condition.value.all() else if_false]
        return [closure for function in chosen for closure in Closure.candidates(function)]


class Call(FunctionValued):
    """Enters the subgraph of a function value. At the end of a subgraph it is a jump, from which nothing returns."""

    accepts = "O"

    def infer(self, function: Spec, *arguments: Spec) -> list[Any]:
        return [None] * len(self.node.outputs)

    def compute(self, function: np.ndarray, *arguments: np.ndarray) -> tuple[np.ndarray, ...]:
        """The values with which the subgraph starts."""
        return (*Closure.within(function).arguments, *arguments)
