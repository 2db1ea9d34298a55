"""Follows a size upstream, to the input sizes and parameters that made it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from engine.base.errors import UsageError, phrase
from engine.base.traversal import post_order
from engine.explain.derive import Derivation, Deriver
from engine.explain.tracing import Quantity, all_inputs, shapes_with, size
from engine.ir.graph import Key
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.model.parameters import Parameter

MOST_STEPS = 8
_WORDS = {"N": "batch size", "H": "height", "W": "width", "C": "channel count", "K": "filter count"}
_CHOOSING = ("axis", "axes", "permutation", "mask")  # roles that select axes


class ParameterValue(NamedTuple):
    field: str  # as `Model.edit` and `Model.knobs` name it
    place: int | None  # in the flattened values; None for the whole parameter
    value: Any

    def __str__(self) -> str:
        return f"{self.field}{'' if self.place is None else f'[{self.place}]'} = {phrase(self.value)}"


class TrailStep(NamedTuple):
    node: int | None  # None for an input or a constant
    tensor: int | None  # None for a sum that the failing node does itself
    name: str
    text: str  # such as "6 = (13 - 2) // 2 + 1"
    parameters: tuple[ParameterValue, ...] = ()
    along: str = ""  # such as "height", "axis 2" or "value 1"
    skipped: int = 0  # steps just before this one that were left out to keep the trail short


class Trail(NamedTuple):
    title: str
    steps: list[TrailStep]  # from the inputs down; at most MOST_STEPS
    all_steps: list[TrailStep]  # every step that changed the size
    nodes: frozenset[int]  # the whole path, with the nodes that passed the size on unchanged
    tensors: frozenset[int]
    quantities: frozenset[Quantity]  # every number that went in


def axis_word(spec: Spec, axis: int) -> str:
    return _WORDS[spec.letters[axis]] if spec.letters else f"axis {axis}"


def why(model: Model, tensor: Key, axis: int) -> Trail:
    """Why a tensor has this size."""
    derive = Deriver(model)
    index = model.tensor(tensor).index
    spec = derive.report.specs[index]
    if spec is None or spec.dims is None:
        raise UsageError(f"The shape of {model.tensors[index].name} is not known before a run.")
    if not -spec.rank <= axis < spec.rank:
        raise UsageError(f"{spec} has the shape {phrase(spec.shape)}, so it has no axis {axis}.")
    axis %= spec.rank
    return follow(derive, size_title(spec, axis), [size(spec.tensor, axis)])


def arithmetic(model: Model, node: Key, output: int = 0) -> list[TrailStep]:
    """One step per axis of a node's output, with the live numbers put in; none while that shape is unknown."""
    derive = Deriver(model)
    resolved = derive.report.nodes.get(model.node(node).index)
    spec = resolved.outputs[output] if resolved and output < len(resolved.outputs) else None
    return [_step(derive, size(spec.tensor, axis)) for axis in range(len(spec.dims or ()))] if spec else []


def size_title(spec: Spec, axis: int) -> str:
    if spec.letters:
        return f"{axis_word(spec, axis)} {spec.shape[axis]} from {spec}"
    return f"{spec.shape[axis]} on axis {axis} from {spec}"


def follow(
    derive: Deriver, title: str, ends: Iterable[Quantity], last: TrailStep | None = None, notable: Collection[int] = ()
) -> Trail:
    """The trail to `ends`, and on to `last`. Nodes that are `notable` are shown even if they changed nothing."""
    order = list(post_order(ends, lambda q: () if q.kind == "parameter" else derive(q).quantities))
    path = [quantity for quantity in order if quantity.kind != "parameter"]
    shown = [quantity for quantity in path if _is_shown(derive, quantity, notable)]
    # A size that is read straight from a weight has no other step.
    shown = shown or ([] if last else path[-1:])
    steps = [*(_step(derive, quantity) for quantity in shown), *([last] if last else [])]
    nodes = frozenset(node for quantity in path if (node := derive(quantity).node) is not None)
    tensors = frozenset(quantity.owner for quantity in path)
    return Trail(title, _shortened(steps, notable), steps, nodes, tensors, frozenset(order))


def last_change(derive: Deriver, spec: Spec, what: str, measure: Callable[[Spec], Any]) -> Trail:
    """The trail of a rank or a dtype: back to the node that gave it."""
    model = derive.model
    title = f"{what} {measure(spec)} from {spec}"
    nodes = set()
    tensors = {spec.tensor}
    while (resolved := derive.report.nodes.get(model.producers.get(spec.tensor, -1))) is not None:
        nodes.add(resolved.node.index)
        data = [x for x in (resolved.op.inputs if resolved.op else ()) if x.dims is not None]
        data = [x for x in data if not x.constant] or data
        carrier = next((x for x in data if measure(x) == measure(spec) and x.tensor not in tensors), None)
        if carrier is None:
            shapes = f": {phrase(data[0].dims)} becomes {phrase(spec.dims)}" if data and what == "rank" else ""
            text = f"{what} {measure(data[0])} to {measure(spec)}{shapes}" if data else f"{what} {measure(spec)}"
            parameters = model.knobs(resolved.node.index).values()
            deciding = (*_CHOOSING, "shape") if what == "rank" else ("type",)
            given = [k for k in parameters if k.role in deciding or (what == "rank" and k.used and k.type == "bool")]
            step = TrailStep(resolved.node.index, spec.tensor, spec.origin, text, _whole(given), what)
            break
        spec = carrier
        tensors.add(spec.tensor)
    else:
        step = TrailStep(None, spec.tensor, spec.origin, f"{what} {measure(spec)}, as given", (), what)
    return Trail(title, [step], [step], frozenset(nodes), frozenset(tensors), frozenset())


