"""A diagnostic with its numbers lined up and traced, all read from the facts of the broken rule."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise, permutations
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from engine.base.dim import Dim
from engine.base.errors import Diagnostic, Violation, phrase
from engine.explain.arithmetic import origins, parts, written
from engine.explain.channel_order import mixups
from engine.explain.derive import Deriver
from engine.explain.rows import MOST_ROWS, ShapeRow, rows_of
from engine.explain.stored import Departure, at_stored_size, departures, exported_shapes, stored_shape
from engine.explain.tracing import Quantity, traced
from engine.explain.trail import Trail, TrailStep, follow, last_change, parameters_among, size_title
from engine.inference.infer import check
from engine.inference.stages import Resolved
from engine.ir.graph import Shape, fits
from engine.ir.spec import Spec
from engine.model.model import Model
from engine.ops import traits

_AGREEMENTS = ("broadcast", "same-shape", "inner-size")  # rules that require two equal sizes


class Explanation(NamedTuple):
    diagnostic: Diagnostic
    rows: list[ShapeRow]
    trails: list[Trail]
    nodes: frozenset[int]  # on any trail, with the failing node
    tensors: frozenset[int]
    departure: Departure | None  # the first node upstream to leave its stored shape, if the inputs have theirs
    hints: list[str]


def explain(model: Model, diagnostic: Diagnostic) -> Explanation:
    """Takes any diagnostic. One that is not about shapes or dtypes has rows at most."""
    derive = Deriver(model)
    resolved = None if diagnostic.node_index is None else derive.report.nodes.get(diagnostic.node_index)
    if resolved is None:
        return Explanation(diagnostic, [], [], frozenset(), frozenset(), None, [])
    index = resolved.node.index
    is_error = diagnostic.severity == "error" and resolved.status == "wrong"
    departure = None
    if is_error and at_stored_size(model):
        ancestors = upstream(derive, index)
        departure = next((found for found in departures(model, derive.report) if found.node in ancestors), None)
    notable = {edit.target for edit in model.edits if edit.on == "node"} | ({departure.node} if departure else set())

    facts = _traced_facts(resolved, diagnostic) if is_error else {}
    numbers = _conflicting(facts)
    unrelated = _unrelated_factors(model, resolved, numbers)
    trails = [trail for name, n in numbers.items() for trail in _trails(derive, resolved, name, n, notable, unrelated)]
    named = [fact for fact in facts.values() if isinstance(fact, Spec) and fact.dims is not None]
    marks = {quantity for number in numbers.values() for quantity in origins(number)}
    if any(isinstance(fact, np.dtype) for fact in facts.values()):
        trails += [last_change(derive, spec, "dtype", lambda x: x.dtype) for spec in named]
    elif all(quantity.kind == "parameter" for quantity in marks):
        trails += [last_change(derive, spec, "rank", lambda x: x.rank) for spec in named]

    listed = [q for fact in facts.values() if type(fact) in (tuple, list) for n in fact for q in origins(n)]
    rows = rows_of(derive, resolved, named, marks - unrelated, [*listed, *unrelated])
    nodes = frozenset({index}).union(*(trail.nodes for trail in trails))
    tensors = frozenset[int]().union(*(trail.tensors for trail in trails))
    hints = _input_hints(model) if is_error else []
    if is_error and diagnostic.rule in _AGREEMENTS:
        hints += _table_hints(derive, trails)
    return Explanation(diagnostic, rows, trails, nodes, tensors, departure, hints)


def upstream(derive: Deriver, node: int) -> dict[int, int]:
    """The node and all that feed it, nearest first, with their distance from it."""
    model, distances, queue = derive.model, {node: 0}, [node]
    binders: dict[int, list[int]] = {}  # by a subgraph's input, the nodes that give the subgraph its arguments
    for other in model.nodes if len(model.subgraphs) > 1 else ():
        number = other.attributes.get(traits(other).subgraph_parameter or "")
        for tensor in model.subgraphs[number].inputs if number and 0 < number < len(model.subgraphs) else ():
            binders.setdefault(tensor, []).append(other.index)
    for index in queue:
        resolved = derive.report.nodes[index]
        specs = (*resolved.inputs, *filter(None, derive.returned(resolved)))
        makers = [model.producers.get(spec.tensor, -1) for spec in specs]
        for maker in makers + [binder for tensor in resolved.node.inputs for binder in binders.get(tensor, ())]:
            if maker not in distances and maker in derive.report.nodes:
                distances[maker] = distances[index] + 1
                queue.append(maker)
    return distances


def _traced_facts(resolved: Resolved, diagnostic: Diagnostic) -> Mapping[str, Any]:
    outcome = traced(resolved) if resolved.op else []
    if isinstance(outcome, Violation):
        unsaid = {
            name for name, n in outcome.facts.items() if isinstance(n, Dim) and f"{{{name}}}" not in outcome.template
        }
        return {name: fact for name, fact in outcome.facts.items() if name not in unsaid}
    # The operator's own rules hold, so its result is impossible: a size is negative, or all together are too large.
    sizes = [number for shape in outcome for number in shape or ()]
    faulty = [number for number in sizes if number < 0]
    if not faulty and diagnostic.rule == "too-large":
        faulty = sorted(sizes)[-1:]
    return {"size": faulty[0]} if faulty else diagnostic.facts


def _conflicting(facts: Mapping[str, Any]) -> dict[str, Dim]:
    """The traced numbers in the message, without those that are only terms of another."""
    numbers = {name: fact for name, fact in facts.items() if isinstance(fact, Dim)}
    if not any(quantity.kind != "parameter" for number in numbers.values() for quantity in origins(number)):
        shapes = [fact for fact in facts.values() if type(fact) is tuple]
        if len(shapes) == 2 and len(shapes[0]) == len(shapes[1]):
            pair = next((pair for pair in zip(*shapes) if pair[0] != pair[1]), ())
            numbers |= {name: n for name, n in zip(("size", "other size"), pair) if isinstance(n, Dim)}
    terms = {id(part) for number in numbers.values() for part in parts(number) if part is not number}
    distinct = {id(number): name for name, number in numbers.items() if id(number) not in terms}
    return {name: numbers[name] for name in distinct.values()}


def _factors(number: Dim) -> dict[Quantity, int]:
    """The factors of a product of several sizes or parameters; none for any other number."""
    is_product = all(getattr(part, "formula", "") in ("", "{} * {}") for part in parts(number))
    return origins(number) if is_product and len(origins(number)) > 1 else {}


def _unrelated_factors(model: Model, resolved: Resolved, numbers: Mapping[str, Dim]) -> set[Quantity]:
    """Where two products differ, as in a Reshape: the factors that are not the reason, as far as that can be told."""
    found: set[Quantity] = set()
    for number, other in permutations(numbers.values()) if len(numbers) == 2 else ():
        factors = _factors(number)
        spare = Counter(origins(other).values())
        unmatched = []
        for quantity, value in factors.items():
            spare[value] -= 1
            if value != 1 and spare[value] < 0:
                unmatched.append(quantity)
        resized = [quantity for quantity in factors if _follows_resized_axis(model, resolved, quantity)]
        indivisible = [quantity for quantity in unmatched if factors[quantity] and other % factors[quantity]]
        above_one = [quantity for quantity, value in factors.items() if value != 1]
        found |= factors.keys() - (resized or indivisible or unmatched or above_one or factors)
    return found


def _follows_resized_axis(model: Model, resolved: Resolved, quantity: Quantity) -> bool:
    """Whether this is an input axis whose size is not the exported one, or an entry of the target that held it."""
    x = resolved.inputs[0]
    exported = check(model.original).nodes.get(resolved.node.index)
    passed = exported is not None and exported.status == "fine" and exported.node is resolved.node
    old = stored_shape(model, x.tensor) or (exported.inputs[0].dims if exported and passed else None)
    if not old or not x.dims or len(old) != x.rank:
        return False
    place = quantity.place or 0
    if quantity.kind == "size":
        return quantity.owner == x.tensor and old[place] != x.shape[place]
    target = _spans(exported.outputs[0].dims or ()) if exported and passed else []
    if quantity.kind != "parameter" or place >= len(target):
        return False
    start, end = target[place]
    changed = [span for span, was, now in zip(_spans(old), old, x.shape) if was != now]
    return any((low, high) == (start, end) or (low < end and start < high) for low, high in changed)


def _spans(shape: Shape) -> list[tuple[int, int]]:
    """Per axis, the product of the sizes before it and up to it. A Reshape merges or splits axes that overlap."""
    return list(pairwise(accumulate(shape, mul, initial=1)))


def _trails(
    derive: Deriver, resolved: Resolved, name: str, number: Dim, notable: set[int], unrelated: set[Quantity]
) -> list[Trail]:
    """One trail for each size in a product of sizes, and otherwise one for the whole number."""
    node = resolved.node
    quantities = origins(number)
    formula = written(number)
    is_copy = formula == str(number)
    sized = {q: spec for q in quantities if q.kind == "size" and (spec := derive.report.specs[q.owner])}
    parameters = parameters_among(quantities)
    text = formula if is_copy else f"{number} = {formula}"
    if parameters and is_copy:
        text += f", written in {parameters[0].field}"
    is_one_size = is_copy and len(quantities) == len(sized) == 1
    last = None if is_one_size else TrailStep(node.index, None, node.name, text, parameters, name)
    if len(sized) == len(quantities) > 0:
        related = [q for q in sized if q not in unrelated]
        chosen = [q for q in related if quantities[q] != 1] or related
        return [follow(derive, size_title(sized[q], q.place or 0), [q], last, notable) for q in chosen[:MOST_ROWS]]
    owners = (
        f"{node.name}.{q.field}" if q.kind == "parameter" else str(derive.report.specs[q.owner]) for q in quantities
    )
    title = f"{number} from {' and '.join(list(dict.fromkeys(owners))[:3])}"
    return [follow(derive, title, quantities, last, notable)]


def _table_hints(derive: Deriver, trails: Sequence[Trail]) -> list[str]:
    """Where a size that follows a resized input meets the size of a constant, such as a table of positions."""
    model = derive.model
    exported = exported_shapes(model)
    sizes = [[quantity for quantity in trail.quantities if quantity.kind == "size"] for trail in trails]
    inputs = [{quantity.owner for quantity in quantities} & exported.keys() for quantities in sizes]
    resized = [index for index in sorted(set().union(*inputs)) if model.tensors[index].shape != exported[index]]
    for quantities, own_inputs in zip(sizes, inputs) if resized else ():
        constant = [quantity for quantity in quantities if not derive.is_computed(quantity)]
        if len(constant) == 1 and not own_inputs and len({derive(quantity).value for quantity in quantities}) == 1:
            table = model.tensors[constant[0].owner]
            return [
                f"The {derive(constant[0]).value} is built into the model: the constant {table.name} has the shape"
                f" {phrase(table.shape)}, whatever the size of {model.tensors[resized[0]].name}."
            ]
    return []


def _input_hints(model: Model) -> list[str]:
    sentences = {mixup.tensor.index: mixup.sentence for mixup in mixups(model)}
    for index, exported in exported_shapes(model).items():
        tensor = model.tensors[index]
        if exported and not fits(tensor.shape or (), exported):
            given = f"{tensor.name} is given as {phrase(tensor.shape)}"
            sentences.setdefault(index, f"{given}, but the model was exported for {phrase(exported)}.")
    return list(sentences.values())
