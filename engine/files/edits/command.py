"""The arguments that repeat edits, as `parsing` reads them back."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from engine.base.errors import UsageError
from engine.base.shell import is_portable
from engine.files.notation import unquoted
from engine.files.typed import format_shape, format_value, key_of, parse_named_shapes
from engine.ir.graph import Node, Tensor
from engine.model.cutting import Extract, SetOutputs
from engine.model.draft import Draft, Ref
from engine.model.edits import Edit, Resize, SetParameter, taken_back
from engine.model.model import Model
from engine.model.parameters import parameters_of
from engine.model.surgery import Connect, Constant, Insert, Operand, Parameters, Remove, Replace

_DOUBLES = ("double", "[double]", "float64")


def edit_arguments(model: Model, edits: Iterable[Edit]) -> list[str]:
    """Those that make these edits on this model."""
    return [word for words in edit_options(model, edits) for word in words]


def edit_options(model: Model, edits: Iterable[Edit]) -> Iterator[list[str]]:
    """For each edit, its option and that option's words."""
    edits, kept = list(edits), list(model.edits)
    undone = taken_back(edits)
    for edit in undone:
        yield ["--revert", str(kept.index(edit) + 1)]
        kept.remove(edit)
    model = model.without(*undone) if undone else model
    draft = Draft(model.assume(model.declared))
    for edit in edits[len(undone) :]:
        yield _Speller(draft).words(edit)
        edit.apply(draft)


class _Speller:
    """Spells an edit for the draft on which it is to be made."""

    def __init__(self, draft: Draft[Model]) -> None:
        self.draft = draft

    def words(self, edit: Edit) -> list[str]:
        match edit:
            case Resize():
                tensor, model = self.draft.tensor(edit.ref), self.draft.graph()
                name = _handle(tensor, lambda name: next(iter(parse_named_shapes(model, f"{name}:1,1"))))
                return ["--shape", f"{name}:{format_shape(edit.after)}"]
            case SetParameter():
                return ["--set", self._assignment(edit)]
            case SetOutputs():
                return ["--outputs", *map(self._operand, edit.outputs)]
            case Extract():
                return ["--extract", *self._each("input", edit.inputs), *self._each("output", edit.outputs or ())]
            case Insert():
                name = _portable_name(edit.name)
                return ["--insert", edit.kind, name, *self._place(edit), *self._parameters(edit.parameters)]
            case Replace():
                inputs = [] if edit.inputs is None else self._each("input", edit.inputs) or ["input="]
                return ["--replace", self._node(edit.ref), edit.kind, *inputs, *self._parameters(edit.parameters)]
            case Remove():
                return ["--remove", self._node(edit.ref)]
            case Connect():
                return ["--connect", self._node(edit.ref), str(edit.position), self._operand(edit.source)]
        raise AssertionError(edit)

    def _assignment(self, edit: SetParameter) -> str:
        node = self.draft.node(edit.ref)
        parameter = parameters_of(node, self.draft.tensors).get(edit.field)
        value = format_value(edit.after, double=bool(parameter and parameter.type in _DOUBLES))
        return f"{self._node(edit.ref)}.{edit.field}={value}"

    def _place(self, edit: Insert) -> list[str]:
        words = self._each("input", edit.inputs)
        if edit.after:
            words.insert(0, f"after={self._operand(edit.after)}")
        if edit.before:
            words.insert(0, f"before={self._node(edit.before[0])}:{edit.before[1]}")
        return (words or ["input="]) + ([f"output_count={edit.output_count}"] if edit.output_count != 1 else [])

    def _node(self, ref: Ref) -> str:
        return _handle(self.draft.node(ref), lambda name: _found(name, self.draft.nodes_named(name)))

    def _operand(self, operand: Operand) -> str:
        def read(name: str) -> int:
            named = self.draft.tensors_named(name)
            return _found(name, named) if named or not self.draft.nodes_named(name) else -1

        if isinstance(operand, Constant):
            return f"{operand.dtype}:{format_value(operand.array.tolist(), double=operand.dtype == 'float64')}"
        return _handle(self.draft.tensor(operand), read)

    def _each(self, name: str, operands: Iterable[Operand]) -> list[str]:
        return [f"{name}={self._operand(operand)}" for operand in operands]

    def _parameters(self, parameters: Parameters) -> list[str]:
        def spelt(value: Any) -> str:
            return self._operand(value) if isinstance(value, Constant) else format_value(value, double=True)

        return [f"{name}={spelt(value)}" for name, value in parameters]


def _portable_name(name: str) -> str:
    """A fix names its node after one of the model's, and no quoting keeps every shell from running such a name."""
    return re.sub("^-", "_", "".join(character if is_portable(character) else "_" for character in name))


def _found(name: str, named: Sequence[Node | Tensor]) -> int:
    """The index that a typed name stands for, given the parts that have that name, or -1."""
    if key_of(name) != name or unquoted(name) != name or len(named) > 1:
        return -1
    return named[0].index if named else int(name) if name.isdecimal() else -1


def _handle(part: Node | Tensor, read: Callable[[str], int]) -> str:
    """The name if it is read back as this part and passes through any shell and parser, and otherwise the index."""
    for name in (part.name, str(part.index)):
        with suppress(UsageError):
            if is_portable(name) and not name.startswith("-") and read(name) == part.index:
                return name
    return f"#{part.index}"