def parameters_among(quantities: Mapping[Quantity, Any]) -> tuple[ParameterValue, ...]:
    return tuple(ParameterValue(s.field, s.place, value) for s, value in quantities.items() if s.kind == "parameter")


def _is_shown(derive: Deriver, quantity: Quantity, notable: Collection[int]) -> bool:
    found = derive(quantity)
    if found.node is None:
        return derive.is_computed(quantity) and found.value != 1  # a constant is named in the step that reads it
    computed = [value for earlier, value in found.quantities.items() if derive.is_computed(earlier)]
    return computed != [found.value] or found.node in notable


def _step(derive: Deriver, quantity: Quantity) -> TrailStep:
    found = derive(quantity)
    spec = derive.report.specs[quantity.owner]
    assert spec and quantity.place is not None
    along = axis_word(spec, quantity.place) if quantity.kind == "size" else f"value {quantity.place}"
    value = phrase(found.value)
    if found.node is None:
        return TrailStep(
            None, quantity.owner, spec.origin, f"{value}, {_given_or_assumed(derive.model, quantity)}", (), along
        )
    text = f"{value} = {found.formula}" if found.formula != value else f"{value}, {_words_for_copy(derive, found)}"
    parameters = parameters_among(found.quantities) + (_choices(derive, quantity) if quantity.kind == "size" else ())
    return TrailStep(found.node, quantity.owner, spec.origin, text, parameters, along)


def _given_or_assumed(model: Model, quantity: Quantity) -> str:
    if quantity.kind != "size" or quantity.owner not in model.declared:
        return "as given"
    declared = model.declared[quantity.owner]
    place = quantity.place or 0
    return "assumed" if declared is None or declared[place : place + 1] == (-1,) else "as given"


def _words_for_copy(derive: Deriver, found: Derivation) -> str:
    """Words for a number that took no arithmetic."""
    assert found.node is not None
    for quantity, value in sorted(found.quantities.items(), key=lambda item: not derive.is_computed(item[0])):
        if value != found.value:
            continue
        if quantity.kind == "parameter":
            return f"written in {quantity.field}"
        spec = derive.report.specs[quantity.owner]
        assert spec and quantity.place is not None
        if quantity.kind == "cell":
            return f"value {quantity.place} of {spec}"
        return f"{'the' if spec.letters else 'from'} {axis_word(spec, quantity.place)} of {spec}"
    node = derive.model.nodes[found.node]
    if derive.report.nodes[found.node].op is None:
        return "as stored in the file, unverified"
    given = ", ".join(map(phrase, found.quantities.values()))
    return f"worked out by {node.kind} from {given}" if given else f"set by {node.kind}"


def _choices(derive: Deriver, quantity: Quantity) -> tuple[ParameterValue, ...]:
    """Parameters that select the formula or the axis, and so do not appear in the arithmetic."""
    found = derive(quantity)
    assert found.node is not None and quantity.place is not None
    op = derive.report.nodes[found.node].op
    axis = quantity.place
    if op is None:
        return ()
    node = op.node
    specs = all_inputs(op)
    terms = {earlier.field for earlier in found.quantities}

    def decides(parameter: Parameter) -> bool:
        if parameter.role in _CHOOSING:
            return parameter.role != "mask" or bool(parameter.value)
        if parameter.name == "activation_type":  # it has twenty choices, and none bears on a shape
            return False
        is_set_flag = parameter.value is True and parameter.position is None
        others: Iterable[Any] = [False] if is_set_flag else parameter.choices
        for other in others:
            shapes = shapes_with(op, node._replace(attributes={**node.attributes, parameter.name: other}), specs)
            shape = shapes[node.outputs.index(quantity.owner)] if shapes else None
            if shape is not None and shape[axis : axis + 1] != (found.value,):
                return True
        return False

    parameters = derive.model.knobs(node.index).values()
    return _whole(
        parameter for parameter in parameters if parameter.used and parameter.name not in terms and decides(parameter)
    )


def _whole(parameters: Iterable[Parameter]) -> tuple[ParameterValue, ...]:
    return tuple(
        ParameterValue(parameter.name, None, parameter.value) for parameter in parameters if parameter.value is not None
    )


def _shortened(steps: list[TrailStep], notable: Collection[int]) -> list[TrailStep]:
    """Keep both ends, what is notable, and as much of the latest arithmetic as fits."""

    def priority(at: int) -> tuple[bool, bool, bool, int]:
        return at not in (0, len(steps) - 1), steps[at].node not in notable, " = " not in steps[at].text, -at

    wanted = sorted(range(len(steps)), key=priority)
    kept = sorted(wanted[:MOST_STEPS])
    return [steps[at]._replace(skipped=at - before - 1) for before, at in zip([-1, *kept], kept)]
