"""An immutable model, and the ways to edit it."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.base.errors import UsageError
from engine.base.progress import tracked
from engine.ir.graph import Graph, Key, Shape, fits
from engine.model.draft import Draft, Ref
from engine.model.edits import Edit, Resize, SetParameter, SetValue, taken_back
from engine.model.operands import as_array
from engine.model.parameters import Parameter, parameters_of

if TYPE_CHECKING:
    from engine.model.surgery import Insert, Operand, Parameters

# Edits of the graph are imported where they are made: creating their classes would slow every start-up.

_FEW_EDITS = 1000  # these take no time to speak of
_serials = itertools.count()


@dataclass(frozen=True, eq=False, repr=False)
class Model(Graph):
    """It is always `original.apply(edits)`, and shares every Node and Tensor that the edits do not touch."""

    edits: tuple[Edit, ...] = ()

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.nodes)} nodes, {len(self.edits)} edits>"

    @cached_property
    def serial(self) -> int:
        """A number that no other model of this process has."""
        return next(_serials)

    @property
    def sizes_left(self) -> dict[int, Shape]:
        left, edited = {}, False
        for edit in self.edits:
            edited |= isinstance(edit, SetParameter)
            if edited and isinstance(edit, Resize) and self._returns_to_file(edit):
                left[edit.target] = edit.before
        return {i: shape for i, shape in left.items() if self.tensors[i].shape == self.stored(i).shape}

    def _returns_to_file(self, edit: Resize) -> bool:
        same_rank = edit.before is not None and len(edit.before) == len(edit.after)
        return same_rank and edit.after == self.stored(edit.target).shape and not fits(edit.after, edit.before)

    def knobs(self, node: Key) -> dict[str, Parameter]:
        """A node's parameters, by name."""
        return parameters_of(self.node(node), self.tensors)

    # Values

    def edit(self, node: Key, /, **values: Any) -> "Model":
        """Other parameters on one node. `NAME_dtype` changes the type of a constant input."""
        ref = Ref.to(self.node(node))
        return self.apply(SetParameter(*ref, field, None, value) for field, value in values.items())

    def resize(self, shapes: Sequence[Iterable[int]] | Mapping[Any, Iterable[int]]) -> "Model":
        """Other input shapes."""
        given = self.by_input(shapes, "shape(s)").items()
        return self.apply(Resize(index, self.tensors[index].name, "shape", None, shape) for index, shape in given)

    # The graph

    def with_outputs(self, outputs: Sequence[Key]) -> "Model":
        """Other outputs. Every node stays."""
        from engine.model.cutting import SetOutputs

        return self.apply([SetOutputs(-1, "outputs", self._refs(outputs))])

    def extract(self, inputs: Sequence[Key] | None = None, outputs: Sequence[Key] | None = None) -> "Model":
        """Only what computes `outputs` from `inputs`, and from those of the model's own inputs that it still needs."""
        from engine.model.cutting import Extract

        ends = self._refs(inputs or ()), None if outputs is None else self._refs(outputs)
        return self.apply([Extract(-1, "graph", *ends)])

    def insert(
        self,
        kind: str,
        name: str,
        /,
        *inputs: Any,
        after: Key | None = None,
        before: tuple[Key, int] | None = None,
        **parameters: Any,
    ) -> "Model":
        """A new node on an edge: `after` a tensor, for all its readers, or `before` one (node, position)."""
        if after is None and before is None:
            raise UsageError("Say where the node goes: after=TENSOR, or before=(NODE, POSITION).")
        edit = self._insertion(kind, name, inputs, parameters)
        if after is not None:
            edit = replace(edit, after=Ref.to(self.tensor(after)))
        if before is not None:
            edit = replace(edit, before=(Ref.to(self.node(before[0])), before[1]))
        return self.apply([edit])

    def add(self, kind: str, name: str, /, *inputs: Any, **parameters: Any) -> "Model":
        """A new node that nothing reads yet. Its outputs are NAME:0 and, with `output_count`, NAME:1 and so on."""
        return self.apply([self._insertion(kind, name, inputs, parameters)])

    def replace(self, node: Key, kind: str, /, inputs: Sequence[Any] | None = None, **parameters: Any) -> "Model":
        """Another operator for the same outputs. Without `inputs`, it keeps the inputs and parameters that fit it."""
        from engine.model.surgery import Replace

        operands = None if inputs is None else tuple(map(self.operand, inputs))
        return self.apply([Replace(*Ref.to(self.node(node)), kind, operands, plain_parameters(parameters))])

    def remove(self, node: Key) -> "Model":
        """Without a node, whose readers then read its first input."""
        from engine.model.surgery import Remove

        return self.apply([Remove(*Ref.to(self.node(node)))])

    def connect(self, node: Key, position: int, source: Any) -> "Model":
        """With another tensor, or an array, as one input of a node."""
        from engine.model.surgery import Connect

        return self.apply([Connect(*Ref.to(self.node(node)), position, self.operand(source))])

    def operand(self, source: Any) -> "Operand":
        """A name or an index stands for a tensor, and an array, a list or a float for a new constant."""
        from engine.model.surgery import Constant

        if isinstance(source, str | int) and not isinstance(source, bool):
            return Ref.to(self.tensor(source))
        return source if isinstance(source, Ref | Constant) else Constant.of(as_array("The constant", source))

    def _refs(self, tensors: Sequence[Key]) -> tuple[Ref, ...]:
        if isinstance(tensors, str | int):
            raise UsageError(f"Tensors are given as a list: write [{tensors!r}].")
        return tuple(Ref.to(self.tensor(key)) for key in tensors)

    def _insertion(self, kind: str, name: str, inputs: Sequence[Any], parameters: dict[str, Any]) -> "Insert":
        from engine.model.surgery import Insert

        count = parameters.pop("output_count", 1)
        if type(count) is not int:
            raise UsageError(f"output_count is a whole number, not {count!r:.40}.")
        operands = tuple(map(self.operand, inputs))
        return Insert(-1, name, kind, operands, plain_parameters(parameters), output_count=count)

    # The list of edits

    def apply(self, edits: Iterable[Edit]) -> "Model":
        """Make edits, which may come from another export of the model. If one cannot be made, none is."""
        edits = tuple(edits)
        if undone := taken_back(edits):
            return self.without(*undone).apply(edits[len(undone) :])
        unsized = self.assume(self.declared)
        model = unsized._followed_by(edits)
        sized = {edit.name for edit in edits if isinstance(edit, Resize)}  # even to the declared shape
        if model is unsized and not (sized and self.declared):
            return self
        return self._assuming_again(model._compacted(len(self.edits)), sized)

    def without(self, *edits: Edit) -> "Model":
        """As if some of its edits had not been made. It is a UsageError if a later one needs them."""
        kept, by_name = dict(enumerate(self.edits)), defaultdict(list)
        for place, edit in kept.items():
            by_name[edit.name].append(place)
        for edit in edits:
            found = next((place for place in by_name[edit.name] if kept.get(place) == edit), None)
            if found is None:
                raise UsageError(f"The model no longer has that edit of {edit.name}.")
            del kept[found]
        return self._assuming_again(self.original.apply(kept.values()))

    def _assuming_again(self, edited: "Model", sized: Collection[str] = ()) -> "Model":
        """The sizes that are assumed here carry over to the inputs that the edits have left alone."""
        same = (tensor for tensor in edited.inputs if self.declared.get(tensor.index, 0) == tensor.shape)
        return edited.assume({t.index: self.tensors[t.index].shape for t in same if t.name not in sized})

    def _followed_by(self, edits: Sequence[Edit]) -> "Model":
        draft = Draft(self)
        steps = tracked(edits, "Making the edits", len(edits)) if len(edits) > _FEW_EDITS else edits
        made = tuple(filter(None, (edit.apply(draft) for edit in steps)))
        return draft.graph(edits=self.edits + made) if made else self

    def _compacted(self, first_new: int) -> "Model":
        """Without the edits of values that new ones override, provided that the shorter list gives the same model."""
        latest: dict[object, int] = {}
        overridden: dict[int, SetValue] = {}
        for place, edit in enumerate(self.edits):
            if not isinstance(edit, SetValue):
                latest.clear()  # surgery may have gone by the earlier value
                continue
            if place >= first_new and edit.subject in latest:
                overridden[latest[edit.subject]] = edit
            latest[edit.subject] = place
        # Parameters that were set at another size, as by a retarget, still hold it once the input is resized back.
        standing = [p for p, edit in enumerate(self.edits) if isinstance(edit, SetParameter) and p not in overridden]
        for place, later in list(overridden.items()):
            if isinstance(later, Resize) and self._returns_to_file(later):
                end = latest.get(later.subject, place)
                if any(place < p < end for p in standing):
                    del overridden[place]
        if overridden:
            with suppress(UsageError):
                shorter = self.original._followed_by([e for at, e in enumerate(self.edits) if at not in overridden])
                ours, theirs = Draft(self), Draft(shorter)
                if all(edit.state(ours) == edit.state(theirs) for edit in overridden.values()):
                    return shorter
        return self


def plain_parameters(parameters: Mapping[str, Any]) -> "Parameters":
    """In the form in which an edit holds them."""
    from engine.model.surgery import Constant

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return Constant.of(as_array(name, value))
        if isinstance(value, np.dtype | type):
            return np.dtype(value).name
        if isinstance(value, list | tuple) and not isinstance(value, Constant):
            return tuple(plain(name, i.tolist() if isinstance(i, np.ndarray | np.generic) else i) for i in value)
        if not isinstance(value, Constant | str | int | float | None):
            raise UsageError(f"{name} cannot be {value!r:.80}.")
        return value

    return tuple((name, plain(name, value)) for name, value in parameters.items())
