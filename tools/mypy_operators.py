"""A mypy plugin that holds an operator's methods to the inputs of its `compute`.

`infer` takes specs where `compute` takes arrays, and either may be inherited or have optional inputs. No base class can
state that in Python's types without a generic argument on every operator.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from mypy.errorcodes import ErrorCode
from mypy.nodes import ARG_STAR, FuncDef, TypeInfo
from mypy.plugin import ClassDefContext, Plugin

_OPERATOR = "engine.opdef.operator.Operator"
_TAKE_THE_INPUTS = ("populate", "infer", "dtypes", "links", "abstract_eval")
_ERROR = ErrorCode("operator-inputs", "Check that an operator's methods take the inputs of its compute", "General")


class Arity(NamedTuple):
    least: int
    most: float  # infinite with *args

    @staticmethod
    def of(method: FuncDef) -> "Arity":
        kinds = method.arg_kinds[1:]  # without `self`
        positional = [kind for kind in kinds if kind.is_positional()]
        least = sum(kind.is_required() for kind in positional)
        return Arity(least, math.inf if ARG_STAR in kinds else len(positional))

    def serves(self, compute: "Arity") -> bool:
        """Whether a method takes the inputs of `compute` and no others. With *args it need not name them all."""
        if self.most == math.inf:
            return self.least <= compute.least
        return self.least <= compute.least and self.most == compute.most

    def __str__(self) -> str:
        if self.most == math.inf:
            return f"{self.least} or more"
        return str(self.least) if self.least == self.most else f"{self.least} to {self.most}"


def _method(operator: TypeInfo, name: str) -> FuncDef | None:
    """The operator's own method, or the one that it inherits."""
    symbol = operator.get(name)
    return symbol.node if symbol and isinstance(symbol.node, FuncDef) else None


def _check(context: ClassDefContext) -> None:
    operator = context.cls.info
    compute = _method(operator, "compute")
    if compute is None:  # a base that leaves it to its subclasses
        return
    inputs = Arity.of(compute)
    if inputs == (0, math.inf) and len(compute.arg_kinds) == 2:  # `compute(self, *xs)` is given at least one
        inputs = Arity(1, math.inf)
    for name in _TAKE_THE_INPUTS:
        method = _method(operator, name)
        if method and not Arity.of(method).serves(inputs):
            message = f'"{name}" of "{operator.name}" takes {Arity.of(method)} input(s), but "compute" takes {inputs}'
            context.api.fail(message, method if name in operator.names else context.cls, code=_ERROR)


class OperatorPlugin(Plugin):
    def get_base_class_hook(self, fullname: str) -> Callable[[ClassDefContext], None] | None:
        base = self.lookup_fully_qualified(fullname)
        return _check if base and isinstance(base.node, TypeInfo) and base.node.has_base(_OPERATOR) else None


def plugin(version: str) -> type[Plugin]:
    return OperatorPlugin
